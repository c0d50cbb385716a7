"""The sinks that write calls, window scores and tables of scores."""

import importlib
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, ClassVar

import numpy as np

from cisscan.scanner.core.card import Card
from cisscan.scanner.core.contigs import SPACING, Contigs
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.igv import IgvSession
from cisscan.scanner.engine.journal import chunk_line, to_line
from cisscan.scanner.engine.results import Call, Calls, Scores
from cisscan.scanner.engine.shards import Header
from cisscan.scanner.engine.sinks import TEMPLATE, Add, Batch, FileSink, Memory, Run, Sink
from cisscan.scanner.engine.variant_sinks import VcfFile
from cisscan.scanner.formats.atomic import atomic
from cisscan.scanner.formats.extensions import Format, format_of
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.genes import Genes, read_genes
from cisscan.scanner.formats.signal import open_bedgraph, open_bigwig
from cisscan.scanner.formats.text import Write, contig_field, open_text, table_text, word

SIGNALS: tuple[Format, ...] = ("bigWig", "bedGraph")
CALLS: tuple[Format, ...] = ("bed", "narrowPeak")
TABLES: tuple[Format, ...] = ("table", "csv", "h5ad")


@dataclass(frozen=True)
class Outputs:
    """Where a job writes. `-` is standard output."""

    output: StrPath = "-"
    format: Format | None = None
    """By default, the one that the extension names."""
    signal: StrPath | None = None
    """A genome scan's window scores, as bigWig or bedGraph. `{target}` in a name gives a file for each target."""
    genes: StrPath | None = None
    """Annotation from which calls gain their nearest gene."""
    track_line: bool = False
    igv: StrPath | None = None
    details: bool = False
    """Add three columns to a genome scan's BED: each site's source, its bases, and its related targets."""

    def sinks(self, offered: Sequence[Format]) -> list[Sink]:
        """Return a sink for each file. The first of the offered formats is the default."""
        path, kind = os.fspath(self.output), format_of(self.output, offered, self.format)
        if kind not in CALLS and self.genes:
            raise OptionError("--genes is for calls; write BED or narrowPeak")
        if self.track_line and kind not in (*CALLS, "bedGraph"):
            raise OptionError("--track-line is for BED, narrowPeak and bedGraph")
        if self.genes and self.track_line and kind == "narrowPeak":
            raise OptionError("UCSC takes no extra columns in narrowPeak; write BED, or drop --genes or --track-line")
        if self.details and kind != "bed":
            raise OptionError("--details is for BED")
        if self.igv and path == "-":
            raise OptionError("--igv needs -o, so that the session has a file to open")
        if (self.signal or self.igv) and "bigWig" not in offered:
            raise OptionError("--signal and --igv are for genome scans")
        sinks: list[Sink] = [
            CallFile(path, kind, self.genes, self.track_line, self.details) if kind in CALLS
            else SignalFile(path, kind, self.track_line) if kind in SIGNALS
            else VcfFile(path) if kind == "vcf"
            else TableFile(path, kind)
        ]  # fmt: skip
        if self.signal:
            signal_kind = format_of(self.signal, ("table", *SIGNALS))
            if signal_kind not in SIGNALS:
                raise OptionError(f"{self.signal}: --signal writes .bw or .bedGraph; end the name with one of those")
            sinks.append(SignalFile(os.fspath(self.signal), signal_kind, self.track_line))
        return [*sinks, IgvSession(os.fspath(self.igv), tuple(sinks))] if self.igv else sinks


def _files(path: str, card: Card) -> list[tuple[str, slice]]:
    """Return each file of a name that may hold `{target}`, with the targets that go into it."""
    if TEMPLATE not in path:
        return [(path, slice(None))]
    return [
        (path.replace(TEMPLATE, re.sub(r"[^\w-]", "_", name)), slice(at, at + 1)) for at, name in enumerate(card.names)
    ]


def _track_line(kind: Format, run: Run, columns: slice) -> str:
    """Return what UCSC needs to show an uploaded file, shaded by score."""
    names = run.card.names[columns]
    title = " ".join([f"{run.card.task}scan", *(names if len(names) == 1 else [])])
    name, about = (
        re.sub(r"[^\w .,:;()/+-]", "_", text)
        for text in (title + " score" * (kind == "bedGraph"), f"{title}, {run.model}")
    )
    settings = {
        "bed": "type=bedDetail useScore=1",
        "narrowPeak": "type=narrowPeak useScore=1",
        "bedGraph": "type=bedGraph viewLimits=0:1 autoScale=off",
    }
    return f'track name="{name[:60]}" description="{about[:80]}" {settings[kind]} visibility=2\n'


@dataclass(frozen=True)
class CallFile(FileSink):
    """Calls as BED or narrowPeak."""

    kind: Format = "bed"
    genes: StrPath | None = None
    track_line: bool = False
    details: bool = False
    shard: Header | None = None
    """If given, the file also holds this and every chunk, as comments that `merge` reads."""

    def paths(self, card: Card) -> list[str]:
        return [path for path, _ in _files(self.path, card)]

    @contextmanager
    def open(self, run: Run) -> Iterator[Add]:
        genes, writers = read_genes(self.genes, run.contigs) if self.genes else None, dict[str, Write]()
        with ExitStack() as stack:
            for path, columns in _files(self.path, run.card):
                write = stack.enter_context(open_text(path))
                write(_track_line(self.kind, run, columns) if self.track_line else "")
                writers |= dict.fromkeys(run.card.names[columns], write)
            write(to_line(self.shard).decode() if self.shard else "")

            def add(batch: Batch) -> None:
                if self.shard and batch.chunk:
                    write(chunk_line(batch.chunk).decode())
                for call, extras in zip(batch.calls, _gene_columns(batch.calls, genes, run.contigs), strict=True):
                    writers[call.target](self._line(call, extras))

            yield add

    def _line(self, call: Call, extras: list[str]) -> str:
        score, place = call.probability, f"{contig_field(call.contig)}\t{call.start}\t{call.end}"
        line = f"{place}\t{word(call.target)}\t{round(score * 1000)}\t{call.strand}"
        if self.kind == "bed":
            line += f"\t{call.summit}\t{call.summit + 1}\t0\t{score:.6g}\t{call.p_value:.3g}"
        else:
            line += f"\t{score:.6g}\t{abs(math.log10(call.p_value)):.3f}\t-1\t{call.summit - call.start}"
        if self.kind == "bed" and (self.details or call.source):
            extras = [*extras, *(word(text) or "." for text in (call.source, call.match, ",".join(call.related)))]
        # UCSC takes only two columns beyond BED's own, so the second holds all that remain.
        return (" " if self.track_line else "\t").join([line, *extras]) + "\n"


def _gene_columns(calls: Calls, genes: Genes | None, contigs: Contigs) -> list[list[str]]:
    """Return each call's nearest gene, its distance, and the distance from the summit to the nearest TSS."""
    if not genes or not calls:
        return [[] for _ in calls]
    places = np.array([(call.start, call.end, call.summit) for call in calls])
    starts, ends, summits = places.T + np.array([contigs.find(call.contig) for call in calls]) * SPACING
    columns = *genes.nearest(Intervals(starts, ends)), genes.distances_to_starts(summits).tolist()
    return [[word(name), str(distance), str(to_start)] for name, distance, to_start in zip(*columns, strict=True)]


@dataclass(frozen=True)
class SignalFile(FileSink):
    """Each window's probability on its central bin. A file of several targets holds the highest."""

    kind: Format = "bigWig"
    track_line: bool = False
    needs_windows: ClassVar[bool] = True

    def paths(self, card: Card) -> list[str]:
        return [path for path, _ in _files(self.path, card)]

    @contextmanager
    def open(self, run: Run) -> Iterator[Add]:
        with ExitStack() as stack:
            writers = []
            for path, columns in _files(self.path, run.card):
                if self.kind == "bigWig":
                    opened = open_bigwig(path, run.contigs)
                else:
                    opened = open_bedgraph(path, run.contigs, _track_line(self.kind, run, columns) * self.track_line)
                writers.append((stack.enter_context(opened), columns))

            def add(batch: Batch) -> None:
                if chunk := batch.chunk:
                    bins = chunk.bins(run.stride)
                    for write, columns in writers:
                        write(bins, chunk.scores[:, columns].max(1))

            yield add


@dataclass(frozen=True)
class TableFile(FileSink):
    """Rows of scores, as tab- or comma-separated text or as AnnData."""

    kind: Format = "table"

    def __post_init__(self) -> None:
        if TEMPLATE in self.path:
            raise OptionError(f"{self.path}: a table holds all targets, so its name takes no {TEMPLATE}")

    @contextmanager
    def open(self, run: Run) -> Iterator[Add]:
        if self.kind == "h5ad":
            importlib.import_module("anndata")
            memory = Memory()
            with atomic(self.path) as file, memory.open(run) as keep:
                yield keep
                assert memory.scores is not None
                _write_h5ad(memory.scores, file)
            return
        is_started = False

        def add(batch: Batch) -> None:
            nonlocal is_started
            if batch.scores is not None:
                # The header waits for the first batch, so that an input of the wrong kind prints nothing.
                scores = batch.scores
                write(table_text(scores.rows, scores.targets, scores, self.kind == "csv", not is_started, scores.notes))
                is_started = True

        with open_text(self.path) as write:
            yield add


def _write_h5ad(scores: Scores, file: IO[bytes]) -> None:
    import anndata
    import h5py

    with h5py.File(file, "w") as store:
        anndata.io.write_elem(store, "/", scores.to_anndata())
