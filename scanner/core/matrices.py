"""Motif matrices in whole numbers, as site models score them.

A matrix is uint8 [LENGTH, 4]. Its worst base at each position scores 0, as does an unknown base, and its best sequence
scores at most 255. A match's *rarity* is -log10 of the chance that a random place scores as high on one strand.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cisscan.scanner.core.dna import UNKNOWN

LENGTH = 19
LEVELS = 256
KNOTS = np.array([2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 9.0])
"""The rarities between which a site's share of the logit is linear."""
TRAITS = 5
WORD = 5
"""Matrices are scored by tables of the words of this length."""


def log_odds(shares: np.ndarray, length: int = LENGTH) -> np.ndarray:
    """Return a motif's log odds [length, 4]: centred, or cut to its most informative part."""
    odds = np.log(0.9 * shares * 4 + 0.1)
    spare = max(length - len(odds), 0)
    odds = np.pad(odds, ((spare // 2, spare - spare // 2), (0, 0)))
    first = np.convolve(odds.var(1), np.ones(length), "valid").argmax()
    return odds[first : first + length]


def to_matrix(odds: np.ndarray) -> np.ndarray:
    """Round log odds [LENGTH, 4] to a matrix. No entry is over 127, so that it is also a signed byte."""
    raised = odds - odds.min(1, keepdims=True)
    step = max(raised.max(1).sum() / (LEVELS - 1 - LENGTH / 2), raised.max() / 127, 1e-9)
    return np.rint(raised / step).astype(np.uint8)


def rarities(matrix: np.ndarray) -> np.ndarray:
    """Return the rarity of each score from 0 to 255."""
    chances = np.eye(1, LEVELS)[0]
    for column in matrix.tolist():
        chances = sum(np.r_[np.zeros(score), chances[: LEVELS - score]] for score in column) / 4
    tail_probabilities = np.cumsum(chances[::-1])[::-1]
    return -np.log10(np.maximum(tail_probabilities, tail_probabilities[tail_probabilities > 0].min())).astype(
        np.float32
    )


def ramps(rarity: np.ndarray) -> np.ndarray:
    """Return [..., knots - 1]: how far each rarity has climbed between each pair of knots."""
    return (rarity[..., None] - KNOTS[:-1]).clip(0, np.diff(KNOTS)).astype(np.float32)


def traits(shares: np.ndarray) -> np.ndarray:
    """Describe a motif by 1, and by its information, GC content, CpG content and sharpness, each roughly within ±1."""
    bits = 2 + (shares * np.log2(shares.clip(1e-9))).sum(1)
    total = max(float(bits.sum()), 1e-9)
    gc, cpg = float(shares[:, 1:3].sum(1) @ bits) / total, float(shares[:-1, 1] @ shares[1:, 2])
    return np.array(
        [1, (min(total, 24) - 13) / 6, (gc - 0.5) * 4, min(cpg, 2) - 0.4, (bits @ bits / total - 1.4) * 3], np.float32
    )


def extent(matrix: np.ndarray) -> tuple[int, int]:
    """Return the first position that a match covers and the one after its last, without faint flanks."""
    ranges = matrix.max(1)
    clear = np.flatnonzero(ranges >= 0.4 * ranges.max())
    return int(clear[0]), int(clear[-1]) + 1


class Matcher:
    """Scores many matrices at chosen places, by looking up words."""

    def __init__(self, matrices: np.ndarray) -> None:
        parts = -(-LENGTH // WORD)
        both = np.stack([matrices, matrices[:, ::-1, ::-1]], 1)
        columns = np.pad(both, ((0, 0), (0, 0), (0, parts * WORD - LENGTH), (0, 1))).reshape(-1, 2, parts, WORD, 5)
        tables = columns[:, :, :, 0]
        for at in range(1, WORD):
            tables = (tables[..., None] + columns[:, :, :, at, None]).reshape(len(matrices), 2, parts, -1)
        # One 16-bit entry holds both strands' scores, and no sum carries from one into the other.
        self._tables = (tables[:, 0] | tables[:, 1].astype(np.uint16) << 8).transpose(1, 0, 2).reshape(parts, -1)

    def scores(self, words: np.ndarray, centres: np.ndarray, matrices: np.ndarray, count: int) -> np.ndarray:
        """Return [places, count, 2]: each place's matrix on both strands, at `count` centres from that place on."""
        own = sliding_window_view(words, count + LENGTH - 1)[centres - LENGTH // 2] + (matrices * 5**WORD)[:, None]
        total = sum(table.take(own[:, at * WORD :][:, :count]) for at, table in enumerate(self._tables))
        return np.asarray(total, "<u2").view(np.uint8).reshape(len(centres), count, 2)


def words_of(codes: np.ndarray) -> np.ndarray:
    """Return the number of the word that starts at each base."""
    padded, words = np.pad(codes, (0, WORD), constant_values=UNKNOWN), np.zeros(len(codes), np.int16)
    for at in range(WORD):
        words *= 5
        words += padded[at : at + len(codes)]
    return words
