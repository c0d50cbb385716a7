"""Read the outputs of `--shard` runs back as one scan."""

from collections.abc import Iterator, Sequence

import msgspec

from cisscan.scanner.core.errors import InputError, abridge
from cisscan.scanner.engine.journal import read_lines, to_chunk
from cisscan.scanner.engine.outputs import Header
from cisscan.scanner.engine.scan import Scanned
from cisscan.scanner.formats.files import open_bytes


def _read_header(path: str) -> Header:
    with open_bytes(path) as file:
        try:
            return msgspec.msgpack.decode(next(read_lines(file), b""), type=Header)
        except msgspec.DecodeError:
            raise InputError(f"{path}: not a shard of this release; give the -o files of `genome --shard`") from None


def read_shards(paths: Sequence[str]) -> tuple[Header, Iterator[Scanned]]:
    """The header and chunks of the whole scan, from all its parts in any order."""
    headers = [_read_header(path) for path in paths]
    first, count = headers[0], (headers[0].shard or (1, 1))[1]
    by_index: dict[int, tuple[str, Header]] = {}
    for path, header in zip(paths, headers, strict=True):
        index, total = header.shard or (1, 1)
        if (header.fingerprint, total) != (first.fingerprint, count):
            raise InputError(f"{path} and {paths[0]} differ in inputs, model, options or shard count; scan them alike")
        if index in by_index:
            raise InputError(f"shard {index}/{count} is repeated, in {by_index[index][0]} and {path}; give each once")
        by_index[index] = path, header
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in by_index]:
        raise InputError(f"missing shard(s) {abridge(missing)}; give every part")

    def chunks() -> Iterator[Scanned]:
        for _, (path, header) in sorted(by_index.items()):
            bases = 0
            with open_bytes(path) as file:
                lines = read_lines(file)
                next(lines)
                for chunk in map(to_chunk, lines):
                    bases += chunk.pieces.bases
                    yield chunk
            if bases != header.bases:
                raise InputError(f"{path}: the shard is truncated or was edited; scan it again")

    return msgspec.structs.replace(first, shard=None, bases=sum(header.bases for header in headers)), chunks()
