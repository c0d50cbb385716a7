"""The default network: one motif convolution, pooled early, and a small residual trunk.

Every layer commutes with reverse complementing, which reverses both its positions and its channels. The head adds
mirrored channels and pools symmetrically, so the two strands get one score at the price of one pass.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cisscan.models.motifs.seeding import starting_motifs
from cisscan.models.networks.convolution import as_image, convolve, from_image, middle
from cisscan.models.networks.network import Network, Recipe, corner_filters, corners
from cisscan.scanner.core.card import Geometry, Task
from cisscan.scanner.formats.motifs import Motif

BIN = 16
SEED_NORM = 2.0
"""On random sequence a seeded filter's scores then deviate by 1, the unit of the `seed_threshold` setting."""


class MirroredConv(nn.Conv1d):
    """An unpadded convolution over [batch, bins, channels] that commutes with reversing both."""

    def tied(self) -> tuple[Tensor, Tensor]:
        assert self.bias is not None
        return self.weight + self.weight.flip(0, 1, 2), (self.bias + self.bias.flip(0)) / 2

    def forward(self, values: Tensor) -> Tensor:
        return convolve(values, *self.tied(), dilation=self.dilation[0])


def _convolve_and_pool(bases: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
    """Return each filter's best score in each bin and where it lies, both [batch, bins, filters]."""
    best, places = F.max_pool2d(F.conv2d(as_image(bases), filters[:, :, None]), (1, BIN), return_indices=True)
    return from_image(best), from_image(places)


class _BestHits(torch.autograd.Function):
    """The same scores, five times faster to train on a CPU: only one place in each bin has a gradient."""

    @staticmethod
    def forward(context: Any, bases: Tensor, filters: Tensor) -> Tensor:
        # A few examples at a time keep the unpooled scores in the processor's cache.
        parts = [_convolve_and_pool(part, filters) for part in bases.split(max(2, 8192 // bases.shape[1]))]
        context.save_for_backward(bases, torch.cat([places for _, places in parts]), filters)
        return torch.cat([best for best, _ in parts])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        bases, places, filters = context.saved_tensors
        patches = bases.flatten().unfold(0, filters[0].numel(), filters.shape[1])
        places = places + torch.arange(len(bases))[:, None, None] * bases.shape[1]
        places, weights = (each.flatten(0, 1).T.contiguous() for each in (places, gradient))
        sums = F.embedding_bag(places, patches, per_sample_weights=weights, mode="sum")
        return None, sums.view(len(filters), -1, filters.shape[1]).transpose(1, 2)


def best_hits(bases: Tensor, filters: Tensor) -> Tensor:
    if bases.requires_grad or bases.is_cuda:
        return _convolve_and_pool(bases, filters)[0]
    hits: Tensor = _BestHits.apply(bases, filters)
    return hits


class Compact(Network):
    tasks = ("crm", "tf")
    per_target = ("out.weight", "out.bias")
    pass_bases = 1 << 17

    def __init__(self, settings: dict[str, Any], rows: int, targets: int, dropout: float = 0.0) -> None:
        super().__init__(settings, rows, targets)
        motifs, width = settings["motifs"], settings["width"] // 2 * 2
        self.settings = settings
        self.pools: list[int] = settings["pools"]
        self.best_pool: int = settings["best_pool"]
        self.filters = nn.Parameter(torch.normal(0.0, 0.1, (motifs, 4, settings["motif_length"])))
        self.thresholds = nn.Parameter(torch.full((motifs,), -0.35))
        self.mix = MirroredConv(2 * motifs, width, 1)
        self.tracks = nn.Linear(rows, width // 2) if rows else None
        self.trunk = nn.ModuleList(MirroredConv(width, width, 3, dilation=step) for step in settings["dilations"])
        self.hidden = nn.Linear((len(self.pools) + 1) * width // 2 + motifs, settings["hidden"])
        self.out = nn.Linear(settings["hidden"], targets)
        self.dropout = nn.Dropout(dropout)
        context = BIN * (1 + sum(settings["dilations"]))
        self.geometry = Geometry(BIN * max(self.pools), context, BIN, settings["footprint"], 768)

    @classmethod
    def defaults(cls, task: Task, targets: int) -> tuple[dict[str, Any], Recipe]:
        settings = {"motifs": 48, "motif_length": 17, "width": 48, "dilations": [1, 2, 4], "hidden": 64}
        settings |= {"pools": [2, 6, 24], "best_pool": 6, "footprint": 64, "seed_threshold": 1.6}
        recipe = Recipe(
            epochs=24, batch_size=64, learning_rate=3e-3, optimizer="adam", schedule="cosine", dropout=0.0, folds=10,
            weight_decay=0.4, averaging=0.1, least_positives=1800, most_positives=4000, fresh_negatives=True,
            negative_ratio=2, matched_share=0.25, hard_share=0.4, graft_share=0.5, mask_share=0.15, mutation=0.07,
            calibration_bases=16_000_000,
        )  # fmt: skip
        if task == "crm":
            settings |= {"motifs": 64, "motif_length": 9, "pools": [8, 32], "best_pool": 32, "footprint": 256}
            settings["seed_threshold"] = 2.3
            return settings, replace(
                recipe, epochs=12, learning_rate=6e-3, weight_decay=0.8, filter_rate=0.3, teachers=3,
                least_positives=4000, most_positives=6000, negative_ratio=1, hard_share=0.0, graft_share=0.0,
                mask_share=0.03, mutation=0.0,
            )  # fmt: skip
        if targets > 1:
            # The targets share the filters, and serve as each other's negatives.
            settings |= {"motifs": 64, "motif_length": 15, "hidden": 96}
            size = 1000 * min(targets + 2, 18)
            return settings, replace(
                recipe, weight_decay=0.15, least_positives=size, most_positives=size, negative_ratio=1
            )
        return settings, recipe

    @classmethod
    def for_teachers(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return settings | {"motifs": 2 * settings["motifs"]}

    def prepare(self, positives: list[np.ndarray], negatives: np.ndarray, motifs: list[Motif]) -> None:
        count, _, length = self.filters.shape
        *near, far = (
            middle(torch.from_numpy(codes), self.best_pool * BIN).numpy() for codes in (*positives, negatives)
        )
        for index, motif in enumerate(starting_motifs(near, far, motifs, count, length)):
            centred = torch.from_numpy(motif - motif.mean(0))
            self.filters.data[index] = centred * SEED_NORM / centred.norm()
            self.thresholds.data[index] = -self.settings["seed_threshold"]

    def motif_filters(self) -> tuple[Tensor, Tensor]:
        """Return filters [2 * motifs, 3, length] and biases: the forward strand's, then their mirror images."""
        both = torch.cat([self.filters, self.filters.flip(0, 1, 2)])
        return corner_filters(both), torch.cat([self.thresholds, self.thresholds.flip(0)])

    def learned_filters(self) -> tuple[Tensor, Tensor]:
        return self.filters - self.filters.mean(1, keepdim=True), self.thresholds

    def motif_of_channel(self) -> Tensor:
        forward = torch.arange(len(self.filters))
        return torch.cat([forward, forward.flip(0)])

    def motif_hits(self, bases: Tensor) -> Tensor:
        filters, biases = self.motif_filters()
        read = middle(bases, bases.shape[1] - 2 * BIN + filters.shape[-1] - 1)
        return (best_hits(corners(read), filters) + biases).relu()

    def from_hits(self, hits: Tensor, tracks: Tensor) -> Tensor:
        state = self.mix(hits * self.dropout(torch.ones_like(hits[:, :1])))
        if self.tracks:
            signal = self.tracks(tracks[:, 1:-1])
            state = state + torch.cat([signal, signal.flip(2)], 2)
        state = state.relu()
        for layer in self.trunk:
            change = layer(state).relu()
            state = middle(state, change.shape[1]) + change
        windows = state.shape[1] - max(self.pools) + 1
        state, hits = _fold(state, torch.add), _fold(hits, torch.maximum)
        pooled = [_means(middle(state, windows + size - 1), size) for size in self.pools]
        for values in (state, hits):
            best = F.max_pool2d(as_image(middle(values, windows + self.best_pool - 1)), (1, self.best_pool), 1)
            pooled.append(from_image(best))
        features = torch.cat(pooled, 2)
        logits: Tensor = self.out(self.hidden(features * self.dropout(torch.ones_like(features[:, :1]))).relu())
        return logits


def _means(values: Tensor, size: int) -> Tensor:
    if values.shape[1] == size:
        return values.mean(1, keepdim=True)
    sums = F.pad(values, (0, 0, 1, 0)).cumsum(1)
    return (sums[:, size:] - sums[:, :-size]) / size


def _fold(values: Tensor, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Return each channel combined with its mirror image, which is the same channel on the other strand."""
    forward, reverse = values.chunk(2, 2)
    return combine(forward, reverse.flip(2))
