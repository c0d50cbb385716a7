"""Keep the packed form of the last few large FASTA genomes, so that a second run starts at once."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from platformdirs import user_cache_path

from cisscan.scanner.formats.atomic import atomic
from cisscan.scanner.formats.files import StrPath, stamp
from cisscan.scanner.formats.packed import pack_fasta

SMALLEST = 10_000_000
KEPT = 3


def open_packed(fasta: StrPath) -> IO[bytes]:
    """The packed form of a FASTA file: from the cache, or in a temporary file if it is small or there is no room."""
    if os.path.isfile(fasta) and os.path.getsize(fasta) >= SMALLEST:
        with suppress(OSError):
            return _open_cached(fasta)
    file = tempfile.TemporaryFile()  # noqa: SIM115
    pack_fasta(fasta, file)
    return file


def _open_cached(fasta: StrPath) -> IO[bytes]:
    folder = Path(os.environ.get("CISSCAN_CACHE") or user_cache_path("cisscan"))
    entry = folder / f"{hashlib.sha256(os.fsencode(stamp(fasta))).hexdigest()[:32]}.packed1"
    if not entry.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for old in sorted(folder.glob("*.packed1*"), key=os.path.getmtime, reverse=True)[KEPT - 1 :]:
            old.unlink()
        with atomic(entry) as draft, open(draft, "wb") as file:
            pack_fasta(fasta, file)
    os.utime(entry)
    return open(entry, "rb")
