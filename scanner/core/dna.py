"""DNA as base codes: A, C, G and T are 0 to 3, and every ambiguous base is 4."""

import numpy as np

from cisscan.scanner.core.errors import InputError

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
    """The share of G and C among the known bases of each row."""
    return np.count_nonzero(codes - np.uint8(1) < 2, axis=1) / np.count_nonzero(codes != UNKNOWN, axis=1).clip(1)
