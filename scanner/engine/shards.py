"""Describe a scan for its shards, and read the outputs of `--shard` runs back as one scan."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import structs

from cisscan.scanner.core.card import Card
from cisscan.scanner.core.errors import InputError, abridge
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.journal import digest, read_entries, to_chunk
from cisscan.scanner.engine.scan import Chunk, Scan, shard_of
from cisscan.scanner.formats.files import open_bytes
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.significance import Choice


class Header(msgspec.Struct, frozen=True):
    """What the chunks of a scan mean. It is the first line of a shard."""

    fingerprint: str
    card: Card
    model: str
    lengths: dict[str, int]
    stride: int
    choice: Choice
    has_scores: bool
    shard: tuple[int, int] | None
    bases: int


def header_of(
    scan: Scan, source: Source, stretches: Intervals, has_scores: bool, shard: tuple[int, int] | None
) -> Header:
    """Describe a scan. The fingerprint goes by content, since shards may run on copies of the inputs."""
    model, lengths = scan.model, dict(zip(source.contigs.names, source.contigs.lengths.tolist(), strict=True))
    tracks = [
        (track.entry.name, track.entry.assay, f"{scale.unit:.5g} {scale.peak:.5g}")
        for track in source.tracks
        for scale in (track.scale, *(track.control[1:] if track.control else ()))
    ]
    data = lengths, source.genome.checksum() if shard else 0, source.allowed, stretches, tracks
    options = model.file.digest, model.variant, scan.stride, scan.card.names, scan.choice, has_scores
    bases = (shard_of(stretches, *shard, scan.stride) if shard else stretches).bases
    card = structs.replace(
        scan.card,
        motif_model=None,
        targets=tuple(structs.replace(each, backgrounds=(), curves={}) for each in scan.targets),
    )
    return Header(
        digest(data, options),
        card,
        model.file.path.name,
        lengths,
        scan.stride,
        scan.choice,
        has_scores,
        shard,
        bases,
    )


def _read_header(path: str) -> Header:
    with open_bytes(path) as file:
        try:
            return msgspec.msgpack.decode(next(read_entries(file), b""), type=Header)
        except msgspec.DecodeError:
            raise InputError(f"{path}: not a shard of this release; give the -o files of `genome --shard`") from None


def read_shards(paths: Sequence[str]) -> tuple[Header, Iterator[Chunk]]:
    """Return the header and chunks of the whole scan, from all its parts in any order."""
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

    def chunks() -> Iterator[Chunk]:
        for _, (path, header) in sorted(by_index.items()):
            bases = 0
            with open_bytes(path) as file:
                lines = read_entries(file)
                next(lines)
                for chunk in map(to_chunk, lines):
                    bases += chunk.pieces.bases
                    yield chunk
            if bases != header.bases:
                raise InputError(f"{path}: the shard is truncated or was edited; scan it again")

    return msgspec.structs.replace(first, shard=None, bases=sum(header.bases for header in headers)), chunks()
