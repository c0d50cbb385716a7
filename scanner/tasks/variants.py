"""Score variants, and every substitution in a region."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from cisscan.scanner.core.contigs import MITOCHONDRION, Contigs, contig_key, locate
from cisscan.scanner.core.dna import decode, reverse_complement
from cisscan.scanner.core.errors import InputError, OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.core.probability import logit
from cisscan.scanner.engine.file_sinks import Outputs
from cisscan.scanner.engine.results import Result, Scores
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.sinks import Batch, Run, deliver
from cisscan.scanner.engine.sites import match_spans
from cisscan.scanner.engine.variant_sinks import EFFECTS, notes_of
from cisscan.scanner.engine.variants import Alleles, AlleleScores, Edit, edits_of, score_alleles, substitutions
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.variants import Variant, VariantFile
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.model import Model
from cisscan.scanner.tasks.inputs import Inputs, Options, open_scan, require_one_target, sinks_for

log = logging.getLogger("cisscan")

CHECKED = 2000
"""The first alleles, which must fit the genome before any is written."""
MAX_MISMATCHES = 0.4
"""The share of REF alleles that may differ from the genome. In another assembly, three in four do."""
FEWEST = 8
"""Fewer mismatches than this say nothing about the assembly."""
MAX_MUTATED = 20_000

_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO")


def score_variants(
    variants: StrPath, inputs: Inputs, options: Options = Options(), outputs: Outputs | None = None
) -> Result:
    """Score the reference and each alternative allele of a VCF. Without `outputs`, the result holds the table."""
    sinks, memory = sinks_for(outputs, ("table", "csv", "vcf"), ())
    statuses: Counter[str] = Counter()
    with open_scan(inputs, options, None, sinks, [variants], "tf") as (scan, source):
        file = VariantFile(variants)
        batches = ordered_map(partial(_effects, scan, source), file, source.threads)
        deliver(Run.of(scan, source, variants=variants), _checked(batches, file, source.contigs, statuses), sinks)
    for status, count in sorted(statuses.items()):
        if status != "ok":
            log.warning("%d allele(s) not scored: %s", count, status)
    return Result(scan.model, {"alleles": statuses["ok"]}, scores=memory.scores)


def _effects(scan: Scan, source: Source, variants: list[Variant]) -> Batch:
    edits = edits_of(source, variants)
    values = np.full((len(edits), len(scan.targets), len(EFFECTS)), np.nan, np.float32)
    notes = {
        f"{name}_{kind}": [missing] * len(edits)
        for name in scan.card.names
        for kind, (missing, _) in notes_of(scan.card).items()
    }
    if scored := {at: edit for at, edit in enumerate(edits) if isinstance(edit, Edit)}:
        both = Alleles.of(source.genome, source.track_set, list(scored.values()), scan.card)
        found = score_alleles(scan, both)
        reference, alternative = found.scores.transpose(1, 0, 2)
        for column, own in zip(notes.values(), _notes(scan, both, found), strict=True):
            for at, value in zip(scored, own, strict=True):
                column[at] = value
        values[list(scored)] = np.stack([reference, alternative, alternative - reference], 2)
    alleles = [
        (each.fields[0], each.position, *each.fields[2:4], alt) for each in variants for alt in each.alternatives
    ]
    rows: dict[str, Sequence[Any]] = {
        key: [allele[at] for allele in alleles] for at, key in enumerate(("contig", "position", "id", "ref", "alt"))
    }
    rows["status"] = [edit if isinstance(edit, str) else "ok" for edit in edits]
    columns = [f"{name}_{kind}" for name in scan.card.names for kind in EFFECTS]
    return Batch(scores=Scores.of(values.reshape(len(edits), len(columns)), rows, columns, dict(notes)), lines=variants)


def _notes(scan: Scan, alleles: Alleles, found: AlleleScores) -> Iterator[list[Any]]:
    """Yield each target's further columns, in the order of `notes_of`."""
    rows = np.arange(len(found.scores))
    for column, target in enumerate(scan.targets):
        scores = found.scores[:, :, column]
        yield np.diff(logit(scores))[:, 0].tolist()
        if found.sites:
            changes = np.log(np.maximum(target.changes or (1, 1), 1e-30))
            yield (
                0.5 ** np.interp(np.log(np.abs(np.diff(scores)[:, 0]).clip(1e-30)), changes, np.arange(len(changes)), 0)
            ).tolist()
            stronger = scores.argmax(1)
            centres, reverse = (each[rows, stronger, column] for each in found.sites)
            spans = match_spans(scan.model, centres, np.full(len(rows), column), reverse)
            codes = alleles.records.read(spans).reshape(len(rows), -1)
            text, length = decode(np.where(reverse[:, None], reverse_complement(codes), codes).ravel()), codes.shape[1]
            firsts = locate(spans.starts + alleles.shifts[2 * rows + stronger])[1] + 1
            yield [
                f"{('ref', 'alt')[allele]}:{first}:{'+-'[is_reverse]}:{text[at * length : (at + 1) * length]}"
                for at, (allele, first, is_reverse) in enumerate(
                    zip(stronger.tolist(), firsts.tolist(), reverse.tolist(), strict=True)
                )
            ]


def _checked(batches: Iterable[Batch], file: VariantFile, contigs: Contigs, statuses: Counter[str]) -> Iterator[Batch]:
    """Pass the batches on and count their statuses, but refuse a file from another assembly."""
    declared = re.findall(r"##contig=<ID=([^,>]+),(?:[^>\n]*,)?length=(\d{1,10})", "\n".join(file.meta))
    for (name, length), index in zip(declared, contigs.translate([name for name, _ in declared]), strict=True):
        if index >= 0 and int(length) != contigs.lengths[index] and contig_key(name) != MITOCHONDRION:
            declared_fault = f"{name} has {int(length):,} bases here and {contigs.lengths[index]:,} in the genome"
            raise InputError(f"{file.name}: assembly mismatch: {declared_fault}; use files of one assembly")
    header, held, names = [*file.meta, "\t".join([*_COLUMNS, *file.samples])], [], dict[str, None]()
    for batch in tqdm(batches, unit=" batches", leave=False, disable=None):
        assert batch.scores is not None
        statuses.update(batch.scores.rows["status"])
        names.update(dict.fromkeys(batch.scores.rows["contig"]))
        held.append(replace(batch, lines=[*header, *batch.lines]))
        header = []
        if statuses.total() >= CHECKED:
            _check_mismatches(file, statuses)
            yield from held
            held = []
    contigs.match(list(names), file.name)
    _check_mismatches(file, statuses)
    yield from held


def _check_mismatches(file: VariantFile, statuses: Counter[str]) -> None:
    wrong, compared = statuses["ref_mismatch"], statuses["ref_mismatch"] + statuses["ok"]
    if wrong >= FEWEST and wrong > MAX_MISMATCHES * compared:
        raise InputError(
            f"{file.name}: REF differs from the genome in {wrong:,} of {compared:,} alleles, so it is from another "
            "assembly; use the genome that the variants were called on"
        )


@dataclass(frozen=True)
class Mutagenesis:
    """The change in one target's probability from each substitution in a region."""

    model: Model
    contigs: Contigs
    region: Intervals
    sequence: str
    changes: Scores
    """[positions, 4], for A, C, G and T."""
    files: list[StrPath]
    """The inputs, which no output may replace."""

    @property
    def importance(self) -> np.ndarray:
        """Each base's mean loss."""
        return -np.asarray(self.changes).sum(1) / 3

    def to_pandas(self) -> Any:
        return self.changes.to_pandas()


def mutagenize(region: str, inputs: Inputs, options: Options = Options()) -> Mutagenesis:
    """Score every substitution in a `contig:first-last`, or in the FASTA record of that name, for one target."""
    with open_scan(inputs, options, task="tf", record=region) as (scan, source):
        require_one_target(scan.card)
        span = source.contigs.parse(region)
        if span.bases > MAX_MUTATED:
            raise OptionError(f"the region has {span.bases:,} bases, and the limit is {MAX_MUTATED:,}; narrow it")
        codes, changes = substitutions(scan, source, span)
    (index,), (start,) = locate(span.starts)
    positions, sequence = range(start + 1, start + 1 + len(codes)), decode(codes)
    rows: dict[str, Sequence[Any]] = {
        "contig": [source.contigs.names[index]] * len(codes),
        "position": positions,
        "ref": list(sequence),
    }
    scores = Scores.of(changes[:, :, 0], rows, list("ACGT"))
    return Mutagenesis(scan.model, source.contigs, span, sequence, scores, inputs.files(scan.model))
