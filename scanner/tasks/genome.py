"""A whole scan to files: resumable, and divisible into shards."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from tqdm import tqdm

from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.call_lines import SIGNALS
from cisscan.scanner.engine.journal import digest, open_journal, resumed
from cisscan.scanner.engine.outputs import Header, Outputs, Tally, deliver
from cisscan.scanner.engine.scan import Scan, Scanned, shard_of
from cisscan.scanner.formats.atomic import is_stream, remove_drafts
from cisscan.scanner.formats.files import stamp
from cisscan.scanner.inputs.source import Source


def describe(
    scan: Scan, source: Source, stretches: Intervals, has_scores: bool, shard: tuple[int, int] | None
) -> Header:
    """The fingerprint goes by content: shards may run on copies of the inputs, and on processors that round apart."""
    model, lengths = scan.model, dict(zip(source.contigs.names, source.contigs.lengths.tolist(), strict=True))
    tracks = [
        (track.entry.name, track.entry.assay, os.path.getsize(path), f"{signal.typical:.6g}")
        for track in source.tracks
        for path, signal in ((track.entry.path, track.signal), (track.entry.control, track.control))
        if path and signal
    ]
    data = lengths, source.genome.checksum() if shard else 0, source.allowed, stretches, tracks
    options = model.file.digest, model.variant, scan.stride, scan.columns, scan.choice, has_scores
    bases = (shard_of(stretches, *shard, scan.stride) if shard else stretches).bases
    return Header(
        digest(data, options), scan.card, model.file.path.name, scan.columns, lengths,
        scan.stride, scan.choice.top, has_scores, shard, bases,
    )  # fmt: skip


def scan_to_files(
    header: Header, scan: Scan, source: Source, stretches: Intervals, outputs: Outputs, tally: Tally
) -> None:
    if header.shard and outputs.kind in SIGNALS:
        raise OptionError("a shard's -o must be BED or narrowPeak; add --signal to keep its scores for `merge`")
    plan = scan.plan(shard_of(stretches, *header.shard, scan.stride) if header.shard else stretches)

    def run(planned: Iterable[Intervals]) -> Iterator[Scanned]:
        for chunk in scan.over(source, stretches, planned):
            yield chunk if header.has_scores else replace(chunk, scores=chunk.scores[:0])

    with ExitStack() as stack:
        chunks, paths = run(plan), outputs.paths([target.name for target in scan.targets])
        if not any(map(is_stream, paths)):
            journal = stack.enter_context(open_journal(paths[0]))
            for path in paths:
                remove_drafts(path)
            job = digest(header, scan.model.device[:4], [stamp(path) for path in source.manifest.files])
            chunks = resumed(journal, job, plan, run)
        bar = stack.enter_context(tqdm(total=header.bases, unit="b", unit_scale=True, leave=False, disable=None))
        tally.on_chunk.append(lambda chunk: bar.update(chunk.pieces.bases))
        deliver(header, source.contigs, chunks, outputs, tally)
