"""Read gene annotation from GTF, GFF3 or BED12."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, pairwise
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from cisscan.scanner.core.contigs import MAX_LENGTH, SPACING, Contigs
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals, expand
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.layouts import is_gff
from cisscan.scanner.formats.regions import RegionTable, place
from cisscan.scanner.formats.table import Table

MAX_INTRON = 2_500_000
"""Exons of one transcript id that lie further apart, or on two strands, belong to copies of it."""

_ATTRIBUTE = re.compile(r'(?:^|;)\s*(\w+)(?:=([^;]*)| +"+([^"]*)"+| +([^;]*))')
_GENE_NAMES = ("gene_name", "gene_symbol", "gene")


class Transcript(NamedTuple):
    name: str
    exons: list[tuple[int, int]]
    is_reverse: bool


@dataclass(frozen=True)
class Genes:
    """Transcripts in order of position, each under its gene's name if the file gives one."""

    names: list[str]
    spans: Intervals
    exons: Intervals
    introns: Intervals
    starts: np.ndarray
    """The transcription start sites, sorted."""

    @cached_property
    def _furthest(self) -> np.ndarray:
        return self.spans.furthest()

    def nearest(self, calls: Intervals) -> tuple[list[str], list[int]]:
        """Return each call's nearest gene and its distance as `bedtools closest -d` counts it, or `.` and -1."""
        following = np.searchsorted(self.spans.starts, calls.ends)
        both = np.stack([self._furthest[(following - 1).clip(0)], following.clip(0, len(self.spans) - 1)])
        gaps = np.maximum(self.spans.starts[both] - calls.ends, calls.starts - self.spans.ends[both]) + 1
        best, distances = both[gaps.argmin(0), np.arange(len(calls))], gaps.min(0).clip(0)
        distances[distances > MAX_LENGTH] = -1
        return [
            self.names[at] if gap >= 0 else "." for at, gap in zip(best, distances, strict=True)
        ], distances.tolist()

    def distances_to_starts(self, positions: np.ndarray) -> np.ndarray:
        """Return the bases from each position to the nearest transcription start site, or -1 if its contig has none."""
        following = np.searchsorted(self.starts, positions)
        distances = np.abs(self.starts[np.clip([following - 1, following], 0, len(self.starts) - 1)] - positions).min(0)
        return np.where(distances > MAX_LENGTH, -1, distances)


def read_genes(path: StrPath, contigs: Contigs) -> Genes:
    table = RegionTable(Table(path))
    found = list(_from_gff(table) if is_gff(table.table.head) and table.table.head.lines else _from_bed(table))
    own = Intervals.of([each.exons[0][0] for each in found], [max(end for _, end in each.exons) for each in found])
    spans, kept = place(own, table.contigs, contigs, table.table.name)
    if not len(spans):
        raise InputError(f"{table.table.name}: no genes found; give GTF or GFF3 with exon or gene rows, or BED12")
    found, shifts = list(compress(found, kept)), spans.starts - own.starts[kept]
    counts = np.array([len(each.exons) for each in found])
    exons = Intervals.of(*np.array([exon for each in found for exon in each.exons]).T).shifted(shifts.repeat(counts))
    introns = Intervals(exons.ends[:-1], exons.starts[1:])[expand(counts)[1][1:] > 0]
    order = np.lexsort((np.array([each.name for each in found]), spans.ends, spans.starts))
    starts = np.unique(np.where([each.is_reverse for each in found], spans.ends - 1, spans.starts))
    return Genes([found[index].name for index in order], spans[order], exons, introns[introns.lengths > 0], starts)


def _from_bed(table: RegionTable) -> Iterator[Transcript]:
    layout = table.layout
    for rows, spans in table:
        columns = (rows.text(column) for column in (layout.name, layout.strand, *(layout.blocks or (None, None))))
        for (start, end), name, strand, sizes, offsets in zip(spans, *columns, strict=True):
            blocks = zip(re.findall(r"\d{1,9}", offsets), re.findall(r"\d{1,9}", sizes), strict=False)
            exons = sorted((start + int(offset), start + int(offset) + int(size)) for offset, size in blocks)
            yield Transcript(name or ".", exons or [(start, end)], strand == "-")


def _from_gff(table: RegionTable) -> Iterator[Transcript]:
    """Yield each transcript with its exons, and each gene or transcript that has none as one exon."""
    Key = tuple[int, str, str, str]
    """A feature's contig, strand, GTF gene id and own id."""
    exons: dict[Key, list[list[tuple[int, int]]]] = defaultdict(list)
    """Each transcript's exons, in runs of rows that no other transcript's exon interrupts."""
    outlines: list[tuple[Key, tuple[int, int]]] = []
    names: dict[Key, str] = {}
    parents: dict[Key, Key] = {}

    previous: list[Key] = []
    for rows, spans in table:
        for span, kind, strand, text in zip(spans, rows.text(2), rows.text(6), rows.text(8), strict=True):
            if kind != "exon" and not kind.endswith(("gene", "RNA", "transcript")):
                continue
            tags = {match[1]: unquote(match[match.lastindex or 0].strip()) for match in _ATTRIBUTE.finditer(text)}
            is_gff3, is_gene = "ID" in tags or "Parent" in tags, kind.endswith("gene")
            locus = span[0] // SPACING, strand, "" if is_gff3 else tags.get("gene_id", "")
            name = next(filter(None, map(tags.get, (*_GENE_NAMES, "Name" if is_gene else "", "gene_id", "geneID"))), "")
            own = tags.get("ID", "") if is_gff3 else "" if is_gene else tags.get("transcript_id", "")
            if kind == "exon":
                keys = [(*locus, each) for each in tags.get("Parent", own).split(",")]
                for key in keys:
                    exons[key] += [] if key in previous else [[]]
                    exons[key][-1].append(span)
                    if not is_gff3:
                        names[key], parents[key] = name, (*locus, "")
                previous = keys
                continue
            key = (*locus, own)
            outlines.append((key, span))
            names[key] = name or (own if is_gene else "" if "Parent" in tags else tags.get("Name", ""))
            parents[key] = (*locus, tags.get("Parent", own * is_gff3).split(",")[0])

    def name_of(key: Key) -> str:
        parent = parents.get(key, key)
        return names.get(parent) or names.get(key) or parent[3] or key[3] or "."

    has_parts = {*exons, *(parents[key] for key in parents if parents[key] != key), *map(parents.get, exons)}
    by_key: dict[Key, list[tuple[int, int]]] = defaultdict(list)
    for key, span in outlines:
        by_key[key].append(span)
        if key not in has_parts:
            yield Transcript(name_of(key), [span], key[1] == "-")

    # In a file sorted by position, transcripts interrupt each other all the time. Otherwise, a new run is a new copy.
    is_mixed = sum(len(runs) - 1 for runs in exons.values()) > max(2, len(exons) / 20)
    for key, runs in exons.items():
        for run in [list(chain(*runs))] if is_mixed or by_key[key] or not key[2] else runs:
            for copy in _copies(sorted(run), by_key[key]):
                yield Transcript(name_of(key), copy, key[1] == "-")


def _copies(exons: list[tuple[int, int]], outlines: list[tuple[int, int]]) -> list[list[tuple[int, int]]]:
    """Split the exons of one transcript id where they belong to different copies of it."""
    firsts = {start for start, _ in outlines}
    cuts = [at for at in range(1, len(exons)) if exons[at][0] in firsts or exons[at][0] - exons[at - 1][1] > MAX_INTRON]
    return [exons[first:last] for first, last in pairwise([0, *cuts, len(exons)])]
