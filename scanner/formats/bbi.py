"""The container that bigWig and bigBed share: a header, a contig tree, and compressed blocks under an R-tree.

Kent et al. 2010, Bioinformatics 26:2204, gives the layout. docs/architecture.md says why no library reads it for us.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
from isal import isal_zlib

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.ranges import Ranges, open_ranges

BIGWIG_MARK, BIGBED_MARK = b"\x26\xfc\x8f\x88", b"\xeb\xf2\x89\x87"
CONTIG_TREE_MARK, INDEX_MARK = 0x78CA8C91, 0x2468ACE0

HEADER = struct.Struct("<4sHHQQQHHQQIQ")
CONTIG_TREE = struct.Struct("<IIIIQQ")
INDEX = struct.Struct("<IIQIIIIQII")
NODE = struct.Struct("<BxH")
_BRANCH_FIELDS = [("first_contig", "<u4"), ("start", "<u4"), ("last_contig", "<u4"), ("end", "<u4"), ("offset", "<u8")]
BRANCH = np.dtype(_BRANCH_FIELDS)
BLOCK = np.dtype([*_BRANCH_FIELDS, ("size", "<u8")])

READ_BYTES = 1 << 18
"""Neighbouring blocks are read together, about this much at a time."""
MAX_BLOCK = 1 << 27
MAX_DEPTH = 32


class Bbi:
    """An open bigWig or bigBed. Positions are on the file's own number line, where contigs go by their ids."""

    def __init__(self, file: Ranges) -> None:
        self.file, self.name = file, file.name
        with self.checking():
            mark, version, _, contigs, _, index, *_, self._largest, _ = HEADER.unpack(file.read(0, HEADER.size))
            self.is_bigwig = mark == BIGWIG_MARK
            if version >= 4 and file.read(file.size - 4, 4) != mark:
                raise ValueError("the closing mark is missing")
            _, fan, width, _, count, _ = CONTIG_TREE.unpack(file.read(contigs, CONTIG_TREE.size))
            key = ("name", f"S{width}")
            branch, leaf = np.dtype([key, ("offset", "<u8")]), np.dtype([key, ("id", "<u4"), ("length", "<u4")])
            rows = np.sort(self._leaves(contigs + CONTIG_TREE.size, fan, branch, leaf), order="id")
            self.names = [name.decode(errors="replace") for name in rows["name"].tolist()]
            self.lengths = rows["length"].astype(np.int64)
            mark, fan, count, *_ = INDEX.unpack(file.read(index, INDEX.size)) if index else (INDEX_MARK, 0, 0)
            self.blocks = self._leaves(index + INDEX.size, fan, BRANCH, BLOCK) if count else np.zeros(0, BLOCK)
            is_sound = mark == INDEX_MARK and np.array_equal(rows["id"], np.arange(len(rows)))
            contig_ids = np.maximum(self.blocks["first_contig"], self.blocks["last_contig"])
            if not is_sound or (contig_ids >= len(rows)).any() or (self.blocks["size"] > MAX_BLOCK).any():
                raise ValueError("the index is damaged")

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Report any failure to parse as a damaged file."""
        try:
            yield
        except (struct.error, ValueError, TypeError, LookupError, OverflowError, isal_zlib.error):  # type: ignore[misc]
            raise InputError(f"{self.name}: the file is truncated or damaged; fetch it again") from None

    def _leaves(self, root: int, fan: int, branch: np.dtype, leaf: np.dtype) -> np.ndarray:
        """Walk a tree level by level. A level's nodes lie together, so each level is one read."""
        offsets = [root]
        for _ in range(MAX_DEPTH):
            first = min(offsets)
            data = self.file.read(first, max(offsets) - first + NODE.size + min(fan, 0xFFFF) * leaf.itemsize)
            nodes = [(at - first + NODE.size, *NODE.unpack_from(data, at - first)) for at in offsets]
            items = np.concatenate(
                [np.frombuffer(data, leaf if is_leaf else branch, n, at) for at, is_leaf, n in nodes]
            )
            if items.dtype == leaf:
                return items
            offsets = list(dict.fromkeys(items["offset"].tolist()))
        raise ValueError("the tree has a cycle")

    def groups(self, blocks: np.ndarray) -> list[np.ndarray]:
        """Split blocks into groups that are each one read."""
        offsets = blocks["offset"].astype(np.int64) // READ_BYTES
        return np.split(blocks, np.flatnonzero(np.diff(offsets)) + 1) if len(blocks) else []

    def unpack(self, group: np.ndarray) -> Iterator[bytes]:
        """Yield the decompressed bytes of each block of a group."""
        places = group[["offset", "size"]].tolist()
        first = min(places)[0]
        data = memoryview(self.file.read(first, sum(max(places)) - first))
        for offset, size in places:
            block = data[offset - first : offset - first + size]
            if self._largest:
                inflater = isal_zlib.decompressobj()
                block = memoryview(inflater.decompress(block, MAX_BLOCK))
                if not inflater.eof:
                    raise ValueError("a block is cut short")
            yield bytes(block)


def read_bigbed(path: StrPath) -> Iterator[str]:
    """Yield a bigBed's records as lines of BED."""
    file = Bbi(open_ranges(path))
    with file.checking():
        for block in chain.from_iterable(map(file.unpack, file.groups(file.blocks))):
            at = 0
            while at < len(block):
                (contig, start, end), stop = struct.unpack_from("<III", block, at), block.index(0, at + 12)
                yield f"{file.names[contig]}\t{start}\t{end}\t{block[at + 12 : stop].decode(errors='replace')}"
                at = stop + 1
