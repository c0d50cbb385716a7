"""Write files so that no partial file ever stands under an output's name."""

import errno
import glob
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.formats.files import StrPath


def is_stream(path: StrPath) -> bool:
    """Whether a path is standard output, a pipe or a device: something to write into, not to replace."""
    named = os.fspath(path)
    return named in ("-", "/dev/stdout") or (os.path.exists(named) and not os.path.isfile(named))


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """A draft's path. The draft takes the file's place if the block succeeds, and is removed if not."""
    if is_stream(path):
        yield Path(path)
        return
    final = Path(os.path.realpath(path))
    draft = final.with_name(f".{final.name}.{secrets.token_hex(4)}.draft")
    try:
        yield draft
        with open(draft, "rb") as written:
            os.fsync(written.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(final, draft)
        draft.replace(final)
    except OSError as error:
        if error.filename in (None, str(draft), draft) and error.errno != errno.EPIPE:
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: StrPath) -> None:
    """Those that a killed run left."""
    final = Path(os.path.realpath(path))
    for draft in final.parent.glob(f".{glob.escape(final.name)}.{'[0-9a-f]' * 8}.draft"):
        draft.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input or another output."""
    taken = {os.path.realpath(path): "an input" for path in inputs if path}
    for path in filter(None, outputs):
        if os.path.isdir(path):
            raise OptionError(f"{path} is a folder; give a file name")
        if is_stream(path) and path != "-":
            continue
        real = os.path.realpath(path)
        if real in taken:
            raise OptionError(f"{path} is also {taken[real]}; choose another name for the output")
        if path != "-" and not os.access(os.path.dirname(real), os.W_OK):
            raise OptionError(f"{path}: its folder is missing or read-only; choose another place for the output")
        taken[real] = "another output"
