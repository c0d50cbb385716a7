"""Keep what is slow to derive from an input (a packed genome, read coverage, a track's scale) for later runs."""

import fcntl
import hashlib
import logging
import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import IO, Literal

from isal import isal_zlib
from platformdirs import user_cache_path

from cisscan.scanner.formats.atomic import atomic, lock, remove_unused
from cisscan.scanner.formats.files import StrPath, stamp

log = logging.getLogger("cisscan")

SMALLEST = 10_000_000
"""Smaller inputs are quick to read again, and are not cached."""
KEPT = {"genome": 3, "coverage": 50, "scale": 2000}
"""How many entries of each kind the cache keeps. It never removes one that is in use."""

Kind = Literal["genome", "coverage", "scale"]
Build = Callable[[IO[bytes]], object]


def derived(kind: Kind, source: StrPath, options: object, build: Build) -> IO[bytes]:
    """Open the file that `build` writes for this input and these options.

    It comes from the cache if it is there and intact. It is a temporary file if the input is small or the cache
    cannot be written.
    """
    if os.path.isfile(source) and os.path.getsize(source) >= SMALLEST:
        key = hashlib.sha256(repr((version("cisscan"), stamp(source), options)).encode()).hexdigest()[:32]
        with suppress(OSError):
            return _open_entry(kind, key, build)
    file = tempfile.TemporaryFile()  # noqa: SIM115
    build(file)
    file.flush()
    file.seek(0)
    return file


def checksum(file: IO[bytes]) -> int:
    """Return the CRC-32 of a whole file."""
    total, at = 0, 0
    while block := os.pread(file.fileno(), 1 << 20, at):
        total, at = isal_zlib.crc32(block, total), at + len(block)
    return total


def _open_entry(kind: Kind, key: str, build: Build) -> IO[bytes]:
    """Open or build an entry. Its name holds its checksum, which shows any damage."""
    folder = Path(os.environ.get("CISSCAN_CACHE") or user_cache_path("cisscan"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for entry in folder.glob(f"{key}-*.{kind}"):
        with suppress(FileNotFoundError):
            file = _open_shared(entry)
            if entry.stem == f"{key}-{checksum(file):08x}":
                os.utime(entry)
                return file
            file.close()
            log.warning("rebuilding %s, which is damaged", entry)
            entry.unlink()
    _evict(folder, kind)
    unnamed = folder / f"{key}.{secrets.token_hex(4)}.new"
    with atomic(unnamed) as file:
        build(file)
        file.flush()
        entry = folder / f"{key}-{checksum(file):08x}.{kind}"
    file = _open_shared(unnamed)
    unnamed.replace(entry)
    return file


def _open_shared(path: Path) -> IO[bytes]:
    file = open(path, "rb")  # noqa: SIM115
    lock(file, fcntl.LOCK_SH)
    return file


def _evict(folder: Path, kind: Kind) -> None:
    """Remove the entries that were used longest ago, and what killed runs left."""
    used = {}
    for entry in folder.glob(f"*.{kind}"):
        with suppress(FileNotFoundError):
            used[entry] = entry.stat().st_mtime
    for path in [*sorted(used, key=used.__getitem__, reverse=True)[KEPT[kind] - 1 :], *folder.glob(".*.draft")]:
        remove_unused(path)
