"""Write text to standard output or, atomically, to a file, and keep users' names plain text in it."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any

import numpy as np

from cisscan.scanner.formats.atomic import atomic
from cisscan.scanner.formats.bgzip import BgzipWriter
from cisscan.scanner.formats.files import StrPath

Write = Callable[[str], object]


@contextmanager
def open_text(path: StrPath) -> Iterator[Write]:
    """Yield a function that writes text. A name that ends in `.gz` or `.bgz` gets bgzip."""
    with ExitStack() as stack:
        file: IO[bytes] = sys.stdout.buffer
        if os.fspath(path) not in ("-", "/dev/stdout"):
            file = stack.enter_context(atomic(path))
        elif isinstance(file, io.RawIOBase):
            # Under PYTHONUNBUFFERED, a write could take part of the data and say nothing.
            file = stack.enter_context(open(file.fileno(), "wb", closefd=False))
        packer = BgzipWriter(file) if os.fspath(path).lower().endswith((".gz", ".bgz")) else None
        yield lambda text: (packer or file).write(text.encode(errors="replace"))
        if packer:
            packer.finish()
        file.flush()


def word(name: str) -> str:
    """Make a name safe as one BED field: no white space, and nothing that a spreadsheet would run."""
    return _defused(re.sub(r'[\s"\x00-\x1f\x7f]+', "_", name))


def contig_field(name: str) -> str:
    """Make a name safe as BED's first field, where `#`, `track` and `browser` would turn the row into a header."""
    return "'" * name.startswith(("#", "track", "browser")) + word(name)


def cell(name: str, separator: str = "\t") -> str:
    """Make a name safe as one cell of a table."""
    name = _defused(re.sub(r"[\x00-\x1f\x7f]", " ", name))
    needs_quotes = name.startswith('"') or (separator == "," and re.search('[,"]', name))
    return '"' + name.replace('"', '""') + '"' if needs_quotes else name


def table_text(
    labels: Mapping[str, Sequence[Any]],
    names: Sequence[str],
    values: np.ndarray,
    is_csv: bool = False,
    header: bool = True,
    notes: Mapping[str, Sequence[Any]] | None = None,
) -> str:
    """Format columns of labels, values [rows, names] with digits enough to tell any two float32 apart, and notes.

    A tab-separated table that begins with `chrom` is also BED: its header is a comment, and its names are one word.
    """
    separator, is_bed, notes = "," if is_csv else "\t", not is_csv and "chrom" in labels, notes or {}

    def safe(key: str) -> Callable[[str], str]:
        return (contig_field if key == "chrom" else word) if is_bed else partial(cell, separator=separator)

    def texts(columns: Mapping[str, Sequence[Any]]) -> list[Iterable[str]]:
        return [
            map(safe(key) if len(own) and isinstance(own[0], str) else _number, own) for key, own in columns.items()
        ]

    pattern = separator.join(["%.9g"] * len(names))
    numbers = [((pattern % tuple(row)).replace("nan", "NA") for row in np.asarray(values).tolist())] if names else []
    titles = ["#contig" if is_bed and key == "chrom" else safe("")(key) for key in (*labels, *names, *notes)]
    rows = chain([titles] * header, zip(*texts(labels), *numbers, *texts(notes), strict=True))
    return "".join([separator.join(row) + "\n" for row in rows])


def _number(value: Any) -> str:
    return f"{value:.6g}".replace("nan", "NA") if isinstance(value, float) else str(value)


def _defused(name: str) -> str:
    return "'" + name if len(name) > 1 and name.lstrip().startswith(("=", "+", "-", "@")) else name


def aligned(rows: list[list[str]]) -> str:
    cells = [["".join(char if char.isprintable() else " " for char in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
