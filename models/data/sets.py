"""The inputs of a site model: a table of peak sets, and labelled sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from cisscan.scanner.core.dna import UNKNOWN, encode
from cisscan.scanner.core.errors import InputError, suggest
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.table import Rows, Table, column_key
from cisscan.scanner.inputs.manifest import find_file

BOUND, UNKNOWN_LABEL = 1, 2
"""Labels. Anything else is unbound."""
NO_MOTIF = "none"
MAX_SEQUENCES = 2_000_000


@dataclass(frozen=True)
class PeakSet:
    """One experiment: a TF in a cell type."""

    name: str
    tf: str
    cell: str = ""
    peaks: tuple[str, ...] = ()
    accessibility: tuple[str, ...] = ()
    """The cell's ATAC or DNase tracks. Each is shown to the network alone."""
    motif: str = ""
    """A motif's id or name. `none` marks a protein that teaches the shared layers but is no target."""
    family: str = ""
    aliases: tuple[str, ...] = ()
    weight: float = 1.0
    """What the set counts for in the loss."""


def _listed(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split("|"))))


def read_sets(path: StrPath) -> list[PeakSet]:
    """Read a table with the column `tf` and any of PeakSet's other fields. Paths are relative to it."""
    table, sets = Table(path, has_header=True), dict[str, PeakSet]()
    keys = ("name", "tf", "cell", "peaks", "accessibility", "motif", "family", "aliases")
    for column in set(map(column_key, table.header)) - {*keys, "weight"}:
        raise InputError(f"{path}: unknown column '{column}'; {suggest(column, keys)}")
    for rows in table.batches():
        weights = np.ones(len(rows.lines)) if (own := table.find("weight")) is None else rows.numbers(own)
        for at in np.flatnonzero(~((weights > 0) & (weights <= 100)))[:1]:
            raise rows.fault(at, own or 0, "a weight above 0, up to 100")
        for at, (name, tf, cell, peaks, tracks, motif, family, aliases) in enumerate(
            zip(*(rows.text(table.find(key)) for key in keys), strict=True)
        ):
            place, name = f"{path}, line {rows.lines[at][0]}", name or "_".join(filter(None, (tf, cell)))
            if not tf or name in sets:
                raise InputError(f"{place}: give each row a tf, and a name of its own if its tf and cell repeat")
            files = [
                tuple(find_file(Path(path).parent, each, place) for each in _listed(text)) for text in (peaks, tracks)
            ]
            sets[name] = PeakSet(
                name, tf, cell, files[0], files[1], motif, family, _listed(aliases), float(weights[at])
            )
    if not any(each.peaks and each.motif != NO_MOTIF for each in sets.values()):
        raise InputError(f"{path}: no TF has peaks; add the column `peaks`, with a file for each set")
    return list(sets.values())


@dataclass(frozen=True)
class Examples:
    """Sequences of one length, each labelled for every set."""

    codes: np.ndarray
    """[examples, length]"""
    labels: sparse.csr_array
    """[examples, sets]"""
    is_open: np.ndarray
    """[examples, cells]: 1 if open, 0 if closed, and 2 if unknown."""

    @classmethod
    def join(cls, *parts: "Examples") -> "Examples":
        labels = sparse.vstack([each.labels for each in parts], "csr")
        return cls(
            np.concatenate([each.codes for each in parts]), labels, np.concatenate([each.is_open for each in parts])
        )


def read_sequences(path: StrPath, sets: Sequence[PeakSet], cells: Sequence[str], length: int, window: int) -> Examples:
    """Read a table with the columns `sequence`, `bound`, `unknown` and `open`. The last three list names between `|`.

    A set that is never bound, or a cell that is never open, counts as unknown throughout.
    """
    table, parts = Table(path, has_header=True), []
    if table.find("sequence") is None or table.find("bound") is None:
        raise InputError(f"{path}: labelled sequences need the columns sequence and bound")
    for rows in table.batches():
        texts = zip(rows.lines, rows.text(table.find("sequence")), strict=True)
        codes = [
            _fitted(encode(text.encode(), f"{path}, line {number}"), length, window) for (number, _), text in texts
        ]
        bound, unknown = (_members(rows, key, [each.name for each in sets]) for key in ("bound", "unknown"))
        is_open = _members(rows, "open", cells).toarray()
        parts.append(
            Examples(np.array(codes, np.uint8).reshape(-1, length), bound.maximum(unknown * UNKNOWN_LABEL), is_open)
        )
        if sum(len(each.codes) for each in parts) > MAX_SEQUENCES:
            raise InputError(f"{path}: holds more than the limit of {MAX_SEQUENCES:,} sequences; take a sample")
    examples = Examples.join(*parts)
    examples.is_open[:, ~examples.is_open.any(0)] = UNKNOWN_LABEL
    return examples


def _members(rows: Rows, key: str, names: Sequence[str]) -> sparse.csr_array:
    column, index = rows.table.find(key), {name: at for at, name in enumerate(names)}
    listed = [set(_listed(text)) for text in rows.text(column)]
    for row, own in enumerate(listed):
        if not own <= index.keys():
            raise rows.fault(row, column or 0, f"names from the table of sets, but not '{min(own - index.keys())}'")
    places = [index[name] for own in listed for name in own]
    firsts = np.cumsum([0, *map(len, listed)])
    return sparse.csr_array((np.ones(len(places), np.uint8), places, firsts), (len(listed), len(names)))


def _fitted(sequence: bytes, length: int, window: int) -> np.ndarray:
    """Cut a sequence to its middle. One that fills a window is extended in a circle, and a shorter one with N."""
    codes, spare = np.frombuffer(sequence, np.uint8), length - len(sequence)
    if spare <= 0:
        return codes[-spare // 2 :][:length]
    if len(codes) >= window:
        return np.concatenate([codes[len(codes) - spare // 2 :], codes, codes[: spare - spare // 2]])
    return np.pad(codes, (spare // 2, spare - spare // 2), constant_values=UNKNOWN)
