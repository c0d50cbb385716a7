"""Read a text table as spreadsheets, R, pandas and peak callers save it. Every tabular input goes through here."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats.bbi import read_bigbed
from cisscan.scanner.formats.files import MAX_LINE, StrPath, is_url, read_lines, shown
from cisscan.scanner.formats.ranges import sniff

HEAD = 200
"""The rows from which a table's layout is worked out."""
BATCH = 50_000
CONTIG = ("chr", "chrom", "chromosome", "seqnames", "seqname", "seqid", "contig", "chromosomename", "chr1")

Line = tuple[int, list[str]]
"""A line's number and its fields."""

_COMMENT = re.compile(r'"?(#|(track|browser)(\s+\w+[= ]|[\s",;]*$))')
_NUMBER = re.compile(r"[-+]?(\d[\d., \xa0]*|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?\d{1,3}([,. \xa0])\d{3}(\1\d{3})*")
_DEFAULT_NAME = re.compile(r"(v|x|col|column|unnamed)?\d*")


def is_number(field: str) -> bool:
    return bool(_NUMBER.fullmatch(field))


def whole(field: str) -> int | None:
    """Read a position, or return None. R writes 100000 as `1e+05`, pandas as `100000.0` and a browser as `100,000`.

    A spreadsheet's `1.23E+07` has lost digits, and `100.000` may mean two things, so neither is read.
    """
    if not is_number(field) or len(field) > 24:
        return None
    if (grouped := _GROUPED.fullmatch(field)) and (grouped[1] != "." or grouped[2]):
        return int(field.replace(grouped[1], ""))
    with suppress(ValueError):
        value, (mantissa, is_exponent, _) = float(field), field.partition("E")
        is_rounded = is_exponent and len(mantissa.replace(".", "")) < len(f"{value:.0f}")
        if value.is_integer() and abs(value) < 1e15 and not is_rounded and not grouped:
            return int(value)
    return None


def column_key(name: str) -> str:
    """Return a column's name in lower case, without punctuation or a remark in brackets."""
    return re.sub(r"\s\(.*|[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, read by column. Columns count from 0."""

    table: "Table"
    lines: list[Line]

    def text(self, column: int | None, missing: str = "") -> list[str]:
        if column is None:
            return [missing] * len(self.lines)
        return [fields[column] or missing if column < len(fields) else missing for _, fields in self.lines]

    def fault(self, row: int, column: int, expected: str) -> InputError:
        table, found = self.table, self.text(column)[row]
        name = f" ({table.header[column]})" if column < len(table.header) else ""
        return InputError(
            f"{table.name}, line {self.lines[row][0]}, column {column + 1}{name}: expected {expected}, but found "
            + (repr(found[:60]) if found else "nothing")
        )

    def positions(self, column: int) -> np.ndarray:
        texts = self.text(column)
        with suppress(ValueError, OverflowError):
            return np.array(texts, np.int64)
        values = list(map(whole, texts))
        if None in values:
            raise self.fault(values.index(None), column, "a whole number with all its digits")
        return np.array(values, np.int64)

    def numbers(self, column: int) -> np.ndarray:
        """Read floats. Which of comma and point marks the decimals must show somewhere in the column."""
        texts = self.text(column)
        with suppress(ValueError):
            return np.array(texts, float)
        clear = (text for text in texts + self.table.head.text(column) if not _GROUPED.fullmatch(text))
        marks = {found[-1] for text in clear if (found := re.findall("[.,]", text))}
        decimal, values = "," if marks == {","} else ".", []
        for row, text in enumerate(texts):
            integer, mark, fraction = text.partition(decimal)
            if (grouped := _GROUPED.fullmatch(integer)) and (len(marks) == 1 or grouped[1] != "," or grouped[2]):
                integer = integer.replace(grouped[1], "")
            try:
                values.append(float(integer + "." * len(mark) + fraction))
            except ValueError:
                raise self.fault(row, column, "a number with a decimal point and no commas") from None
        return np.array(values)


class Table:
    """A table whose first rows have been read. It can be iterated once, so a pipe serves as well as a file."""

    def __init__(self, path: StrPath, limit: int = MAX_LINE, has_header: bool = False) -> None:
        """With `has_header`, the first row names the columns, and the others need hold no number."""
        self.name = shown(path)
        self.columns = -1
        """If set, the tab-separated fields after so many stay one text in later rows, which saves splitting them."""
        self.comments: list[str] = []
        """The comment and track lines above the first row."""
        self.header: list[str] = []
        """The columns' names, unless they have none, or only defaults such as `V1`."""
        self._lines, top = _lines_of(path, limit), []
        for number, line in self._lines:
            if not _COMMENT.match(line):
                top.append((number, line))
            elif not top:
                self.comments.append(line.strip())
            if len(top) == HEAD or sum(len(text) for _, text in top) > limit:
                break
        self._delimiter = next((each for each in "\t;," if _divides(each, [line for _, line in top])), " ")
        self._has_row_names, self._split_line = False, _fields
        if has_header:
            self._delimiter = next((each for each in "\t;," if top and each in top[0][1]), "\t")
            self._split_line = _csv_fields
            lines = self._split(top)
            self.head, self.header = Rows(self, lines[1:]), lines[0][1] if lines else []
            return
        lines = self._split(top)
        first = next((at for at, (_, row) in enumerate(lines) if _holds_data(row)), len(lines))
        if named := [at for at, (_, row) in enumerate(lines[:first]) if _names_contigs(row)]:
            first = named[0] + 1
        elif first == len(lines) > 1 or (first == len(lines) == 1 and len(lines[0][1]) < 3):
            raise InputError(
                f"{self.name}, line {top[0][0]}: expected a table with positions, but found {top[0][1][:60]!r}"
            )
        self.head = Rows(self, lines[first:])
        self._read_header([row for _, row in lines[:first]])

    def _read_header(self, above: list[list[str]]) -> None:
        width = max((len(row) for _, row in self.head.lines), default=0)
        commented = [row for _, row in self._split((0, line.replace("#", "", 1)) for line in self.comments[-1:])]
        candidates = [row for row in above if len(row) >= 3][-1:] or [row for row in commented if len(row) == width]
        header = candidates[0] if candidates else []
        is_default = all(_DEFAULT_NAME.fullmatch(column_key(name)) for name in header)
        labels = self.head.text(0)
        is_unnamed = len(header) == width - 1 and len(set(labels)) == len(labels)
        if header and (is_unnamed or not header[0]) and not self._ends_unnamed(header):
            self._has_row_names, header = True, header[not header[0] :]
            self.head = Rows(self, [(number, row[1:]) for number, row in self.head.lines])
        self.header = [] if is_default else header

    def _split(self, lines: Iterable[tuple[int, str]]) -> list[Line]:
        rows = [(number, self._split_line(line, self._delimiter, self.columns)) for number, line in lines]
        return [row for row in rows if row[1]]

    def find(self, *keys: str) -> int | None:
        """Return the column with the first of these names that the header has."""
        own = list(map(column_key, self.header))
        key = next((key for key in keys if key in own), None)
        if own.count(key or "\0") > 1:
            raise InputError(f"{self.name}: several columns are named '{key}'; rename all but one")
        return own.index(key) if key else None

    def batches(self, size: int = BATCH) -> Iterator[Rows]:
        yield self.head
        while lines := list(islice(self._lines, size)):
            rows = self._split(line for line in lines if not _COMMENT.match(line[1]))
            yield Rows(self, [(number, row[1:]) for number, row in rows] if self._has_row_names else rows)

    def _ends_unnamed(self, header: list[str]) -> bool:
        """Tell whether a short header lacks its last name, rather than its first as R's does."""
        labels = self.head.text(0)
        return bool(header[0]) and not any(map(is_number, labels)) and all(map(is_number, self.head.text(1)))


def _lines_of(path: StrPath, limit: int) -> Iterator[tuple[int, str]]:
    kind = sniff(path)
    if kind == "bigBed":
        return enumerate(read_bigbed(path), 1)
    if is_url(path):
        raise InputError(f"{shown(path)}: only bigWig and bigBed are read by URL; download this file first")
    if kind not in (None, "VCF"):
        raise InputError(f"{path}: expected a table such as BED or VCF, but the file looks like {kind}")
    return takewhile(lambda row: not row[1].startswith("##FASTA"), read_lines(path, limit))


def _divides(delimiter: str, lines: list[str]) -> bool:
    """Tell whether the last lines have three fields with this delimiter. Titles come first, so they do not count."""
    fields = [_fields(line, delimiter, -1) for line in lines[-20:]]
    rows = [row for row in fields if _holds_data(row) or _names_contigs(row)]
    if delimiter == "\t":
        return any("\t" in line.strip() for line in lines)
    return any(len(row) >= 3 and not re.search(r"\s\d+\s", row[0]) for row in rows)


def _names_contigs(row: list[str]) -> bool:
    """Tell a header for certain, so that a damaged row below it is not taken for one."""
    return len(row) >= 3 and not set(CONTIG).isdisjoint(map(column_key, row))


def _holds_data(row: list[str]) -> bool:
    """Tell a row of data from a title or a header, such as pandas' `0 1 2`."""
    names = row[not row[0] :] if row else []
    return any(map(is_number, row[1:])) and names != [str(at) for at in range(len(names))]


def _fields(line: str, delimiter: str, columns: int) -> list[str]:
    if delimiter in "\t " and '"' not in line:
        fields = line.split("\t", columns)
        if " " not in line and len(fields) >= 3:
            return fields if fields[-1] else _trimmed(fields)
        if len(fields) < 3 or re.search(r"\S +\d+$", fields[0]):
            fields = line.split(None, columns)
        return _trimmed([field.strip() for field in fields])
    return _csv_fields(line, delimiter, columns)


def _csv_fields(line: str, delimiter: str, columns: int) -> list[str]:
    # R escapes a quote with a backslash, where CSV doubles it.
    line = line.replace('\\"', '""') if line.startswith('"') else line
    csv.field_size_limit(max(csv.field_size_limit(), len(line)))
    fields = next(csv.reader([line.replace("\0", "")], delimiter=delimiter, skipinitialspace=True), [])
    if 0 <= columns < len(fields):
        fields[columns:] = ["\t".join(fields[columns:])]
    return _trimmed([field.strip() for field in fields])


def _trimmed(fields: list[str]) -> list[str]:
    while fields and not fields[-1]:
        fields.pop()
    return fields
