"""Sets of half-open intervals as arrays, and their arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


def expand(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups of these sizes laid end to end, return each member's group and its rank in that group."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups]


@dataclass(frozen=True)
class Intervals:
    """Half-open intervals. They are *disjoint* when sorted and free of overlaps, as `merged` leaves them."""

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, starts: ArrayLike = (), ends: ArrayLike = ()) -> "Intervals":
        return cls(np.atleast_1d(np.asarray(starts, np.int64)), np.atleast_1d(np.asarray(ends, np.int64)))

    @classmethod
    def join(cls, *parts: "Intervals") -> "Intervals":
        parts = (cls.of(), *parts)
        return cls(np.concatenate([p.starts for p in parts]), np.concatenate([p.ends for p in parts]))

    @classmethod
    def where(cls, mask: np.ndarray) -> "Intervals":
        """Return the runs of True."""
        edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
        return cls(edges[::2], edges[1::2])

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self.starts.tolist(), self.ends.tolist(), strict=True)

    def __getitem__(self, index: slice | np.ndarray) -> "Intervals":
        return Intervals(self.starts[index], self.ends[index])

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    @property
    def middles(self) -> np.ndarray:
        return (self.starts + self.ends) // 2

    @property
    def bases(self) -> int:
        return int(self.lengths.sum())

    def shifted(self, offsets: int | np.ndarray) -> "Intervals":
        return Intervals(self.starts + offsets, self.ends + offsets)

    def widened(self, margins: int | np.ndarray) -> "Intervals":
        return Intervals(self.starts - margins, self.ends + margins)

    def merged(self) -> "Intervals":
        """Return the same bases as disjoint intervals, with those that touch joined."""
        filled = self[self.lengths > 0]
        if not len(filled):
            return filled
        ordered = filled[np.argsort(filled.starts, kind="stable")]
        reach = np.maximum.accumulate(ordered.ends)
        apart = ordered.starts[1:] > reach[:-1]
        return Intervals(ordered.starts[np.r_[True, apart]], reach[np.r_[apart, True]])

    def cut_by(self, disjoint: "Intervals") -> tuple["Intervals", np.ndarray, np.ndarray]:
        """Return every overlap with a disjoint set: the shared bases, and the index of each side."""
        first, last = self.range_in(disjoint)
        mine, rank = expand(np.maximum(last - first, 0))
        theirs = first[mine] + rank
        starts = np.maximum(self.starts[mine], disjoint.starts[theirs])
        return Intervals(starts, np.minimum(self.ends[mine], disjoint.ends[theirs])), mine, theirs

    def within(self, disjoint: "Intervals") -> "Intervals":
        shared = self.cut_by(disjoint)[0]
        return shared[shared.lengths > 0]

    def without(self, other: "Intervals") -> "Intervals":
        holes, far = other.merged(), 1 << 62
        return self.within(Intervals(np.r_[-far, holes.ends], np.r_[holes.starts, far]))

    def overlaps(self, disjoint: "Intervals") -> np.ndarray:
        first, last = self.range_in(disjoint)
        return last > first

    def index_of(self, positions: np.ndarray) -> np.ndarray:
        """Return which of these disjoint intervals holds each position, or -1."""
        if not len(self):
            return np.full(positions.shape, -1)
        index = np.searchsorted(self.starts, positions, "right") - 1
        return np.where(positions < self.ends[index], index, -1)

    def position_of(self, ranks: np.ndarray) -> np.ndarray:
        """Return where the n-th base lies, counting through the intervals in order."""
        totals = np.cumsum(self.lengths)
        index = np.searchsorted(totals, ranks, "right")
        return self.ends[index] - (totals[index] - ranks)

    def spread(self, count: int, length: int) -> "Intervals":
        """Return about `count * length` bases of a disjoint set, in evenly spaced stretches; all of a smaller set."""
        total = self.bases
        if total <= count * length:
            return self
        ranks = np.arange(count) * (total // count)
        return Intervals(self.position_of(ranks), self.position_of(ranks + length - 1) + 1).within(self)

    def range_in(self, disjoint: "Intervals") -> tuple[np.ndarray, np.ndarray]:
        """Return the range of indices of the disjoint set that each interval overlaps."""
        return np.searchsorted(disjoint.ends, self.starts, "right"), np.searchsorted(disjoint.starts, self.ends, "left")

    def bases_before(self, positions: np.ndarray) -> np.ndarray:
        """Count the bases of a disjoint set that lie before each position."""
        index = np.searchsorted(self.starts, positions)
        return np.r_[0, np.cumsum(self.lengths)][index] - (np.r_[-(1 << 62), self.ends][index] - positions).clip(0)

    def furthest(self) -> np.ndarray:
        """For intervals sorted by start, return for each the index of the one up to it that ends last."""
        is_record = self.ends > np.r_[-1, np.maximum.accumulate(self.ends)][:-1]
        return np.maximum.accumulate(np.where(is_record, np.arange(len(self)), 0))
