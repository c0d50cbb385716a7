"""Teach one network the mean of several, which is more accurate than one trained alone, at no cost to a scan.

The teachers see every track and label every window. The student sees subsets of the tracks, so it also learns what the
missing ones would have said.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from cisscan.models.data import negatives
from cisscan.models.data.batches import BatchLoader, Outcome
from cisscan.models.data.datasets import Part
from cisscan.models.networks.network import Network, Recipe
from cisscan.models.training.sweeping import sweep
from cisscan.scanner.core.intervals import Intervals

WINDOWS = 48
"""In each of the student's examples, a bin apart."""
SITE_SHARE = 0.25
"""Of its examples. The rest lie anywhere."""
DECOY_SHARE = 0.125
"""Of its examples, shuffled or made repeats and labelled 0. A genome has no such sequence to teach that."""


def student_recipe(recipe: Recipe) -> Recipe:
    """Lower the weight decay: with a teacher's label at every window, the student hardly overfits."""
    return replace(
        recipe,
        batch_size=max(recipe.batch_size // 2, 1),
        learning_rate=recipe.learning_rate * 4 / 3,
        weight_decay=recipe.weight_decay / 16,
        filter_rate=1.0,
    )


class Distiller:
    """The student's examples, and the teachers' labels for them."""

    def __init__(self, teachers: Sequence[Network], loader: BatchLoader, part: Part) -> None:
        self._loader, self._part, store = loader, part, loader.store
        self._room = part.region.within(store.pieces).widened(-(teachers[0].geometry.span // 2 + store.bin)).merged()
        mean = torch.zeros(len(store.tracks), len(part.truths))
        self._known = torch.zeros(len(store.tracks), 1)
        for teacher in teachers:
            own = np.zeros(mean.shape, np.float32)
            for middles, logits in sweep(teacher, loader, self._room, store.bin):
                bins = store.offsets(middles) // store.bin
                own[bins], self._known[bins] = logits, 1
            mean += torch.from_numpy(own) / len(teachers)
        self._labels = mean.sigmoid()

    def draw(self, rng: np.random.Generator) -> Intervals:
        """Return one epoch's examples, in random order."""
        count = 2 * self._loader.recipe.positives(len(self._part.sites))
        middles = np.where(
            rng.random(count) < SITE_SHARE,
            rng.choice(self._part.sites.middles, count),
            negatives.uniform(self._room, count, rng),
        )
        return Intervals(middles, middles + 1)

    def run(self, network: Network, examples: Intervals, rng: np.random.Generator | None) -> Outcome:
        """Windows that leave the training part, or cross a seam of the store, have no weight."""
        store, span = self._loader.store, network.geometry.span
        length = span + (WINDOWS - 1) * store.bin
        firsts = (store.offsets(examples.starts) - length // 2).clip(0, len(store.bases) - length)
        decoys = int(len(firsts) * DECOY_SHARE) if rng else 0
        logits = self._loader.stretches(network, store.pieces.position_of(firsts), length, rng, decoys)
        bins = (firsts[:, None] + span // 2 + store.bin // 2) // store.bin + np.arange(WINDOWS)
        labels, weights = (each[bins].flatten(0, 1).to(logits.device) for each in (self._labels, self._known))
        labels[: decoys * WINDOWS] = 0
        return Outcome(logits.flatten(0, 1), labels, weights)
