"""Measure a track's scale from the distribution of its values, in one way for coverage and for peaks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cisscan.scanner.core.card import Scaling
from cisscan.scanner.core.contigs import MAX_LENGTH, SPACING
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.steps import Steps

POOLED = 16
"""Steps under half this long, such as single cut sites, are averaged over bins of this many bases first."""
_BUCKET_SHIFT = 17
"""Values that agree in their sign, exponent and first six binary digits are counted together."""


class Histogram(NamedTuple):
    values: np.ndarray
    """Ascending."""
    bases: np.ndarray


@dataclass(frozen=True)
class Scale:
    """`unit` and `peak` are in the file's units. The others are log values."""

    unit: float
    """Values are divided by this before the log is taken. With 0 they stay as they are."""
    peak: float
    """A strong peak's height."""
    floor: float
    height: float
    low: float
    high: float

    def log(self, values: np.ndarray) -> np.ndarray:
        return _log(values, self.unit)


def _log(values: np.ndarray, unit: float) -> np.ndarray:
    if not unit:
        return values
    if values.min(initial=0) >= 0:
        return np.log1p(values / unit)
    return np.copysign(np.log1p(np.abs(values) / unit), values)


def histogram_of(batches: Iterable[Steps], excluded: Intervals, longest_gap: int) -> Histogram:
    """Count the bases at each value.

    Zeros count only between a contig's first and last value, and at most `longest_gap` of them in a row. The result
    then depends neither on contig lengths nor on whether a format writes its zeros. Even a file of one peak gets some.
    """
    bases, sums = np.zeros((2, 1 << (32 - _BUCKET_SHIFT)))
    zeros, end, reference, longest = 0, -SPACING, 0.0, 0.0
    for steps in batches:
        steps = steps if steps.values.all() else steps[steps.values != 0]
        if not len(steps.values):
            continue
        gaps = steps.spans.starts[1:] - steps.spans.ends[:-1]
        gaps = np.r_[steps.spans.starts[0] - end, gaps[gaps > 0]]
        zeros, end = zeros + np.minimum(gaps, longest_gap)[gaps <= MAX_LENGTH].sum(), steps.spans.ends[-1]
        values, lengths, filled = _weighted(steps, excluded)
        if not len(values):
            continue
        longest = max(longest, lengths.max())
        # Buckets follow the file's own units, so that a rescaled track gives the same ones.
        reference, zeros = reference or abs(float(values[0])) * math.e, zeros - filled
        buckets = ((values / np.float32(reference)).view(np.uint32) >> _BUCKET_SHIFT).astype(np.intp)
        bases += np.bincount(buckets, lengths, len(bases))
        sums += np.bincount(buckets, values * lengths, len(bases))
    values, bases = np.r_[sums[bases > 0] / bases[bases > 0], 0], np.r_[bases[bases > 0], max(zeros, 4 * longest)]
    return Histogram(np.sort(values), bases[np.argsort(values)])


def _weighted(steps: Steps, excluded: Intervals) -> tuple[np.ndarray, np.ndarray, float]:
    """Return values, the bases that each stands for, and the zeros that went into pooled bins."""
    if len(excluded):
        steps = steps[excluded.index_of(steps.spans.middles) < 0]
    lengths = steps.spans.lengths.astype(float)
    if lengths.min(initial=POOLED) >= POOLED // 2:
        return steps.values, lengths, 0
    steps = steps.joined()
    lengths = steps.spans.lengths.astype(float)
    short = lengths < POOLED // 2
    bins = np.cumsum(np.diff(steps.spans.starts[short] // POOLED, prepend=-1) > 0) - 1
    pooled = np.bincount(bins, (steps.values * lengths)[short]) / POOLED
    values = np.concatenate([steps.values[~short], pooled], dtype=np.float32)
    return values, np.r_[lengths[~short], np.full(len(pooled), POOLED)], len(pooled) * POOLED - lengths[short].sum()


def scale_of(histogram: Histogram, scaling: Scaling, is_linear: bool = False) -> Scale:
    """Find the background level and the height of strong peaks. The histogram must hold a positive value."""
    values, bases = histogram

    def highest(count: float) -> np.ndarray:
        """Return how many bases of each value are among the `count` highest."""
        return (count - (bases.sum() - np.cumsum(bases))).clip(0, bases)

    def peak_bases(shares: float) -> float:
        return min(scaling.peak_share * bases.sum(), bases[values > 0].sum() / 2) * shares

    bases = bases * (values <= scaling.pile_up * values[highest(peak_bases(1.5)) > 0][0])
    peaks = highest(peak_bases(1))
    mean, peak = float(np.average(np.abs(values), weights=bases)), float(np.average(values, weights=peaks))
    unit = 0.0 if is_linear else max(mean, scaling.unit_share * peak)
    background = values[np.searchsorted(np.cumsum(bases), scaling.floor_quantile * bases.sum())]
    logs, (floor,) = _log(values, unit), _log(np.array([min(background, mean)]), unit).tolist()
    height, (low, high) = float(np.average(logs, weights=peaks)) - floor, logs[bases > 0][[0, -1]].tolist()
    return Scale(unit, peak, floor, height if height > 1e-3 else 1.0, low, high)


def strength(logs: np.ndarray, scale: Scale, scaling: Scaling) -> np.ndarray:
    """Map log values to 0 for background and about 1 in a strong peak."""
    return ((logs - scale.floor) / scale.height).clip(0, scaling.ceiling)
