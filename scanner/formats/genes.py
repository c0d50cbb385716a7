"""Gene annotation from GTF, GFF3 or BED12."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from urllib.parse import unquote

import numpy as np

from cisscan.scanner.core.contigs import MAX_LENGTH, SPACING, Contigs
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.bed import read_bed
from cisscan.scanner.formats.files import StrPath, read_lines

_ATTRIBUTE = re.compile(r'(?:^|;)\s*(\w+)(?:=([^;]*)| +"([^"]*)"| +([^;]*))')

Transcript = tuple[str, list[tuple[int, int]]]


@dataclass(frozen=True)
class Genes:
    """Transcripts in order of position, each under its gene's name if the file gives one."""

    names: list[str]
    spans: Intervals
    exons: Intervals
    introns: Intervals

    @cached_property
    def _furthest(self) -> np.ndarray:
        """For each transcript, the one up to it that ends last."""
        ends = self.spans.ends
        return np.maximum.accumulate(
            np.where(ends > np.r_[-1, np.maximum.accumulate(ends)[:-1]], np.arange(len(ends)), 0)
        )

    def nearest(self, calls: Intervals) -> tuple[list[str], list[int]]:
        """Each call's nearest gene and its distance as `bedtools closest -d` counts it; `.` and -1 without one."""
        following = np.searchsorted(self.spans.starts, calls.ends)
        both = np.stack([self._furthest[(following - 1).clip(0)], following.clip(0, len(self.spans) - 1)])
        gaps = np.maximum(self.spans.starts[both] - calls.ends, calls.starts - self.spans.ends[both]) + 1
        best, distances = both[gaps.argmin(0), np.arange(len(calls))], gaps.min(0).clip(0)
        distances[distances > MAX_LENGTH] = -1
        return [
            self.names[index] if gap >= 0 else "." for index, gap in zip(best, distances, strict=True)
        ], distances.tolist()


def read_genes(path: StrPath, contigs: Contigs) -> Genes:
    first = next((line for _, line in read_lines(path) if not line.startswith(("#", "track", "browser"))), "")
    is_gff = re.match(r"[^\t]+\t[^\t]+\t[^\t]*[^\d\t][^\t]*\t\d+\t\d+\t", first)
    transcripts = _read_gff(path, contigs) if is_gff else _read_bed12(path, contigs)
    if not transcripts:
        raise InputError(f"{path}: no genes found; give GTF or GFF3 with exon or gene rows, or BED12")
    transcripts = sorted(((name, sorted(exons)) for name, exons in transcripts), key=lambda pair: (pair[1], pair[0]))
    spans = Intervals.of([exons[0][0] for _, exons in transcripts], [exons[-1][1] for _, exons in transcripts])
    exons = Intervals.of(*np.array([exon for _, exons in transcripts for exon in exons]).T)
    inner = np.ones(len(exons), bool)
    inner[np.cumsum([len(exons) for _, exons in transcripts]) - 1] = False
    introns = Intervals(exons.ends[:-1], exons.starts[1:])[inner[:-1]]
    return Genes([name for name, _ in transcripts], spans, exons, introns[introns.lengths > 0])


def _read_bed12(path: StrPath, contigs: Contigs) -> list[Transcript]:
    bed = read_bed(path, contigs)
    transcripts = []
    for (start, end), name, sizes, offsets in zip(bed.spans, *(bed.column(n, "") for n in (4, 11, 12)), strict=True):
        blocks = zip(re.findall(r"\d{1,9}", offsets), re.findall(r"\d{1,9}", sizes), strict=False)
        exons = [(start + int(offset), start + int(offset) + int(size)) for offset, size in blocks]
        transcripts.append((name or ".", exons or [(start, end)]))
    return transcripts


def _read_gff(path: StrPath, contigs: Contigs) -> list[Transcript]:
    exons: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    genes: dict[tuple[str, str], list[tuple[int, int]]] = {}
    parents: dict[str, str] = {}
    names: dict[str, str] = {}
    for number, line in takewhile(lambda row: not row[1].startswith("##FASTA"), read_lines(path)):
        fields = line.split("\t")
        if line.startswith(("#", "track", "browser")):
            continue
        if len(fields) < 9 or not all(re.fullmatch(r"[0-9]{1,10}", f) and int(f) <= MAX_LENGTH for f in fields[3:5]):
            raise InputError(f"{path}, line {number}: expected the nine tab-separated columns of GTF or GFF3")
        contig, kind, span = fields[0], fields[2], (int(fields[3]) - 1, int(fields[4]))
        if kind != "exon" and not kind.endswith(("gene", "RNA", "transcript")):
            continue
        tags = {match[1]: unquote(match[match.lastindex or 0]) for match in _ATTRIBUTE.finditer(fields[8])}
        name = next(filter(None, map(tags.get, ("gene_name", "gene_symbol", "gene", "Name", "gene_id"))), "")
        if kind == "exon":
            for transcript in (tags.get("Parent") or tags.get("transcript_id") or name).split(","):
                exons[contig, transcript].append(span)
                if "Parent" not in tags:
                    names[transcript] = name
        elif own := tags.get("ID") or (kind.endswith("gene") and tags.get("gene_id")):
            names[own], parents[own] = name, tags.get("Parent", own)
            if kind.endswith("gene"):
                genes[contig, own] = [span]
    found = contigs.match({contig for contig, _ in exons or genes}, path)
    return [
        (
            names.get(parents.get(key, key)) or key,
            [(found[contig] * SPACING + a, found[contig] * SPACING + b) for a, b in spans],
        )
        for (contig, key), spans in (exons or genes).items()
        if contig in found
    ]
