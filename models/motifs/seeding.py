"""Start motif filters from known motifs and the words that the positives are richest in, not from noise."""

from itertools import zip_longest

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from cisscan.models.networks.convolution import convolve
from cisscan.models.networks.network import one_hot
from cisscan.scanner.core.dna import UNKNOWN, reverse_complement
from cisscan.scanner.core.matrices import log_odds
from cisscan.scanner.formats.motifs import Motif

SEED_WORD = 6
MIN_Z = 3.5


def _words(codes: np.ndarray) -> np.ndarray:
    """Return the number of the word at each place, or 4**SEED_WORD if it holds an unknown base."""
    views = sliding_window_view(codes, SEED_WORD, axis=1)
    return np.where((views == UNKNOWN).any(2), 4**SEED_WORD, views @ 4 ** np.arange(SEED_WORD, dtype=np.int32))


def _holders(words: np.ndarray) -> np.ndarray:
    """Count the sequences that hold each word."""
    ordered = np.sort(words, axis=1)
    return np.bincount(ordered[np.diff(ordered, prepend=-1) != 0], minlength=4**SEED_WORD + 1)[:-1]


def enriched_motifs(positives: np.ndarray, negatives: np.ndarray, count: int, length: int) -> list[np.ndarray]:
    """Up to `count` log-odds matrices [4, length] from sequences [examples, bases], the most enriched first.

    Each grows from the best remaining word, whose sites are then erased so that the next finds something new.
    """
    both = np.concatenate([positives, reverse_complement(positives)])
    flank = (length - SEED_WORD) // 2
    padded = np.pad(both, ((0, 0), (flank, length)), constant_values=UNKNOWN)
    patches, words = sliding_window_view(padded, length, axis=1), _words(both)
    others = _words(np.concatenate([negatives, reverse_complement(negatives)]))
    expected = (_holders(others) + 1) * len(both) / len(others)
    background = np.bincount(both.ravel(), minlength=5)[:4] + 1.0
    motifs: list[np.ndarray] = []
    while len(motifs) < count:
        seen = _holders(words)
        excess = (seen - expected) / np.sqrt(seen + expected)
        if excess.max() < MIN_Z:
            break
        rows, places = np.nonzero(words == excess.argmax())
        counts = (patches[rows, places][:, None, :] == np.arange(4)[:, None]).sum(0)
        shares = (counts + 1) / (counts + 1).sum(0)
        motifs.append(np.log(0.9 * shares / (background / background.sum())[:, None] + 0.1))
        for row, place in zip(rows.tolist(), places.tolist(), strict=True):
            mirror = words.shape[1] - 1 - place
            words[row, max(place - 2, 0) : place + 3] = 4**SEED_WORD
            words[(row + len(positives)) % len(both), max(mirror - 2, 0) : mirror + 3] = 4**SEED_WORD
    return motifs


def best_matches(matrices: list[np.ndarray], codes: np.ndarray) -> np.ndarray:
    """Return [sequences, matrices]: each matrix's best score on either strand of sequences [count, bases]."""
    if not matrices:
        return np.zeros((len(codes), 0))
    filters = torch.tensor(np.array(matrices), dtype=torch.float32)
    both = torch.cat([filters, filters.flip(1, 2)])
    best = torch.cat([convolve(one_hot(part), both, None).amax(1) for part in torch.from_numpy(codes).split(64)])
    return torch.maximum(*best.chunk(2, 1)).numpy()


def starting_motifs(
    positives: list[np.ndarray], negatives: np.ndarray, known: list[Motif], count: int, length: int
) -> list[np.ndarray]:
    """Up to `count` matrices.

    Up to two thirds are enriched ones, taking turns between the targets, and between known and discovered motifs.
    Other known motifs follow, those that the positives match best first.
    """
    queues, fitted, most = [], [log_odds(motif.shares, length).T for motif in known], count * 2 // 3
    usual, gains = best_matches(fitted, negatives[:2000]), np.zeros(len(fitted))
    for own in filter(len, positives):
        matches = best_matches(fitted, own[:2000])
        gains += (matches.mean(0) - usual.mean(0)) / usual.std(0).clip(1e-6)
        shares = np.mean(matches > np.quantile(usual, 0.95, axis=0), axis=0)
        queues.append([fitted[index] for index in np.argsort(-shares)[:4] if shares[index] > 0.1])
        queues.append(enriched_motifs(own, negatives, -(-2 * most // len(positives)), length))
    kept: list[np.ndarray] = []
    for motif in (motif for turn in zip_longest(*queues) for motif in turn if motif is not None):
        if len(kept) < most and (len(positives) == 1 or all(similarity(motif, other) < 0.9 for other in kept)):
            kept.append(motif)
    for index in np.argsort(-gains):
        if len(kept) < count and all(similarity(fitted[index], other) < 0.85 for other in kept):
            kept.append(fitted[index])
    return kept


def similarity(first: np.ndarray, second: np.ndarray) -> float:
    """Return the cosine between two matrices [4, length], at their best offset and strand."""
    first, second = first - first.mean(0), second - second.mean(0)
    strands = (second, second[::-1, ::-1])
    best = max(
        np.sum([np.correlate(a, b, "full") for a, b in zip(first, each, strict=True)], 0).max() for each in strands
    )
    return float(best / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-12))
