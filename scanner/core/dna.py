"""DNA as base codes: A, C, G and T are 0 to 3, and every ambiguous base is 4."""

from collections.abc import Callable

import numpy as np

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals

REPEAT_LENGTH = 128
"""The bases at a window's middle that are tested for being a tandem repeat."""

LETTERS = "ACGTN"


UNKNOWN = 4


_INVALID = 255


_CODE_OF = {"A": 0, "C": 1, "G": 2, "T": 3, "U": 3} | dict.fromkeys("NRYSWKMBDHVX-.", UNKNOWN)


_TABLE = bytes(_CODE_OF.get(chr(byte).upper(), _INVALID) if byte < 128 else _INVALID for byte in range(256))


_BLANK = b" \t\r\n\v\f" + b"\xef\xbb\xbf"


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
    """Return the share of G and C among the known bases of each row."""
    return _count(codes - np.uint8(1) < 2) / _count(codes != UNKNOWN).clip(1)


def composition(codes: np.ndarray) -> np.ndarray:
    """Return [rows, 2]: each row's GC share, and its count of CpG over the count that this share would give."""
    known, strong = _count(codes != UNKNOWN).clip(1), _count(codes - np.uint8(1) < 2)
    pairs = _count((codes[:, :-1] == 1) & (codes[:, 1:] == 2))
    return np.stack([strong / known, 4.0 * pairs * known / strong.clip(1).astype(float) ** 2], 1)


def _count(flags: np.ndarray) -> np.ndarray:
    return flags.view(np.uint8).sum(1, dtype=np.int32)


def is_tandem_repeat(codes: np.ndarray) -> np.ndarray:
    """Tell for each row whether under half of its known 6-mers are distinct.

    Of 128 bases, that holds for homopolymers, microsatellites and satellites with a unit of up to 60 bases.
    """
    count = codes.shape[1] - 5
    words = sum((codes[:, at : at + count].astype(np.int32) << 3 * at for at in range(6)), np.int32(0))
    words = np.sort(np.where(words & 0o444444, -1, words), axis=1)
    return 2 * _count((np.diff(words, prepend=-1) > 0) & (words >= 0)) < _count(words >= 0)


def gc_around(read: Callable[[Intervals], np.ndarray], middles: np.ndarray, length: int) -> np.ndarray:
    """Return the GC share of the window on each middle. `read` gives the base codes of pieces, end to end."""
    groups = np.array_split(middles - length // 2, len(middles) // 4096 + 1)
    return np.concatenate([gc_share(read(Intervals(at, at + length)).reshape(-1, length)) for at in groups])
