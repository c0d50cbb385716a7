"""Write files so that no partial file ever stands under an output's name."""

import errno
import fcntl
import glob
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from cisscan.scanner.core.errors import InputError, OptionError
from cisscan.scanner.formats.files import STDIN, StrPath

UNLOCKED_AGE = 7 * 24 * 3600
"""On a file system without locks, a temporary file counts as abandoned after this many seconds."""


def is_stream(path: StrPath) -> bool:
    """Tell whether a path is standard output, a pipe or a device, which is written into and not replaced."""
    named = os.fspath(path)
    return named in ("-", "/dev/stdout") or (os.path.exists(named) and not os.path.isfile(named))


def lock(file: IO[bytes], mode: int = fcntl.LOCK_EX | fcntl.LOCK_NB) -> bool | None:
    """Lock an open file until it is closed. Return False if another holds it, and None if there are no locks."""
    try:
        fcntl.flock(file, mode)
    except OSError as error:
        return False if error.errno in (errno.EAGAIN, errno.EACCES) else None
    return True


def remove_unused(path: Path) -> bool:
    """Delete a file unless a running process holds a lock on it. Return False if one does."""
    with suppress(OSError), open(path, "r+b") as file:
        if (locked := lock(file)) is False:
            return False
        if locked or time.time() - path.stat().st_mtime > UNLOCKED_AGE:
            path.unlink()
    return True


@contextmanager
def atomic(path: StrPath) -> Iterator[IO[bytes]]:
    """Open a temporary file that takes the path's place if the block succeeds, and is removed if not.

    Temporary files of killed runs are removed. If a running process is writing the same path, this one is refused.
    """
    if is_stream(path):
        with open(path, "wb") as stream:
            yield stream
        return
    final = Path(os.path.realpath(path))
    others = final.parent.glob(f".{glob.escape(final.name)}.{'[0-9a-f]' * 8}.draft")
    if not all([*map(remove_unused, others)]):
        raise InputError(f"{path}: another scan is writing it; wait for that one, or choose another name")
    temporary = final.with_name(f".{final.name}.{secrets.token_hex(4)}.draft")
    try:
        with _create_locked(temporary) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(final, temporary)
            temporary.replace(final)
    except OSError as error:
        if error.filename in (None, str(temporary), temporary) and error.errno != errno.EPIPE:
            error.filename = os.fspath(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def _create_locked(path: Path) -> IO[bytes]:
    """Create and lock a file. Until it is locked, another process may take it for abandoned and remove it."""
    while True:
        file = open(path, "x+b")  # noqa: SIM115
        lock(file, fcntl.LOCK_EX)
        if path.exists():
            return file
        file.close()


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input or another output."""
    taken = {os.path.realpath("/dev/stdin" if path == STDIN else path): "an input" for path in inputs if path}
    for path in filter(None, outputs):
        if os.path.isdir(path):
            raise OptionError(f"{path} is a folder; give a file name")
        if is_stream(path) and path != "-":
            continue
        real = "-" if path == "-" else os.path.realpath(path)
        if real in taken:
            raise OptionError(f"{path} is also {taken[real]}; choose another name for the output")
        if path != "-" and not os.access(os.path.dirname(real), os.W_OK):
            raise OptionError(f"{path}: its folder is missing or read-only; choose another place for the output")
        taken[real] = "another output"
