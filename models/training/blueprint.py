"""From a request to the card and recipe of the network to train, fresh or fine-tuned."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from msgspec import structs

from cisscan.models.data.sets import NO_MOTIF, PeakSet, read_sets
from cisscan.models.networks.architectures import ARCHITECTURES
from cisscan.models.networks.network import Network, Recipe
from cisscan.models.networks.sites import Sites
from cisscan.models.training.checkpoint import network_of
from cisscan.models.training.request import Request
from cisscan.scanner.core.card import Card, Channel, Scaling, Target, TrackInputs
from cisscan.scanner.core.errors import OptionError, suggest
from cisscan.scanner.formats.motifs import Motif, jaspar, read_motifs
from cisscan.scanner.inputs.manifest import assay_key
from cisscan.scanner.inputs.tracks import CUTTING_ASSAYS, TrackSet
from cisscan.scanner.model.file import ModelFile, read_model
from cisscan.scanner.model.targets import find_column


@dataclass(frozen=True)
class Blueprint:
    card: Card
    recipe: Recipe
    motifs: list[Motif]
    parent: ModelFile | None
    notes: dict[str, str]
    sets: list[PeakSet]

    @property
    def files(self) -> list[str]:
        """Those that a table of sets names."""
        return [path for each in self.sets for path in (*each.peaks, *each.accessibility)]


def blueprint_for(request: Request) -> Blueprint:
    parent = read_model(request.start_from, request.task) if request.start_from else None
    arch = parent.card.arch if parent else request.arch or ("sites" if request.sets else "compact")
    if request.sets and arch != "sites":
        raise OptionError(f"--sets trains a site model, not {arch}; give --peaks for that")
    if arch == "sites" and (request.search or request.cross_validate):
        raise OptionError("--search and --folds are not offered for site models")
    if parent and (request.motifs or request.arch not in (None, arch)):
        raise OptionError(
            f"--from keeps the network ({arch}) and motifs of {request.start_from}; drop --arch and --motifs"
        )
    if request.motifs and arch == "cacpred":
        raise OptionError("cacpred learns its filters from noise; drop --motifs")
    if request.genes and request.task == "tf" and request.split != "gene":
        raise OptionError("tfscan uses --genes only for --split gene")
    if request.split != "blocks" and not request.manifest:
        raise OptionError("--split is for a genome; records are split by their places or sequences")
    fitting = [name for name, kind in ARCHITECTURES.items() if request.task in kind.tasks]
    if arch not in fitting:
        raise OptionError(f"{request.task}scan has no network '{arch}'; {suggest(arch, fitting)}")
    if len(request.target_names) != max(len(request.peaks), 1):
        raise OptionError("give one --name for each file of positives, or none")
    kind, sets = ARCHITECTURES[arch], _sets(request)
    names = list(dict.fromkeys(each.tf for each in sets if each.motif != NO_MOTIF))
    settings, recipe = kind.defaults(request.task, len(names))
    for name in request.tuning.settings.keys() - (set() if parent else settings.keys()):
        raise OptionError(f"--{name} does not apply to {'a model given by --from' if parent else arch}")
    motifs: list[Motif] = []
    if parent:
        settings, inputs, recipe = parent.card.network, parent.card.tracks, kind.fine_tuning(recipe)
        if request.manifest and request.manifest.tracks and not inputs.channels:
            raise OptionError(f"{request.start_from} takes no tracks; train with --genome, or without --from")
    else:
        settings, inputs = settings | request.tuning.settings, _inputs(request, kind, sets)
        if request.motifs not in (None, "none"):
            motifs = read_motifs(request.motifs or "")
        elif not request.motifs and request.task == "crm":
            motifs = jaspar("insects")
        if "motif_names" in settings:
            longest = max((len(motif.shares) for motif in motifs), default=1)
            settings |= {"motif_names": [motif.name for motif in motifs], "motif_length": longest | 1}
            if not motifs and not inputs.channels:
                raise OptionError(f"{arch} needs motifs or tracks, and has neither")
    with torch.device("meta"):
        geometry = kind(settings, inputs.rows, len(names)).geometry
    firsts = {each.tf: each for each in reversed(sets)}
    targets = tuple(Target(name, family=firsts[name].family, aliases=firsts[name].aliases) for name in names)
    card = Card(
        task=request.task, arch=arch, network=settings, geometry=geometry, targets=targets, tracks=inputs,
        regions="whole" if kind.takes_regions else "best" if request.task == "tf" else "mean",
        has_sites=arch == "sites", species=request.notes.species or "",
        taxon=parent.card.taxon if parent and request.positives else None,
    )  # fmt: skip
    data = ", ".join(Path(path).name for path in request.label_files)
    notes = {"data": data + (f", starting from {parent.path.name}" if parent else "")}
    notes |= {"credit": parent.card.training.credit} if parent else {}
    notes |= {key: text for key, text in vars(request.notes).items() if text is not None and key != "species"}
    return Blueprint(card, replace(recipe, **request.tuning.recipe), motifs, parent, notes, sets)


def _sets(request: Request) -> list[PeakSet]:
    """Return the table's sets, or else one for each target, of all its peak files."""
    if request.sets:
        return read_sets(request.sets)
    files = list(zip(request.target_names, request.peaks, strict=False))
    return [
        PeakSet(name, name, peaks=tuple(path for own, path in files if own == name))
        for name in dict.fromkeys(request.target_names)
    ]


def _inputs(request: Request, kind: type[Network], sets: list[PeakSet]) -> TrackInputs:
    tracks = sorted(request.manifest.tracks if request.manifest else (), key=lambda track: track.name.casefold())
    if tracks and not kind.takes_tracks:
        raise OptionError(f"{request.arch} takes no tracks; train with --genome, or with another --arch")
    if kind is Sites:
        has_any = any(each.accessibility for each in sets) or any(
            assay_key(each.assay) in CUTTING_ASSAYS for each in tracks
        )
        return TrackInputs("assay", (Channel("dnase", also=("atac",)),) * has_any)
    if kind.tracks_by == "name":
        # The regCNN paper takes log reads per million, so the unit is the mean however high the peaks are.
        channels = tuple(Channel(track.assay, track.name) for track in tracks)
        return TrackInputs("name", channels, Scaling(unit_share=0.001))
    assays = {assay_key(track.assay): track.assay for track in tracks}
    return TrackInputs("assay", tuple(Channel(assays[key]) for key in sorted(assays)))


def with_ranges(tracks: TrackSet) -> TrackInputs:
    """Return channels by name, each with the range that its track was found to have."""
    ranges = (track.log_range for track in tracks.tracks)
    channels = (
        Channel(channel.assay, channel.name, low, max(high, low + 1e-6))
        for channel, (low, high) in zip(tracks.inputs.channels, ranges, strict=True)
    )
    return structs.replace(tracks.inputs, channels=tuple(channels))


def inherit(network: Network, card: Card, parent: ModelFile) -> None:
    """Copy a parent's weights. A target that the parent has keeps its output, and a new one starts from their mean."""
    weights, columns = network_of(parent).state_dict(), [parent_column(parent.card, name) for name in card.names]
    for name in network.per_target:
        mean = weights[name].float().mean(0).to(weights[name].dtype)
        weights[name] = torch.stack([mean if column is None else weights[name][column] for column in columns])
    network.load_state_dict(weights)


def parent_column(parent: Card, name: str) -> int | None:
    """Return the parent's target of this name, or of its part before `_`."""
    column = find_column(parent, name)
    return find_column(parent, name.split("_")[0]) if column is None else column
