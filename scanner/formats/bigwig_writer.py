"""Write bigWig as a stream, in bounded memory."""

import math
import struct
import tempfile
import weakref
from itertools import pairwise
from typing import IO

import numpy as np
from isal import isal_zlib

from cisscan.scanner.core.contigs import Contigs, locate
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.steps import Steps
from cisscan.scanner.formats.bbi import (
    BIGWIG_MARK,
    BLOCK,
    BRANCH,
    CONTIG_TREE,
    CONTIG_TREE_MARK,
    HEADER,
    INDEX,
    INDEX_MARK,
    NODE,
)
from cisscan.scanner.formats.bigwig import BEDGRAPH, FIXED_STEP, SECTION

ITEMS = 1024
"""Values in a block."""
BATCH = 64 * ITEMS
"""Values are encoded in batches of one size, so that the file's bytes do not depend on how they were handed over."""
FAN = 256
ZOOMS = tuple(512 * 4**level for level in range(8))
"""The bases that one record of each zoom level sums up."""

_ZOOM_HEADER = struct.Struct("<I4xQQ")
_SUMMARY = struct.Struct("<Qdddd")


class BigWigWriter:
    """Call `add` with intervals in order of position, and then `finish`."""

    def __init__(self, file: IO[bytes], contigs: Contigs) -> None:
        self._file, self._pending = file, Steps(Intervals.of(), np.zeros(0, np.float32))
        self._zooms = [size for size in ZOOMS if size <= max(contigs.lengths.max(initial=0), ZOOMS[0])]
        # Each zoom level must lie in one piece, so its blocks wait in a temporary file.
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._blocks: list[list[tuple[int, ...]]] = [[] for _ in range(1 + len(self._zooms))]
        self._records = [0] * len(self._zooms)
        self._summary = [0, math.inf, -math.inf, 0.0, 0.0]
        self._summary_at = HEADER.size + _ZOOM_HEADER.size * len(self._zooms)
        file.write(bytes(self._summary_at + _SUMMARY.size))
        self._write_contigs(contigs)
        self._data_at = file.tell()
        file.write(bytes(8))

    def add(self, spans: Intervals, values: np.ndarray) -> None:
        pending = self._pending
        pending = Steps(Intervals.join(pending.spans, spans), np.concatenate([pending.values, values], dtype="<f4"))
        while len(pending.values) >= BATCH:
            self._encode(pending[:BATCH])
            pending = pending[BATCH:]
        self._pending = pending

    def finish(self) -> None:
        file = self._file
        if len(self._pending.values):
            self._encode(self._pending)
        index_at, zoom_headers = self._write_index(self._blocks[0]), b""
        for size, records, blocks in zip(self._zooms, self._records, self._blocks[1:], strict=True):
            data_at, moved = file.tell(), []
            file.write(struct.pack("<I", records))
            for *place, offset, length in blocks:
                moved.append((*place, file.tell(), length))
                self._spool.seek(offset)
                file.write(self._spool.read(length))
            zoom_headers += _ZOOM_HEADER.pack(size, data_at, self._write_index(moved))
        file.write(BIGWIG_MARK)
        file.seek(0)
        offsets = self._summary_at + _SUMMARY.size, self._data_at, index_at
        file.write(HEADER.pack(BIGWIG_MARK, 4, len(self._zooms), *offsets, 0, 0, 0, self._summary_at, 32 * ITEMS, 0))
        file.write(zoom_headers + _SUMMARY.pack(*(self._summary if self._summary[0] else [0] * 5)))
        file.seek(self._data_at)
        file.write(struct.pack("<Q", len(self._blocks[0])))
        file.flush()

    def _encode(self, steps: Steps) -> None:
        (contigs, starts), widths = locate(steps.spans.starts), steps.spans.lengths
        words = np.stack([starts, starts + widths, steps.values.view("<u4")], 1).astype("<u4")
        breaks = np.cumsum(np.r_[0, (starts[1:] != words[:-1, 1]) | (widths[1:] != widths[:-1])])
        firsts = np.union1d(np.flatnonzero(np.diff(contigs)) + 1, np.arange(0, len(words), ITEMS)).tolist()
        for first, last in pairwise([*firsts, len(words)]):
            contig, start, end = int(contigs[first]), int(starts[first]), int(words[last - 1, 1])
            step = int(widths[first]) if breaks[first] == breaks[last - 1] else 0
            head = SECTION.pack(contig, start, end, step, step, FIXED_STEP if step else BEDGRAPH, last - first)
            body = words[first:last, 2] if step else words[first:last]
            self._blocks[0].append((contig, start, contig, end, *_append(self._file, head + body.tobytes())))
        values = steps.values.astype(float)
        spans, sums = steps.spans, [widths, values, values, values * widths, values * values * widths]
        merges = np.add, np.minimum, np.maximum, np.add, np.add
        self._summary = [f(f.reduce(new), old) for f, new, old in zip(merges, sums, self._summary, strict=True)]
        for level, size in enumerate(self._zooms):
            firsts = np.flatnonzero(np.diff(spans.starts // size, prepend=-1))
            spans = Intervals(spans.starts[firsts], np.maximum.reduceat(spans.ends, firsts))
            sums = [merge.reduceat(each, firsts) for merge, each in zip(merges, sums, strict=True)]
            self._encode_zoom(level, spans, sums)

    def _encode_zoom(self, level: int, spans: Intervals, sums: list[np.ndarray]) -> None:
        contigs, starts = locate(spans.starts)
        columns = [contigs, starts, starts + spans.lengths, sums[0], *(v.astype("<f4").view("<u4") for v in sums[1:])]
        records = np.stack(columns, 1).astype("<u4")
        self._records[level] += len(records)
        for at in range(0, len(records), ITEMS):
            block = records[at : at + ITEMS]
            place = *block[0, :2].tolist(), *block[-1, [0, 2]].tolist()
            self._blocks[1 + level].append((*place, *_append(self._spool, block.tobytes())))

    def _write_contigs(self, contigs: Contigs) -> None:
        names = np.array([name.encode() for name in contigs.names])
        leaves = np.rec.fromarrays(
            [names, np.arange(len(names)), contigs.lengths], dtype=[("name", names.dtype), ("id", "<u4"), ("n", "<u4")]
        )
        fan = min(len(names), FAN)
        self._file.write(CONTIG_TREE.pack(CONTIG_TREE_MARK, fan, names.itemsize, 8, len(names), 0))
        self._write_tree(leaves, np.dtype([("name", names.dtype), ("offset", "<u8")]), fan)

    def _write_index(self, blocks: list[tuple[int, ...]]) -> int:
        at, extent = self._file.tell(), (*blocks[0][:2], *blocks[-1][2:4]) if blocks else (0,) * 4
        self._file.write(INDEX.pack(INDEX_MARK, FAN, len(blocks), *extent, at, ITEMS, 0))
        self._write_tree(np.array(blocks, BLOCK), BRANCH, FAN)
        return at

    def _write_tree(self, leaves: np.ndarray, branch: np.dtype, fan: int) -> None:
        """Write the root first and the leaves last, with every node padded to `fan` items."""
        levels = [leaves]
        while len(below := levels[0]) > fan:
            firsts = np.arange(0, len(below), fan)
            above, lasts = np.zeros(len(firsts), branch), np.minimum(firsts + fan, len(below)) - 1
            for name in set(branch.names or ()) - {"offset"}:
                above[name] = below[name][lasts if name in ("last_contig", "end") else firsts]
            levels.insert(0, above)
        for depth, items in enumerate(levels, 1):
            nodes, size = range(0, max(len(items), 1), fan), NODE.size + fan * items.itemsize
            if depth < len(levels):
                children = np.arange(len(items)) * (NODE.size + fan * levels[depth].itemsize)
                items["offset"] = self._file.tell() + len(nodes) * size + children
            for at in nodes:
                node = items[at : at + fan]
                self._file.write((NODE.pack(depth == len(levels), len(node)) + node.tobytes()).ljust(size, b"\0"))


def _append(file: IO[bytes], block: bytes) -> tuple[int, int]:
    """Compress a block onto the end of a file, and return its offset and size."""
    return file.tell(), file.write(isal_zlib.compress(block, 1))
