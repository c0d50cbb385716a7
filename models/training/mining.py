"""Hard negatives: background windows that a partly trained network takes for sites.

Few random windows hold a good motif, yet those few are what a scan must tell from true sites.
"""

import numpy as np

from cisscan.models.data.batches import BatchLoader
from cisscan.models.data.labels import label
from cisscan.models.networks.network import Network
from cisscan.models.training.sweeping import sweep
from cisscan.scanner.core.card import STRIDE
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.probability import sigmoid

STRICTNESS = 2.0
"""Taken from each logit. Training sees sites as common, so its plain probabilities would keep many easy windows."""


def mine(network: Network, loader: BatchLoader, allowed: Intervals, rng: np.random.Generator) -> np.ndarray:
    """Draw window middles from `allowed`, favouring those that score high for targets that are absent there."""
    found = [np.zeros(0, np.int64)]
    for middles, logits in sweep(network, loader, allowed, STRIDE):
        positive, known = label(loader.truths, middles)
        found.append(middles[rng.random(len(middles)) < (sigmoid(logits - STRICTNESS) * (known - positive)).sum(1)])
    return np.concatenate(found)
