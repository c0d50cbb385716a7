"""Read FASTA as a stream of base codes."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cisscan.scanner.core.contigs import MAX_LENGTH
from cisscan.scanner.core.dna import encode
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats.files import MAX_LINE, StrPath, kind_of, open_bytes

BLOCK = 1 << 21

_LINE_END = re.compile(rb"[\r\n]")


def read_pieces(path: StrPath) -> Iterator[str | bytes]:
    """Yield each record's header as text, and then its codes as bytes, in pieces of bounded size."""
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


@dataclass(frozen=True)
class Place:
    """Where a record came from."""

    contig: str
    start: int
    reverse: bool


_PLACES = tuple(map(re.compile, (
    # UCSC's DNA and table browsers, Ensembl, bedtools and samtools, and Galaxy.
    r".*\srange=(?P<contig>[^:\s]+):(?P<first>\d+)-(?P<last>\d+)(.*\sstrand=(?P<minus>-))?.*",
    r"(.*\s)?(chromosome|scaffold|primary_assembly):[^:\s]*:(?P<contig>[^:\s]+):(?P<first>\d+):(?P<last>\d+):(?P<minus>-)?1(\s.*)?",
    r"(\S*::)?(?P<contig>[^:\s]+):(?P<first>[\d,]+)-(?P<last>[\d,]+)(\([+.]?\)|:\+|(?P<minus>\(-\)|:-|/rc))?(\s.*)?",
    r"[A-Za-z]+\d+_(?P<contig>\S+)_(?P<first>\d+)_(?P<last>\d+)_(\+|(?P<minus>-))(\s.*)?",
)))  # fmt: skip


def place_of(header: str, length: int) -> Place | None:
    """Read a record's place from its header. The record's length tells 0-based from 1-based coordinates."""
    if len(header) > 1000 or not (match := next(filter(None, (each.fullmatch(header) for each in _PLACES)), None)):
        return None
    first, last = (int("0" + match[key].replace(",", "")) for key in ("first", "last"))
    if not length <= last <= MAX_LENGTH or first - (last - length) not in (0, 1):
        return None
    return Place(match["contig"], last - length, bool(match["minus"]))


def read_records(path: StrPath) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each record's header and codes, in file order."""
    name: str | None = None
    pieces: list[bytes] = []
    for piece in read_pieces(path):
        if isinstance(piece, bytes):
            pieces.append(piece)
            continue
        if name is not None:
            yield name, np.frombuffer(b"".join(pieces), np.uint8)
        name, pieces = piece, []
    yield name or "", np.frombuffer(b"".join(pieces), np.uint8)
