"""Score what a change of sequence does: variants, and every base of a stretch in turn."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cisscan.scanner.core.card import Card
from cisscan.scanner.core.contigs import SPACING, locate
from cisscan.scanner.core.dna import UNKNOWN, encode
from cisscan.scanner.core.intervals import Intervals, expand
from cisscan.scanner.core.matrices import LENGTH, words_of
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.sites import find_matches, match_spans
from cisscan.scanner.engine.windows import WindowInputs, WithoutTracks
from cisscan.scanner.formats.variants import Variant
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.records import Records
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.inputs.tracks import TrackSet
from cisscan.scanner.model.model import Model

MAX_ALLELE = 1000
REACH = 32
"""An allele's score is that of the best window whose middle lies within this many bases of what it changes."""
PHASES = 4
"""For an indel, each window's score is the mean of this many neighbours. Pooling makes single ones depend on phase."""
SITE_REACH = 30
"""An indel that leaves a site and this many bases on each side intact does not change its score."""
SITE_TILE = 64
"""The changed bases that one window of a site model stands for."""

_BASES = re.compile(r"[ACGTNacgtn]+")


@dataclass(frozen=True)
class Edit:
    """Replace `removed` bases from `start`. In a repeat, the same change could start up to `slack` bases later."""

    start: int
    removed: int
    inserted: np.ndarray
    slack: int = 0


def normalised(genome: Genome, start: int, reference: bytes, alternative: bytes) -> Edit:
    """Trim the bases that both alleles share and move an indel left, so that all its spellings give one edit."""
    while reference and alternative and reference[-1] == alternative[-1]:
        reference, alternative = reference[:-1], alternative[:-1]
    while reference and alternative and reference[0] == alternative[0]:
        start, reference, alternative = start + 1, reference[1:], alternative[1:]
    unit = np.frombuffer(reference or alternative, np.uint8)
    if bool(reference) == bool(alternative):
        return Edit(start, len(reference), np.frombuffer(alternative, np.uint8))
    left, right = (_repeats(genome, at, unit, way) for at, way in ((start, -1), (start + len(reference), 1)))
    return Edit(start - left, len(reference), np.roll(unit, left)[: len(alternative)], min(left + right, MAX_ALLELE))


def _repeats(genome: Genome, position: int, unit: np.ndarray, way: int) -> int:
    """Count the bases from a position, leftwards or rightwards, that go on repeating a unit."""
    length = 64
    while True:
        codes = genome.read(Intervals.of(*sorted((position, position + way * length))))[::way]
        if (ends := (codes != np.resize(unit[::way], length)) | (codes == UNKNOWN)).any():
            return int(ends.argmax())
        length *= 8


def edits_of(source: Source, variants: Sequence[Variant]) -> list[Edit | str]:
    """Return each alternative allele's edit, or the status that says why it has none."""
    contigs = np.array([source.contigs.find(each.fields[0]) for each in variants], np.int64)
    starts = contigs * SPACING + np.array([each.position - 1 for each in variants], np.int64)
    spans = Intervals(starts, starts + np.array([min(len(each.fields[3]), MAX_ALLELE) for each in variants], np.int64))
    actual, edits = iter(np.split(source.genome.read(spans), np.cumsum(spans.lengths)[:-1])), list[Edit | str]()
    for variant, contig, start, is_allowed in zip(
        variants, contigs, starts.tolist(), spans.overlaps(source.allowed), strict=True
    ):
        reference, codes = variant.fields[3], next(actual)
        for alternative in variant.alternatives:
            if contig < 0:
                edits.append("no_contig")
            elif not _BASES.fullmatch(reference) or not _BASES.fullmatch(alternative):
                edits.append("unsupported")
            elif max(len(reference), len(alternative)) > MAX_ALLELE:
                edits.append("too_long")
            elif not is_allowed and source.contigs.spans.index_of(np.array([start]))[0] >= 0:
                edits.append("excluded")
            elif (given := encode(reference.encode(), "")) != codes.tobytes():
                edits.append("ref_mismatch")
            else:
                edits.append(normalised(source.genome, start, given, encode(alternative.encode(), "")))
    return edits


@dataclass(frozen=True)
class Alleles:
    """Both alleles of some edits with their flanks, as records: each edit's reference, and then its alternative."""

    card: Card
    records: Records
    changed: Intervals
    """The bases of each record that differ from the other allele, or could."""
    shifts: np.ndarray
    """From a position in each record's left flank to the genome's."""
    tracks: TrackSet | None

    @classmethod
    def of(cls, genome: Genome | Records, tracks: TrackSet | None, edits: Sequence[Edit], card: Card) -> "Alleles":
        flank = card.geometry.span // 2 + 2 * REACH + 2 * card.geometry.bin + SITE_TILE
        starts, removed, slack = np.array([(edit.start, edit.removed, edit.slack) for edit in edits], np.int64).T
        around, alleles = Intervals(starts, starts + removed + slack).widened(flank), []
        for edit, codes in zip(edits, np.split(genome.read(around), np.cumsum(around.lengths)[:-1]), strict=True):
            alleles += [
                ("", codes),
                ("", np.concatenate([codes[:flank], edit.inserted, codes[flank + edit.removed :]])),
            ]
        records = Records(alleles)
        return cls(card, records, records.spans.widened(-flank), around.starts.repeat(2) - records.spans.starts, tracks)

    def read(self, pieces: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """Return the alleles' bases, with the reference's tracks."""
        bases, absent = WithoutTracks(self.records, self.card).read(pieces)
        if not self.tracks or not self.tracks.tracks:
            return bases, absent
        return bases, self.tracks.read(pieces.shifted(self.shifts[locate(pieces.starts)[0]]))


@dataclass(frozen=True)
class AlleleScores:
    """Each array is [edits, 2, targets]: the reference's, and the alternative's."""

    scores: np.ndarray
    sites: tuple[np.ndarray, np.ndarray] | None = None
    """For a site model, the centre of each allele's best site in its record, and whether its strand is the reverse."""


def score_alleles(scan: Scan, alleles: Alleles) -> AlleleScores:
    return _by_sites(scan, alleles) if scan.card.has_sites else _by_windows(scan, alleles)


def _by_windows(scan: Scan, alleles: Alleles) -> AlleleScores:
    """Score each allele by its best window near the change.

    A substitution's alleles are read on one grid. An indel shifts one flank, so each of its windows is averaged over
    several phases, on a grid from either end of the change.
    """
    geometry, changed = scan.card.geometry, alleles.changed
    step = -(-scan.stride // geometry.bin) * geometry.bin
    reach, is_indel = REACH // step * step, (changed.lengths[::2] != changed.lengths[1::2]).repeat(2)
    record, rank = expand((changed.lengths + 2 * reach) // step + 1)
    from_left, shifted = changed.starts[record] - reach + rank * step, is_indel[record]
    scores = np.zeros((len(record), len(scan.targets)), np.float32)
    scores[~shifted] = scan.score(alleles, from_left[~shifted])
    best = np.maximum.reduceat(scores, np.flatnonzero(rank == 0))
    if shifted.any():
        phases = (2 * np.arange(PHASES) + 1 - PHASES) * geometry.bin // (2 * PHASES)
        grids = np.stack([from_left, changed.ends[record] + reach - rank * step])[:, shifted, None] + phases
        means = scan.score(alleles, grids.ravel()).reshape(*grids.shape, -1).mean(2)
        best[is_indel] = np.maximum.reduceat(means, np.flatnonzero(rank[shifted] == 0), axis=1).mean(0)
    return AlleleScores(best.reshape(len(best) // 2, 2, -1))


def _by_sites(scan: Scan, alleles: Alleles) -> AlleleScores:
    """Score each allele by its best window over the change, and find its best match there.

    An indel shifts the context against the pooling, so it counts only for targets with a site near it in either allele.
    """
    model, changed, count = scan.model, alleles.changed, len(scan.targets)
    tiles = np.maximum(-(-changed.lengths // SITE_TILE), 1)
    record, rank = expand(tiles)
    middles, firsts = (
        changed.starts[record] + changed.lengths[record] * (2 * rank + 1) // (2 * tiles[record]),
        np.flatnonzero(rank == 0),
    )
    inputs, shape = WindowInputs.read(scan.card, alleles, middles), (len(changed) // 2, 2, count)
    scores = np.maximum.reduceat(inputs.score(model), firsts).reshape(shape)
    is_indel = changed.lengths[::2] != changed.lengths[1::2]
    rows, columns = np.nonzero(is_indel[record // 2, None].repeat(count, 1))
    found = find_matches(model, inputs, rows, columns, SITE_TILE + 2 * SITE_REACH + LENGTH + 1)
    spans, near = (
        match_spans(model, middles[found.rows] + found.offsets, found.columns, found.reverse),
        changed[record[found.rows]].widened(SITE_REACH),
    )
    is_touched, is_near = ~is_indel[:, None].repeat(count, 1), (spans.starts < near.ends) & (spans.ends > near.starts)
    is_touched[record[found.rows[is_near]] // 2, found.columns[is_near]] = True
    scores[:, 1] = np.where(is_touched, scores[:, 1], scores[:, 0])
    centres, reverse = _best_matches(model, inputs, middles, changed[record], firsts)
    return AlleleScores(scores, (centres.reshape(shape), reverse.reshape(shape)))


def _best_matches(
    model: Model, inputs: WindowInputs, middles: np.ndarray, changed: Intervals, firsts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and strand [alleles, targets] of the best match on each change. `firsts` groups windows."""
    half, words, keys = min(int(changed.lengths.max()), SITE_TILE) // 2 + LENGTH // 2 + 1, words_of(inputs.bases), []
    centres = middles[:, None] + np.arange(-half, half)
    places = np.arange(centres.size * 2).reshape(*centres.shape, 2)
    for column, (first, last) in enumerate(model.extents.tolist()):
        scores = model.matcher.scores(
            words, inputs.starts + model.card.geometry.span // 2 - half, np.full(len(middles), column), 2 * half
        )
        reach = changed.widened((last - first) // 2)
        inside = (centres >= reach.starts[:, None]) & (centres < reach.ends[:, None])
        keys.append(((scores.astype(np.int64) * inside[:, :, None]) * places.size + places).max((1, 2)))
    best = np.maximum.reduceat(np.stack(keys, 1), firsts) % places.size
    return centres.ravel()[best // 2], best % 2 > 0


def substitutions(scan: Scan, source: Source, region: Intervals) -> tuple[np.ndarray, np.ndarray]:
    """Return a region's codes, and the change in score [positions, 4, targets] from putting each base at each place."""
    codes, start = source.genome.read(region), int(region.starts[0])
    offsets, bases = np.nonzero((codes[:, None] != np.arange(4)) & (codes[:, None] != UNKNOWN))
    edits = [
        Edit(start + at, 1, base) for at, base in zip(offsets.tolist(), bases.astype(np.uint8)[:, None], strict=True)
    ]
    changes = np.zeros((len(codes), 4, len(scan.targets)), np.float32)
    groups = (edits[at : at + 256] for at in range(0, len(edits), 256))
    alleles = (Alleles.of(source.genome, source.track_set, group, scan.card) for group in groups)
    if parts := [each.scores for each in ordered_map(partial(score_alleles, scan), alleles, source.threads)]:
        changes[offsets, bases] = np.diff(np.concatenate(parts), axis=1)[:, 0]
    return codes, changes
