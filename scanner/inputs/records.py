"""FASTA records held in memory, laid on the number line as if each were a contig."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from cisscan.scanner.core.contigs import SPACING
from cisscan.scanner.core.dna import UNKNOWN
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.fasta import Place, name_of, place_of
from cisscan.scanner.inputs.genome import MIN_GAP


class Records:
    """Named sequences, in the order given. Names may repeat."""

    def __init__(self, records: Sequence[tuple[str, np.ndarray]]) -> None:
        self.headers = [header for header, _ in records]
        self.names = list(map(name_of, self.headers))
        self.codes = [codes for _, codes in records]
        origins = np.arange(len(records)) * SPACING
        self.spans = Intervals(origins, origins + np.array([len(codes) for codes in self.codes], np.int64))

    @cached_property
    def sequenced(self) -> Intervals:
        """Everything but the gaps."""
        ends = np.cumsum(self.spans.lengths)
        runs = Intervals.where(np.concatenate(self.codes) == UNKNOWN)
        runs, record, _ = Intervals(ends - self.spans.lengths, ends).cut_by(runs)
        is_gap = runs.lengths >= np.minimum(MIN_GAP, self.spans.lengths[record])
        return self.spans.without(runs.shifted((self.spans.ends - ends)[record])[is_gap])

    def read(self, pieces: Intervals) -> np.ndarray:
        """Base codes for the pieces, end to end. Positions beyond a record are unknown bases."""
        codes = np.full(pieces.bases, UNKNOWN, np.uint8)
        inside, piece, record = pieces.cut_by(self.spans)
        places = inside.starts + (np.cumsum(pieces.lengths) - pieces.ends)[piece]
        offsets = inside.shifted(-record * SPACING)
        for (start, end), index, at in zip(offsets, record.tolist(), places.tolist(), strict=True):
            codes[at : at + end - start] = self.codes[index][start:end]
        return codes

    def place(self, index: int) -> Place | None:
        return place_of(self.headers[index], len(self.codes[index]))


def batches(records: Iterable[tuple[str, np.ndarray]], bases: int, overhead: int) -> Iterator[Records]:
    """Yield records in groups of about the given number of bases, counting an overhead for each."""
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record[1]) + overhead
        if size >= bases:
            yield Records(batch)
            batch, size = [], 0
    if batch:
        yield Records(batch)
