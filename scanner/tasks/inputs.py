"""What the jobs share: their inputs and options, and opening a model and a source from them."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

from cisscan.scanner.core.card import STRIDE, Card, Task, Taxon
from cisscan.scanner.core.errors import OptionError, abridge
from cisscan.scanner.engine.file_sinks import Outputs, TableFile
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.sinks import Memory, Sink
from cisscan.scanner.formats.atomic import check_outputs
from cisscan.scanner.formats.extensions import Format
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.motifs import read_motifs
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.manifest import Manifest, manifest_of, read_manifest
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.inputs.species import taxon_of_genome
from cisscan.scanner.model.file import BY_TAXON, DEFAULTS, read_model
from cisscan.scanner.model.model import Model, Precision
from cisscan.scanner.model.significance import Choice
from cisscan.scanner.model.targets import knows, select_sites

log = logging.getLogger("cisscan")


@dataclass(frozen=True)
class Inputs:
    """A genome and its tracks. Give `genome`, `tracks` or both; a `genome` overrides the one that `tracks` names."""

    genome: StrPath | None = None
    tracks: StrPath | None = None
    """A tracks.yaml."""
    track_files: Sequence[tuple[str, StrPath]] = ()
    """More tracks, each an assay and a file."""

    @cached_property
    def manifest(self) -> Manifest:
        return manifest_of(self.genome, self.tracks, self.track_files)

    def files(self, model: Model) -> list[StrPath]:
        """Return every file that a job with this model reads."""
        return [model.file.path, *filter(None, [self.tracks]), *self.manifest.files]


@dataclass(frozen=True)
class Options:
    """Which model scores what, and where it runs."""

    model: Model | StrPath | None = None
    """A loaded model, a path or a bundled name. By default it is the tracks file's, or else the task's default."""
    task: Task | None = None
    """`crm` or `tf`. It picks the default model, and refuses a model for the other task."""
    targets: Sequence[str] = ()
    stride: int = STRIDE
    device: str = "auto"
    precision: Precision = "exact"
    threads: int | None = None
    motifs: StrPath | None = None
    """A motif file. Each motif, or each one named in `targets`, becomes a target of a site model."""

    def open_model(
        self, manifest: Manifest | None = None, task: Task | None = None, taxon: Taxon | None = None
    ) -> Model:
        """Open the model that was given, else the tracks file's, else the default for the sequence's species."""
        task, names = self.task or (None if self.model else task), listed(self.targets)
        if isinstance(self.model, Model) and not self.motifs:
            return self.model
        if isinstance(self.model, Model):
            file = self.model.file
        else:
            file = read_model(
                self.model or (manifest and manifest.model) or _default(task, taxon, names, bool(self.motifs)), task
            )
        card = file.card
        if self.motifs and not card.motif_model:
            raise OptionError(
                f"{file.path.name} takes no --motifs; use human-tf, fly-tf or a model trained with --sets"
            )
        if card.has_sites:
            file = select_sites(file, names, read_motifs(self.motifs) if self.motifs else ())
        untrained = [target.name for target in file.card.targets if not target.is_trained]
        resting = f"; untrained, from a motif alone: {abridge(untrained)}" if untrained else ""
        log.info("model %s (%s)%s", file.path.stem, card.species or "species not stated", resting)
        if taxon and card.taxon and taxon != card.taxon:
            log.warning("the sequence looks like that of %s, but the model was trained on %s", taxon, card.taxon)
        return Model(file, self.device, self.precision)

    def scan_with(self, model: Model, choice: Choice | None = None) -> Scan:
        """Return the scan of a model that `open_model` gave."""
        if model.card.has_sites and model is not self.model:
            choice = choice or Choice()
            return Scan(model, self.stride, (), replace(choice, each_target=choice.each_target or bool(self.targets)))
        return Scan(model, self.stride, listed(self.targets), choice)


def listed(names: Iterable[str]) -> list[str]:
    """Return names as a list. A lone string is one name, not its letters."""
    return [names] if isinstance(names, str) else list(names)


def _default(task: Task | None, taxon: Taxon | None, names: list[str], has_motifs: bool) -> str:
    """Return the bundled model for a taxon. If the taxon is unknown, the targets' names may settle it."""
    if not task:
        raise OptionError("give a model, or the task 'crm' or 'tf' to use its default")
    if taxon or not names or has_motifs:
        return BY_TAXON[task].get(taxon, DEFAULTS[task]) if taxon else DEFAULTS[task]
    candidates = dict.fromkeys([DEFAULTS[task], *BY_TAXON[task].values()])
    return next((each for each in candidates if all(map(partial(knows, read_model(each).card), names))), DEFAULTS[task])


def load_model(model: StrPath, device: str = "auto", precision: Precision = "exact") -> Model:
    """Open a model by its path, a bundled one by its name, or the one that a tracks.yaml names."""
    if os.fspath(model).endswith((".yaml", ".yml")):
        if not (named := read_manifest(model).model):
            raise OptionError(f"{model}: names no model; add `model:` to it, or give a model")
        model = named
    return Model(read_model(model), device, precision)


def open_source(
    model: Model, genome: StrPath | None = None, *, tracks: StrPath | None = None, threads: int | None = None
) -> Source:
    """Open a genome, or a tracks file with its genome, for a model. Use it in a `with` block."""
    manifest = manifest_of(genome, tracks)
    if manifest.model and read_model(manifest.model).digest != model.file.digest:
        log.warning(
            "%s names the model %s, but %s is given; load_model(tracks) opens the former",
            tracks,
            manifest.model,
            model.file.path.name,
        )
    return Source(manifest, model.card.tracks, model.card.geometry.bin, threads)


def check_source(model: Model, source: Source) -> None:
    if (source.track_set.inputs, source.track_set.size) != (model.card.tracks, model.card.geometry.bin):
        raise OptionError("the source was opened for a model with other inputs; open it for this one")


@contextmanager
def open_scan(
    inputs: Inputs,
    options: Options,
    choice: Choice | None = None,
    sinks: Sequence[Sink] = (),
    reads: Iterable[object] = (),
    task: Task | None = None,
    record: str | None = None,
) -> Iterator[tuple[Scan, Source]]:
    """Open the model and the source, after checking that no sink would replace an input. `reads` are further inputs."""
    manifest = inputs.manifest
    genome = Genome(manifest.genome, record)
    scan = options.scan_with(options.open_model(manifest, task, taxon_of_genome(genome)), choice)
    check_sinks(sinks, scan.card, [*inputs.files(scan.model), options.motifs, *reads])
    with Source(manifest, scan.card.tracks, scan.card.geometry.bin, options.threads, genome) as source:
        yield scan, source


def check_sinks(sinks: Sequence[Sink], card: Card, reads: Iterable[object]) -> None:
    files = [each for each in reads if isinstance(each, str | os.PathLike)]
    check_outputs([path for sink in sinks for path in sink.paths(card)], files)


def sinks_for(outputs: Outputs | None, offered: Sequence[Format], more: Sequence[Sink]) -> tuple[list[Sink], Memory]:
    """Return a job's sinks, and the one that keeps the results in memory, which is among them only without outputs."""
    memory = Memory()
    return [*(outputs.sinks(offered) if outputs else [memory]), *more], memory


def require_one_target(card: Card) -> None:
    if len(card.targets) > 1:
        raise OptionError(f"this takes one target; choose it with --tf, from {abridge(card.names, 30)}")


def check_choice(sink: Sink, choice: Choice | None) -> bool:
    """Tell whether a job's main sink takes calls, and refuse a choice of calls if it does not."""
    if isinstance(sink, TableFile) and choice not in (None, Choice()):
        raise OptionError("--threshold, --fpr, --top, --indirect and --each-tf are for calls; add --format bed")
    return not isinstance(sink, TableFile)
