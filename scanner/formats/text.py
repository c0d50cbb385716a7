"""Text to standard output or, atomically, to a file; and users' names kept as plain text in it."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from cisscan.scanner.formats.atomic import atomic
from cisscan.scanner.formats.bgzip import BgzipWriter
from cisscan.scanner.formats.files import StrPath

Write = Callable[[str], object]


@contextmanager
def open_text(path: StrPath) -> Iterator[Write]:
    """A function that writes text. A name that ends in `.gz` gets bgzip."""
    with ExitStack() as stack:
        file: IO[bytes] = sys.stdout.buffer
        if os.fspath(path) not in ("-", "/dev/stdout"):
            file = stack.enter_context(open(stack.enter_context(atomic(path)), "wb"))
        elif isinstance(file, io.RawIOBase):
            # Under PYTHONUNBUFFERED, a write could take part of the data and say nothing.
            file = stack.enter_context(open(file.fileno(), "wb", closefd=False))
        packer = BgzipWriter(file) if os.fspath(path).lower().endswith((".gz", ".bgz")) else None
        yield lambda text: (packer or file).write(text.encode(errors="replace"))
        if packer:
            packer.finish()
        file.flush()


def word(name: str) -> str:
    """A name as one BED field: no white space, and nothing that a spreadsheet would run."""
    return _defused(re.sub(r'[\s"\x00-\x1f\x7f]+', "_", name))


def cell(name: str) -> str:
    """A name as one cell of a tab-separated table."""
    name = _defused(re.sub(r"[\x00-\x1f\x7f]", " ", name))
    return '"' + name.replace('"', '""') + '"' if name.startswith('"') else name


def _defused(name: str) -> str:
    return "'" + name if len(name) > 1 and name.lstrip().startswith(("=", "+", "-", "@")) else name


def table_rows(labels: Iterable[str], values: Iterable[Iterable[float]]) -> str:
    """Rows that end in numbers, with digits enough to tell any two float32 scores apart."""
    return "".join(
        label + "".join([f"\t{value:.9g}" for value in row]) + "\n" for label, row in zip(labels, values, strict=True)
    )
