"""Scan the training data with a network that is still in training, and so has no scan graph."""

from collections.abc import Iterator

import numpy as np
import torch

from cisscan.models.data.batches import BatchLoader
from cisscan.models.networks.network import Network
from cisscan.scanner.core.intervals import Intervals

STRETCH = 8192
BATCH = 16


@torch.no_grad()
def sweep(
    network: Network, loader: BatchLoader, allowed: Intervals, stride: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield middles in `allowed`, and their windows' logits [windows, targets].

    The store is scanned as it lies, end to end. A window across one of its seams must not be in `allowed`.
    """
    network.eval()
    store, geometry = loader.store, network.geometry
    length = min(STRETCH + geometry.span - stride, len(store.bases))
    steps = np.arange(0, length - geometry.span + 1, stride)
    last = len(store.bases) - length
    firsts = np.r_[np.arange(0, last, STRETCH), last]
    for group in np.array_split(firsts, len(firsts) // BATCH + 1):
        middles = store.pieces.position_of(group[:, None] + steps + geometry.span // 2)
        inside = allowed.index_of(middles) >= 0
        if (wanted := inside.any(1)).any():
            logits = loader.stretches(network, store.pieces.position_of(group[wanted]), length)
            yield middles[inside], logits[:, :: stride // geometry.bin].cpu().numpy()[inside[wanted]]
