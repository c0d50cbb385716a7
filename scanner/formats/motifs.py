"""Read motifs in MEME, JASPAR, TRANSFAC, HOMER, CIS-BP or HOCOMOCO format, and write MEME."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import chain, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cisscan.scanner.core.card import Taxon
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats.files import StrPath, read_lines

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_COLUMN = re.compile(rf"(?:\d+\s+)?((?:{_NUMBER}\s+){{3}}{_NUMBER})(?:\s+[A-Za-z])?")
"""One position on a line: four numbers, which TRANSFAC puts between an index and a consensus letter."""


@dataclass(frozen=True)
class Motif:
    id: str
    name: str
    shares: np.ndarray
    """[length, 4] for A, C, G and T; each row adds up to 1."""
    family: str = ""


class _Entry(NamedTuple):
    id: str
    name: str
    rows: list[list[str]]
    family: str = ""


@cache
def jaspar(taxon: Taxon) -> list[Motif]:
    """Return the bundled JASPAR 2026 CORE motifs (CC BY 4.0) of vertebrates or insects."""
    return read_motifs(str(files("cisscan.models") / f"motifs/jaspar2026_{taxon}.transfac.gz"))


def read_motifs(path: StrPath) -> list[Motif]:
    lines = [line.strip() for _, line in read_lines(path)]
    if any(line.startswith("MOTIF") for line in lines):
        entries = _meme(lines)
    elif any(re.match(r"P[0O]\s", line) for line in lines):
        entries = _transfac(lines)
    elif any(re.match(r"Pos\s+A\s", line) for line in lines):
        entries = _cis_bp(lines, Path(path).name.partition(".txt")[0])
    else:
        entries = _under_headers(lines)
    if not (motifs := [Motif(each.id, each.name or each.id, _shares(each, path), each.family) for each in entries]):
        raise InputError(f"{path}: no motifs found; give a MEME, JASPAR, TRANSFAC, HOMER, CIS-BP or HOCOMOCO file")
    return motifs


def _shares(entry: _Entry, path: StrPath) -> np.ndarray:
    """Turn counts, frequencies or log odds into frequencies. A column without counts favours no base."""
    try:
        counts = np.array(entry.rows, float)
    except ValueError:
        counts = np.zeros(0)
    if counts.ndim != 2 or counts.shape[1] != 4 or not (np.abs(counts) < 1e15).all() or not counts.any():
        raise InputError(f"{path}: motif '{entry.id}' has no complete matrix of A, C, G and T; correct or remove it")
    if counts.min() < 0:
        # Odds against an even background average 1 in each column, which shows the logarithm's base.
        counts = min(
            (base ** counts.clip(-99, 99) for base in (2.0, np.e, 10.0)),
            key=lambda odds: np.abs(np.log(odds.mean(1))).mean(),
        )
    counts[counts.sum(1) == 0] = 1
    return counts / counts.sum(1, keepdims=True)


def _blocks(lines: list[str], opener: str) -> Iterator[tuple[str, list[str]]]:
    firsts = [number for number, line in enumerate(lines) if line.startswith(opener)]
    for first, last in zip(firsts, [*firsts[1:], len(lines)], strict=False):
        yield lines[first].removeprefix(opener).strip(), lines[first + 1 : last]


def _is_position(line: str) -> bool:
    return line[:1].isdigit() or line[:1] in (".", "-")


def _columns(lines: Iterable[str]) -> list[list[str]]:
    """Split each position's line. One that only starts like a position stays whole, and fails the matrix's check."""
    return [match[1].split() if (match := _COLUMN.fullmatch(line)) else [line] for line in filter(_is_position, lines)]


def _meme(lines: list[str]) -> Iterator[_Entry]:
    for header, body in _blocks(lines, "MOTIF"):
        id_, name, *_ = [*header.split(), "", ""]
        _, matrix = next(chain(_blocks(body, "letter-probability"), _blocks(body, "log-odds")), ("", []))
        yield _Entry(id_, name, _columns(takewhile(_is_position, matrix)))


def _transfac(lines: list[str]) -> Iterator[_Entry]:
    for number, (_, body) in enumerate(_blocks(["//", *lines], "//"), 1):
        tags = {line[:2]: line[2:].strip() for line in reversed(body)}
        family = next((line.partition(":")[2] for line in body if line.startswith("CC tf_family:")), "")
        if "P0" in tags or "PO" in tags:
            id_, name = tags.get("AC") or tags.get("ID") or str(number), tags.get("NA") or tags.get("ID", "")
            yield _Entry(id_, name, _columns(body), family)


def _cis_bp(lines: list[str], stem: str) -> Iterator[_Entry]:
    """Read CIS-BP, where a lone motif is named by its file, and licensed motifs have no rows and are skipped."""
    tags: dict[str, str] = {}
    for at, line in enumerate(lines):
        key, _, value = line.partition("\t")
        if re.match(r"Pos\s", line):
            rows = _columns(takewhile(_is_position, (lines[each] for each in range(at + 1, len(lines)))))
            yield from (
                [_Entry(tags.get("Motif", stem), tags.get("TF Name", ""), rows, tags.get("Family", ""))] if rows else []
            )
            tags = {}
        else:
            tags[key] = value


def _under_headers(lines: list[str]) -> Iterator[_Entry]:
    """Under `>`, JASPAR has a line for each base, and HOMER and HOCOMOCO a line for each position."""
    for header, body in _blocks([line for line in lines if not line.startswith("#")], ">"):
        id_, name, threshold, *_ = [*header.split(), "", "", ""]
        if re.fullmatch(_NUMBER, threshold):
            yield _Entry(name, name.split("/")[0], _columns(body))
            continue
        rows = [re.findall(_NUMBER, line) for line in sorted(body, key=lambda line: line[0].strip("0123456789[-."))]
        is_even = len({len(row) for row in rows}) == 1
        by_position = is_even and len(rows[0]) == 4 and all(map(_is_position, body))
        if by_position and len(rows) == 4:
            values = np.array(rows, float)
            by_position = bool(np.ptp(values.sum(1)) <= np.ptp(values.sum(0)))
        yield _Entry(
            id_, name, rows if by_position else [list(each) for each in zip(*rows, strict=True)] if is_even else []
        )


def format_meme(motifs: Iterable[tuple[Motif, int]]) -> str:
    """Return MEME's minimal format, for motifs with their numbers of sites."""
    lines = ["MEME version 4", "", "ALPHABET= ACGT", "", "strands: + -", ""]
    lines += ["Background letter frequencies", "A 0.25 C 0.25 G 0.25 T 0.25", ""]
    for motif, sites in motifs:
        lines.append(f"MOTIF {motif.id} {motif.name}")
        lines.append(f"letter-probability matrix: alength= 4 w= {len(motif.shares)} nsites= {sites} E= 0")
        lines += [" ".join(f"{share:.6f}" for share in row) for row in motif.shares] + [""]
    return "\n".join(lines)
