"""Read the BED family (BED3 to BED12, narrowPeak, broadPeak, bedGraph) as people save it."""

import logging
import math
import os
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cisscan.scanner.core.contigs import MAX_LENGTH, SPACING, Contigs
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.files import StrPath, read_lines, sniff

log = logging.getLogger("cisscan")

Row = tuple[int, str, int, int, list[str]]


def read_rows(path: StrPath) -> Iterator[Row]:
    """Each data line's number, contig, start, end and further fields."""
    if kind := sniff(path):
        raise InputError(f"{path}: expected BED, but the file looks like {kind}")
    header_allowed = True
    for number, line in read_lines(path):
        fields = _split(line)
        if not any(fields) or fields[0].startswith("#") or fields[0].split(" ")[0] in ("track", "browser"):
            continue
        if len(fields) >= 3 and header_allowed and not any(map(str.isdigit, fields[1][:1] + fields[2][-1:])):
            header_allowed = False
            continue
        header_allowed = False
        try:
            start, end = _whole(fields[1]), _whole(fields[2])
        except (IndexError, ValueError):
            raise InputError(
                f"{path}, line {number}: expected contig, start and end between tabs or spaces, "
                f"with whole numbers in full, but found {line[:60]!r}"
            ) from None
        if not 0 <= start <= end <= MAX_LENGTH:
            raise InputError(f"{path}, line {number}: {start}-{end} is no interval; BED needs 0 <= start <= end")
        yield number, fields[0], start, end, fields[3:]


def _split(line: str) -> list[str]:
    """Tabs part the fields where a line has them, so that names may hold spaces."""
    fields = line.strip().split("\t")
    if len(fields) < 3 or " " in fields[0].strip():
        fields = line.split()
    return [field.strip(' "') for field in fields] if '"' in line or " " in line else fields


def _whole(field: str) -> int:
    """R writes 100000 as `1e+05`, pandas as `100000.0` and a browser as `100,000`.

    A spreadsheet's `1.23E+07` has lost digits, and `100.000` may mean two things.
    """
    if field.isdigit():
        return int(field)
    if re.fullmatch(r"\d{1,3}([, ]\d{3})+", field):
        return int(field.replace(",", "").replace(" ", ""))
    value, (mantissa, is_exponent, _) = float(field), field.partition("E")
    is_rounded = is_exponent and len(mantissa.replace(".", "")) < len(f"{value:.0f}")
    if is_rounded or field.endswith(".000") or not value.is_integer():
        raise ValueError(field)
    return int(value)


def _number(field: str) -> float | None:
    try:
        return float(field)
    except ValueError:
        return None


@dataclass(frozen=True)
class Bed:
    """The rows of a BED file that lie on a genome's contigs, in file order."""

    path: StrPath
    spans: Intervals
    extras: list[list[str]]

    def column(self, number: int, missing: str = ".") -> list[str]:
        """A column beyond the third, numbered from 1."""
        return [row[number - 4] if len(row) > number - 4 else missing for row in self.extras]

    @cached_property
    def summits(self) -> np.ndarray:
        """narrowPeak's summit where it has one, and otherwise the middle."""
        offsets = np.array([_number(row[6]) if len(row) == 7 and row[5] else None for row in self.extras], float)
        given = (offsets >= 0) & (offsets < self.spans.lengths)
        return np.where(given, self.spans.starts + np.where(given, offsets, 0).astype(np.int64), self.spans.middles)


def _place(path: StrPath, contigs: Contigs, rows: Iterable[Row]) -> tuple[Intervals, np.ndarray]:
    """The positions of the rows on the genome's contigs, and which rows those are."""
    names: dict[str, int] = {}
    table = array("q")
    for number, name, start, end, _ in rows:
        table.extend((number, names.setdefault(name, len(names)), start, end))
    numbers, ids, starts, ends = np.array(table, np.int64).reshape(-1, 4).T
    found = contigs.match(names, path)
    indices = np.array([found.get(name, -1) for name in names], np.int64)[ids]
    kept, lengths = indices >= 0, contigs.lengths[indices]
    for row in np.flatnonzero(kept & (starts >= lengths) & (ends > lengths))[:1]:
        raise InputError(
            f"{path}, line {numbers[row]}: {starts[row]}-{ends[row]} lies beyond {contigs.names[indices[row]]}, "
            f"which has {lengths[row]:,} bases in the genome; use files of one assembly"
        )
    if not kept.all():
        log.info("%s: skipped %d of %d rows, on contigs that the genome lacks", path, (~kept).sum(), len(kept))
    return Intervals(starts, np.minimum(ends, lengths)).shifted(indices * SPACING)[kept], kept


def read_bed(path: StrPath, contigs: Contigs) -> Bed:
    rows = list(read_rows(path))
    spans, kept = _place(path, contigs, rows)
    return Bed(path, spans, [row[4] for row, keep in zip(rows, kept, strict=True) if keep])


def read_valued(path: StrPath, contigs: Contigs) -> tuple[Intervals, np.ndarray]:
    """Intervals with their heights: a peak file's signalValue, a BED's score or a bedGraph's value, or else 1."""
    candidates = array("f")

    def note_values() -> Iterator[Row]:
        for row in read_rows(path):
            extra = row[4]
            signal_value = extra[3] if len(extra) in (6, 7) and extra[3] != str(row[2]) else ""
            fields = (signal_value, extra[1] if len(extra) > 1 else "", extra[0] if len(extra) == 1 else "")
            for field in fields:
                if "," in field and _number(field.replace(",", ".")) is not None:
                    raise InputError(f"{path}, line {row[0]}: write {field} with a decimal point and no commas")
                value = _number(field) if field else None
                candidates.append(math.nan if value is None else value)
            yield row

    spans, kept = _place(path, contigs, note_values())
    signal_values, scores, graph_values = np.array(candidates, np.float32).reshape(-1, 3)[kept].T
    for values, usable in (
        (signal_values, signal_values > 0),
        (scores, scores > 0),
        (graph_values, graph_values == graph_values),
    ):
        if usable.any():
            return spans, np.nan_to_num(values, nan=0, posinf=0, neginf=0)
    return spans, np.ones(len(spans), np.float32)


def read_each_region(regions: Iterable[StrPath], contigs: Contigs) -> Intervals:
    """Regions that are each a contig, a `contig:first-last` or a BED file of many."""
    parts = [
        read_bed(region, contigs).spans
        if contigs.find(str(region)) < 0 and os.path.exists(region)
        else contigs.parse(str(region))
        for region in regions
    ]
    return Intervals.join(*parts)
