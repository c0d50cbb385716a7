"""Score FASTA records: each by its best window, or by the one at its middle."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from cisscan.scanner.core.contigs import MAX_LENGTH, SPACING, Contigs, locate
from cisscan.scanner.core.dna import reverse_complement
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.engine.calls import NO_CALLS, Windows, best, merge
from cisscan.scanner.engine.results import Calls, name_calls
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.windows import WindowInputs, WithoutTracks
from cisscan.scanner.formats.fasta import Place
from cisscan.scanner.inputs.records import Records, batches


@dataclass(frozen=True)
class Scored:
    """A batch of records. A record without a known base scores 0, at offset -1."""

    records: Records
    scores: np.ndarray
    """[records, targets]"""
    offsets: np.ndarray
    """[records, targets]: the summit of the best window, counted from 0."""
    calls: np.ndarray


def _leans_right(codes: np.ndarray) -> bool:
    """Tell a sequence from its reverse complement: this is true of exactly one of them, unless they are equal."""
    head, mirrored = codes[:32].tobytes(), reverse_complement(codes[-32:]).tobytes()
    return head > mirrored if head != mirrored else codes.tobytes() > reverse_complement(codes).tobytes()


def middles_of(records: Records, span: int) -> np.ndarray:
    """Return where each record's windows are centred, so that its reverse complement gets their mirror images.

    An even window cannot be centred on an odd record. The sequence itself then decides which way to round.
    """
    middles = records.spans.middles
    if span % 2 == 0:
        odd = np.flatnonzero(records.spans.lengths % 2)
        middles[odd] += np.array([_leans_right(records.codes[index]) for index in odd], np.int64)
    return middles


def score_records(
    scan: Scan, records: Iterable[tuple[str, np.ndarray]], centered: bool, threads: int, calls: bool = False
) -> Iterator[Scored]:
    """Yield the records in batches, with their scores and, if asked, their calls."""
    card, geometry = scan.card, scan.card.geometry
    if card.tracks.by == "name" and card.tracks.rows:
        raise InputError(f"{scan.model.file.path}: the model needs tracks; scan the genome with --tracks instead")

    def tasks() -> Iterator[tuple[Records, np.ndarray, Intervals]]:
        for batch in batches(records, scan.model.chunk_bases // 4, geometry.span):
            middles, stretches = middles_of(batch, geometry.span), batch.sequenced
            for pieces in ([] if centered else list(scan.plan(stretches))) or [stretches]:
                yield batch, middles, pieces

    def work(task: tuple[Records, np.ndarray, Intervals]) -> tuple[Records, Windows, np.ndarray]:
        batch, middles, pieces = task
        source, record = WithoutTracks(batch, card), locate(pieces.starts)[0]
        if centered:
            record = np.unique(record)
            inputs = WindowInputs.read(card, source, middles[record])
            scores = inputs.score(scan.model)
            windows = Windows(
                middles[record],
                batch.spans[record],
                scores,
                scores,
                scores,
                geometry.window if scan.calls_sites else scan.stride,
            )
        else:
            limits = batch.sequenced[batch.sequenced.index_of(pieces.starts)]
            windows, inputs = scan.windows(source, pieces, limits, locate(middles[record])[1] - scan.stride // 2)
        return batch, windows, scan.call(source, windows, inputs) if calls else NO_CALLS

    for batch, results in groupby(ordered_map(work, tasks(), threads), key=lambda result: result[0]):
        scores = np.zeros((len(batch.names), len(scan.targets)), np.float32)
        offsets, found = np.full(scores.shape, -1), [NO_CALLS]
        for _, windows, own_calls in results:
            record = locate(windows.middles)[0]
            if len(firsts := np.flatnonzero(np.diff(record, prepend=-1))):
                scores[record[firsts]] = np.maximum(scores[record[firsts]], np.maximum.reduceat(windows.scores, firsts))
            rows, columns = np.nonzero(windows.scores == scores[record])
            offsets[record[rows], columns] = locate(windows.summits(rows, columns))[1]
            found.append(own_calls)
        yield Scored(batch, scores, offsets, merge(np.concatenate(found)))


class CallPlacer:
    """Collects records' calls: on the genome where a header gives the record's place, and otherwise on the record."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._sources: list[str] = []
        self._calls = [NO_CALLS]

    def add(self, batch: Scored) -> None:
        calls, indices = batch.calls.copy(), locate(batch.calls["start"])[0]
        records, own = np.unique(indices, return_inverse=True)
        places = [batch.records.place(at) or Place(batch.records.names[at] or "unnamed", 0, False) for at in records]
        starts, reverse = np.array([(place.start, place.reverse) for place in places], np.int64).reshape(-1, 2)[own].T
        start, end, summit = (calls[key] - indices * SPACING for key in ("start", "end", "summit"))
        lengths = batch.records.spans.lengths[indices]
        placed = np.where(reverse, [lengths - end, lengths - start, lengths - 1 - summit], [start, end, summit])
        calls["start"], calls["end"], calls["summit"] = placed + starts
        calls["strand"] *= 1 - 2 * reverse.astype(np.int8)
        self._sources += [batch.records.names[at] for at in indices.tolist()]
        self._names += [places[at].contig for at in own.tolist()]
        self._calls.append(calls)

    def finish(self, scan: Scan) -> Calls:
        """Return the calls in order. A site in repeated or overlapping records is given once."""
        contigs, calls = Contigs(dict.fromkeys(self._names, MAX_LENGTH)), np.concatenate(self._calls)
        origins = np.array([contigs.find(name) for name in self._names], np.int64) * SPACING
        for key in ("start", "end", "summit"):
            calls[key] += origins
        calls["source"] = np.arange(len(calls))
        calls = merge(calls)
        calls = best(calls, scan.choice.top) if scan.choice.top else calls
        return name_calls(
            calls, contigs, scan.targets, scan.choice.each_target, self._sources if scan.calls_sites else ()
        )
