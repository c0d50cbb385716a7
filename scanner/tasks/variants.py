"""What a change of sequence does to the scores: variants from a VCF, and every base of a stretch in turn."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from cisscan.scanner.core.contigs import SPACING
from cisscan.scanner.core.dna import UNKNOWN, encode
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.formats.vcf import Row
from cisscan.scanner.inputs.source import Source

BATCH = 256
MAX_ALLELE = 1000
REACH = 48
"""An allele's score is that of the best window whose middle lies within this many bases of it."""

_BASES = re.compile(r"[ACGTNacgtn]+")


@dataclass(frozen=True)
class Edit:
    """Replace so many bases from a position."""

    start: int
    removed: int
    inserted: np.ndarray


@dataclass(frozen=True)
class Effect:
    status: str
    """`ok`, or why the allele was not scored."""
    reference: np.ndarray | None = None
    alternative: np.ndarray | None = None


def score_edits(scan: Scan, source: Source, edits: Sequence[Edit]) -> np.ndarray:
    """[edits, 2, targets]: the reference's and the alternative's score. Tracks stay as they are."""
    geometry = scan.model.card.geometry
    step = -(-scan.stride // geometry.bin) * geometry.bin
    offsets = np.arange(2 * (REACH // step) + 1) * step
    length = geometry.span + int(offsets[-1])
    starts, removed = np.array([(edit.start, edit.removed) for edit in edits], np.int64).T
    around = Intervals(starts, starts + removed).widened(length)
    flanked = np.split(source.genome.read(around), np.cumsum(around.lengths)[:-1])
    alleles = np.empty((len(edits), 2, length), np.uint8)
    for pair, edit, codes in zip(alleles, edits, flanked, strict=True):
        pair[0] = codes[length + edit.removed // 2 - length // 2 :][:length]
        changed = np.concatenate([codes[:length], edit.inserted, codes[length + edit.removed :]])
        pair[1] = changed[length + len(edit.inserted) // 2 - length // 2 :][:length]
    firsts = np.repeat(starts + removed // 2 - length // 2, 2)
    windows = (np.arange(2 * len(edits))[:, None] * length + offsets).ravel()
    scores = scan.model.run(alleles.ravel(), source.read_tracks(Intervals(firsts, firsts + length)), windows)
    best: np.ndarray = scores[:, scan.columns].reshape(len(edits), 2, len(offsets), -1).max(2)
    return best


def _trimmed(start: int, reference: bytes, alternative: bytes) -> Edit:
    """Without the bases that both alleles share, so that the ways of writing a variant score alike."""
    while reference and alternative and reference[-1] == alternative[-1]:
        reference, alternative = reference[:-1], alternative[:-1]
    while reference and alternative and reference[0] == alternative[0]:
        start, reference, alternative = start + 1, reference[1:], alternative[1:]
    return Edit(start, len(reference), np.frombuffer(alternative, np.uint8))


def _edits(source: Source, rows: Sequence[Row]) -> list[list[Edit | str]]:
    """For each row's each alternative: its edit, or why it has none."""
    contigs = np.array([source.contigs.find(row.fields[0]) for row in rows])
    starts = contigs * SPACING + np.array([row.position - 1 for row in rows])
    spans = Intervals(starts, starts + np.array([min(len(row.fields[3]), MAX_ALLELE) for row in rows]))
    actual = np.split(source.genome.read(spans), np.cumsum(spans.lengths)[:-1])
    places = zip(rows, contigs, starts.tolist(), actual, spans.overlaps(source.allowed), strict=True)
    return [
        [
            _edit(start, codes, is_allowed, row.fields[3], each) if contig >= 0 else "no_contig"
            for each in row.alternatives
        ]
        for row, contig, start, codes, is_allowed in places
    ]


def _edit(start: int, actual: np.ndarray, is_allowed: bool, reference: str, alternative: str) -> Edit | str:
    if not _BASES.fullmatch(reference) or not _BASES.fullmatch(alternative):
        return "unsupported"
    if max(len(reference), len(alternative)) > MAX_ALLELE:
        return "too_long"
    if (given := encode(reference.encode(), "")) != actual.tobytes():
        return "ref_mismatch"
    return _trimmed(start, given, encode(alternative.encode(), "")) if is_allowed else "excluded"


def score_vcf(scan: Scan, source: Source, lines: Iterable[str | Row]) -> Iterator[tuple[str | Row, list[Effect]]]:
    """Each line in order, a row with an effect for each of its alternatives."""

    def work(batch: list[str | Row]) -> list[tuple[str | Row, list[Effect]]]:
        rows = [line for line in batch if isinstance(line, Row)]
        outcomes = _edits(source, rows) if rows else []
        edits = [each for row in outcomes for each in row if isinstance(each, Edit)]
        scores = iter(score_edits(scan, source, edits) if edits else ())
        effects = (
            [Effect(each) if isinstance(each, str) else Effect("ok", *next(scores)) for each in row] for row in outcomes
        )
        return [(line, next(effects) if isinstance(line, Row) else []) for line in batch]

    source.measure()
    stream = iter(lines)
    for batch in ordered_map(work, iter(lambda: list(islice(stream, BATCH)), []), source.threads):
        yield from batch


def mutagenize(scan: Scan, source: Source, region: Intervals) -> tuple[np.ndarray, np.ndarray]:
    """A region's codes, and the change in score [positions, 4, targets] from putting each base at each position."""
    codes, start = source.genome.read(region), int(region.starts[0])
    offsets, bases = np.nonzero((codes[:, None] != np.arange(4)) & (codes[:, None] != UNKNOWN))
    edits = [
        Edit(start + offset, 1, base)
        for offset, base in zip(offsets.tolist(), bases.astype(np.uint8)[:, None], strict=True)
    ]
    changes = np.zeros((len(codes), 4, len(scan.targets)), np.float32)
    source.measure()
    groups = (edits[at : at + BATCH] for at in range(0, len(edits), BATCH))
    if parts := list(ordered_map(lambda group: score_edits(scan, source, group), groups, source.threads)):
        changes[offsets, bases] = np.diff(np.concatenate(parts), axis=1)[:, 0]
    return codes, changes
