"""Read VCF as a stream of lines and alleles."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats.files import StrPath, read_lines, sniff

MAX_LINE = 100_000_000
"""A row holds a column for each sample, and a cohort may have a million."""


@dataclass(frozen=True)
class Row:
    fields: list[str]
    """CHROM to INFO, then any further columns as one text."""
    position: int

    @property
    def alternatives(self) -> list[str]:
        return self.fields[4].split(",")


def read_vcf(path: StrPath) -> Iterator[str | Row]:
    """Header lines as text, and rows."""
    if (kind := sniff(path)) not in (None, "VCF"):
        raise InputError(f"{path}: expected VCF, but the file looks like {kind}")
    is_empty = True
    for number, line in read_lines(path, MAX_LINE):
        is_empty, line = False, line.strip()
        fields = line.split("\t", 8) if "\t" in line else line.split(None, 8)
        fields[:8] = (field.strip(' "') or "." for field in fields[:8])
        if fields[0].startswith("#") or fields[0] == "CHROM":
            yield line[1:-1].replace('""', '"') if line.startswith('"##') else line
        elif len(fields) >= 5 and re.fullmatch(r"[0-9]{1,10}", fields[1]):
            yield Row(fields + ["."] * (8 - len(fields)), int(fields[1]))
        else:
            raise InputError(
                f"{path}, line {number}: expected CHROM, POS, ID, REF and ALT between tabs, but found {line[:60]!r}"
            )
    if is_empty:
        raise InputError(f"{path}: expected VCF, but the file is empty")
