"""From window scores to calls. Merging is associative, so chunks and shards can be joined in any grouping."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.model.significance import logit

CALL = np.dtype([("start", "<i8"), ("end", "<i8"), ("summit", "<i8"), ("target", "<i4"), ("score", "<f4")])
NO_CALLS = np.zeros(0, CALL)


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
        """The top of a parabola through each window's logit and its neighbours', kept inside the window's own bin."""
        before, own, after = (logit(values[rows, columns]) for values in (self.before, self.scores, self.after))
        shift = (after - before) / (2 * np.maximum(2 * own - before - after, 1e-9))
        offsets = (
            np.rint(shift.clip(-1, 1) * self.stride).astype(np.int64).clip(-(self.stride // 2), (self.stride - 1) // 2)
        )
        return (self.middles[rows] + offsets).clip(self.limits.starts[rows], self.limits.ends[rows] - 1)

    def calls(self, thresholds: np.ndarray, footprint: int) -> np.ndarray:
        """Each window at or above its threshold claims a footprint around its middle. Touching claims join."""
        rows, columns = np.nonzero(self.scores >= thresholds)
        width = max(footprint, self.stride)
        starts = self.middles[rows] - width // 2
        calls = np.empty(len(rows), CALL)
        calls["start"] = np.maximum(starts, self.limits.starts[rows])
        calls["end"] = np.minimum(starts + width, self.limits.ends[rows])
        calls["summit"], calls["target"], calls["score"] = (
            self.summits(rows, columns),
            columns,
            self.scores[rows, columns],
        )
        return merge(calls)


def in_order(calls: np.ndarray) -> np.ndarray:
    return calls[np.lexsort((calls["target"], calls["end"], calls["start"]))]


def merge(calls: np.ndarray) -> np.ndarray:
    """Join each target's calls that touch. The best score gives the summit, and the leftmost wins a tie."""
    joined = [NO_CALLS]
    for target in np.unique(calls["target"]):
        own = calls[calls["target"] == target]
        spans = Intervals(own["start"], own["end"]).merged()
        group = spans.index_of(own["start"])
        order = np.lexsort((own["summit"], -own["score"], group))
        best = own[order[np.diff(group[order], prepend=-1) > 0]]
        best["start"], best["end"] = spans.starts, spans.ends
        joined.append(best)
    return in_order(np.concatenate(joined))


def finish(chunks: Iterable[tuple[np.ndarray, int]]) -> Iterator[np.ndarray]:
    """Finished calls in order, from each chunk's calls and the position before which no later call can start."""
    pending = NO_CALLS
    for calls, frontier in chunks:
        pending = merge(np.concatenate([pending, calls]))
        growing = pending["end"] >= frontier
        done = int(np.searchsorted(pending["start"], pending["start"][growing].min(initial=frontier)))
        yield pending[:done]
        pending = pending[done:]
    yield pending


def best(batches: Iterable[np.ndarray], count: int) -> Iterator[np.ndarray]:
    """The highest-scoring calls of each target, in order of position."""
    kept = NO_CALLS
    for calls in batches:
        kept = np.concatenate([kept, calls])
        if len(kept) > 4 * count * (kept["target"].max(initial=0) + 1):
            kept = _highest(kept, count)
    yield in_order(_highest(kept, count))


def _highest(calls: np.ndarray, count: int) -> np.ndarray:
    ranked = calls[np.lexsort((calls["start"], -calls["score"], calls["target"]))]
    return ranked[np.arange(len(ranked)) - np.searchsorted(ranked["target"], ranked["target"]) < count]
