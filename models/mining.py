"""Hard negatives: the background windows that the network, as it stands, scores highest."""

import numpy as np
import torch

from cisscan.models.batches import Feeder
from cisscan.models.datasets import GenomePart, Part
from cisscan.models.labels import label
from cisscan.models.network import Network
from cisscan.scanner.windows import tile

STRETCH = 8192
STRETCHES = 2048
KEPT = 1 / 8000
"""Windows kept for each base scanned."""


@torch.no_grad()
def hard_negatives(network: Network, feeder: Feeder, part: Part, rng: np.random.Generator) -> np.ndarray:
    """The middles of the worst mistakes in a random share of the training background."""
    if not isinstance(part, GenomePart):
        return np.zeros(0, np.int64)
    geometry, device = network.geometry, next(network.parameters()).device
    stored = part.store.pieces.widened(-geometry.span).merged()
    stretches = tile(stored.within(part.region), STRETCH)[0].within(stored)
    starts = rng.permutation(np.unique(stretches[stretches.lengths == STRETCH].starts))[:STRETCHES]
    if not len(starts):
        return starts
    length = STRETCH - geometry.bin + geometry.span
    network.eval()
    logits = []
    for group in np.array_split(starts - geometry.span // 2, -(-len(starts) // 8)):
        bases = torch.from_numpy(part.store.read_bases(group, length)).to(device)
        logits.append(network.slide(bases, feeder.tracks(group, length, None).to(device)).cpu().numpy())
    middles = (starts[:, None] + np.arange(0, STRETCH, geometry.bin)).ravel()
    labels, weights = label(part.truths, middles)
    usable = (labels == 0) & (weights > 0) & (part.room.index_of(middles) >= 0)[:, None]
    # One candidate from each 16 neighbours, so that a single locus does not fill the list.
    mistakes = np.where(usable, np.concatenate(logits).reshape(usable.shape), -np.inf).reshape(-1, 16, usable.shape[1])
    worst = np.argsort(-mistakes.max(1), axis=0, kind="stable")[: int(len(starts) * STRETCH * KEPT)]
    chosen = worst * 16 + np.take_along_axis(mistakes.argmax(1), worst, 0)
    return middles[chosen[np.take_along_axis(usable, chosen, 0)]]
