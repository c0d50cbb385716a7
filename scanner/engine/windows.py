"""Plan chunks, and score any set of windows with each base read and computed once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cisscan.scanner.core.card import Card, Geometry
from cisscan.scanner.core.contigs import locate
from cisscan.scanner.core.dna import REPEAT_LENGTH, UNKNOWN, composition, is_tandem_repeat
from cisscan.scanner.core.intervals import Intervals, expand
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.records import Records
from cisscan.scanner.model.model import Model
from cisscan.scanner.model.significance import assay_sets_of, classes_of


class Readable(Protocol):
    def read(self, pieces: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """Base codes [bases] and tracks [rows, bins] for the pieces, end to end."""


@dataclass(frozen=True)
class WithoutTracks:
    """Sequence as a model reads it when every assay is absent."""

    sequence: Records | Genome
    card: Card

    def read(self, pieces: Intervals) -> tuple[np.ndarray, np.ndarray]:
        card = self.card
        return self.sequence.read(pieces), np.zeros((card.tracks.rows, pieces.bases // card.geometry.bin), np.float32)


def split(stretches: Intervals, size: int, grid: int = 1, overhead: int = 0) -> Iterator[Intervals]:
    """Split disjoint stretches into chunks of about `size` bases, cut only at multiples of `grid` along a contig.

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
    """Return the bins that overlap the pieces, and each bin's piece. Edges lie at `phases` plus whole strides."""
    firsts = pieces.starts - (locate(pieces.starts)[1] - phases) % stride
    piece, rank = expand(-((firsts - pieces.ends) // stride))
    starts = firsts[piece] + rank * stride
    return Intervals(starts, starts + stride), piece


def lay_out(middles: np.ndarray, geometry: Geometry) -> tuple[np.ndarray, Intervals, np.ndarray]:
    """Return an order for the windows, the pieces to read, and each ordered window's start in those pieces.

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
    limits = np.min([seams - run.starts, run.ends - seams, lengths[:-1] // 2, lengths[1:] // 2], axis=0)
    cuts = limits.clip(0, geometry.span) // geometry.bin * geometry.bin
    kept = np.repeat(np.arange(2 * len(lengths)) % 2 == 1, np.c_[np.r_[0, cuts], lengths - np.r_[0, cuts]].ravel())
    return bases[kept], starts - np.cumsum(np.r_[0, cuts])[np.searchsorted(seams, starts, "right")]


@dataclass(frozen=True)
class WindowInputs:
    """The bases and tracks under some windows, with each base held once."""

    card: Card
    bases: np.ndarray
    tracks: np.ndarray
    starts: np.ndarray
    """Where each window's span begins in `bases`."""

    @classmethod
    def read(cls, card: Card, source: Readable, middles: np.ndarray) -> "WindowInputs":
        """Read the windows around these positions, which may come in any order."""
        if not len(middles):
            return cls(card, np.zeros(card.geometry.span, np.uint8), np.zeros((card.tracks.rows, 1)), middles)
        order, pieces, starts = lay_out(middles, card.geometry)
        bases, tracks = source.read(pieces)
        if len(pieces) > 1 and not tracks.any():
            bases, starts = _share_padding(bases, pieces.lengths, starts, card.geometry)
            tracks = tracks[:, : len(bases) // card.geometry.bin]
        unsorted = np.empty_like(starts)
        unsorted[order] = starts
        return cls(card, bases, tracks, unsorted)

    def score(self, model: Model) -> np.ndarray:
        """Return scores [windows, targets]."""
        if not len(self.starts):
            return np.zeros((0, len(model.card.targets)), np.float32)
        if (self.starts[1:] >= self.starts[:-1]).all():
            return model.run(self.bases, self.tracks, self.starts)
        order = np.argsort(self.starts, kind="stable")
        return model.run(self.bases, self.tracks, self.starts[order])[np.argsort(order)]

    def __getitem__(self, rows: np.ndarray) -> "WindowInputs":
        return replace(self, starts=self.starts[rows])

    def around(self, length: int) -> np.ndarray:
        """Return the codes [windows, length] at each window's middle, for a length up to the span."""
        length = min(length, self.card.geometry.span)
        return sliding_window_view(self.bases, length)[self.starts + self.card.geometry.span // 2 - length // 2]

    def composition(self) -> np.ndarray:
        return composition(self.around(self.card.geometry.window))

    def strata(self) -> np.ndarray:
        """Return each window's stratum of the card's backgrounds."""
        strata, geometry = self.card.strata, self.card.geometry
        classes = classes_of(strata, self.composition())
        if len(strata.assay_sets) == 1:
            return classes
        flags = self.tracks[len(self.card.tracks.channels) :, (self.starts + geometry.span // 2) // geometry.bin]
        return assay_sets_of(strata, flags.T) * strata.classes + classes

    def are_repeats(self) -> np.ndarray:
        return is_tandem_repeat(self.around(REPEAT_LENGTH))
