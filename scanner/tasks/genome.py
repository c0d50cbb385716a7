"""Scan a genome or one region of it, and merge the shards of a scan."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from cisscan.scanner.core.card import STRIDE
from cisscan.scanner.core.contigs import SPACING, Contigs, locate
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.file_sinks import CALLS, SIGNALS, CallFile, Outputs
from cisscan.scanner.engine.journal import digest, open_journal, resumed
from cisscan.scanner.engine.results import RegionScan, Result, name_calls
from cisscan.scanner.engine.scan import Chunk, Scan, shard_of, with_progress
from cisscan.scanner.engine.shards import Header, header_of, read_shards
from cisscan.scanner.engine.sinks import TEMPLATE, Run, Sink, deliver, with_calls
from cisscan.scanner.formats.atomic import is_stream
from cisscan.scanner.formats.files import StrPath, stamp
from cisscan.scanner.inputs.regions import Region, RegionsLike, files_among, regions_of, select
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.model import Model
from cisscan.scanner.model.significance import Choice
from cisscan.scanner.tasks.inputs import Inputs, Options, check_sinks, check_source, listed, open_scan, sinks_for


def scan_genome(
    inputs: Inputs,
    options: Options = Options(),
    outputs: Outputs | None = None,
    *,
    choice: Choice | None = None,
    regions: RegionsLike = (),
    shard: tuple[int, int] | None = None,
    sinks: Sequence[Sink] = (),
) -> Result:
    """Scan a genome, or some regions of it, for calls. Without `outputs`, the result holds them.

    A scan to files resumes where the same job stopped. `shard=(i, n)` scans the i-th of n parts, for `merge_shards`.
    """
    sinks, memory = sinks_for(outputs, (*CALLS, *SIGNALS), sinks)
    reads = [outputs and outputs.genes, *files_among(regions)]
    with open_scan(inputs, options, choice, sinks, reads) as (scan, source), ExitStack() as stack:
        stretches = select(source, regions)
        header = header_of(scan, source, stretches, any(sink.needs_windows for sink in sinks), shard)
        if shard:
            if not isinstance(sinks[0], CallFile) or TEMPLATE in sinks[0].path:
                raise OptionError("a shard's -o is one BED or narrowPeak; add --signal to keep its scores for `merge`")
            sinks[0] = replace(sinks[0], shard=header)
        run, chunks = Run.of(scan, source, stretches), _chunks(scan, source, stretches, header, sinks, stack)
        counts = deliver(run, with_calls(run, chunks, scan.choice), sinks)
    return Result(scan.model, {"bases": counts["bases"], "calls": counts["calls"]}, memory.calls)


def _chunks(
    scan: Scan, source: Source, stretches: Intervals, header: Header, sinks: Sequence[Sink], stack: ExitStack
) -> Iterator[Chunk]:
    """Return the scan's chunks. If all outputs are files, a journal beside the first keeps the work done."""
    index, count = header.shard or (1, 1)
    plan = scan.plan(shard_of(stretches, index, count, scan.stride))

    def scanned(planned: Iterable[Intervals]) -> Iterator[Chunk]:
        for chunk in scan.over(source, stretches, planned):
            yield chunk if header.has_scores else replace(chunk, scores=chunk.scores[:0])

    paths, chunks = [path for sink in sinks for path in sink.paths(scan.card)], scanned(plan)
    if paths and not any(map(is_stream, paths)):
        job = digest(header, scan.model.device[:4], [stamp(path) for path in source.manifest.files])
        chunks = resumed(stack.enter_context(open_journal(paths[0])), job, plan, scanned)
    return with_progress(chunks, header.bases)


def merge_shards(parts: Sequence[StrPath], outputs: Outputs | None = None) -> Result:
    """Join the outputs of a sharded scan, given in any order, into what one run would have given."""
    sinks, memory = sinks_for(outputs, (*CALLS, *SIGNALS), ())
    header, chunks = read_shards([os.fspath(part) for part in parts])
    if any(sink.needs_windows for sink in sinks) and not header.has_scores:
        raise OptionError("these shards hold no window scores; scan each with --signal")
    check_sinks(sinks, header.card, [*parts, outputs and outputs.genes])
    run = Run(header.card, header.model, header.stride, contigs=Contigs(header.lengths))
    counts = deliver(run, with_calls(run, chunks, header.choice), sinks)
    return Result(None, {"shards": len(parts), "bases": counts["bases"], "calls": counts["calls"]}, memory.calls)


def scan_region(
    model: Model,
    source: Source,
    region: Region,
    *,
    targets: Sequence[str] = (),
    stride: int = STRIDE,
    choice: Choice | None = None,
) -> RegionScan:
    """Scan a contig, a `contig:first-last` counted from 1, or a `(contig, start, end)` counted from 0."""
    check_source(model, source)
    scan, span = Scan(model, stride, listed(targets), choice), regions_of([region], source.contigs).spans
    if len(span) != 1:
        raise OptionError(f"scan_region takes one region, but {region} holds {len(span)}; use scan_genome")
    (index,), _ = locate(span.starts)
    bins, scores, calls = scan.gather(source, source.allowed.within(span))
    bins, named = (
        bins.shifted(-index * SPACING),
        name_calls(calls, source.contigs, scan.targets, scan.choice.each_target),
    )
    return RegionScan(source.contigs.names[index], scan.card.names, bins.starts, bins.ends, scores, named)
