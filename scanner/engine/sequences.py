"""Score FASTA records: each by its best window, or by the one at its middle."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from cisscan.scanner.core.card import Card
from cisscan.scanner.core.contigs import SPACING, Contigs, locate
from cisscan.scanner.core.dna import reverse_complement
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.engine.calls import NO_CALLS, Windows, in_order, merge
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.records import Place, Records, batches, place_of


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
    """True of exactly one of a sequence and its reverse complement, unless they are equal."""
    head, mirrored = codes[:32].tobytes(), reverse_complement(codes[-32:]).tobytes()
    return head > mirrored if head != mirrored else codes.tobytes() > reverse_complement(codes).tobytes()


def middles_of(records: Records, span: int) -> np.ndarray:
    """Where windows are centred, so that a record and its reverse complement get mirror images.

    An even window cannot be centred on an odd record. The sequence itself then decides which way to round.
    """
    middles = records.spans.middles
    if span % 2 == 0:
        odd = np.flatnonzero(records.spans.lengths % 2)
        middles[odd] += np.array([_leans_right(records.codes[index]) for index in odd], np.int64)
    return middles


def score_records(
    scan: Scan, records: Iterable[tuple[str, np.ndarray]], centered: bool, threads: int
) -> Iterator[Scored]:
    geometry = scan.model.card.geometry
    if scan.model.card.tracks.by == "name" and scan.model.card.tracks.rows:
        raise InputError(f"{scan.model.file.path}: the model needs tracks; scan the genome with --tracks instead")

    def tasks() -> Iterator[tuple[Records, np.ndarray, Intervals]]:
        for batch in batches(records, scan.model.chunk_bases // 4, geometry.span):
            middles, stretches = middles_of(batch, geometry.span), batch.sequenced
            for pieces in ([] if centered else list(scan.plan(stretches))) or [stretches]:
                yield batch, middles, pieces

    def work(task: tuple[Records, np.ndarray, Intervals]) -> tuple[Records, Windows]:
        batch, middles, pieces = task
        source, record = WithoutTracks(batch, scan.model.card), locate(pieces.starts)[0]
        if centered:
            record = np.unique(record)
            scores = scan.score(source, middles[record])
            return batch, Windows(middles[record], batch.spans[record], scores, scores, scores, scan.stride)
        limits = batch.sequenced[batch.sequenced.index_of(pieces.starts)]
        return batch, scan.windows(source, pieces, limits, locate(middles[record])[1] - scan.stride // 2)

    for batch, results in groupby(ordered_map(work, tasks(), threads), key=lambda result: result[0]):
        scores = np.zeros((len(batch.names), len(scan.targets)), np.float32)
        offsets, calls = np.full(scores.shape, -1), [NO_CALLS]
        for _, windows in results:
            record = locate(windows.middles)[0]
            np.maximum.at(scores, record, windows.scores)
            rows, columns = np.nonzero(windows.scores == scores[record])
            offsets[record[rows], columns] = locate(windows.summits(rows, columns))[1]
            calls.append(windows.calls(scan.thresholds, geometry.footprint))
        yield Scored(batch, scores, offsets, merge(np.concatenate(calls)))


@dataclass(frozen=True)
class WithoutTracks:
    """Sequence as a model reads it when every assay is absent."""

    sequence: Records | Genome
    card: Card

    def read(self, pieces: Intervals) -> tuple[np.ndarray, np.ndarray]:
        card = self.card
        return self.sequence.read(pieces), np.zeros((card.tracks.rows, pieces.bases // card.geometry.bin), np.float32)


def place_calls(batches: Iterable[Scored]) -> tuple[Contigs, np.ndarray]:
    """All calls in order: on the genome where a record's name gives its place, and otherwise on the record."""
    lengths: dict[str, int] = {}
    names, placed = [], [NO_CALLS]
    for batch in batches:
        calls = batch.calls.copy()
        for call, index in zip(calls, locate(calls["start"])[0].tolist(), strict=True):
            name, length = batch.records.names[index], len(batch.records.codes[index])
            place = place_of(name, length) or Place(name or "unnamed", 0, False)
            start, end, summit = (int(call[key]) - index * SPACING for key in ("start", "end", "summit"))
            if place.reverse:
                start, end, summit = length - end, length - start, length - 1 - summit
            call["start"], call["end"], call["summit"] = place.start + start, place.start + end, place.start + summit
            lengths[place.contig] = max(lengths.get(place.contig, 0), place.start + length)
            names.append(place.contig)
        placed.append(calls)
    contigs, calls = Contigs(lengths), np.concatenate(placed)
    origins = np.array([contigs.find(name) for name in names], np.int64) * SPACING
    for key in ("start", "end", "summit"):
        calls[key] += origins
    return contigs, in_order(calls)
