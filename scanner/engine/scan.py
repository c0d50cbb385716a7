"""Scan stretches of a genome, chunk by chunk, in order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from cisscan.scanner.core.card import STRIDE
from cisscan.scanner.core.contigs import locate
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.matrices import LENGTH
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.core.probability import logit, sigmoid
from cisscan.scanner.engine.calls import CALL, NO_CALLS, SPARES, Windows, best, highest, merge
from cisscan.scanner.engine.sites import MARGIN, are_direct, find_matches, match_spans, packed_matches
from cisscan.scanner.engine.windows import Readable, WindowInputs, split, tile
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.model import Model
from cisscan.scanner.model.significance import Choice, Significance

MAX_STRIDE = 100_000
SPARSE_TOP = 100_000
"""With this many bases for each call that `top` asks for, enough windows pass and no spare calls are kept."""


@dataclass(frozen=True)
class Chunk:
    """The scores and calls of one chunk. Calls at its ends may continue in its neighbours."""

    pieces: Intervals
    scores: np.ndarray
    """[bins, targets], for the bins of `bins`."""
    calls: np.ndarray

    def bins(self, stride: int) -> Intervals:
        """Return each window's central bin, cut to what was scanned."""
        bins, piece = tile(self.pieces, stride)
        return Intervals(
            np.maximum(bins.starts, self.pieces.starts[piece]), np.minimum(bins.ends, self.pieces.ends[piece])
        )


class Scan:
    """A model with the options that decide its scores and calls."""

    def __init__(
        self, model: Model, stride: int = STRIDE, targets: Sequence[str] = (), choice: Choice | None = None
    ) -> None:
        if not 1 <= stride <= MAX_STRIDE:
            raise OptionError(f"the stride must lie between 1 and {MAX_STRIDE:,}")
        self.model, self.stride, self.choice = model.select(targets), stride, choice or Choice()
        # Targets that were asked for by name, or by their number of calls, are each reported in full.
        self.choice = replace(self.choice, each_target=self.choice.each_target or bool(targets or self.choice.top))
        self.card = self.model.card
        self.targets = self.card.targets
        self.calls_sites = self.card.has_sites and not self.choice.indirect
        if self.choice.indirect and not self.card.has_sites:
            raise OptionError("--indirect is for site models; this model's calls are stretches of windows already")
        self.significance = Significance(self.card.strata, self.targets, self.choice)

    def plan(self, stretches: Intervals) -> Iterator[Intervals]:
        size = self.model.chunk_bases * min(self.stride, STRIDE) // STRIDE
        return split(stretches, size, self.stride, self.card.geometry.span)

    def score(self, source: Readable, middles: np.ndarray) -> np.ndarray:
        """Return the scores [windows, targets] of the windows around these positions."""
        return WindowInputs.read(self.card, source, middles).score(self.model)

    def windows(
        self, source: Readable, pieces: Intervals, limits: Intervals, phases: np.ndarray | int = 0
    ) -> tuple[Windows, WindowInputs]:
        """Score the windows whose central bins overlap the pieces. `limits` holds each piece's whole stretch."""
        bins, piece = tile(pieces.widened(self.stride), self.stride, phases)
        inputs = WindowInputs.read(self.card, source, bins.middles)
        scores, inner = inputs.score(self.model), np.flatnonzero(piece[:-2] == piece[2:]) + 1
        own, before, after = (
            scores[1 + step : len(scores) - 1 + step] if len(pieces) == 1 else scores[inner + step]
            for step in (0, -1, 1)
        )
        return Windows(bins.middles[inner], limits[piece[inner]], own, before, after, self.stride), inputs[inner]

    def judge(
        self, inputs: WindowInputs, columns: np.ndarray, scores: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For one score of each window, return whether it may be called, whether it passes, and its p-value.

        A tandem repeat is unlike any background, so its p-value is 1 and only a plain threshold calls it.
        """
        _, firsts, copies = np.unique(inputs.starts, return_index=True, return_inverse=True)
        strata, repeats = inputs[firsts].strata()[copies], inputs[firsts].are_repeats()[copies]
        eligible = ~repeats | (self.choice.threshold is not None)
        passing = eligible & (scores >= self.significance.thresholds[strata, columns])
        return eligible, passing, np.where(repeats, 1, self.significance.p_values(strata, columns, scores))

    def call(self, source: Readable, windows: Windows, inputs: WindowInputs, spares: bool = True) -> np.ndarray:
        """Merge the windows that pass into calls. With `top`, the best other local maxima become spare calls."""
        spares = spares and bool(self.choice.top)
        if self.calls_sites:
            return self._sites(source, windows, inputs, spares)
        is_summit = (windows.scores >= windows.before) & (windows.scores >= windows.after) if spares else False
        rows, columns = np.nonzero((windows.scores >= self.significance.thresholds.min(0)) | is_summit)
        eligible, passing, p_values = self.judge(inputs[rows], columns, windows.scores[rows, columns])
        kept = passing | (eligible & np.broadcast_to(is_summit, windows.scores.shape)[rows, columns])
        calls = windows.footprints(rows[kept], columns[kept], self.card.geometry.footprint)
        calls["p_value"], calls["spare"] = p_values[kept], ~passing[kept]
        return self._with_best_spares(calls)

    def over(
        self, source: Source, stretches: Intervals, chunks: Iterable[Intervals] | None = None, calls: bool = True
    ) -> Iterator[Chunk]:
        """Yield each chunk's scores and calls, in genome order. The chunks may be part of a plan of the stretches."""
        spares = stretches.bases < SPARSE_TOP * (self.choice.top or 0)

        def work(pieces: Intervals) -> Chunk:
            windows, inputs = self.windows(source, pieces, stretches[stretches.index_of(pieces.starts)])
            return Chunk(pieces, windows.scores, self.call(source, windows, inputs, spares) if calls else NO_CALLS)

        return ordered_map(work, self.plan(stretches) if chunks is None else chunks, source.threads)

    def gather(
        self, source: Source, stretches: Intervals, calls: bool = True
    ) -> tuple[Intervals, np.ndarray, np.ndarray]:
        """Return a whole scan in memory: its bins, their scores and its calls."""
        chunks = list(self.over(source, stretches, calls=calls))
        scores = np.concatenate([np.zeros((0, len(self.targets)), np.float32), *(chunk.scores for chunk in chunks)])
        found = merge(np.concatenate([NO_CALLS, *(chunk.calls for chunk in chunks)]))
        bins = Intervals.join(*(chunk.bins(self.stride) for chunk in chunks))
        return bins, scores, best(found, self.choice.top) if self.choice.top else found

    def _sites(self, source: Readable, windows: Windows, inputs: WindowInputs, spares: bool) -> np.ndarray:
        """Call the direct sites whose centres lie in the windows' bins. With `spares`, those that fail are kept too."""
        if windows.stride > STRIDE:
            windows, inputs, inside = self._finer(source, windows)
            calls = self._sites(source, windows, inputs, spares)
            return calls[inside.index_of(calls["summit"]) >= 0]
        lowest = sigmoid(logit(self.significance.thresholds.min(0)) - MARGIN).astype(np.float32)
        rows, columns = np.nonzero(windows.scores >= (0 if spares else lowest))
        found = find_matches(self.model, inputs, rows, columns, windows.stride)
        centres = windows.middles[found.rows] + found.offsets
        places, own = np.unique(centres, return_inverse=True)
        anchored = WindowInputs.read(self.card, source, places)
        scores, anchored = anchored.score(self.model)[own, found.columns], anchored[own]
        eligible, passing, p_values = self.judge(anchored, found.columns, scores)
        spans, limits = match_spans(self.model, centres, found.columns, found.reverse), windows.limits[found.rows]
        calls = np.zeros(len(centres), CALL)
        calls["start"], calls["end"], calls["summit"] = spans.starts, spans.ends, centres
        calls["target"], calls["score"], calls["p_value"] = found.columns, scores, p_values
        calls["strand"], calls["spare"] = 1 - 2 * found.reverse, ~passing
        calls["match"] = packed_matches(self.model, anchored.around(LENGTH), found.columns, found.reverse)
        inside = (np.minimum(spans.starts, centres) >= limits.starts) & (
            np.maximum(spans.ends, centres + 1) <= limits.ends
        )
        kept, own = inside & eligible & spares, np.flatnonzero(inside & passing)
        kept[own] = are_direct(self.model, anchored[own], found.columns[own], found.reverse[own], scores[own])
        return self._with_best_spares(calls[kept])

    def _finer(self, source: Readable, windows: Windows) -> tuple[Windows, WindowInputs, Intervals]:
        """Score the bins of a wide stride again at the default one, since a site could hide between their windows."""
        starts = windows.middles - windows.stride // 2
        bins = Intervals(
            np.maximum(starts, windows.limits.starts), np.minimum(starts + windows.stride, windows.limits.ends)
        )
        pieces = bins.merged()
        limits = windows.limits[np.searchsorted(bins.starts, pieces.starts)]
        return *Scan(self.model, STRIDE, (), self.choice).windows(source, pieces, limits), pieces

    def _with_best_spares(self, calls: np.ndarray) -> np.ndarray:
        return merge(np.r_[calls[~calls["spare"]], highest(calls[calls["spare"]], SPARES * (self.choice.top or 0))])


def shard_of(stretches: Intervals, index: int, count: int, stride: int) -> Intervals:
    """Return the index-th (from 1) of so many parts with equal bases, cut between bins."""
    total = stretches.bases

    def cut(part: int) -> int:
        if part == 0:
            return 0
        if part == count or not total:
            return 1 << 62
        position = stretches.position_of(np.array([total * part // count]))
        return int((position - locate(position)[1] % stride)[0])

    return stretches.within(Intervals.of(cut(index - 1), cut(index)))


def with_progress(chunks: Iterable[Chunk], bases: int) -> Iterator[Chunk]:
    """Show a progress bar on a terminal while the chunks go by."""
    with tqdm(total=bases, unit="b", unit_scale=True, leave=False, disable=None) as bar:
        for chunk in chunks:
            yield chunk
            bar.update(chunk.pieces.bases)
