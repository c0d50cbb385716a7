"""Stream FASTA as base codes: A, C, G and T are 0 to 3, and every ambiguous base is 4."""

import re
from collections.abc import Iterator

import numpy as np

from cisscan.scanner.errors import InputError
from cisscan.scanner.inputs import MAX_LINE, StrPath, kind_of, open_bytes

LETTERS = "ACGTN"
UNKNOWN = 4
BLOCK = 1 << 21

_INVALID = 255
_CODE_OF = {"A": 0, "C": 1, "G": 2, "T": 3, "U": 3} | dict.fromkeys("NRYSWKMBDHVX-.", UNKNOWN)
_TABLE = bytes(_CODE_OF.get(chr(byte).upper(), _INVALID) if byte < 128 else _INVALID for byte in range(256))
_BOM = b"\xef\xbb\xbf"
_BLANK = b" \t\r\n\v\f" + _BOM
_LINE_END = re.compile(rb"[\r\n]")
_COMPLEMENT = np.array([3, 2, 1, 0, UNKNOWN], np.uint8)


def encode(letters: bytes, place: str) -> bytes:
    """Base codes, white space dropped. `place` names the sequence in an error."""
    codes = letters.translate(_TABLE, _BLANK)
    if (bad := codes.find(_INVALID)) >= 0:
        letter = chr(letters.translate(None, _BLANK)[bad])
        looks = "; it looks like protein" if letter.upper() in "EFILPQ" else ""
        raise InputError(f"{place}: {letter!r} is not a DNA base{looks}; give nucleotide sequence")
    return codes


def decode(codes: np.ndarray) -> str:
    return np.frombuffer(LETTERS.encode(), np.uint8)[codes].tobytes().decode()


def reverse_complement(codes: np.ndarray) -> np.ndarray:
    return _COMPLEMENT[codes[..., ::-1]]


def gc_share(codes: np.ndarray) -> np.ndarray:
    """The share of G and C among the known bases of each row."""
    return np.count_nonzero(codes - np.uint8(1) < 2, axis=1) / np.count_nonzero(codes != UNKNOWN, axis=1).clip(1)


def read_pieces(path: StrPath) -> Iterator[str | bytes]:
    """Each record's header as text, then its codes as bytes, in pieces of bounded size."""
    with open_bytes(path) as stream:
        block = stream.read(BLOCK).removeprefix(_BOM).lstrip()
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
