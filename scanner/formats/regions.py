"""Read regions from any table of them: BED and its relatives, bigBed, GFF, and peak callers' own tables."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from cisscan.scanner.core.contigs import MAX_LENGTH, SPACING, Contigs, locate
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.bigwig import finite
from cisscan.scanner.formats.files import StrPath, shown
from cisscan.scanner.formats.layouts import layout_of
from cisscan.scanner.formats.table import Rows, Table

log = logging.getLogger("cisscan")

OVERHANG = 1000
"""Peak callers extend reads past a contig's end. A row that starts further out is from another assembly."""
SUMMIT_PEAK = 150
"""As a track, a file of summits gets peaks that reach this far to each side."""


@dataclass(frozen=True)
class Regions:
    """The rows of a table that lie on a genome's contigs, in file order."""

    path: StrPath
    spans: Intervals
    summits: np.ndarray
    """The middle stands in where a row gives none."""
    names: list[str]
    scores: list[str]
    """BED's fifth column, as written."""


class RegionTable:
    """A table of regions. Positions are on the file's own number line, with contigs in order of appearance."""

    def __init__(self, table: Table) -> None:
        self.table, self.layout = table, layout_of(table)
        self._ids: dict[str, int] = {}

    @property
    def contigs(self) -> list[str]:
        """The contigs of the rows that have been read so far."""
        return list(self._ids)

    def __iter__(self) -> Iterator[tuple[Rows, Intervals]]:
        layout = self.layout
        for rows in self.table.batches():
            starts, ends = rows.positions(layout.start) - layout.first, rows.positions(layout.end)
            for row in np.flatnonzero((starts < 0) | (starts > ends) | (ends > MAX_LENGTH))[:1]:
                raise rows.fault(row, layout.start, f"a start from {layout.first} up to the end, and below 2^32")
            ids = np.array([self._ids.setdefault(name, len(self._ids)) for name in rows.text(layout.contig)], np.int64)
            yield rows, Intervals(starts, ends).shifted(ids * SPACING)

    def summits(self, rows: Rows, spans: Intervals) -> np.ndarray:
        layout, column = self.layout, self.layout.summit
        if column is None:
            return spans.middles
        if layout.summit_as == "interval":
            pairs = [re.findall(r"\d{1,10}", text.rpartition(":")[2]) for text in rows.text(column)]
            values = np.array([sum(map(int, pair)) // 2 for pair in pairs], np.int64)
        else:
            values = rows.positions(column) - layout.first
        offsets = values if layout.summit_as == "offset" else values - locate(spans.starts)[1]
        return np.where((offsets >= 0) & (offsets < spans.lengths), spans.starts + offsets, spans.middles)

    def heights(self) -> tuple[Intervals, np.ndarray]:
        """Read the whole table as a track. Where it gives no heights, they are 1."""
        if self.layout.unclear:
            raise InputError(f"{self.table.name}: {self.layout.unclear}")
        columns, parts = self.layout.heights, []
        for rows, spans in self:
            parts.append((spans, [finite(rows.numbers(column)) for column in columns]))
        spans = Intervals.join(*(spans for spans, _ in parts))
        candidates = [np.concatenate(each) for each in zip(*(values for _, values in parts), strict=True)]
        # Peak files write 0 or -1 for "no height", but a bedGraph's zeros are values.
        is_graph = len(columns) == 1 and columns[0] not in (self.layout.score, 6)
        heights = next((each for each in candidates if is_graph or (each > 0).any()), np.ones(len(spans), np.float32))
        are_summits = (spans.lengths == 1).all() and (self.layout.score is not None or self.layout.summit is not None)
        if are_summits and np.mean(np.diff(np.sort(spans.starts), prepend=-SUMMIT_PEAK) < 20) < 0.1:
            spans = spans.widened(SUMMIT_PEAK)
        return spans, heights


def place(spans: Intervals, names: list[str], contigs: Contigs, path: object) -> tuple[Intervals, np.ndarray]:
    """Move a file's intervals onto the genome, cut to their contigs. Return them, and which rows they are."""
    indices, starts = check_inside(spans, names, contigs, path), locate(spans.starts)[1]
    lengths = contigs.lengths[indices]
    kept = (indices >= 0) & (starts < lengths)
    if not kept.all():
        log.info("%s: skipped %d of %d rows, which lie on no contig of the genome", path, (~kept).sum(), len(kept))
    return Intervals(starts, np.minimum(starts + spans.lengths, lengths)).shifted(indices * SPACING)[kept], kept


def read_regions(path: StrPath, contigs: Contigs) -> Regions:
    table, parts, offsets = RegionTable(Table(path)), [], []
    names: list[str] = []
    scores: list[str] = []
    if table.layout.reads:
        raise InputError(f"{shown(path)}: holds reads ({table.layout.reads}), not regions; give peaks called from them")
    for rows, spans in table:
        parts.append(spans)
        offsets.append(table.summits(rows, spans) - spans.starts)
        names += rows.text(table.layout.name, ".")
        scores += rows.text(table.layout.score, ".")
    spans, kept = place(Intervals.join(*parts), table.contigs, contigs, shown(path))
    summits = spans.starts + np.minimum(np.concatenate(offsets)[kept], (spans.lengths - 1).clip(0))
    return Regions(path, spans, summits, list(compress(names, kept)), list(compress(scores, kept)))


def check_inside(spans: Intervals, names: list[str], contigs: Contigs, path: object) -> np.ndarray:
    """Refuse intervals from another assembly. Return the genome's index of each one's contig, or -1."""
    ids, starts = locate(spans.starts)
    indices = contigs.match(names, path)[ids]
    for row in np.flatnonzero((indices >= 0) & (starts >= contigs.lengths[indices] + OVERHANG))[:1]:
        raise InputError(
            f"{path}: a row starts at {starts[row]:,} on {names[ids[row]]}, which has only "
            f"{contigs.lengths[indices[row]]:,} bases in the genome; use files of one assembly"
        )
    return indices
