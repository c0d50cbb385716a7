"""Fit a site network's last layers on the genome itself, with its sequence layers frozen.

Windows there have real flanks and real frequencies, so these layers also make the outputs probabilities. They are each
target's scale and bias, the response to accessibility, and the model that turns any motif into a target.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from cisscan.models.data import coverage
from cisscan.models.data.negatives import uniform
from cisscan.models.data.sets import BOUND, UNKNOWN_LABEL
from cisscan.models.networks.compact import BIN
from cisscan.models.networks.convolution import middle
from cisscan.models.networks.network import one_hot
from cisscan.models.networks.sites import (
    SAMPLE_TERMS,
    STEP,
    WINDOW,
    Sites,
    best_matches_by_bin,
    context_logits,
    site_logits,
)
from cisscan.models.panel.data import OPEN, Panel, track_rows
from cisscan.scanner.core.card import MotifModel
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.matrices import LENGTH, TRAITS, log_odds, rarities, to_matrix, traits
from cisscan.scanner.engine.windows import split
from cisscan.scanner.formats.motifs import Motif
from cisscan.scanner.inputs.tracks import TrackSet

WINDOWS = 50_000
"""Near peaks and open sites; half as many again lie elsewhere."""
REACH = 64
"""A window is bound if a summit lies this near its middle."""
BATCH = 1024
PASSES = 12
SIMULATED = 4
"""The kinds of read coverage that are simulated from each track of peaks."""
PRIOR = 0.02


@dataclass(frozen=True)
class Frozen:
    """Windows of the training part, as the frozen layers see them."""

    features: Tensor
    matches: Tensor
    """uint8 [windows, shifts, 2 * targets]: the trained matrices' best scores, and then the plain motifs'."""
    labels: Tensor
    weights: Tensor
    tracks: dict[int, list[Tensor]]
    """For each cell with tracks, versions of its rows [windows, 2, bins]."""


@torch.no_grad()
def freeze(network: Sites, panel: Panel, plain: np.ndarray, rng: np.random.Generator) -> Frozen:
    allowed, span = panel.allowed(0), network.geometry.span
    places = [panel.summits]
    for tracks, *_ in panel.tracks.values():
        pool = np.sort(uniform(allowed, min(allowed.bases // WINDOW, 400_000), rng))
        places.append(Intervals(pool, pool)[track_rows(tracks, pool, 4 * STEP)[:, 0].mean(1) > OPEN])
    near = Intervals.join(*places).widened(WINDOW // 2).merged().within(allowed)
    strata = [
        (each, min(most, each.bases // STEP + 1))
        for each, most in ((near, WINDOWS), (allowed.without(near), WINDOWS // 2))
        if each.bases
    ]
    middles = np.concatenate([uniform(each, count, rng) for each, count in strata])
    weights = np.concatenate([np.full(count, each.bases / count) for each, count in strata])[np.argsort(middles)]
    middles, matrices = np.sort(middles), torch.cat([network.matrices, torch.from_numpy(plain)])
    features, matches, inner = [], [], span - 2 * BIN
    for part in torch.from_numpy(panel.bases(middles, span)).split(16):
        bases = one_hot(part).floor()
        features.append(
            network.context(network.context_hits(middle(bases, inner + network.filters.shape[2] - 1)))[:, 0]
        )
        matches.append(
            network.best_matches(best_matches_by_bin(middle(bases, inner + LENGTH - 1), matrices))[:, 0].byte()
        )
    versions = {
        panel.cells.index(cell): [rows for each in own for rows in _versions(each, allowed, middles, span, rng)]
        for cell, own in panel.tracks.items()
    }
    labels, shares = (
        torch.from_numpy(panel.labels(middles, REACH).toarray()),
        torch.tensor(weights / weights.mean()).float(),
    )
    return Frozen(torch.cat(features), torch.cat(matches), labels, shares, versions)


def _versions(
    tracks: TrackSet, allowed: Intervals, middles: np.ndarray, span: int, rng: np.random.Generator
) -> list[Tensor]:
    """Return a track's rows around each window, several times over, and for peaks also as simulated coverage."""
    rows, track = track_rows(tracks, middles, span), tracks.tracks[0]
    if track.signal.is_coverage:
        return [torch.from_numpy(rows).half()] * 2
    # Coverage is scaled by its whole library, so it is simulated on continuous sequence and not on the windows alone.
    pieces = Intervals.join(allowed.spread(2000, 20_000), Intervals(middles, middles + 1)).widened(span)
    pieces = Intervals(pieces.starts // STEP * STEP, -(-pieces.ends // STEP) * STEP).merged()
    strengths = np.concatenate([tracks.read(part)[0] for part in split(pieces, STEP << 18)])
    bins = (pieces.bases_before(middles - span // 2)[:, None] + STEP // 2) // STEP + np.arange(span // STEP)
    made = (coverage.simulate(strengths, track.scale, tracks.inputs.scaling, STEP, rng)[bins] for _ in range(SIMULATED))
    return [torch.from_numpy(rows).half()] * SIMULATED + [
        torch.from_numpy(np.stack([each, rows[:, 1]], 1)).half() for each in made
    ]


class _Heads(nn.Module):
    """This stage's parameters. Its outputs are the trained targets, and then the same TFs by their motifs alone."""

    def __init__(
        self, network: Sites, panel: Panel, motifs: Sequence[Motif], plain: np.ndarray, taught: np.ndarray
    ) -> None:
        super().__init__()
        self._network, self.sample, count = [network], network.sample, len(network.head)
        self.changes = nn.Parameter(torch.zeros(count, 4 + SAMPLE_TERMS))
        """For each target: the logs of two scales, two biases, and its sample terms."""
        self.offsets = nn.Parameter(torch.zeros(2, len(panel.sets)))
        self.traits = torch.from_numpy(np.array([traits(motif.shares) for motif in motifs]))
        self.rarities = torch.cat([network.rarities, torch.from_numpy(np.array([rarities(each) for each in plain]))])
        own = self.traits[taught]
        # Ridge regression on the trained targets gives the start, and what the motif's traits say about the context.
        solve = torch.linalg.solve(own.T @ own + torch.diag(torch.tensor([1e-3, *[5.0] * (TRAITS - 1)])), own.T)
        self.motif_start = solve @ network.head.detach()[taught]
        self.motif_slopes = nn.Parameter(solve @ network.slopes.detach()[taught])
        self.motif_changes = nn.Parameter(torch.zeros(TRAITS, 3))
        """The change in the context's scale, and two biases."""

    def motif_head(self) -> Tensor:
        size, start = self._network[0].features, self.motif_start
        head = start + self.motif_changes[:, :1] * start[0]
        return head + self.motif_changes[:, 1:] @ torch.eye(start.shape[1])[[size, 2 * size + 1]]

    def rows(self) -> tuple[Tensor, Tensor]:
        """Return the head and the slopes of every output."""
        network, changes = self._network[0], self.changes
        size, eye = network.features, torch.eye(network.head.shape[1])
        head = (
            network.head.detach() * changes[:, :1].exp()
            + changes[:, 2:] @ eye[[size, 2 * size + 1, *range(-SAMPLE_TERMS, 0)]]
        )
        slopes = (F.softplus(network.slopes.detach()) * changes[:, 1:2].exp()).clamp(min=1e-6).expm1().log()
        return torch.cat([head, self.traits @ self.motif_head()]), torch.cat([slopes, self.traits @ self.motif_slopes])


def fit_heads(
    network: Sites, panel: Panel, motifs: Sequence[Motif], families: Sequence[str], rng: np.random.Generator
) -> MotifModel:
    """Change the network in place, and return its motif model.

    With many families, the motif model is fitted on every second one, so that the others can test it.
    """
    plain, count = np.array([to_matrix(log_odds(motif.shares)) for motif in motifs]), len(motifs)
    fitted = sorted(set(families))[:: 2 if len(set(families)) >= 20 else 1]
    taught, frozen = np.isin(families, fitted), freeze(network, panel, plain, rng)
    heads, proteins = _Heads(network, panel, motifs, plain, taught), panel.protein_of_set
    sets = np.flatnonzero(
        [protein < count and len(truth.sites) > 0 for protein, truth in zip(proteins, panel.truths, strict=True)]
    )
    optimizer, steps = torch.optim.Adam(heads.parameters()), PASSES * max(len(frozen.labels) // BATCH, 20)
    if network.sample:
        _start_sample_layers(network.sample)

    def loss(batch: Tensor, own: np.ndarray, terms: Tensor | None, sites: Tensor, head: Tensor) -> Tensor:
        logits = context_logits(frozen.features[batch], head, terms) + sites
        own, columns = (
            np.r_[own, own[taught[proteins[own]]]],
            np.r_[proteins[own], count + proteins[own][taught[proteins[own]]]],
        )
        labels, is_plain = frozen.labels[batch][:, own], torch.from_numpy(columns >= count)
        logits = logits[:, columns] + heads.offsets[is_plain.long(), own]
        weights = (labels != UNKNOWN_LABEL) * frozen.weights[batch, None]
        return F.binary_cross_entropy_with_logits(logits, (labels == BOUND).float(), weights, reduction="sum") / BATCH

    for step in tqdm(range(steps), "last layers", leave=False, disable=None):
        optimizer.param_groups[0]["lr"] = 0.02 * min(1, 2 - 2 * step / steps)
        batch, (head, slopes) = torch.from_numpy(rng.integers(len(frozen.labels), size=BATCH)), heads.rows()
        sites = site_logits(heads.rarities, slopes).gather(1, frozen.matches[batch].flatten(0, 1).long().T).T
        sites = sites.reshape(BATCH, -1, 2 * count).mean(1)
        total = loss(batch, sets, None, sites, head)
        for cell, versions in frozen.tracks.items():
            parts = batch.tensor_split(8)
            rows = torch.cat([versions[rng.integers(len(versions))][part] for part in parts]).float()
            total += loss(batch, sets[panel.cell_of_set[sets] == cell], network.sample_terms(rows), sites, head)
        penalty = (
            heads.changes[:, [0, 1, 4, 5]].square().sum()
            + heads.changes[:, 2:4].square().sum() / 30
            + heads.offsets.square().sum() / 20
        )
        optimizer.zero_grad()
        (total + PRIOR / 100 * penalty).backward()
        optimizer.step()
    with torch.no_grad():
        head, slopes = heads.rows()
        tables = (
            tuple(tuple(float(f"{value:.5g}") for value in row) for row in each.tolist())
            for each in (heads.motif_head(), heads.motif_slopes)
        )
        model = MotifModel(next(tables), next(tables), tuple(fitted))
        network.head.copy_(head[:count])
        network.slopes.copy_(slopes[:count])
    return model


@torch.no_grad()
def _start_sample_layers(layers: nn.Sequential) -> None:
    """Start with a track that changes nothing."""
    last = layers[-1]
    assert isinstance(last, nn.Linear)
    last.weight[:3], last.bias[:] = 0, 0
