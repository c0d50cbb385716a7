"""Open input files, gzipped or not, and say what a file looks like when it is the wrong kind."""

import io
import os
import re
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import cast

from isal import igzip, igzip_lib

from cisscan.scanner.core.errors import InputError

MAX_LINE = 1_000_000

StrPath = str | os.PathLike[str]

STDIN = "-"

_SIGNATURES = {
    b"BAM\1": "BAM",
    b"BCF\2": "BCF (convert it with `bcftools view`)",
    b"CRAM": "CRAM",
    b"\x26\xfc\x8f\x88": "bigWig",
    b"\xeb\xf2\x89\x87": "bigBed",
    b"\x43\x27\x41\x1a": "2bit",
    b"\x1a\x41\x27\x43": "2bit",
    b"PK\3\4": "a zip archive or spreadsheet",
    b"BZh": "bzip2 data",
    b"\xfd7zXZ": "xz data",
    b"\x28\xb5\x2f\xfd": "zstd data",
    b"\xff\xfe": "UTF-16 text (save it as UTF-8)",
    b"\xfe\xff": "UTF-16 text (save it as UTF-8)",
    b"{\\rtf": "rich text (save it as plain text)",
    b"##fileformat=VCF": "VCF",
    b"LOCUS ": "GenBank",
    b"@HD\t": "SAM",
    b"@SQ\t": "SAM",
    b"@": "FASTQ",
    b"<": "HTML",
    b">": "FASTA",
}


@contextmanager
def open_bytes(path: StrPath) -> Iterator[io.BufferedReader]:
    """Open a file's bytes, decompressed if they are gzip or bgzip. The path `-` is standard input."""
    with ExitStack() as stack:
        stream = cast(io.BufferedReader, sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb")))
        if stream.peek(2)[:2] == b"\x1f\x8b":
            _check_bgzip_end(path, stream)
            stream = cast(io.BufferedReader, stack.enter_context(igzip.IGzipFile(fileobj=stream, mode="rb")))
        try:
            yield stream
        except (EOFError, igzip.BadGzipFile, igzip_lib.IsalError) as error:  # type: ignore[misc]
            raise InputError(f"{path}: the gzip data is truncated or damaged; fetch the file again") from error


def _check_bgzip_end(path: StrPath, stream: io.BufferedReader) -> None:
    """Refuse a bgzip file without its empty last block. One that was cut between blocks is still valid gzip."""
    if stream.peek(14)[12:14] == b"BC" and stream.seekable():
        stream.seek(-8, os.SEEK_END)
        if any(stream.read()):
            raise InputError(f"{path}: the bgzip data is truncated; fetch the file again")
        stream.seek(0)


def read_lines(path: StrPath, limit: int = MAX_LINE) -> Generator[tuple[int, str], None, None]:
    """Yield each line that is not blank, with its number and without its ending."""
    with open_bytes(path) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
        for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
            if len(line) > limit:
                raise InputError(f"{path}, line {number}: longer than the limit of {limit:,} characters")
            if not line.isspace():
                yield number, line.rstrip("\n")


def kind_of(head: bytes) -> str | None:
    """Return the format that a file's first bytes suggest, if any."""
    head = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    return next((kind for start, kind in _SIGNATURES.items() if head.startswith(start)), None)


def stamp(path: StrPath) -> str:
    """Return text that changes whenever a local file does. For a URL it is the URL."""
    if is_url(path):
        return str(path)
    status = os.stat(path)
    return f"{os.path.realpath(path)} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def is_url(path: StrPath) -> bool:
    return bool(re.match(r"https?://", os.fspath(path), re.IGNORECASE))


def shown(path: StrPath) -> str:
    """Return a path for messages and reports. A URL loses its password and query, which may hold a signed token."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", str(path)) if is_url(path) else os.fspath(path)
