"""Work out which columns of a table of regions hold what: by its header, or else by a known format's layout."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from cisscan.scanner.core.errors import InputError, abridge
from cisscan.scanner.formats.table import CONTIG, Rows, Table, column_key, is_number, whole

START = ("start", "chromstart", "startposition", "startpos", "peakstart", "begin", "txstart", "start1")
END = ("end", "chromend", "stop", "endposition", "endpos", "peakend", "txend", "end1", "stop1")
_NAME = ("name", "peakid", "id", "peakname", "genename", "gene", "symbol")
_SUMMIT = ("abssummit", "summit", "summitoffset", "pointsource", "peak")
_HEIGHT = (
    "signalvalue", "foldenrichment", "normalizedtagcount", "sigvalue1", "enrichment", "height", "signal", "value",
    "coverage", "pileup", "conc", "score", "peakscore", "count",
)  # fmt: skip
_FROM_ONE = ("seqnames", "abssummit", "conc", "normalizedtagcount", "focusratioregionsize", "feature")
"""Columns of GRanges, MACS, DiffBind, HOMER and GFF tables, which count from 1."""


@dataclass(frozen=True)
class Layout:
    """Columns count from 0, and None marks one that the table lacks."""

    contig: int = 0
    start: int = 1
    end: int = 2
    first: int = 0
    """The number of a contig's first base: 0 as in BED, or 1 as in GFF."""
    name: int | None = None
    strand: int | None = None
    score: int | None = None
    heights: tuple[int, ...] = ()
    """Columns that may hold the height. The first with a value above 0 does."""
    unclear: str = ""
    """Why the height cannot be told. It is an error only where heights are needed."""
    summit: int | None = None
    summit_as: Literal["offset", "position", "interval"] = "offset"
    blocks: tuple[int, int] | None = None
    """BED12's block sizes and starts."""
    reads: Literal["", "fragments", "cell fragments", "tags"] = ""
    """What the rows are, if they are reads and not regions."""


def layout_of(table: Table) -> Layout:
    if any(line.startswith("##fileformat=VCF") for line in table.comments):
        raise InputError(f"{table.name}: expected regions, but the file looks like VCF")
    contig, start, end = (table.find(*names) for names in (CONTIG, START, END))
    if contig is not None and start is not None and end is not None:
        return _by_header(table, Layout(contig, start, end))
    head = table.head
    if not head.lines:
        return Layout()
    if is_gff(head):
        return Layout(0, 3, 4, 1, strand=6, heights=(5,) * _any_number(head, 5))
    if table.header and (np.isnan([_wholes(head, 1), _wholes(head, 2)]).all() or start not in (None, 1)):
        raise InputError(
            f"{table.name}: found no contig, start and end among the columns {abridge(table.header, 8)}; name three "
            "columns chr, start and end"
        )
    return _by_format(table, _row_names(table))


def is_gff(head: Rows) -> bool:
    return _any_number(head, 3) and _any_number(head, 4) and not _any_number(head, 2) and _all(head, 6, r"[-+.?]")


def _any_number(head: Rows, column: int) -> bool:
    return any(map(is_number, head.text(column)))


def _all(head: Rows, column: int, pattern: str) -> bool:
    return all(re.fullmatch(pattern, text) for text in head.text(column))


def _wholes(head: Rows, column: int) -> np.ndarray:
    """Return a column as floats, with NaN for what is no whole number."""
    return np.array([whole(text) for text in head.text(column)], float)


def _row_names(table: Table) -> int:
    """Count the columns of row numbers before the contig, in a table whose header does not show them."""
    labels, contigs, starts, ends = (_wholes(table.head, column) for column in range(4))
    if not (labels >= 0).all() or len(set(labels)) < len(labels) or not (starts <= ends).all():
        return 0
    if np.isnan(contigs).any():
        return 1
    if len(labels) > 1 and contigs.max() < 100:
        raise InputError(
            f"{table.name}, column 1: it may hold row numbers or contigs; save the table with a header, or without "
            "row names"
        )
    return 0


def _by_header(table: Table, layout: Layout) -> Layout:
    head = table.head
    starts, ends = head.positions(layout.start), head.positions(layout.end)
    first, width = int(any(table.find(key) is not None for key in _FROM_ONE)), table.find("width", "length")
    first |= table.find("peakid") == 0 and (layout.contig, table.find("strand")) == (1, 4)
    if width is not None and (spare := set(_wholes(head, width) - (ends - starts))) in ({0}, {1}):
        first = int(spare.pop())
    layout = replace(layout, first=first, name=table.find(*_NAME), strand=table.find("strand"))
    layout = replace(layout, score=table.find("score", "label"))
    if layout.name is None and layout.end == 2 and len(table.header) > 3 and not _any_number(head, 3):
        layout = replace(layout, name=3 if layout.strand != 3 else None)
    if (sizes := table.find("blocksizes")) and (offsets := table.find("blockstarts", "chromstarts")):
        layout = replace(layout, blocks=(sizes, offsets))
    summit = table.find(*_SUMMIT)
    if summit is not None and _any_number(head, summit):
        values = head.positions(summit)
        is_offset, is_position = (values <= ends - starts + 1).all(), ((starts <= values) & (values <= ends)).all()
        is_offset &= column_key(table.header[summit]) != "abssummit"
        if is_offset == is_position and starts.max() > first:
            raise head.fault(0, summit, "summits that are all positions in their peaks, or all offsets from the start")
        layout = replace(layout, summit=summit, summit_as="offset" if is_offset else "position")
    elif (thick := table.find("thickstart")) is not None and _marks_summits(head, layout, thick):
        layout = replace(layout, summit=thick, summit_as="position")
    heights = [column for key in _HEIGHT if (column := table.find(key)) is not None and _any_number(head, column)]
    taken = {layout.contig, layout.start, layout.end, layout.summit, layout.name, width}
    others = [at for at in range(layout.end, len(table.header)) if at not in taken and _any_number(head, at)]
    if heights or len(others) < 2:
        return replace(layout, heights=tuple(heights or others))
    names = abridge(table.header[at] for at in others)
    return replace(layout, unclear=f"any of the columns {names} may hold the height; name one of them 'signal'")


def _marks_summits(head: Rows, layout: Layout, thick: int) -> bool:
    starts, ends, left, right = (_wholes(head, at) for at in (layout.start, layout.end, thick, thick + 1))
    return bool(((starts <= left) & (left < ends) & (right - left == 1)).all())


def _by_format(table: Table, skipped: int) -> Layout:
    """Recognise BED and its relatives. `skipped` columns come before the contig."""
    head = Rows(table, [(number, fields[skipped:]) for number, fields in table.head.lines])
    layout = _bed_family(head, max(len(fields) for _, fields in head.lines), table.name.casefold())
    columns = {key: getattr(layout, key) for key in ("contig", "start", "end", "name", "strand", "score", "summit")}
    moved: dict[str, Any] = {key: at + skipped for key, at in columns.items() if at is not None}
    blocks = layout.blocks and (layout.blocks[0] + skipped, layout.blocks[1] + skipped)
    return replace(layout, heights=tuple(at + skipped for at in layout.heights), blocks=blocks, **moved)


def _bed_family(head: Rows, width: int, name: str) -> Layout:
    has_strand, name = width > 5 and _all(head, 5, r"[-+.*]?"), os.path.basename(name)
    if width in (5, 6) and _all(head, 3, r"(.*[_#])?[ACGTN]{12,}([-_].*)?") and _all(head, 4, r"\d{1,3}"):
        return Layout(reads="cell fragments")
    if width == 6 and _all(head, 5, "[-+]") and (_all(head, 3, "N|[ACGTN]{15,}") or ".tagalign" in name):
        return Layout(strand=5, reads="tags")
    if width >= 6 and ".bedpe" in name:
        return Layout(end=5, reads="fragments")
    if re.search(r"\.bedpe|(\b|_)fragments\b", name) and not _all(head, 4, r"\d*\.\d+"):
        return Layout(reads="cell fragments" if "fragments" in name else "fragments")
    if width == 6 and _all(head, 5, r".+:\d+-\d+") and _any_number(head, 4):
        return Layout(heights=(4,), summit=5, summit_as="interval")
    if _any_number(head, 3) and not has_strand:
        if not _any_number(head, 4):
            return Layout(name=3 if width == 4 else None, heights=(3,))
        if not (np.diff(_wholes(head, 3)) == 1).all():
            return Layout(
                name=3, score=4, unclear="column 4 or 5 may hold the height; add a header that names one 'signal'"
            )
    layout = Layout(name=3, score=4, strand=5 if has_strand else None, heights=(4,) * _any_number(head, 4))
    if not has_strand or not _any_number(head, 6):
        return layout
    if width >= 12 and all(_all(head, at, r"(\d+,)*\d+,?") for at in (9, 10, 11)) and _all(head, 11, "0(,.*)?"):
        is_gapped_peak = width == 15 and _any_number(head, 12)
        return replace(layout, blocks=(10, 11), heights=(12,) * is_gapped_peak + layout.heights)
    starts, ends, left, right = (_wholes(head, at) for at in (1, 2, 6, 7))
    if (((starts <= left) & (left <= right) & (right <= ends)) | ((left == 0) & (right == 0) & (width < 10))).all():
        return replace(layout, summit=6, summit_as="position") if _marks_summits(head, layout, 6) else layout
    return replace(layout, heights=(6, *layout.heights), summit=9 if _any_number(head, 9) else None)
