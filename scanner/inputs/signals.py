"""Signal files (bigWig, bedGraph, peaks) behind one interface: binned values by position."""

import math
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import pyBigWig

from cisscan.scanner.core.contigs import SPACING, Contigs, locate
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals, expand
from cisscan.scanner.formats.bed import read_valued
from cisscan.scanner.formats.files import BIGWIG_MARK, StrPath, sniff

LARGEST = 1e15
"""Values are cut to this size, so that no sum or ratio of them overflows."""

_CONVERSIONS = {
    **dict.fromkeys(
        ("BAM", "CRAM", "SAM"), "make a bigWig of its coverage, as in `bamCoverage -b reads.bam -o out.bw`"
    ),
    "bigBed": "convert it with `bigBedToBed`",
}


class Signal(Protocol):
    has_contig: np.ndarray
    """Whether the file covers each of the genome's contigs."""
    typical: float
    """The mean of the values weighted by themselves: a typical peak's height, however rare peaks are."""

    def read(self, contig: int, start: int, end: int) -> np.ndarray:
        """Finite float32 values for bases within a contig, zero where the file has none."""


def open_signal(path: StrPath, contigs: Contigs) -> Signal:
    kind = sniff(path)
    if kind in _CONVERSIONS:
        raise InputError(f"{path}: a track cannot be {kind}; {_CONVERSIONS[kind]}")
    if kind == "bigWig":
        return BigWig(path, contigs)
    if os.fspath(path).lower().endswith((".bw", ".bigwig")):
        raise InputError(f"{path}: expected bigWig, but the file looks like {kind or 'something else'}; fetch it again")
    return Steps(path, contigs)


def read_bins(signal: Signal, lengths: np.ndarray, pieces: Intervals, size: int) -> np.ndarray:
    """The means of bins that tile each piece, end to end. `lengths` are the contigs'; beyond them the signal is 0."""
    import cv2

    parts = [np.zeros(0, np.float32)]
    contigs, starts = locate(pieces.starts)
    for contig, (start, end) in zip(contigs.tolist(), Intervals(starts, starts + pieces.lengths), strict=True):
        first, last = max(start, 0), min(end, int(lengths[contig]))
        if first >= last or not signal.has_contig[contig]:
            parts.append(np.zeros((end - start) // size, np.float32))
            continue
        values = signal.read(contig, first, last)
        if last - first < end - start:
            values = np.concatenate([np.zeros(first - start, np.float32), values, np.zeros(end - last, np.float32)])
        if size > 1:
            values = cv2.resize(values[None], (len(values) // size, 1), interpolation=cv2.INTER_AREA)[0]
        parts.append(values)
    return np.concatenate(parts)


@contextmanager
def _muted() -> Iterator[None]:
    """libBigWig prints its own diagnostics on a damaged file, above the one line that users should get."""
    sys.stderr.flush()
    saved = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


class BigWig:
    """A bigWig file. Each process opens its own handle, since one carried across processes fails now and then."""

    def __init__(self, path: StrPath, contigs: Contigs) -> None:
        self.path = os.path.abspath(path)
        self._handle: Any = None
        with _muted():
            lengths = self._open().chroms()
        self._names = {index: name for name, index in contigs.match(lengths, path).items()}
        for index, name in self._names.items():
            if lengths[name] != contigs.lengths[index]:
                raise InputError(
                    f"{path}: assembly mismatch: {name} has {lengths[name]:,} bases here and "
                    f"{contigs.lengths[index]:,} in the genome; use files of one assembly"
                )
        self.has_contig = np.isin(np.arange(len(contigs.names)), list(self._names))
        self.typical = self._read_typical()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_handle": None}

    def _damaged(self) -> InputError:
        return InputError(f"{self.path}: the bigWig is truncated or damaged; fetch it again")

    def _open(self) -> Any:
        try:
            self._handle = self._handle or pyBigWig.open(self.path)
        except RuntimeError:
            raise self._damaged() from None
        return self._handle

    def _read_typical(self) -> float:
        """From the file's own summary, read here because pyBigWig's `header()` rounds it and crashes on infinity."""
        with open(self.path, "rb") as file:
            version, summary = struct.unpack("<4xH38xQ", file.read(52))
            file.seek(-4, os.SEEK_END)
            if version >= 4 and file.read() != BIGWIG_MARK:
                raise self._damaged()
            file.seek(summary + 24)
            total, squares = struct.unpack("<dd", file.read(16))
        return min(squares / total, LARGEST) if summary and total > 0 and math.isfinite(squares) else 0.0

    def read(self, contig: int, start: int, end: int) -> np.ndarray:
        import cv2

        try:
            values: np.ndarray = self._open().values(self._names[contig], start, end, numpy=True)
        except RuntimeError:
            raise self._damaged() from None
        cv2.patchNaNs(values, 0)
        if max(values.max(), -values.min()) > LARGEST:
            return np.nan_to_num(values, posinf=0, neginf=0).clip(-LARGEST, LARGEST)
        return values


class Steps:
    """A bedGraph or peak file, held in memory. Where intervals overlap, the highest counts."""

    def __init__(self, path: StrPath, contigs: Contigs) -> None:
        spans, values = read_valued(path, contigs)
        if not len(spans):
            raise InputError(f"{path}: the track holds no intervals; remove it from the list")
        self._edges = np.unique(np.r_[-1, spans.starts, spans.ends, len(contigs.names) * SPACING])
        first, last = np.searchsorted(self._edges, spans.starts), np.searchsorted(self._edges, spans.ends)
        row, rank = expand(last - first)
        self._heights = np.full(len(self._edges) - 1, -np.inf, np.float32)
        np.maximum.at(self._heights, first[row] + rank, values[row].clip(-LARGEST, LARGEST))
        self._heights[np.isinf(self._heights)] = 0
        # A peak file cannot tell a contig without peaks from one that was left out; a bigWig of it would list both.
        self.has_contig = np.ones(len(contigs.names), bool)
        areas = self._heights * np.diff(self._edges).astype(float)
        self.typical = float(areas @ self._heights / areas.sum()) if areas.sum() > 0 else 0.0

    def read(self, contig: int, start: int, end: int) -> np.ndarray:
        start, end = contig * SPACING + start, contig * SPACING + end
        first, last = np.searchsorted(self._edges, start, "right") - 1, np.searchsorted(self._edges, end, "left")
        return np.repeat(self._heights[first:last], np.diff(self._edges[first : last + 1].clip(start, end)))
