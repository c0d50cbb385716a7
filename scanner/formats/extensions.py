"""Choose an output's format by its name."""

import os
import re
from collections.abc import Sequence
from typing import Literal

from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.formats.files import StrPath

Format = Literal["bed", "narrowPeak", "bedGraph", "bigWig", "table", "csv", "vcf", "h5ad", "json", "html", "xml"]

_FORMATS: dict[Format, tuple[str, ...]] = {
    "bed": ("bed",),
    "narrowPeak": ("narrowPeak",),
    "bedGraph": ("bedGraph", "bg", "bdg"),
    "bigWig": ("bw", "bigWig"),
    "table": ("tsv", "tab"),
    "csv": ("csv",),
    "vcf": ("vcf",),
    "h5ad": ("h5ad",),
    "json": ("json",),
    "html": ("html", "htm"),
    "xml": ("xml",),
}
_FOREIGN = (
    "bb", "bigbed", "broadpeak", "gff", "gff3", "gtf", "wig", "sam", "bam", "cram", "bcf", "fa", "fasta", "xls", "xlsx",
    "parquet", "h5", "npy", "npz", "rds", "pdf", "png", "svg", "zip", "bz2", "xz", "zst",
)  # fmt: skip
"""Extensions that promise a format which is not written."""


def format_of(path: StrPath, offered: Sequence[Format], given: Format | None = None) -> Format:
    """Return the format that was given, else the one that the extension names, else the first on offer."""
    bare, is_packed = re.subn(r"\.b?gz$", "", os.fspath(path).lower())
    extension = os.path.splitext(bare)[1][1:]
    named = next((kind for kind, own in _FORMATS.items() if extension in map(str.lower, own)), None)
    # BED and its relatives are tab-separated tables too.
    if named == "table" and named not in offered and "bed" in offered:
        named = None
    kind = given or named or offered[0]
    if kind not in offered or (extension in _FOREIGN and not given) or (is_packed and kind in ("bigWig", "h5ad")):
        choices = ", ".join(f".{_FORMATS[each][0]}" for each in offered)
        raise OptionError(f"{path}: this command cannot write that format; use {choices} (text also as .gz)")
    return kind
