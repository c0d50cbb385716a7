"""The Python interface: load a model, score sequences and regions, and scan into arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cisscan.scanner.core.card import STRIDE
from cisscan.scanner.core.contigs import locate
from cisscan.scanner.core.dna import encode
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import usable_cores
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.sequences import score_records
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.inputs.manifest import manifest_of
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.file import read_model
from cisscan.scanner.model.model import Model, Precision
from cisscan.scanner.model.significance import Choice, p_values
from cisscan.scanner.tasks.regions import score_regions as score_intervals


@dataclass(frozen=True)
class Call:
    contig: str
    start: int
    end: int
    summit: int
    target: str
    probability: float
    p_value: float


@dataclass(frozen=True)
class RegionScan:
    """Window `i` is centred on the bin from `starts[i]` to `ends[i]`, counted from 0. Gaps have no bins."""

    contig: str
    targets: list[str]
    starts: np.ndarray
    ends: np.ndarray
    scores: np.ndarray
    """[bins, targets]"""
    calls: list[Call]


def load_model(model: StrPath, device: str = "auto", precision: Precision = "exact") -> Model:
    """A model by its path, or a bundled one by name."""
    return Model(read_model(model), device, precision)


def open_source(
    model: Model, genome: StrPath | None = None, *, tracks: StrPath | None = None, threads: int | None = None
) -> Source:
    """A genome, or a tracks file with its genome, opened for a model. Use it in a `with` block."""
    return Source(manifest_of(genome, tracks), model.card.tracks, model.card.geometry.bin, threads)


def score_sequences(
    model: Model,
    sequences: Iterable[str],
    *,
    targets: Sequence[str] = (),
    centered: bool = False,
    stride: int = STRIDE,
    threads: int | None = None,
) -> np.ndarray:
    """Probabilities [sequences, targets]: of each sequence's best window or, if centered, its middle one."""
    scan = Scan(model, stride, _listed(targets))
    records = (
        ("", np.frombuffer(encode(str(sequence).encode(), f"sequence {number}"), np.uint8))
        for number, sequence in enumerate(_listed(sequences), 1)
    )
    scored = score_records(scan, records, centered, threads or usable_cores())
    return np.concatenate([np.zeros((0, len(scan.targets)), np.float32), *(batch.scores for batch in scored)])


def scan_region(
    model: Model,
    source: Source,
    region: str,
    *,
    targets: Sequence[str] = (),
    stride: int = STRIDE,
    choice: Choice | None = None,
) -> RegionScan:
    """Scan a contig, or `contig:first-last` counted from 1."""
    scan, span = _scan(model, source, stride, targets, choice), source.contigs.parse(region)
    contig, origin = source.contigs.names[locate(span.starts)[0][0]], int(span.starts[0] - locate(span.starts)[1][0])
    scan = scan.fitted_to(source)
    bins, scores, found = scan.gather(source, source.allowed.within(span))
    calls = [
        Call(contig, start - origin, end - origin, summit - origin, scan.targets[target].name, score, p_value)
        for (start, end, summit, target, score), p_value in zip(
            found.tolist(), p_values(scan.targets, found["target"], found["score"]).tolist(), strict=True
        )
    ]
    names = [target.name for target in scan.targets]
    return RegionScan(contig, names, bins.starts - origin, bins.ends - origin, scores, calls)


def score_regions(
    model: Model, source: Source, regions: Iterable[str], *, targets: Sequence[str] = (), stride: int = STRIDE
) -> np.ndarray:
    """Probabilities [regions, targets] for regions written as `contig:first-last`."""
    spans = Intervals.join(*map(source.contigs.parse, _listed(regions)))
    return score_intervals(_scan(model, source, stride, targets, None), source, spans)


def _listed(names: Iterable[str]) -> list[str]:
    """A lone string is one item, not its letters."""
    return [names] if isinstance(names, str) else list(names)


def _scan(model: Model, source: Source, stride: int, targets: Sequence[str], choice: Choice | None) -> Scan:
    if (source.inputs, source.bin_size) != (model.card.tracks, model.card.geometry.bin):
        raise OptionError("the source was opened for a model with other inputs; open it for this one")
    return Scan(model, stride, _listed(targets), choice)
