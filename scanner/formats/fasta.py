"""Read FASTA as a stream of base codes."""

import codecs
import re
from collections.abc import Iterator

import numpy as np

from cisscan.scanner.core.dna import encode
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats.files import MAX_LINE, StrPath, kind_of, open_bytes

BLOCK = 1 << 21

_LINE_END = re.compile(rb"[\r\n]")


def read_pieces(path: StrPath) -> Iterator[str | bytes]:
    """Each record's header as text, then its codes as bytes, in pieces of bounded size."""
    with open_bytes(path) as stream:
        block = stream.read(BLOCK).removeprefix(codecs.BOM_UTF8).lstrip()
        if not block.startswith(b">"):
            looks = "is empty" if not block else f"looks like {kind_of(block[:64]) or 'something else'}"
            raise InputError(f"{path}: expected FASTA, which starts with a '>' line, but the file {looks}")
        at, place = 0, str(path)
        while block:
            mark = block.find(b">", at)
            if codes := encode(block[at : mark if mark >= 0 else None], place):
                yield codes
            if mark < 0:
                block, at = stream.read(BLOCK), 0
                continue
            while not (end := _LINE_END.search(block, mark)) and len(block) - mark <= MAX_LINE:
                block, mark = block[mark:] + (stream.read(BLOCK) or b"\n"), 0
            if not end or end.start() - mark > MAX_LINE:
                raise InputError(f"{path}: a header is longer than the limit of {MAX_LINE:,} characters")
            header = block[mark + 1 : end.start()].decode(errors="replace").strip()
            at, place = end.start(), f"{path}, record '{header[:60]}'"
            yield header


def name_of(header: str) -> str:
    return header.split(maxsplit=1)[0] if header else ""


def read_records(path: StrPath) -> Iterator[tuple[str, np.ndarray]]:
    """Each record's name and codes, in file order."""
    name: str | None = None
    pieces: list[bytes] = []
    for piece in read_pieces(path):
        if isinstance(piece, bytes):
            pieces.append(piece)
            continue
        if name is not None:
            yield name, np.frombuffer(b"".join(pieces), np.uint8)
        name, pieces = name_of(piece), []
    yield name or "", np.frombuffer(b"".join(pieces), np.uint8)
