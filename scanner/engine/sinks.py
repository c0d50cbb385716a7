"""Sinks: everything that a job writes or keeps takes its results through one protocol."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np

from cisscan.scanner.core.card import Card
from cisscan.scanner.core.contigs import Contigs
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.calls import CallMerger
from cisscan.scanner.engine.results import Calls, Scores, name_calls
from cisscan.scanner.engine.scan import Chunk, Scan
from cisscan.scanner.formats.files import StrPath, shown
from cisscan.scanner.formats.variants import Variant
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.significance import Choice

TEMPLATE = "{target}"


@dataclass(frozen=True)
class Batch:
    """The next part of a job's results. A field is empty or None if the job has nothing of that kind."""

    calls: Calls = field(default_factory=Calls)
    """Finished calls, in order."""
    chunk: Chunk | None = None
    """A genome scan's windows."""
    scores: Scores | None = None
    """Records, regions or alleles."""
    lines: Sequence[str | Variant] = ()
    """The lines of the VCF that the alleles came from."""


@dataclass(frozen=True)
class Run:
    """What the batches are about."""

    card: Card
    model: str
    stride: int
    inputs: dict[str, str] = field(default_factory=dict)
    contigs: Contigs = field(default_factory=lambda: Contigs({}))
    scan: Scan | None = None
    source: Source | None = None
    stretches: Intervals = field(default_factory=Intervals.of)

    @classmethod
    def of(
        cls, scan: Scan, source: Source | None = None, stretches: Intervals | None = None, **inputs: StrPath
    ) -> "Run":
        named = {name: shown(path) for name, path in inputs.items()}
        run = cls(scan.card, scan.model.file.path.name, scan.stride, named, scan=scan)
        if not source:
            return run
        paths = {"genome": source.manifest.genome, "exclude": source.manifest.exclude}
        paths |= {f"track {track.entry.name} ({track.entry.assay})": track.entry.path for track in source.tracks}
        named |= {name: shown(path) for name, path in paths.items() if path}
        return replace(run, contigs=source.contigs, source=source, stretches=stretches or Intervals.of())


Add = Callable[[Batch], object]


class Sink(Protocol):
    @property
    def needs_windows(self) -> bool:
        """Whether it reads a genome scan's window scores, which a journal must then keep."""

    def paths(self, card: Card) -> list[str]:
        """Return the files that it will write."""

    def open(self, run: Run) -> AbstractContextManager[Add]:
        """Open it. Its files take their names when the block ends without an error."""


def deliver(run: Run, batches: Iterable[Batch], sinks: Sequence[Sink]) -> Counter[str]:
    """Hand every batch to each sink, and return how much went by."""
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        adders = [stack.enter_context(sink.open(run)) for sink in sinks]
        for batch in batches:
            for add in adders:
                add(batch)
            rows = 0 if batch.scores is None else len(batch.scores)
            counts.update(bases=batch.chunk.pieces.bases if batch.chunk else 0, rows=rows, calls=len(batch.calls))
    return counts


def with_calls(run: Run, chunks: Iterable[Chunk], choice: Choice) -> Iterator[Batch]:
    """Yield each chunk with the calls that it completes."""
    merger, reach = CallMerger(choice.top), run.card.geometry.footprint + run.stride
    named = partial(name_calls, contigs=run.contigs, targets=run.card.targets, each_target=choice.each_target)
    for chunk in chunks:
        yield Batch(named(merger.add(chunk.calls, int(chunk.pieces.ends[-1]) - reach)), chunk)
    yield Batch(named(merger.finish()))


class Memory:
    """A sink that keeps the calls and scores."""

    needs_windows = False

    def __init__(self) -> None:
        self.calls: Calls | None = None
        self._scores: list[Scores] = []

    def paths(self, card: Card) -> list[str]:
        return []

    @contextmanager
    def open(self, run: Run) -> Iterator[Add]:
        calls = self.calls = Calls()

        def add(batch: Batch) -> None:
            calls.extend(batch.calls)
            self._scores += [] if batch.scores is None else [batch.scores]

        yield add

    @property
    def scores(self) -> Scores | None:
        if not (parts := self._scores):
            return None

        def joined(tables: list[dict[str, Sequence[Any]]]) -> dict[str, Sequence[Any]]:
            return {key: [value for table in tables for value in table[key]] for key in tables[0]}

        rows, notes = joined([part.rows for part in parts]), joined([part.notes for part in parts])
        return Scores.of(np.concatenate(parts), rows, parts[0].targets, notes)


@dataclass(frozen=True)
class FileSink:
    """A sink that writes one file."""

    path: str
    needs_windows: ClassVar[bool] = False

    def paths(self, card: Card) -> list[str]:
        return [self.path]
