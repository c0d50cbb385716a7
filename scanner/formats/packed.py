"""Genomes at two bits a base: the index of a UCSC 2bit file, and FASTA packed in the same way."""

import os
import struct
from dataclasses import dataclass
from typing import IO

import msgspec
import numpy as np

from cisscan.scanner.core.dna import UNKNOWN
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.fasta import BLOCK, name_of, read_pieces
from cisscan.scanner.formats.files import StrPath


@dataclass(frozen=True)
class Index:
    """Where things lie in a packed file, counted in bases from its start, four to a byte."""

    names: list[str]
    spans: Intervals
    unknown: Intervals
    alphabet: str


def index_2bit(file: IO[bytes], path: StrPath) -> Index:
    size = os.fstat(file.fileno()).st_size
    order = "<" if file.read(4) == b"\x43\x27\x41\x1a" else ">"
    damaged = InputError(f"{path}: the 2bit file is truncated or damaged; fetch it again")

    def numbers(count: int, kind: str = "u4") -> np.ndarray:
        wanted = count * np.dtype(kind).itemsize
        if file.tell() + wanted > size:
            raise damaged
        return np.frombuffer(file.read(wanted), order + kind).astype(np.int64)

    version, count, _ = numbers(3)
    names, offsets = [], []
    for _ in range(count):
        names.append(file.read(numbers(1, "u1")[0]).decode(errors="replace"))
        offsets.append(int(numbers(1, "u8" if version else "u4")[0]))
    starts, ends, unknown = [], [], []
    for offset in offsets:
        if not 0 <= offset <= size:
            raise damaged
        file.seek(offset)
        length, runs = numbers(2).tolist()
        run_starts, run_lengths = numbers(2 * runs).reshape(2, -1)
        masked = int(numbers(1)[0])
        start = 4 * (file.tell() + 8 * masked + 4)
        if start + length > 4 * size:
            raise damaged
        starts.append(start)
        ends.append(start + length)
        unknown.append(Intervals(run_starts, run_starts + run_lengths).shifted(start))
    return Index(names, Intervals.of(starts, ends), Intervals.join(*unknown).merged(), "TCAG")


def pack_fasta(path: StrPath, file: IO[bytes]) -> None:
    """Write a FASTA file's bases, packed, and then the index that `index_packed` reads."""
    names: list[str] = []
    starts: list[int] = []
    unknown: list[Intervals] = []
    pending, written = bytearray(), 0

    def flush() -> None:
        nonlocal pending, written
        whole = len(pending) // 4 * 4
        codes = np.frombuffer(pending, np.uint8, whole)
        if UNKNOWN in pending:
            unknown.append(Intervals.where(codes == UNKNOWN).shifted(written))
        # The product gathers a word's four two-bit codes in its top byte, the first base highest.
        file.write((((codes.view("<u4") & 0x03030303) * np.uint32(0x40100401)) >> 24).astype(np.uint8).tobytes())
        pending, written = pending[whole:], written + whole

    for piece in read_pieces(path):
        if isinstance(piece, str):
            names.append(name_of(piece))
            starts.append(written + len(pending))
            continue
        pending += piece
        if len(pending) >= BLOCK // 2:
            flush()
    starts.append(written + len(pending))
    pending += bytes(3)
    flush()
    runs = Intervals.join(*unknown).merged()
    index = msgspec.msgpack.encode((names, starts, runs.starts.tobytes(), runs.ends.tobytes()))
    file.write(index + struct.pack("<Q", len(index)))
    file.flush()


def index_packed(file: IO[bytes]) -> Index:
    file.seek(-8, os.SEEK_END)
    (size,) = struct.unpack("<Q", file.read(8))
    file.seek(-8 - size, os.SEEK_END)
    names, starts, *runs = msgspec.msgpack.decode(file.read(size))
    unknown = Intervals(*(np.frombuffer(edges, np.int64) for edges in runs))
    return Index(names, Intervals.of(starts[:-1], starts[1:]), unknown, "ACGT")
