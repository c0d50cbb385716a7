"""Turn reads into coverage, in bounded memory and from any order of reads."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import IO, Literal

import numpy as np
from tqdm import tqdm

from cisscan.scanner.core.contigs import MAX_LENGTH, SPACING, Contigs
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.steps import Steps
from cisscan.scanner.formats.bigwig_writer import BigWigWriter
from cisscan.scanner.formats.reads import MAX_FRAGMENT, ReadFile

BIN = 16
CUT_SITE = 100
"""The bases that a cut site covers."""
FRAGMENT = 200
"""The length of a ChIP fragment whose read has no mate."""
CONTROL = 1000
"""The bases that each read of a control covers. A control stands for the local background, so it is smoothed."""
TILE = 1 << 22
"""Reads are sorted into tiles of this many bases in a temporary file, and each tile is then counted alone."""

Style = Literal["cut sites", "fragments", "control"]


def write_coverage(reads: ReadFile, style: Style, file: IO[bytes]) -> None:
    """Write a bigWig of the number of cut sites or fragments that touch each 16-base bin."""
    tiles: dict[int, list[tuple[int, int]]] = defaultdict(list)
    reach: dict[int, int] = {}
    with tempfile.TemporaryFile() as spool:
        with tqdm(unit=" reads", unit_scale=True, leave=False, disable=None) as bar:
            for batch in reads:
                order = np.argsort(batch.ends, kind="stable")
                ends = batch.ends[order]
                packed = ends % TILE << 13 | batch.fragments[order] << 1 | batch.reverse[order]
                for first, last in pairwise(np.flatnonzero(np.diff(ends // TILE, prepend=-1, append=-1)).tolist()):
                    tiles[int(ends[first] // TILE)].append((spool.tell(), spool.write(packed[first:last].tobytes())))
                    contig, end = divmod(int(ends[last - 1]), SPACING)
                    reach[contig] = max(reach.get(contig, 0), end + 1)
                bar.update(len(ends))
        spool.flush()
        lengths = reads.lengths or [reach.get(contig, 1) + CONTROL // 2 for contig in range(len(reads.contigs))]
        contigs = Contigs(dict(zip(reads.contigs, lengths, strict=True)))
        writer = BigWigWriter(file, contigs)
        by_contig = defaultdict(list)
        for tile in sorted(tiles):
            by_contig[reads.contigs[tile * TILE // SPACING]].append(tile)
        for index, name in enumerate(contigs.names):
            parts = (_covered(spool, tile, tiles[tile], style, reads.has_duplicates) for tile in by_contig[name])
            for steps in _depths(parts, int(contigs.lengths[index])):
                writer.add(steps.spans.shifted(index * SPACING), steps.values)
        writer.finish()


def _covered(
    spool: IO[bytes], tile: int, places: list[tuple[int, int]], style: Style, has_duplicates: bool
) -> tuple[Intervals, int]:
    """Return what each read of a tile covers on its contig, and the base before which later tiles cover nothing."""
    packed = np.sort(np.frombuffer(b"".join(os.pread(spool.fileno(), size, at) for at, size in places), np.int64))
    if has_duplicates:
        packed = packed[np.diff(packed, prepend=-1) != 0]
    origin = tile * TILE % SPACING
    ends, fragments, reverse = origin + (packed >> 13), packed >> 1 & 0xFFF, packed & 1 > 0
    if style == "fragments":
        lengths = np.where(fragments, fragments, FRAGMENT)
        starts = np.where(reverse, ends + 1 - lengths, ends)
        spans = Intervals(starts, starts + lengths)[reverse | (fragments == 0)]
    else:
        spans = Intervals(ends, ends).widened((CUT_SITE if style == "cut sites" else CONTROL) // 2)
    return spans, origin + TILE - MAX_FRAGMENT


def _depths(parts: Iterable[tuple[Intervals, int]], length: int) -> Iterator[Steps]:
    """Count a contig's intervals by bin. Those that reach into the next tile's bins are carried over."""
    carried, done = Intervals.of(), 0
    for spans, frontier in chain(parts, [(Intervals.of(), MAX_LENGTH)]):
        bins = Intervals.join(carried, Intervals(spans.starts // BIN, -(-spans.ends // BIN)))
        first = max(int(bins.starts.min(initial=frontier)), done)
        done = min(frontier // BIN, int(bins.ends.max(initial=done)), -(-length // BIN))
        if done > first:
            opened, closed = (
                np.bincount(at.clip(first, done) - first, minlength=done - first + 1) for at in (bins.starts, bins.ends)
            )
            starts, depths = np.arange(first, done) * BIN, np.cumsum(opened - closed)[:-1].astype(np.float32)
            yield Steps(Intervals(starts, np.minimum(starts + BIN, length)), depths)[depths > 0].joined()
        carried = bins[bins.ends > done]
