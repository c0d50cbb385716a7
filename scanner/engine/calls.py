"""Turn window scores into calls. Merging is associative, so chunks and shards can be joined in any grouping."""

from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.probability import logit

CALL = np.dtype([
    ("start", "<i8"), ("end", "<i8"), ("summit", "<i8"), ("target", "<i4"), ("score", "<f4"), ("p_value", "<f4"),
    ("strand", "i1"), ("spare", "?"), ("match", "<u8"), ("source", "<i4"),
])  # fmt: skip
"""`strand` is 1 or -1 for a motif site, whose bases `match` holds packed, and otherwise 0. A `spare` call is below
the threshold, and is reported only if `--top` asks for more calls than pass. `source` numbers a record or region."""
NO_CALLS = np.zeros(0, CALL)

SPARES = 10
"""Spare calls that are kept for each one asked for, since neighbouring ones overlap and exclude each other."""


@dataclass(frozen=True)
class Windows:
    """Scored windows in order, each with its neighbours' scores. Scores are [windows, targets]."""

    middles: np.ndarray
    limits: Intervals
    """For each window, the stretch that its call may not leave."""
    scores: np.ndarray
    before: np.ndarray
    after: np.ndarray
    stride: int

    def summits(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the top of a parabola through each window's logit and its neighbours', inside the window's bin."""
        before, own, after = (logit(values[rows, columns]) for values in (self.before, self.scores, self.after))
        shift = (after - before) / (2 * np.maximum(2 * own - before - after, 1e-9))
        offsets = np.rint(shift.clip(-1, 1) * self.stride).astype(np.int64)
        offsets = offsets.clip(-(self.stride // 2), (self.stride - 1) // 2)
        return (self.middles[rows] + offsets).clip(self.limits.starts[rows], self.limits.ends[rows] - 1)

    def footprints(self, rows: np.ndarray, columns: np.ndarray, footprint: int) -> np.ndarray:
        """Return a call for each of these windows and targets: the footprint around the window's middle."""
        width = max(footprint, self.stride)
        starts, calls = self.middles[rows] - width // 2, np.zeros(len(rows), CALL)
        calls["start"] = np.maximum(starts, self.limits.starts[rows])
        calls["end"] = np.minimum(starts + width, self.limits.ends[rows])
        calls["summit"], calls["target"] = self.summits(rows, columns), columns
        calls["score"] = self.scores[rows, columns]
        return calls


def spans_of(calls: np.ndarray) -> Intervals:
    return Intervals(calls["start"], calls["end"])


def in_order(calls: np.ndarray) -> np.ndarray:
    return calls[np.lexsort((calls["target"], calls["end"], calls["start"]))]


def merge(calls: np.ndarray) -> np.ndarray:
    """Join each target's calls that touch, and sort them. The best score gives the summit; the leftmost wins a tie.

    Motif sites and spare calls keep their own extents, and of several with one extent only the best is kept.
    """
    apart = calls["spare"] | (calls["strand"] != 0)
    single, calls = calls[apart], calls[~apart]
    single = single[np.lexsort((-single["score"], single["end"], single["start"], single["target"]))]
    places = np.stack([single["target"], single["start"], single["end"]])
    joined = [single[np.diff(places, prepend=-1).any(0)]]
    for target in np.unique(calls["target"]):
        own = calls[calls["target"] == target]
        spans = spans_of(own).merged()
        group = spans.index_of(own["start"])
        order = np.lexsort((own["summit"], -own["score"], group))
        top = own[order[np.diff(group[order], prepend=-1) > 0]]
        top["start"], top["end"] = spans.starts, spans.ends
        joined.append(top)
    return in_order(np.concatenate(joined))


class CallMerger:
    """Takes each chunk's calls, and releases those that no later chunk can change."""

    def __init__(self, top: int | None = None) -> None:
        self._top, self._pending, self._best = top, NO_CALLS, NO_CALLS

    def add(self, calls: np.ndarray, frontier: int) -> np.ndarray:
        """Return finished calls in order. No later call starts before the frontier."""
        pending = merge(np.concatenate([self._pending, calls]))
        # Calls that overlap are released together, so that related targets on one site can be compared.
        clusters = spans_of(pending).merged()
        done = np.searchsorted(pending["start"], clusters.starts[clusters.ends >= frontier].min(initial=frontier))
        finished, self._pending = pending[:done], pending[done:]
        if not self._top:
            return finished
        self._best = np.concatenate([self._best, finished])
        if len(self._best) > 2 * (SPARES + 1) * self._top * (self._best["target"].max(initial=0) + 1):
            self._best = highest(self._best, (SPARES + 1) * self._top)
        return NO_CALLS

    def finish(self) -> np.ndarray:
        """Return the calls that remain."""
        return best(np.concatenate([self._best, self._pending]), self._top) if self._top else self._pending


def best(calls: np.ndarray, count: int) -> np.ndarray:
    """Return each target's best calls in order. Spare calls that touch no better one make up the count."""
    passing, spares = highest(calls[~calls["spare"]], count), highest(calls[calls["spare"]], SPARES * count)
    chosen = [passing]
    for target in np.unique(spares["target"]):
        taken, own = spans_of(passing[passing["target"] == target]), spares[spares["target"] == target]
        if len(taken) < count:
            own = own[~spans_of(own).overlaps(taken.merged().widened(1))]
            chosen.append(own[leaders(spans_of(own).widened(1)) == np.arange(len(own))][: count - len(taken)])
    return in_order(np.concatenate(chosen))


def leaders(spans: Intervals) -> np.ndarray:
    """For intervals ranked best first, return each one's leader: a better leader that overlaps it, or else itself."""
    result, clusters = np.arange(len(spans)), spans.merged().index_of(spans.starts)
    crowded = np.flatnonzero(np.bincount(clusters)[clusters] > 1)
    taken: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
    for index, cluster, (start, end) in zip(crowded.tolist(), clusters[crowded].tolist(), spans[crowded], strict=True):
        own = taken[cluster]
        at = bisect(own, (start, end, index))
        if near := [other for left, right, other in own[max(at - 1, 0) : at + 1] if left < end and start < right]:
            result[index] = min(near)
        else:
            own.insert(at, (start, end, index))
    return result


def highest(calls: np.ndarray, count: int) -> np.ndarray:
    """Return so many of each target's calls, best first, with spare ones after all others."""
    ranked = calls[np.lexsort((calls["start"], -calls["score"], calls["spare"], calls["target"]))]
    return ranked[np.arange(len(ranked)) - np.searchsorted(ranked["target"], ranked["target"]) < count]
