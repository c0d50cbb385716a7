"""Shuffle DNA so that it keeps its dinucleotides."""

import numpy as np

from cisscan.scanner.core.dna import UNKNOWN


def shuffle_dinucleotides(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle each row of [rows, length], keeping its count of every pair of neighbours and its first and last base.

    Each row is a walk through the bases. Every base's successors are put in a new order, except the last, which is
    enough for the walk to use them all.
    """
    count, length = codes.shape
    if length < 3:
        return codes.copy()
    rows, keys = np.arange(count), codes[:, :-1] + rng.random((count, length - 1)) / 2
    for base in range(UNKNOWN + 1):
        last = length - 2 - (codes[:, -2::-1] == base).argmax(1)
        keys[rows, last] += 0.5 * (codes[rows, last] == base)
    successors = np.take_along_axis(codes[:, 1:], keys.argsort(1), 1).ravel()
    sizes = np.stack([(codes[:, :-1] == base).sum(1) for base in range(UNKNOWN + 1)], 1).ravel()
    cursors, shuffled = np.cumsum(sizes) - sizes, codes.T.copy()
    for at in range(1, length):
        own = rows * (UNKNOWN + 1) + shuffled[at - 1]
        shuffled[at] = successors[cursors[own]]
        cursors[own] += 1
    return shuffled.T
