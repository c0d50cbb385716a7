"""Convert between probabilities and logits without overflow."""

from collections.abc import Sequence

import numpy as np


def logit(scores: np.ndarray | Sequence[float]) -> np.ndarray:
    held = np.clip(np.asarray(scores, float), 1e-30, 1 - 2.0**-25)
    return np.log(held / (1 - held))


def sigmoid(logits: np.ndarray | float) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -np.asarray(logits, float)))
