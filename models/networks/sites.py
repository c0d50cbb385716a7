"""The site network: a TF's logit is its best motif match, plus the context, plus the sample's accessibility.

Every first-layer filter is rounded to whole numbers that add up within a byte, so a scan can use integer
arithmetic and get exactly these scores. Both strands get one score.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cisscan.models.motifs.seeding import similarity
from cisscan.models.networks.compact import BIN, SEED_NORM, best_hits
from cisscan.models.networks.convolution import middle
from cisscan.models.networks.network import Network, Recipe
from cisscan.scanner.core.card import Geometry, Task
from cisscan.scanner.core.matrices import KNOTS, LENGTH, LEVELS, log_odds, ramps, rarities
from cisscan.scanner.formats.motifs import Motif

WINDOW = 192
STEP = 32
"""Bases between windows, and in a bin of the track."""
SAMPLE_TERMS = 2
"""The ways in which a target's response to accessibility may differ from the common one."""
TRACK_MEANS = (2, 6, 10)
TRACK_PEAK = 4
"""The bins around a window's middle over which the track is averaged, and over which its maximum is taken."""


class Sites(Network):
    tasks = ("tf",)
    per_target = ("head", "slopes", "matrices", "rarities")
    matrices: Tensor
    rarities: Tensor

    def __init__(self, settings: dict[str, Any], rows: int, targets: int, dropout: float = 0.0) -> None:
        super().__init__(settings, rows, targets)
        filters, width, self.features = settings["filters"], settings["width"], settings["hidden"]
        self.dilations: list[int] = settings["dilations"]
        self.shifts: list[int] = settings["shifts"]
        """A window's logit is the mean of those of the windows so many steps away, which steadies and sharpens it."""
        self.filters = nn.Parameter(torch.normal(0.0, 0.1, (filters, 4, settings["filter_length"])))
        self.thresholds = nn.Parameter(torch.full((filters,), -0.35))
        self.mix = nn.Linear(filters, width)
        self.trunk = nn.ModuleList(nn.Linear(2 * width, width) for _ in self.dilations)
        self.hidden = nn.Linear(2 * width + filters, self.features)
        self.dropout = nn.Dropout(dropout)
        self.sample = (
            nn.Sequential(nn.Linear(len(TRACK_MEANS) + 1, 16), nn.ReLU(), nn.Linear(16, 3 + SAMPLE_TERMS))
            if rows
            else None
        )
        self.head = nn.Parameter(torch.normal(0.0, 0.005, (targets, 2 * (self.features + 1) + SAMPLE_TERMS)))
        """For each target: weights and a bias for any sample, the same for open chromatin, and the sample terms."""
        self.slopes = nn.Parameter(torch.full((targets, len(KNOTS) - 1), 0.3))
        self.register_buffer("matrices", torch.zeros(targets, LENGTH, 4, dtype=torch.uint8))
        self.register_buffer("rarities", torch.zeros(targets, LEVELS))
        context = BIN * (1 + sum(self.dilations)) + STEP * max(self.shifts)
        self.geometry = Geometry(WINDOW, context, STEP, 64, settings["run_windows"])

    @classmethod
    def defaults(cls, task: Task, targets: int) -> tuple[dict[str, Any], Recipe]:
        size = 128 if targets > 20 else 64
        settings = {"filters": size, "filter_length": 15, "width": size, "hidden": 2 * size, "dilations": [1, 2]}
        recipe = Recipe(
            epochs=24, batch_size=256, learning_rate=6e-3, optimizer="adam", schedule="cosine", dropout=0.0, folds=10,
            weight_decay=0.1, least_positives=20_000, most_positives=200_000, fresh_negatives=True, mutation=0.02,
            calibration_bases=16_000_000,
        )  # fmt: skip
        if targets <= 20:
            # Few targets give few peaks, which need more passes and more mutation than a panel's.
            recipe = replace(recipe, batch_size=128, least_positives=60_000, mutation=0.06)
        return settings | {"shifts": [-2, 0, 2], "run_windows": 192}, recipe

    def set_matrices(self, matrices: np.ndarray) -> None:
        self.matrices.copy_(torch.from_numpy(matrices))
        self.rarities.copy_(torch.from_numpy(np.array([rarities(matrix) for matrix in matrices])))

    def prepare(self, positives: list[np.ndarray], negatives: np.ndarray, motifs: list[Motif]) -> None:
        """Start up to three fifths of the context filters from the motifs given, skipping near copies."""
        count, _, length = self.filters.shape
        kept: list[np.ndarray] = []
        for odds in (log_odds(motif.shares, length).T for motif in motifs):
            if len(kept) < 0.6 * count and all(similarity(odds, other) < 0.85 for other in kept):
                centred = torch.from_numpy(odds - odds.mean(0))
                self.filters.data[len(kept)], self.thresholds.data[len(kept)] = (
                    centred * SEED_NORM / centred.norm(),
                    -1.8,
                )
                kept.append(odds)

    def learned_filters(self) -> tuple[Tensor, Tensor]:
        return self.filters - self.filters.mean(1, keepdim=True), self.thresholds

    def rounded_filters(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the context filters in whole numbers, with the scale and offset that turn their sums into hits."""
        centred = self.learned_filters()[0]
        lows = centred.amin(1, keepdim=True)
        ranges = (centred - lows).amax(1).detach().clamp(min=1e-6)
        scales = torch.maximum(ranges.sum(1) / (LEVELS - 1 - centred.shape[2] / 2), ranges.amax(1) / 127)
        levels = (centred - lows) / scales[:, None, None]
        return levels + (levels.round() - levels).detach(), scales, lows.sum((1, 2)) + self.thresholds

    def context_hits(self, bases: Tensor) -> Tensor:
        """Return [batch, bins, filters] from one-hot bases [batch, bins * 16 + filter length - 1, 4]."""
        levels, scales, offsets = self.rounded_filters()
        best = best_hits(bases, torch.cat([levels, levels.flip(1, 2)]))
        return (torch.maximum(*best.chunk(2, 2)) * scales + offsets).relu()

    def site_table(self) -> Tensor:
        """Return [targets, 256]: what each score of a target's matrix adds to its logit."""
        return site_logits(self.rarities, self.slopes)

    def states(self, hits: Tensor, circular: bool) -> Tensor:
        """Run the trunk. Training examples are too short to have flanks, so their ends are joined in a circle."""
        state = self.mix(hits).relu()
        for step, layer in zip(self.dilations, self.trunk, strict=True):
            wide = torch.cat([state[:, -step:], state, state[:, :step]], 1) if circular else state
            state = wide[:, step:-step]
            state = state + layer(torch.cat([state, wide[:, : -2 * step] + wide[:, 2 * step :]], 2)).relu()
        return state

    def pooled(self, state: Tensor, hits: Tensor) -> Tensor:
        """Return a window's features from its own bins, which lie along the second last axis."""
        features: Tensor = self.hidden(self.dropout(torch.cat([state.mean(-2), state.max(-2)[0], hits.max(-2)[0]], -1)))
        return features.relu()

    def context(self, hits: Tensor) -> Tensor:
        """Return the features [batch, windows, hidden] of windows a step apart."""
        state = self.states(hits, False)
        return self.shifted(self.pooled(_by_window(state), _by_window(middle(hits, state.shape[1])))).mean(2)

    def shifted(self, values: Tensor) -> Tensor:
        """Return [batch, windows, shifts, ...] from values [batch, steps, ...]."""
        reach = max(self.shifts)
        return torch.stack([values[:, reach + at : values.shape[1] - reach + at] for at in self.shifts], 2)

    def best_matches(self, matches: Tensor) -> Tensor:
        """Return the best scores [batch, windows, shifts, matrices] from each bin's."""
        own = middle(matches, matches.shape[1] - 2 * sum(self.dilations))
        return self.shifted(_by_window(own).amax(2).round().long())

    def sample_terms(self, tracks: Tensor) -> Tensor:
        """Return [..., 3 + SAMPLE_TERMS] from the track's rows around a window [..., 2, bins], or 0 without one."""
        values, centre = tracks[..., 0, :], tracks.shape[-1] // 2
        features = [values[..., centre - size // 2 : centre + size // 2].mean(-1) for size in TRACK_MEANS]
        features.append(values[..., centre - TRACK_PEAK // 2 : centre + TRACK_PEAK // 2].amax(-1))
        assert self.sample
        return self.sample(torch.stack(features, -1)) * tracks[..., 1, centre, None]

    def motif_hits(self, bases: Tensor) -> Tensor:
        """Return each bin's context hits, and then each target's best match."""
        known, inner = bases.floor(), bases.shape[1] - 2 * BIN
        hits = self.context_hits(middle(known, inner + self.filters.shape[2] - 1))
        return torch.cat([hits, best_matches_by_bin(middle(known, inner + LENGTH - 1), self.matrices)], 2)

    def from_hits(self, hits: Tensor, tracks: Tensor) -> Tensor:
        features, best = (
            self.context(hits[:, :, : len(self.filters)]),
            self.best_matches(hits[:, :, len(self.filters) :]),
        )
        terms = self.sample_terms(tracks.unfold(1, self.geometry.span // STEP, 1)) if self.sample else None
        return context_logits(features, self.head, terms) + self.site_table()[torch.arange(len(self.head)), best].mean(
            2
        )


def best_matches_by_bin(bases: Tensor, matrices: Tensor) -> Tensor:
    """Return each matrix's best score [batch, bins, matrices] on either strand, from one-hot bases with N as zeros."""
    filters = matrices.mT.float()
    return torch.maximum(*best_hits(bases, torch.cat([filters, filters.flip(1, 2)])).chunk(2, 2))


def site_logits(rarity: Tensor, slopes: Tensor) -> Tensor:
    """Return what each of some rarities [targets, count] adds to its target's logit."""
    climbed = torch.from_numpy(ramps(rarity.cpu().numpy())).to(slopes.device)
    return (climbed @ F.softplus(slopes)[:, :, None])[:, :, 0]


def two_contexts(features: Tensor, head: Tensor) -> tuple[Tensor, Tensor]:
    """Return each target's context logit in any sample, and in open chromatin."""
    size = features.shape[-1]
    return F.linear(features, head[:, :size], head[:, size]), F.linear(
        features, head[:, size + 1 : 2 * size + 1], head[:, 2 * size + 1]
    )


def context_logits(features: Tensor, head: Tensor, terms: Tensor | None) -> Tensor:
    """Mix each target's two contexts as the sample's terms say."""
    anywhere, in_open = two_contexts(features, head)
    if terms is None:
        return anywhere
    return (
        anywhere * (1 + terms[..., :1])
        + in_open * terms[..., 1:2]
        + terms[..., 2:3]
        + terms[..., 3:] @ head[:, -SAMPLE_TERMS:].T
    )


def _by_window(values: Tensor) -> Tensor:
    """Return a view [batch, steps, a window's bins, channels] of [batch, bins, channels]."""
    return values.unfold(1, WINDOW // BIN, STEP // BIN).mT
