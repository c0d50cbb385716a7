"""A scan's chunks as lines of text. Beside an output they let a killed scan go on; in a shard's they let it merge.

Every line is a `#` comment, so a shard's output is still valid BED.
"""

import base64
import binascii
import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
from isal import isal_zlib

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.calls import CALL
from cisscan.scanner.engine.scan import Chunk
from cisscan.scanner.formats.atomic import lock
from cisscan.scanner.formats.files import StrPath

MARK = b"#cisscan "
MAX_ENTRY = 1 << 28

log = logging.getLogger("cisscan")


def digest(*things: object) -> str:
    """Hash this release's version together with values, arrays among them."""
    encoded = msgspec.msgpack.encode((version("cisscan"), things), enc_hook=lambda array: array.tobytes())
    return hashlib.sha256(encoded).hexdigest()


def to_line(value: object) -> bytes:
    packed = msgspec.msgpack.encode(value)
    return MARK + base64.b64encode(isal_zlib.crc32(packed).to_bytes(4) + packed) + b"\n"


def read_entries(file: IO[bytes]) -> Iterator[bytes]:
    """Yield the packed value of each line, up to the first that is torn or damaged. Other text is skipped."""
    while line := file.readline(MAX_ENTRY):
        if not line.startswith(MARK):
            continue
        try:
            data = base64.b64decode(line[len(MARK) : -1], validate=True)
        except binascii.Error:
            return
        if not line.endswith(b"\n") or not data[4:] or isal_zlib.crc32(data[4:]).to_bytes(4) != data[:4]:
            return
        yield data[4:]


def chunk_line(chunk: Chunk) -> bytes:
    arrays = chunk.pieces.starts, chunk.pieces.ends, chunk.scores, chunk.calls
    return to_line((chunk.scores.shape, *(each.tobytes() for each in arrays)))


def to_chunk(packed: bytes) -> Chunk:
    shape, starts, ends, scores, calls = msgspec.msgpack.decode(
        packed, type=tuple[tuple[int, int], bytes, bytes, bytes, bytes]
    )
    pieces = Intervals(np.frombuffer(starts, np.int64), np.frombuffer(ends, np.int64))
    return Chunk(pieces, np.frombuffer(scores, np.float32).reshape(shape), np.frombuffer(calls, CALL))


@contextmanager
def open_journal(output: StrPath) -> Iterator[IO[bytes]]:
    """Open and lock an output's journal. It is removed after a success, and kept after a failure if it holds work."""
    final = Path(os.path.realpath(output))
    path = final.with_name(f".{final.name}.resume")
    with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+b") as file:
        if lock(file) is False or not path.exists() or not os.path.samestat(os.fstat(file.fileno()), path.stat()):
            raise InputError(f"{output}: another scan is writing it; wait for that one, or choose another name")
        try:
            yield file
        except BaseException as error:
            if os.pread(file.fileno(), 1024, 0).count(MARK) < 2:
                path.unlink(missing_ok=True)
            if isinstance(error, OSError) and not error.filename:
                error.filename = os.fspath(output)
            raise
        path.unlink(missing_ok=True)


def resumed(
    file: IO[bytes],
    fingerprint: str,
    plan: Iterator[Intervals],
    scan: Callable[[Iterable[Intervals]], Iterator[Chunk]],
) -> Iterator[Chunk]:
    """Yield the plan's chunks: first those that the journal holds for this job, then the rest, scanned and noted."""
    lines, kept, bases = read_entries(file), 0, 0
    waiting: list[Intervals] = []
    if next(lines, None) == msgspec.msgpack.encode(fingerprint):
        kept = file.tell()
        for chunk, pieces in zip(map(to_chunk, lines), plan, strict=False):
            if list(chunk.pieces) != list(pieces):
                waiting = [pieces]
                break
            kept, bases = file.tell(), bases + pieces.bases
            yield chunk
        log.info("resuming after %s bases", f"{bases:,}")
    file.seek(kept)
    file.truncate()
    if not kept:
        file.write(to_line(fingerprint))
    for chunk in scan(chain(waiting, plan)):
        file.write(chunk_line(chunk))
        file.flush()
        yield chunk
