"""Contig names and lengths, and the one number line on which all contigs lie.

A *position* is `contig index * SPACING + offset`, with contigs in byte order. Sorting positions therefore gives BED
order, no window reaches from one contig into the next, and 100,000 scaffolds are arrays, not a Python loop.
"""

import logging
import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from cisscan.scanner.core.errors import InputError, OptionError, abridge, suggest
from cisscan.scanner.core.intervals import Intervals

SPACING = 1 << 36
MAX_LENGTH = (1 << 32) - 1
MITOCHONDRION = "m"
_REFSEQ = {
    **{f"nc_{1 + at:06}": str(name) for at, name in enumerate([*range(1, 23), "x", "y"])},
    **{f"nc_{67 + at:06}": str(name) for at, name in enumerate([*range(1, 20), "x", "y"])},
    **dict(zip(("nt_033779", "nt_033778", "nt_037436", "nt_033777"), ("2l", "2r", "3l", "3r"), strict=True)),
    **dict(zip(("nc_004353", "nc_004354", "nc_024512"), "4xy", strict=True)),
    **dict.fromkeys(("nc_012920", "nc_001807", "nc_005089", "nc_024511"), MITOCHONDRION),
}
"""NCBI's accessions of the human, mouse and fly chromosomes."""


def contig_key(name: str) -> str:
    """Return one spelling for all the names of a contig: `chr1`, `1` and `NC_000001.11`, or `chrM` and `MT`."""
    bare = name.casefold().removeprefix("chr")
    return MITOCHONDRION if bare in ("mt", "mitochondrion_genome") else _REFSEQ.get(bare.partition(".")[0], bare)


log = logging.getLogger("cisscan")


def locate(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Contig indices and offsets. A position just before a contig has a negative offset in it."""
    indices = (positions + SPACING // 2) // SPACING
    return indices, positions - indices * SPACING


class Contigs:
    """The contigs of one genome."""

    def __init__(self, lengths: Mapping[str, int]) -> None:
        self.names = sorted(lengths)
        self.lengths = np.array([lengths[name] for name in self.names], np.int64)
        self._indices = {name: index for index, name in enumerate(self.names)}
        self._alias_said = False

    @cached_property
    def _by_key(self) -> dict[str, int]:
        """Keys that two contigs share match neither."""
        indices: dict[str, int] = {}
        for index, name in enumerate(self.names):
            indices[contig_key(name)] = -1 if contig_key(name) in indices else index
        return indices

    @property
    def spans(self) -> Intervals:
        origins = np.arange(len(self.names)) * SPACING
        return Intervals(origins, origins + self.lengths)

    def find(self, name: str) -> int:
        """Return a contig's index, or -1. `2L` finds `chr2L`, and `MT` finds `chrM`."""
        index = self._index(name)
        if index >= 0 and name not in self._indices and not self._alias_said:
            self._alias_said = True
            log.info("contig names differ between files: '%s' is taken as '%s', and so on", name, self.names[index])
        return index

    def translate(self, names: Sequence[str]) -> np.ndarray:
        """Return the index of each of a file's contigs, or -1. Another spelling never takes an exact name's place."""
        exact = {self._indices[name] for name in names if name in self._indices}
        indices = ((name, self._index(name)) for name in names)
        return np.array([at if name in self._indices or at not in exact else -1 for name, at in indices], np.int64)

    def match(self, names: Sequence[str], path: object) -> np.ndarray:
        """Like `translate`, but report other spellings, and refuse a file with no contig of the genome."""
        indices = self.translate(names)
        if len(names) and indices.max() < 0:
            raise InputError(
                f"{path}: no contig in common with the genome (it has {abridge(names)}; the genome has "
                f"{abridge(self.names)}); use files of one assembly"
            )
        for at in np.flatnonzero(indices >= 0).tolist():
            self.find(names[at])
        return indices

    def describe(self, spans: Intervals) -> list[str]:
        """Write each interval as `contig:first-last`, as a genome browser takes it."""
        indices, starts = locate(spans.starts)
        places = zip(indices.tolist(), Intervals(starts, starts + spans.lengths), strict=True)
        return [f"{self.names[index]}:{start + 1:,}-{end:,}" for index, (start, end) in places]

    def parse(self, region: str) -> Intervals:
        """Parse a contig, or `contig:first-last` counted from 1 as in samtools."""
        name, first, last = region, 1, MAX_LENGTH
        span = re.fullmatch(r"(.+):(\d[\d,]{0,19})(?:(?:-|\.\.)(\d[\d,]{0,19})?)?", region.strip())
        if span and self.find(region) < 0:
            name, first = span[1], int(span[2].replace(",", ""))
            last = int(span[3].replace(",", "")) if span[3] else MAX_LENGTH
        if (index := self.find(name)) < 0:
            raise OptionError(f"region '{region}' is no file and no contig of the genome; {suggest(name, self.names)}")
        length = int(self.lengths[index])
        first, last = max(first, 1), min(last, length)
        if first > last:
            raise OptionError(
                f"region '{region}' holds no base of {self.names[index]}, which runs from 1 to {length:,}"
            )
        return Intervals.of(first - 1, last).shifted(index * SPACING)

    def _index(self, name: str) -> int:
        return self._indices[name] if name in self._indices else self._by_key.get(contig_key(name), -1)


def renumbered(spans: Intervals, indices: np.ndarray) -> Intervals:
    """Move intervals to another number line, on which contig `i` has the index `indices[i]`."""
    old = locate(spans.starts)[0]
    return spans.shifted((indices[old] - old) * SPACING)
