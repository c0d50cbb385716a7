"""Read a bigWig's values as steps."""

import struct
from collections.abc import Iterator

import numpy as np

from cisscan.scanner.core.contigs import SPACING
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.steps import Steps
from cisscan.scanner.formats.bbi import Bbi
from cisscan.scanner.formats.ranges import Ranges

LARGEST = 1e15
"""Values are cut to this size, so that no sum or ratio of them overflows."""

SECTION = struct.Struct("<IIIIIBxH")
BEDGRAPH, VARIABLE_STEP, FIXED_STEP = 1, 2, 3


def finite(values: np.ndarray) -> np.ndarray:
    """Return float32 values with NaN and infinity as 0."""
    if not -LARGEST <= values.min(initial=0) <= values.max(initial=0) <= LARGEST:
        values = np.nan_to_num(values, posinf=0, neginf=0).clip(-LARGEST, LARGEST)
    return values.astype(np.float32, copy=False)


class BigWig(Bbi):
    def __init__(self, file: Ranges) -> None:
        super().__init__(file)
        origins = self.blocks["first_contig"].astype(np.int64) * SPACING
        order = np.argsort(origins + self.blocks["start"], kind="stable")
        self.blocks, origins = self.blocks[order], origins[order]
        self._spans = Intervals(origins + self.blocks["start"], np.maximum.accumulate(origins + self.blocks["end"]))
        self.has_values = np.bincount(origins // SPACING, minlength=len(self.names)) > 0
        """For each contig, whether the file has any value there."""

    def steps(self, pieces: Intervals) -> Steps:
        """Return the steps of every block that the pieces touch."""
        return self._decode(self.groups(self.blocks[self._spans.overlaps(pieces.merged())]))

    def batches(self, most: int | None = None) -> Iterator[Steps]:
        """Yield all steps in order or, given `most`, at most so many batches spread evenly through the file."""
        groups = self.groups(self.blocks)
        for group in groups[:: -(-len(groups) // most) or 1 if most else 1]:
            yield self._decode([group])

    def _decode(self, groups: list[np.ndarray]) -> Steps:
        with self.checking():
            sections = [_section(block) for group in groups for block in self.unpack(group)]
        values = np.concatenate([np.zeros(0, np.float32), *(each.values for each in sections)])
        return Steps.highest(Intervals.join(*(each.spans for each in sections)), finite(values))


def _section(block: bytes) -> Steps:
    contig, start, _, step, span, kind, count = SECTION.unpack_from(block)
    width, origin = {BEDGRAPH: 3, VARIABLE_STEP: 2, FIXED_STEP: 1}[kind], np.int64(contig * SPACING)
    words = np.frombuffer(block, "<u4", count * width, SECTION.size).reshape(count, width)
    if kind == FIXED_STEP:
        starts = np.arange(origin + start, origin + start + count * max(step, 1), max(step, 1))
    else:
        starts = words[:, 0] + origin
    ends = np.maximum(words[:, 1] + origin, starts) if kind == BEDGRAPH else starts + span
    return Steps(Intervals(starts, ends), words[:, -1].view("<f4"))
