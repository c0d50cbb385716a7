"""Read motif databases in MEME, JASPAR, TRANSFAC or HOMER format, and write MEME."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats.files import StrPath, read_lines

JASPAR_FLY = Path(__file__).with_name("jaspar2020_fly.jaspar")

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_COLUMN = re.compile(rf"(?:\d+\s+)?((?:{_NUMBER}\s+){{3}}{_NUMBER})(?:\s+[A-Za-z])?")
"""One position on a line: four numbers, which TRANSFAC puts between an index and a consensus letter."""


@dataclass(frozen=True)
class Motif:
    id: str
    name: str
    shares: np.ndarray
    """[length, 4] for A, C, G and T; each row adds up to 1."""


def read_motifs(path: StrPath) -> list[Motif]:
    lines = [line.strip() for _, line in read_lines(path)]
    if any(line.startswith("MOTIF") for line in lines):
        entries = _meme(lines)
    elif any(re.match(r"P[0O]\s", line) for line in lines):
        entries = _transfac(lines)
    else:
        entries = _jaspar_or_homer(lines)
    motifs = []
    for id_, name, rows in entries:
        try:
            counts = np.array(rows, float)
        except ValueError:
            counts = np.zeros(0)
        if counts.ndim != 2 or counts.shape[1] != 4 or not (np.isfinite(counts).all() and (counts.sum(1) > 0).all()):
            raise InputError(f"{path}: motif '{id_}' has no complete matrix of A, C, G and T; correct or remove it")
        motifs.append(Motif(id_, name or id_, counts / counts.sum(1, keepdims=True)))
    if not motifs:
        raise InputError(f"{path}: no motifs found; give a MEME, JASPAR, TRANSFAC or HOMER file")
    return motifs


Entry = tuple[str, str, list[list[str]]]


def _blocks(lines: list[str], opener: str) -> Iterator[tuple[str, list[str]]]:
    firsts = [number for number, line in enumerate(lines) if line.startswith(opener)]
    for first, last in zip(firsts, [*firsts[1:], len(lines)], strict=False):
        yield lines[first].removeprefix(opener).strip(), lines[first + 1 : last]


def _columns(lines: Iterable[str]) -> list[list[str]]:
    """A line that starts like a position but is not one stays as it is, and fails the check of the matrix."""
    return [
        match[1].split() if (match := _COLUMN.fullmatch(line)) else [line]
        for line in lines
        if line[:1].isdigit() or line[:1] in ".-"
    ]


def _meme(lines: list[str]) -> Iterator[Entry]:
    for header, body in _blocks(lines, "MOTIF"):
        id_, name, *_ = [*header.split(), "", ""]
        _, matrix = next(_blocks(body, "letter-probability"), ("", []))
        end = next((at for at, line in enumerate(matrix) if not line[0].isdigit() and line[0] != "."), None)
        yield id_, name, _columns(matrix[:end])


def _transfac(lines: list[str]) -> Iterator[Entry]:
    for number, (_, body) in enumerate(_blocks(["//", *lines], "//"), 1):
        tags = {line[:2]: line[2:].strip() for line in reversed(body)}
        if "P0" in tags or "PO" in tags:
            yield tags.get("AC") or tags.get("ID") or str(number), tags.get("NA") or tags.get("ID", ""), _columns(body)


def _jaspar_or_homer(lines: list[str]) -> Iterator[Entry]:
    for header, body in _blocks([line for line in lines if not line.startswith("#")], ">"):
        id_, name, *more = [*header.split(), "", ""]
        if re.fullmatch(rf"-?{_NUMBER}", more[0] if more else ""):
            yield name, name.split("/")[0], _columns(body)
            continue
        bases = [re.findall(_NUMBER, line) for line in sorted(body, key=lambda line: line[0].strip("0123456789["))]
        is_even = len({len(row) for row in bases}) == 1
        yield id_, name, [list(column) for column in zip(*bases, strict=True)] if is_even else []


def format_meme(motifs: Iterable[tuple[Motif, int]]) -> str:
    """MEME's minimal format, for motifs with their numbers of sites."""
    lines = ["MEME version 4", "", "ALPHABET= ACGT", "", "strands: + -", ""]
    lines += ["Background letter frequencies", "A 0.25 C 0.25 G 0.25 T 0.25", ""]
    for motif, sites in motifs:
        lines.append(f"MOTIF {motif.id} {motif.name}")
        lines.append(f"letter-probability matrix: alength= 4 w= {len(motif.shares)} nsites= {sites} E= 0")
        lines += [" ".join(f"{share:.6f}" for share in row) for row in motif.shares] + [""]
    return "\n".join(lines)
