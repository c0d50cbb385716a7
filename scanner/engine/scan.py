"""Scan stretches of a genome, chunk by chunk, in order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cisscan.scanner.core.card import STRIDE, Card
from cisscan.scanner.core.contigs import locate
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.engine.background import fitted_card
from cisscan.scanner.engine.calls import NO_CALLS, Windows, best, merge
from cisscan.scanner.engine.windows import Readable, score_windows, split, tile
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.model import Model
from cisscan.scanner.model.significance import Choice, columns_of

MAX_STRIDE = 100_000


@dataclass(frozen=True)
class Scanned:
    """What one chunk gave."""

    pieces: Intervals
    scores: np.ndarray
    """[bins, targets], for the bins of `bins`."""
    calls: np.ndarray

    def bins(self, stride: int) -> Intervals:
        """Each window's central bin, cut to what was scanned."""
        bins, piece = tile(self.pieces, stride)
        return Intervals(
            np.maximum(bins.starts, self.pieces.starts[piece]), np.minimum(bins.ends, self.pieces.ends[piece])
        )


class Scan:
    """A model with the options that decide its scores and calls."""

    def __init__(
        self,
        model: Model,
        stride: int = STRIDE,
        targets: Sequence[str] = (),
        choice: Choice | None = None,
        card: Card | None = None,
    ) -> None:
        if not 1 <= stride <= MAX_STRIDE:
            raise OptionError(f"the stride must lie between 1 and {MAX_STRIDE:,}")
        self.model, self.stride, self.choice = model, stride, choice or Choice()
        self.columns = columns_of(model.card, targets)
        self.card = card or model.card
        self.targets = [self.card.targets[column] for column in self.columns]
        self.thresholds = np.array([self.choice.threshold_for(target) for target in self.targets], np.float32)

    def fitted_to(self, source: Source) -> "Scan":
        """The same scan, with the p-values and thresholds that hold for this genome and these tracks."""
        names = [target.name for target in self.targets]
        return Scan(self.model, self.stride, names, self.choice, fitted_card(self.model, source))

    def plan(self, stretches: Intervals, grid: int | None = None) -> Iterator[Intervals]:
        size = self.model.chunk_bases * min(self.stride, STRIDE) // STRIDE
        return split(stretches, size, grid or self.stride, self.model.card.geometry.span)

    def score(self, source: Readable, middles: np.ndarray) -> np.ndarray:
        """[windows, chosen targets]"""
        return score_windows(self.model, source, middles)[:, self.columns]

    def windows(self, source: Readable, pieces: Intervals, limits: Intervals, phases: np.ndarray | int = 0) -> Windows:
        """The windows whose central bins overlap the pieces. `limits` holds each piece's whole stretch."""
        bins, piece = tile(pieces.widened(self.stride), self.stride, phases)
        scores = self.score(source, bins.middles)
        inner = np.flatnonzero(piece[:-2] == piece[2:]) + 1
        return Windows(
            bins.middles[inner], limits[piece[inner]], scores[inner], scores[inner - 1], scores[inner + 1], self.stride
        )

    def over(
        self, source: Source, stretches: Intervals, chunks: Iterable[Intervals] | None = None
    ) -> Iterator[Scanned]:
        """Yield each chunk's scores and calls, in genome order. The chunks may be part of a plan of the stretches."""

        def work(pieces: Intervals) -> Scanned:
            windows = self.windows(source, pieces, stretches[stretches.index_of(pieces.starts)])
            return Scanned(pieces, windows.scores, windows.calls(self.thresholds, self.model.card.geometry.footprint))

        source.measure()
        return ordered_map(work, self.plan(stretches) if chunks is None else chunks, source.threads)

    def gather(self, source: Source, stretches: Intervals) -> tuple[Intervals, np.ndarray, np.ndarray]:
        """A whole scan in memory: its bins, their scores and its calls."""
        chunks = list(self.over(source, stretches))
        scores = np.concatenate([np.zeros((0, len(self.targets)), np.float32), *(chunk.scores for chunk in chunks)])
        calls = merge(np.concatenate([NO_CALLS, *(chunk.calls for chunk in chunks)]))
        if self.choice.top:
            calls = next(best([calls], self.choice.top))
        return Intervals.join(*(chunk.bins(self.stride) for chunk in chunks)), scores, calls


def shard_of(stretches: Intervals, index: int, count: int, stride: int) -> Intervals:
    """The index-th (from 1) of so many parts with equal bases, cut between bins."""
    total = stretches.bases

    def cut(part: int) -> int:
        if part == count or not total:
            return 1 << 62
        position = stretches.position_of(np.array([total * part // count]))
        return int((position - locate(position)[1] % stride)[0])

    return stretches.within(Intervals.of(cut(index - 1), cut(index)))
