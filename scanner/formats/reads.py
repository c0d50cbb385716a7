"""Read alignments from BAM, CRAM, SAM, tagAlign and fragments files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np

from cisscan.scanner.core.contigs import SPACING
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.ranges import sniff
from cisscan.scanner.formats.regions import RegionTable

MIN_QUALITY = 20
MAX_FRAGMENT = 2000
BATCH = 250_000

_PAIRED, _PROPER, _REVERSE = 0x1, 0x2, 0x10
_UNWANTED = 0x4 | 0x100 | 0x200 | 0x400 | 0x800
"""Unmapped, secondary, failed, duplicate and supplementary alignments."""
_NO_BASES = "required_fields=0xfe"
"""CRAM needs its reference only for bases and template lengths. Coverage needs neither, so none is fetched."""


@dataclass(frozen=True)
class Reads:
    """A batch of reads, on the file's own number line."""

    ends: np.ndarray
    """Each read's 5' base."""
    reverse: np.ndarray
    fragments: np.ndarray
    """0 for a read without a mate. For a reverse read it is the fragment's length, and for a forward one it tells
    fragments with one start apart."""


class ReadFile(Protocol):
    contigs: list[str]
    lengths: list[int] | None
    has_duplicates: bool
    """Whether reads at one place may be copies of one molecule."""

    def __iter__(self) -> Iterator[Reads]: ...


class Alignments:
    """The well-mapped primary alignments of a BAM, CRAM or SAM file, in any order. No index is needed."""

    has_duplicates = True

    def __init__(self, path: StrPath) -> None:
        self._path = path
        with self._open() as file:
            self.contigs: list[str] = list(file.references)
            self.lengths: list[int] | None = list(file.lengths)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import pysam

        pysam.set_verbosity(0)
        options = [_NO_BASES] if sniff(self._path) == "CRAM" else None
        try:
            # The library would take a name such as `s3:x` for an address.
            with pysam.AlignmentFile(os.path.abspath(self._path), threads=2, format_options=options) as file:
                yield file
        except (OSError, ValueError) as error:
            raise InputError(f"{self._path}: truncated, damaged or not aligned ({error}); fetch it again") from None

    def __iter__(self) -> Iterator[Reads]:
        with self._open() as file:
            alignments = file.fetch(until_eof=True)
            while True:
                rows = [
                    (
                        read.reference_id,
                        (flag := read.flag),
                        read.mapping_quality,
                        (read.reference_end or 1) - 1 if flag & _REVERSE else read.reference_start,
                        read.next_reference_start,
                    )
                    for read in islice(alignments, BATCH)
                ]
                if not rows:
                    return
                contigs, flags, quality, ends, mates = np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 5).T
                sizes = np.where(flags & _PAIRED, np.abs(ends - mates) + 1, 0)
                kept = (flags & _UNWANTED == 0) & (quality >= MIN_QUALITY) & (flags & (_PAIRED | _PROPER) != _PAIRED)
                kept &= (sizes <= MAX_FRAGMENT) & (contigs >= 0)
                yield Reads((contigs * SPACING + ends)[kept], flags[kept] & _REVERSE > 0, sizes[kept])


class ReadTable:
    """tagAlign, BEDPE or a fragments file. Single-cell fragments are each listed once, and each counts once."""

    lengths: list[int] | None = None

    def __init__(self, table: RegionTable) -> None:
        self._table, self.has_duplicates = table, table.layout.reads != "cell fragments"
        self.contigs: list[str] = []

    def __iter__(self) -> Iterator[Reads]:
        layout = self._table.layout
        for rows, spans in self._table:
            self.contigs = self._table.contigs
            if layout.reads == "tags":
                reverse = np.array(rows.text(layout.strand)) == "-"
                yield Reads(np.where(reverse, spans.ends - 1, spans.starts), reverse, np.zeros(len(spans), np.int64))
            else:
                spans = spans[(spans.lengths > 0) & (spans.lengths <= MAX_FRAGMENT)]
                reverse = np.arange(2 * len(spans)) >= len(spans)
                yield Reads(np.r_[spans.starts, spans.ends - 1], reverse, np.tile(spans.lengths, 2))
