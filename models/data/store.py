"""The part of a genome that training draws from, read once through the scanner and laid end to end."""

import tempfile
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cisscan.scanner.core.dna import gc_around
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.engine.windows import split
from cisscan.scanner.inputs.source import Source


@dataclass(frozen=True)
class Store:
    pieces: Intervals
    """Tidy, and each a whole number of bins."""
    bases: np.ndarray
    tracks: np.ndarray
    """[bins, 2 * tracks]: each track's values, then whether each is present. It is float16, in a temporary file."""
    bin: int

    @classmethod
    def load(cls, source: Source, wanted: Intervals) -> "Store":
        size, rows = source.track_set.size, 2 * len(source.tracks)
        pieces = Intervals(wanted.starts // size * size, -(-wanted.ends // size) * size).merged()
        bases, tracks = np.empty(pieces.bases, np.uint8), scratch(pieces.bases // size, rows)

        def read(part: Intervals) -> tuple[np.ndarray, np.ndarray]:
            return source.genome.read(part), source.track_set.read_each(part).reshape(rows, part.bases // size)

        at = 0
        for codes, values in ordered_map(read, split(pieces, size << 16), source.threads):
            bases[at : at + len(codes)] = codes
            tracks[at // size : (at + len(codes)) // size] = values.T
            at += len(codes)
        return cls(pieces, bases, tracks, size)

    def offsets(self, positions: np.ndarray) -> np.ndarray:
        index = self.pieces.index_of(positions)
        assert (index >= 0).all(), "an example lies outside the store"
        return positions + (np.cumsum(self.pieces.lengths) - self.pieces.ends)[index]

    def read_bases(self, starts: np.ndarray, length: int) -> np.ndarray:
        """Return [examples, length]"""
        return sliding_window_view(self.bases, length)[self.offsets(starts)]

    def read_tracks(self, starts: np.ndarray, length: int, tracks: np.ndarray | None = None) -> np.ndarray:
        """Return [examples, bins, rows], from the nearest bin: at most half a bin out of step with the bases."""
        tracks = self.tracks if tracks is None else tracks
        firsts = np.minimum((self.offsets(starts) + self.bin // 2) // self.bin, len(tracks) - length // self.bin)
        return tracks[firsts[:, None] + np.arange(length // self.bin)]

    def gc(self, middles: np.ndarray, length: int) -> np.ndarray:
        return gc_around(lambda pieces: self.read_bases(pieces.starts, length), middles, length)


def scratch(bins: int, rows: int) -> np.ndarray:
    if not bins * rows:
        return np.zeros((bins, rows), np.float16)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.float16, "w+", shape=(bins, rows))
