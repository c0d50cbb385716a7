"""Send a stream of chunks to the files that were asked for. A scan and a merge both end here."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

import msgspec
import numpy as np

from cisscan.scanner.core.card import Card, Target
from cisscan.scanner.core.contigs import Contigs
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.engine import calls
from cisscan.scanner.engine.call_lines import SIGNALS, CallLines, Format, format_of, track_line
from cisscan.scanner.engine.journal import chunk_line, to_line
from cisscan.scanner.engine.scan import Scanned
from cisscan.scanner.formats.genes import read_genes
from cisscan.scanner.formats.signal_output import open_signal_output
from cisscan.scanner.formats.text import open_text

TEMPLATE = "{target}"


class Header(msgspec.Struct, frozen=True):
    """What the chunks of a scan mean. It is the first line of a shard."""

    fingerprint: str
    card: Card
    model: str
    columns: list[int]
    lengths: dict[str, int]
    stride: int
    top: int | None
    has_scores: bool
    shard: tuple[int, int] | None
    bases: int

    @property
    def targets(self) -> list[Target]:
        return [self.card.targets[column] for column in self.columns]


@dataclass(frozen=True)
class Outputs:
    output: str = "-"
    format: Format | None = None
    signal: str | None = None
    genes: str | None = None
    track_line: bool = False

    def __post_init__(self) -> None:
        if self.signal and format_of(self.signal) not in SIGNALS:
            raise OptionError(f"{self.signal}: --signal writes .bw or .bedGraph; end the name with one of those")
        if self.genes and self.track_line and self.kind == "narrowPeak":
            raise OptionError("UCSC takes no extra columns in narrowPeak; write BED, or drop --genes or --track-line")

    @property
    def kind(self) -> Format:
        return self.format or format_of(self.output) or "bed"

    def signals(self, names: list[str]) -> list[tuple[str, Format, slice]]:
        """Each signal file, with the targets whose highest score it shows."""
        wanted = [(self.output, self.kind)] if self.kind in SIGNALS else []
        wanted += [(self.signal, format_of(self.signal) or "bigWig")] if self.signal else []
        files = [(path, kind, slice(None)) for path, kind in wanted if TEMPLATE not in path]
        return files + [
            (path.replace(TEMPLATE, re.sub(r"[^\w-]", "_", name)), kind, slice(column, column + 1))
            for path, kind in wanted
            if TEMPLATE in path
            for column, name in enumerate(names)
        ]

    def paths(self, names: list[str]) -> list[str]:
        return ([] if self.kind in SIGNALS else [self.output]) + [path for path, _, _ in self.signals(names)]


@dataclass
class Tally:
    bases: int = 0
    calls: int = 0
    on_chunk: list[Callable[[Scanned], object]] = field(default_factory=list)
    on_calls: list[Callable[[np.ndarray], object]] = field(default_factory=list)


def deliver(header: Header, contigs: Contigs, chunks: Iterable[Scanned], outputs: Outputs, tally: Tally) -> None:
    """Write every output. None takes its name until all chunks have come."""
    targets = header.targets
    names = [target.name for target in targets]
    genes = read_genes(outputs.genes, contigs) if outputs.genes else None

    def heading(kind: Format, columns: slice) -> str:
        title = " ".join([f"{header.card.task}scan", *(names[columns] if len(names[columns]) == 1 else [])])
        wanted = outputs.track_line and kind != "bigWig"
        return track_line(kind, title + " score" * (kind == "bedGraph"), f"{title}, {header.model}") if wanted else ""

    with ExitStack() as stack:
        write = stack.enter_context(open_text(outputs.output)) if outputs.kind not in SIGNALS else lambda text: None
        signals = [
            (stack.enter_context(open_signal_output(path, kind, contigs, heading(kind, columns))), columns)
            for path, kind, columns in outputs.signals(names)
        ]
        write(heading(outputs.kind, slice(None)) + (to_line(header).decode() if header.shard else ""))

        def each_chunk() -> Iterator[tuple[np.ndarray, int]]:
            for chunk in chunks:
                for add, columns in signals:
                    add(chunk.bins(header.stride), chunk.scores[:, columns].max(1))
                if header.shard:
                    write(chunk_line(chunk).decode())
                for observe in tally.on_chunk:
                    observe(chunk)
                tally.bases += chunk.pieces.bases
                yield chunk.calls, int(chunk.pieces.ends[-1]) - header.card.geometry.footprint - header.stride

        lines = CallLines(outputs.kind, contigs, targets, genes, outputs.track_line)
        finished = calls.finish(each_chunk())
        for batch in calls.best(finished, header.top) if header.top else finished:
            write(lines(batch))
            tally.calls += len(batch)
            for notice in tally.on_calls:
                notice(batch)
