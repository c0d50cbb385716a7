"""Read variants: VCF, or a table whose header or BED-like layout says which columns hold what."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cisscan.scanner.core.contigs import MAX_LENGTH
from cisscan.scanner.core.errors import InputError, abridge
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.layouts import END, START
from cisscan.scanner.formats.table import CONTIG, Rows, Table, column_key, is_number

MAX_ROW = 100_000_000
"""A row holds a column for each sample, and a cohort may have a million."""
BATCH = 256

_POSITION = ("pos", "position", "bp", "basepairlocation")
_ID = ("id", "rsid", "snp", "variantid", "name")
_REF = ("ref", "reference", "refallele", "referenceallele")
_ALT = ("alt", "alternative", "alternate", "altallele", "alternativeallele", "alternateallele")
_ALLELE = re.compile(r"[ACGTN]+|-", re.IGNORECASE)


@dataclass(frozen=True)
class Variant:
    fields: list[str]
    """VCF's CHROM to INFO, then any further columns."""
    position: int

    @property
    def alternatives(self) -> list[str]:
        return self.fields[4].split(",")


class VariantFile:
    """Iterate it for batches of variants."""

    def __init__(self, path: StrPath) -> None:
        self._table = table = Table(path, MAX_ROW)
        self.name = table.name
        is_vcf = [column_key(name) for name in table.header[:5]] in ([], ["chrom", "pos", "id", "ref", "alt"])
        table.columns = 8 if is_vcf else -1
        if not (table.comments or table.header or table.head.lines):
            raise InputError(f"{self.name}: expected VCF, but the file is empty")
        self.meta = [
            line[1:].rstrip("\t,;").removesuffix('"').replace('""', '"') if line[0] == '"' else line
            for line in table.comments
        ]
        """The `##` lines."""
        self.meta = [line for line in self.meta if line.startswith("##")]
        self.samples = table.header[8:] if is_vcf else []
        """The header's columns after INFO."""
        self._first = 1
        self._columns = self._vcf_columns() if is_vcf else self._named_columns()

    def _vcf_columns(self) -> list[int | None]:
        head, is_declared = self._table.head, bool(self._table.header) or any("=VCF" in line for line in self.meta)
        are_alleles = [all(map(_ALLELE.fullmatch, head.text(column))) for column in range(5)]
        if is_declared or not head.lines:
            return list(range(8))
        if are_alleles[3] and all(map(is_number, head.text(2))):
            return self._intervals([0, 1, 5, 3, 4], 2)
        if are_alleles[2] or not any(map(_ALLELE.fullmatch, head.text(3))) or not all(head.text(4)):
            raise InputError(f"{self.name}: expected VCF's CHROM, POS, ID, REF and ALT, or a header that names them")
        return list(range(8))

    def _named_columns(self) -> list[int | None]:
        table = self._table
        if table.find(*_REF) is None or table.find(*_ALT) is None:
            raise InputError(f"{self.name}: variants need the columns ref and alt, but it has {abridge(table.header)}")
        columns = [table.find(*names) for names in (CONTIG, _POSITION, _ID, _REF, _ALT)]
        start, end = table.find(*START), table.find(*END)
        if columns[0] is None or (columns[1] is None and None in (start, end)):
            raise InputError(
                f"{self.name}: variants need the columns chrom and pos, but it has {abridge(table.header, 6)}"
            )
        return (
            columns
            if columns[1] is not None or end is None
            else self._intervals([columns[0], start, *columns[2:]], end)
        )

    def _intervals(self, columns: list[int | None], end: int) -> list[int | None]:
        """Tell BED's starts from 1-based ones by the length of REF."""
        head = self._table.head
        lengths = head.positions(end) - head.positions(columns[1] or 0)
        spare = set(np.array([len(text) for text in head.text(columns[3])]) - lengths)
        if spare not in ({0}, {1}):
            raise InputError(f"{self.name}: its starts and ends do not fit its REF alleles; give the variants as VCF")
        self._first = int(spare.pop())
        return columns

    def __iter__(self) -> Iterator[list[Variant]]:
        for rows in self._table.batches(BATCH):
            yield self._variants(rows)

    def _variants(self, rows: Rows) -> list[Variant]:
        positions = rows.positions(self._columns[1] or 0) + 1 - self._first
        for row in np.flatnonzero((positions < 0) | (positions > MAX_LENGTH))[:1]:
            raise rows.fault(row, self._columns[1] or 0, "a position below 2^32")
        if "" in (alternatives := rows.text(self._columns[4])):
            raise rows.fault(alternatives.index(""), self._columns[4] or 0, "ALT")
        texts = [rows.text(column, ".") for column in [*self._columns, None, None, None][:8]]
        return [
            Variant([row[0], str(position), *row[2:], *(fields[8:] if len(self._columns) == 8 else ())], position)
            for row, position, (_, fields) in zip(zip(*texts, strict=True), positions.tolist(), rows.lines, strict=True)
        ]
