"""Contig names and lengths, and the one number line on which all contigs lie.

A *position* is `contig index * SPACING + offset`, with contigs in byte order. Sorting positions therefore gives BED
order, no window reaches from one contig into the next, and 100,000 scaffolds are arrays, not a Python loop.
"""

import logging
import re
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from cisscan.scanner.core.errors import InputError, OptionError, abridge, suggest
from cisscan.scanner.core.intervals import Intervals

SPACING = 1 << 36
MAX_LENGTH = (1 << 32) - 1

log = logging.getLogger("cisscan")


def locate(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Contig indices and offsets. A position just before a contig has a negative offset in it."""
    indices = (positions + SPACING // 2) // SPACING
    return indices, positions - indices * SPACING


def _key(name: str) -> str:
    bare = name.casefold().removeprefix("chr")
    return "m" if bare in ("mt", "mitochondrion_genome") else bare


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
            indices[_key(name)] = -1 if _key(name) in indices else index
        return indices

    @property
    def spans(self) -> Intervals:
        origins = np.arange(len(self.names)) * SPACING
        return Intervals(origins, origins + self.lengths)

    def find(self, name: str) -> int:
        """A contig's index, or -1. `2L` finds `chr2L`, and `MT` finds `chrM`."""
        if name in self._indices:
            return self._indices[name]
        index = self._by_key.get(_key(name), -1)
        if index >= 0 and not self._alias_said:
            self._alias_said = True
            log.info("contig names differ between files: '%s' is taken as '%s', and so on", name, self.names[index])
        return index

    def match(self, names: Iterable[str], path: object) -> dict[str, int]:
        """The index of each of a file's contigs that the genome has. A file with none is refused."""
        listed = list(names)
        found = {name: index for name in listed if (index := self.find(name)) >= 0}
        if listed and not found:
            raise InputError(
                f"{path}: no contig in common with the genome (it has {abridge(listed)}; the genome has "
                f"{abridge(self.names)}); use files of one assembly"
            )
        return found

    def describe(self, spans: Intervals) -> list[str]:
        """Each as `contig:first-last`, as a genome browser takes it."""
        indices, starts = locate(spans.starts)
        places = zip(indices.tolist(), Intervals(starts, starts + spans.lengths), strict=True)
        return [f"{self.names[index]}:{start + 1:,}-{end:,}" for index, (start, end) in places]

    def parse(self, region: str) -> Intervals:
        """A contig, or `contig:first-last` counted from 1 as in samtools."""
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
