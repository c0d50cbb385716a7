"""Plan chunks, and score any set of windows with each base read and computed once."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from cisscan.scanner.core.card import Geometry
from cisscan.scanner.core.contigs import locate
from cisscan.scanner.core.dna import UNKNOWN
from cisscan.scanner.core.intervals import Intervals, expand
from cisscan.scanner.model.model import Model


class Readable(Protocol):
    def read(self, pieces: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """Base codes [bases] and tracks [rows, bins] for the pieces, end to end."""


def split(stretches: Intervals, size: int, grid: int = 1, overhead: int = 0) -> Iterator[Intervals]:
    """Tidy stretches in chunks of about `size` bases, cut only at multiples of `grid` along a contig.

    Short stretches share a chunk, each counting an overhead beside its bases.
    """
    size = max(size // grid, 1) * grid
    firsts = stretches.starts - locate(stretches.starts)[1] % size
    stretch, rank = expand(-((firsts - stretches.ends) // size))
    starts = firsts[stretch] + rank * size
    pieces = Intervals(
        np.maximum(starts, stretches.starts[stretch]), np.minimum(starts + size, stretches.ends[stretch])
    )
    costs = np.minimum(pieces.lengths + overhead, size)
    firsts = np.flatnonzero(np.diff((np.cumsum(costs) - costs) // size, prepend=-1))
    for first, last in zip(firsts, np.r_[firsts[1:], len(pieces)], strict=False):
        yield pieces[first:last]


def tile(pieces: Intervals, stride: int, phases: np.ndarray | int = 0) -> tuple[Intervals, np.ndarray]:
    """The bins that overlap the pieces, and each bin's piece. Edges lie at `phases` plus multiples of the stride."""
    firsts = pieces.starts - (locate(pieces.starts)[1] - phases) % stride
    piece, rank = expand(-((firsts - pieces.ends) // stride))
    starts = firsts[piece] + rank * stride
    return Intervals(starts, starts + stride), piece


def lay_out(middles: np.ndarray, geometry: Geometry) -> tuple[np.ndarray, Intervals, np.ndarray]:
    """An order for the windows, the pieces to read, and each ordered window's start in those pieces end to end.

    Windows share a piece if they overlap and lie whole bins apart.
    """
    starts = middles - geometry.span // 2
    order = np.lexsort((starts, starts % geometry.bin))
    starts = starts[order]
    steps = np.diff(starts)
    apart = (steps > geometry.span) | (steps % geometry.bin != 0)
    pieces = Intervals(starts[np.r_[True, apart]], starts[np.r_[apart, True]] + geometry.span)
    return order, pieces, starts + (np.cumsum(pieces.lengths) - pieces.ends)[np.cumsum(np.r_[0, apart])]


def _share_padding(
    bases: np.ndarray, lengths: np.ndarray, starts: np.ndarray, geometry: Geometry
) -> tuple[np.ndarray, np.ndarray]:
    """Let the unknown bases that end one piece also begin the next. For short records they are most of the work."""
    seams, runs = np.cumsum(lengths)[:-1], Intervals.where(bases == UNKNOWN)
    if not len(runs):
        return bases, starts
    run = runs[runs.index_of(seams)]
    room = np.min([seams - run.starts, run.ends - seams, lengths[:-1] // 2, lengths[1:] // 2], axis=0)
    cuts = room.clip(0, geometry.span) // geometry.bin * geometry.bin
    kept = np.repeat(np.arange(2 * len(lengths)) % 2 == 1, np.c_[np.r_[0, cuts], lengths - np.r_[0, cuts]].ravel())
    return bases[kept], starts - np.cumsum(np.r_[0, cuts])[np.searchsorted(seams, starts, "right")]


def score_windows(model: Model, source: Readable, middles: np.ndarray) -> np.ndarray:
    """Scores [windows, targets] of the windows around these positions."""
    scores = np.empty((len(middles), len(model.card.targets)), np.float32)
    if len(middles):
        order, pieces, starts = lay_out(middles, model.card.geometry)
        bases, tracks = source.read(pieces)
        if len(pieces) > 1 and not len(tracks):
            bases, starts = _share_padding(bases, pieces.lengths, starts, model.card.geometry)
        scores[order] = model.run(bases, tracks, starts)
    return scores
