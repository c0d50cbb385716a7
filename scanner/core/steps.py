"""A signal along the number line, as a step function."""

from dataclasses import dataclass

import numpy as np

from cisscan.scanner.core.intervals import Intervals


@dataclass(frozen=True)
class Steps:
    """Sorted intervals that do not overlap, each with a float32 value. The signal is 0 between them."""

    spans: Intervals
    values: np.ndarray

    @classmethod
    def highest(cls, spans: Intervals, values: np.ndarray) -> "Steps":
        """Build steps from intervals in any order. Where they overlap, the highest value counts."""
        if (spans.starts[1:] >= spans.ends[:-1]).all():
            return cls(spans, values)
        spans, values = spans[spans.lengths > 0], values[spans.lengths > 0]
        edges = np.unique(np.r_[spans.starts, spans.ends])
        first, last = np.searchsorted(edges, spans.starts), np.searchsorted(edges, spans.ends)
        # Two blocks of 2**level steps cover each interval. Halving the blocks level by level keeps memory linear.
        levels, heights = np.frexp(last - first)[1] - 1, np.full(len(edges), -np.inf, np.float32)
        for level in range(levels.max(initial=0), -1, -1):
            size, own = 1 << level, levels == level
            heights[size:] = np.maximum(heights[size:], heights[:-size])
            np.maximum.at(heights, np.r_[first[own], last[own] - size], np.tile(values[own], 2))
        return cls(Intervals(edges[:-1], edges[1:]), heights[:-1])[heights[:-1] > -np.inf]

    def __getitem__(self, index: slice | np.ndarray) -> "Steps":
        return Steps(self.spans[index], self.values[index])

    def joined(self) -> "Steps":
        """Merge neighbours that touch and have one value."""
        starts, ends = self.spans.starts, self.spans.ends
        if not len(starts):
            return self
        apart = (starts[1:] != ends[:-1]) | (self.values[1:] != self.values[:-1])
        return Steps(Intervals(starts[np.r_[True, apart]], ends[np.r_[apart, True]]), self.values[np.r_[True, apart]])

    def means(self, pieces: Intervals, size: int) -> np.ndarray:
        """Return the mean of each bin, for bins of `size` bases that tile the pieces end to end."""
        count, (first, last) = pieces.bases // size, pieces.range_in(self.spans)
        if len(pieces) == 1:
            own = self[first[0] : last[0]]
            spans, values = own.spans.shifted(-pieces.starts[0]), own.values
            spans.starts[:1], spans.ends[-1:] = spans.starts[:1].clip(0), spans.ends[-1:].clip(0, pieces.bases)
        else:
            shared, piece, step = pieces.cut_by(self.spans)
            spans, values = shared.shifted((np.cumsum(pieces.lengths) - pieces.ends)[piece]), self.values[step]
        if not len(spans):
            return np.zeros(count, np.float32)
        gaps = np.flatnonzero(spans.starts[1:] > spans.ends[:-1])
        edges = np.concatenate([spans.starts, spans.ends[-1:]])
        if len(gaps):
            edges, values = np.insert(edges, gaps + 1, spans.ends[gaps]), np.insert(values, gaps + 1, 0)
        # A bin takes the height at its first base, and each edge inside it adds the jump for the bases that follow.
        heights, following = np.pad(values, 1), (edges + (size - 1)) // size
        jumps = np.subtract(heights[1:], heights[:-1], dtype=float) * (following * size - edges)
        means = np.repeat(heights, np.diff(following, prepend=0, append=count))
        means += np.bincount(following, jumps, count + 1)[1:] / size
        return means
