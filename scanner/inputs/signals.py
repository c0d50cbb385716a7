"""Open a signal file of any format, and match its contigs to a genome's."""

import hashlib
import logging
from collections.abc import Iterator
from typing import IO, Protocol

import numpy as np

from cisscan.scanner.core.card import Scaling
from cisscan.scanner.core.contigs import MAX_LENGTH, MITOCHONDRION, SPACING, Contigs, contig_key, locate, renumbered
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.steps import Steps
from cisscan.scanner.formats.bigwig import BigWig
from cisscan.scanner.formats.files import StrPath, is_url, shown
from cisscan.scanner.formats.ranges import FileRanges, open_ranges, sniff
from cisscan.scanner.formats.reads import Alignments, ReadFile, ReadTable
from cisscan.scanner.formats.regions import RegionTable, check_inside
from cisscan.scanner.formats.table import Table
from cisscan.scanner.formats.wig import is_wig, read_wig
from cisscan.scanner.inputs.cache import derived
from cisscan.scanner.inputs.coverage import CONTROL, Style, write_coverage
from cisscan.scanner.inputs.scale import Histogram, histogram_of

log = logging.getLogger("cisscan")

URL_BATCHES = 64
"""Of a bigWig on a server, at most this many evenly spread stretches of 256 KB are fetched for its scale."""


class SignalFile(Protocol):
    """Positions are on the file's own number line."""

    names: list[str]
    has_values: np.ndarray

    def steps(self, pieces: Intervals) -> Steps: ...

    def batches(self, most: int | None = None) -> Iterator[Steps]: ...


class LoadedSignal:
    """Peaks, a bedGraph or a wiggle file, held in memory."""

    def __init__(self, names: list[str], spans: Intervals, values: np.ndarray) -> None:
        self.names, self._steps = names, Steps.highest(spans, values)
        self.has_values = np.bincount(locate(spans.starts)[0], minlength=len(names)) > 0

    def steps(self, pieces: Intervals) -> Steps:
        return self._steps

    def batches(self, most: int | None = None) -> Iterator[Steps]:
        return (self._steps[at : at + (1 << 18)] for at in range(0, len(self._steps.values), 1 << 18))


class Signal:
    """A signal file on a genome. `style` says what coverage to make if the file holds reads."""

    def __init__(self, path: StrPath, contigs: Contigs, style: Style = "fragments") -> None:
        self.path, self.style, self._contigs = path, style, contigs
        self._mismatched: list[int] = []
        self._file = self._open()
        if not self._file.has_values.any():
            raise InputError(f"{shown(path)}: the track holds no values or usable reads; remove it from the list")
        indices = contigs.match(self._file.names, shown(path))
        used = (indices >= 0) & self._file.has_values & ~np.isin(indices, self._mismatched)
        self._ids = np.full(len(contigs.names), -1)
        self._ids[indices[used]] = np.flatnonzero(used)
        self.has_contig = self._ids >= 0
        """For each contig of the genome, whether the file has any value there."""
        self.is_coverage = isinstance(self._file, BigWig)
        """Whether it came as a bigWig or as reads."""

    def _open(self) -> SignalFile:
        path, kind = self.path, sniff(self.path)
        if kind == "bigWig":
            file = BigWig(open_ranges(path))
            self._check_lengths(file.names, file.lengths)
            return file
        if shown(path).lower().endswith((".bw", ".bigwig")):
            looks = kind or "something else"
            raise InputError(f"{shown(path)}: expected bigWig, but the file looks like {looks}; fetch it again")
        if kind in ("BAM", "CRAM", "SAM") and not is_url(path):
            reads = Alignments(path)
            self._check_lengths(reads.contigs, np.array(reads.lengths))
            return self._coverage(reads)
        if kind is None and not is_url(path) and is_wig(path):
            names, spans, values = read_wig(path)
        else:
            table = RegionTable(Table(path))
            if table.layout.reads:
                file = self._coverage(ReadTable(table))
                self._check_ends(file.names, file.lengths - CONTROL // 2)
                return file
            spans, values = table.heights()
            names = table.contigs
        ids, starts = locate(spans.starts)
        last = np.zeros(len(names), np.int64)
        np.maximum.at(last, ids, starts)
        self._check_ends(names, last)
        return LoadedSignal(names, spans, values)

    def _coverage(self, reads: ReadFile) -> BigWig:
        def build(file: IO[bytes]) -> None:
            log.info("%s: making coverage of %s", self.path, self.style.replace("control", "the control's reads"))
            write_coverage(reads, self.style, file)

        return BigWig(FileRanges(self.path, derived("coverage", self.path, self.style, build)))

    def _check_ends(self, names: list[str], last: np.ndarray) -> None:
        """Refuse a text file whose last row on some contig shows that it is from another assembly."""
        starts = np.arange(len(names)) * SPACING + last
        check_inside(Intervals(starts, starts + 1), names, self._contigs, shown(self.path))

    def _check_lengths(self, names: list[str], lengths: np.ndarray) -> None:
        """Refuse another assembly. hg19 and GRCh37 differ in the mitochondrion alone, so there the track is absent."""
        indices = self._contigs.match(names, shown(self.path))
        for at in np.flatnonzero((indices >= 0) & (lengths != self._contigs.lengths[indices])):
            fault = (
                f"{names[at]} has {lengths[at]:,} bases here and {self._contigs.lengths[indices[at]]:,} in the genome"
            )
            if contig_key(names[at]) != MITOCHONDRION or (indices >= 0).sum() == 1:
                raise InputError(f"{shown(self.path)}: assembly mismatch: {fault}; use files of one assembly")
            log.warning("%s: %s, so the track is not used there", shown(self.path), fault)
            self._mismatched.append(indices[at])

    def means(self, pieces: Intervals, size: int) -> np.ndarray:
        """Return the mean of each bin, for bins that tile the pieces end to end. Beyond a contig the signal is 0."""
        own = renumbered(pieces, self._ids)
        means, (indices, starts) = self._file.steps(own).means(own, size), locate(pieces.starts)
        outside = (starts < 0) | (starts + pieces.lengths > self._contigs.lengths[indices])
        if outside.any():
            inside, piece, _ = pieces.cut_by(self._contigs.spans)
            inside = inside.shifted((np.cumsum(pieces.lengths) - pieces.ends)[piece])
            means[inside.index_of(np.arange(len(means)) * size + size // 2) < 0] = 0
        return means

    def histogram(self, excluded: "Exclusion", scaling: Scaling) -> Histogram:
        """Count the values of the whole file, on contigs that the genome lacks too, less the excluded stretches."""
        holes, most = excluded.on(self._file.names), URL_BATCHES if is_url(self.path) else None

        def build(file: IO[bytes]) -> None:
            np.save(file, np.array(histogram_of(self._file.batches(most), holes, scaling.longest_gap)))

        options = self.style, scaling.longest_gap, hashlib.sha256(np.r_[holes.starts, holes.ends]).hexdigest()
        with derived("scale", self.path, options, build) as file:
            return Histogram(*np.load(file))


class Exclusion:
    """The excluded stretches under their own contig names, since a track may have contigs that the genome lacks."""

    def __init__(self, path: StrPath | None) -> None:
        self.names: list[str] = []
        self.spans = Intervals.of()
        if path:
            table = RegionTable(Table(path))
            self.spans, self.names = Intervals.join(*(spans for _, spans in table)), table.contigs

    def on(self, names: list[str]) -> Intervals:
        """Return them on the number line of a file with these contigs."""
        ids = np.argsort(names)
        indices = Contigs(dict.fromkeys(names, MAX_LENGTH)).translate(self.names)
        moved = renumbered(self.spans, np.where(indices >= 0, ids[indices], -1))
        return moved[moved.ends > 0].merged()
