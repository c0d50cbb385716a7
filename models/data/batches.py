"""Examples as tensors, with the random changes that make a little data go further."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cisscan.models.data import coverage, negatives
from cisscan.models.data.datasets import SHIFT
from cisscan.models.data.labels import Truth, label
from cisscan.models.data.store import Store, scratch
from cisscan.models.networks.network import Network, Recipe, one_hot
from cisscan.scanner.core.dna import UNKNOWN, reverse_complement
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.inputs.tracks import TrackSet, by_assay

KEPT_MIDDLE = (16, 200)
"""The least and most bases, on each side of its middle, that a grafted example keeps."""


@dataclass(frozen=True)
class Outcome:
    """Each is [examples, targets]."""

    logits: Tensor
    labels: Tensor
    weights: Tensor


def assay_rows(values: Tensor, present: Tensor, members: Tensor) -> Tensor:
    """Return a model's rows from values [batch, bins, tracks], flags [batch, tracks] and members [tracks, assays]."""
    means, flags = by_assay(values, present[:, None], members)
    return torch.cat([means, flags.expand_as(means)], 2)


class BatchLoader:
    """Runs examples through a network. Given a generator, it augments them."""

    def __init__(
        self, store: Store, truths: Sequence[Truth], tracks: TrackSet | None, width: int, recipe: Recipe, seed: int
    ) -> None:
        self.store, self.truths, self.recipe = store, truths, recipe
        self._assays: Tensor | None = None
        self._noisy = store.tracks
        if tracks and tracks.tracks and tracks.inputs.by == "assay":
            self._assays = torch.from_numpy(tracks.members)
            self._noisy = scratch(len(store.tracks), len(tracks.tracks))
            rng, scaling = np.random.default_rng(seed), tracks.inputs.scaling
            for index, track in enumerate(tracks.tracks):
                values = np.array(store.tracks[:, index])
                is_dense = track.scale.floor > 0
                self._noisy[:, index] = (
                    values if is_dense else coverage.simulate(values, track.scale, scaling, store.bin, rng)
                )
        self._rows = width

    def using(self, recipe: Recipe) -> "BatchLoader":
        loader = copy.copy(self)
        loader.recipe = recipe
        return loader

    def windows(self, network: Network, examples: Intervals, rng: np.random.Generator | None = None) -> Outcome:
        geometry, recipe = network.geometry, self.recipe
        middles = examples.middles
        if rng and recipe.augment:
            inner = examples.widened(-np.minimum(geometry.window // 4, (examples.lengths - 1) // 2))
            middles = rng.integers(inner.starts, inner.ends) + rng.integers(-SHIFT, SHIFT + 1, len(middles))
        starts = middles - geometry.span // 2
        bases, tracks = self.store.read_bases(starts, geometry.span), self.tracks(starts, geometry.span, rng)
        labels, weights = label(self.truths, examples.middles)
        if rng and recipe.augment:
            if recipe.graft_share:
                self._graft(bases, labels, rng)
            mutate(bases, self.recipe.mutation, rng)
            self._mask(bases, rng)
            flipped = rng.random(len(bases)) < 0.5
            bases[flipped] = reverse_complement(bases[flipped])
            tracks = torch.where(torch.from_numpy(flipped)[:, None, None], tracks.flip(1), tracks)
        device = next(network.parameters()).device
        logits = network(torch.from_numpy(bases).to(device), tracks.to(device))
        return Outcome(logits, torch.from_numpy(labels).to(device), torch.from_numpy(weights).to(device))

    def stretches(
        self, network: Network, starts: np.ndarray, length: int, rng: np.random.Generator | None = None, decoys: int = 0
    ) -> Tensor:
        """Return the logits [stretches, windows, targets] of all the windows, a bin apart, in stretches of one length.

        The first `decoys` stretches are shuffled or replaced by tandem repeats.
        """
        bases, device = self.store.read_bases(starts, length), next(network.parameters()).device
        if rng and self.recipe.augment:
            mutate(bases, self.recipe.mutation, rng)
        if rng and decoys:
            bases[:decoys] = negatives.decoys(bases[:decoys], rng)
        return network.slide(torch.from_numpy(bases).to(device), self.tracks(starts, length, rng).to(device))

    def regions(self, network: Network, examples: Intervals, rng: np.random.Generator | None = None) -> Outcome:
        device = next(network.parameters()).device
        inputs = []
        for start, end in examples.widened(network.geometry.context):
            starts = np.array([start])
            bases, tracks = self.store.read_bases(starts, end - start), self.tracks(starts, end - start, None)
            if rng and self.recipe.augment and rng.random() < 0.5:
                bases, tracks = reverse_complement(bases), tracks.flip(1)
            inputs.append((network.motif_hits(one_hot(torch.from_numpy(bases).to(device))), tracks.to(device)))
        labels = torch.from_numpy(label(self.truths, examples.middles)[0]).to(device)
        return Outcome(network.whole(inputs), labels, torch.ones_like(labels))

    def tracks(self, starts: np.ndarray, length: int, rng: np.random.Generator | None) -> Tensor:
        """Return [examples, bins, rows]. By assay, training sees random subsets of tracks, some as coverage."""
        if not self.store.tracks.shape[1]:
            return torch.zeros(len(starts), length // self.store.bin, self._rows)
        values, present = torch.from_numpy(self.store.read_tracks(starts, length)).float().chunk(2, 2)
        present = present[:, present.shape[1] // 2]
        if self._assays is None:
            return values * present[:, None]
        if rng:
            noisy = torch.from_numpy(self.store.read_tracks(starts, length, self._noisy)).float()
            swapped = rng.random(present.shape) < rng.choice([0, 0, 0.5, 1, 1], (len(starts), 1))
            values = torch.where(torch.from_numpy(swapped)[:, None], noisy, values)
            kept = rng.random(present.shape) < rng.choice([0.04, 0.1, 0.2, 0.5, 0.8, 1, 1], (len(starts), 1))
            present = present * torch.from_numpy(kept)
        return assay_rows(values, present, self._assays)

    def _graft(self, bases: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> None:
        donors, middle = bases.copy(), bases.shape[1] // 2
        alike = (labels[:, None] == labels).all(2)
        partners = (rng.random((2, *alike.shape)) * alike).argmax(2)
        lefts, rights = rng.integers(*KEPT_MIDDLE, (2, len(bases)))
        for row in np.flatnonzero(rng.random(len(bases)) < self.recipe.graft_share):
            for partner, flank in zip(
                partners[:, row], (slice(middle - lefts[row]), slice(middle + rights[row], None)), strict=True
            ):
                bases[row, flank] = donors[partner, flank]

    def _mask(self, bases: np.ndarray, rng: np.random.Generator) -> None:
        count, length = bases.shape
        for row in np.flatnonzero(rng.random(count) < self.recipe.mask_share):
            left, right = np.geomspace(12, length, 64).astype(int)[rng.integers(64, size=2)]
            bases[row, : max(length // 2 - left, 0)] = bases[row, length // 2 + right :] = UNKNOWN


def mutate(bases: np.ndarray, share: float, rng: np.random.Generator) -> None:
    """Draw a share of the known bases afresh, in place."""
    mutated = rng.integers(bases.size, size=round(bases.size * share))
    mutated = mutated[bases.flat[mutated] != UNKNOWN]
    bases.flat[mutated] = rng.integers(4, size=len(mutated))
