"""From a request to the card and recipe of the network to train, fresh or fine-tuned."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from cisscan.models.motifs.files import JASPAR_FLY, Motif, read_motifs
from cisscan.models.networks.architectures import ARCHITECTURES
from cisscan.models.networks.network import Network, Recipe
from cisscan.models.training.checkpoint import network_of
from cisscan.models.training.request import Request
from cisscan.scanner.core.card import Card, Channel, Target, TrackInputs
from cisscan.scanner.core.errors import OptionError, suggest
from cisscan.scanner.inputs.manifest import assay_key
from cisscan.scanner.inputs.tracks import Rows
from cisscan.scanner.model.file import ModelFile, read_model


@dataclass(frozen=True)
class Blueprint:
    card: Card
    recipe: Recipe
    motifs: list[Motif]
    parent: ModelFile | None
    notes: dict[str, str]


def draw_up(request: Request) -> Blueprint:
    parent = read_model(request.start_from, request.task) if request.start_from else None
    arch = parent.card.arch if parent else request.arch
    fitting = [name for name, kind in ARCHITECTURES.items() if request.task in kind.tasks]
    if arch not in fitting:
        raise OptionError(f"{request.task}scan has no network '{arch}'; {suggest(arch, fitting)}")
    if len(request.target_names) != max(len(request.peaks), 1):
        raise OptionError("give one --name for each file of positives, or none")
    kind, names = ARCHITECTURES[arch], list(dict.fromkeys(request.target_names))
    settings, recipe = kind.defaults(request.task, len(names))
    for name in request.settings.keys() - (set() if parent else settings.keys()):
        raise OptionError(f"--{name} does not apply to {'a model given by --from' if parent else arch}")
    motifs: list[Motif] = []
    if parent:
        settings, inputs, recipe = parent.card.network, parent.card.tracks, kind.fine_tuning(recipe)
        if request.manifest and request.manifest.tracks and not inputs.channels:
            raise OptionError(f"{request.start_from} takes no tracks; train with --genome, or without --from")
    else:
        settings, inputs = settings | request.settings, _inputs(request, kind)
        source = request.motifs or (JASPAR_FLY if request.task == "crm" else "none")
        motifs = [] if source == "none" else read_motifs(source)
        if "motif_names" in settings:
            longest = max((len(motif.shares) for motif in motifs), default=1)
            settings |= {"motif_names": [motif.name for motif in motifs], "motif_length": longest | 1}
            if not motifs and not inputs.channels:
                raise OptionError(f"{arch} needs motifs or tracks, and has neither")
    with torch.device("meta"):
        geometry = kind(settings, inputs.rows, len(names)).geometry
    targets = tuple(map(Target, names))
    card = Card(task=request.task, arch=arch, network=settings, geometry=geometry, targets=targets, tracks=inputs)
    data = ", ".join(Path(path).name for path in request.label_files)
    notes = {"data": data + (f", starting from {parent.path.name}" if parent else "")}
    notes |= {"credit": parent.card.training.credit} if parent else {}
    return Blueprint(card, replace(recipe, **request.recipe), motifs, parent, notes | request.notes)


def _inputs(request: Request, kind: type[Network]) -> TrackInputs:
    tracks = sorted(request.manifest.tracks if request.manifest else (), key=lambda track: track.name.casefold())
    if tracks and not kind.takes_tracks:
        raise OptionError(f"{request.arch} takes no tracks; train with --genome, or with another --arch")
    if kind.tracks_by == "name":
        return TrackInputs("name", tuple(Channel(track.assay, track.name) for track in tracks))
    assays = {assay_key(track.assay): track.assay for track in tracks}
    return TrackInputs("assay", tuple(Channel(assays[key]) for key in sorted(assays)))


def with_ranges(rows: Rows) -> TrackInputs:
    """Channels by name, each with the range that its track was found to have."""
    channels = [
        Channel(channel.assay, channel.name, levels.low, max(levels.high, levels.low + 1e-6))
        for channel, levels in zip(rows.inputs.channels, rows.levels, strict=True)
    ]
    return TrackInputs("name", tuple(channels))


def inherit(network: Network, card: Card, parent: ModelFile) -> None:
    """Copy a parent's weights. A target that the parent has keeps its output; a new one starts from their mean."""
    weights = network_of(parent).state_dict()
    known = {name.casefold(): index for index, name in enumerate(parent.card.names)}
    for name in network.per_target:
        rows = [known.get(target.casefold(), known.get(target.casefold().split("_")[0])) for target in card.names]
        weights[name] = torch.stack([weights[name].mean(0) if row is None else weights[name][row] for row in rows])
    network.load_state_dict(weights)
