"""Read byte ranges of a local file or of an http(s) URL. This is the only code that uses the network."""

import os
import re
import time
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Protocol

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats.files import STDIN, StrPath, is_url, kind_of, open_bytes, shown

ATTEMPTS = 4
PAUSE = 0.25
"""Seconds before the first retry. Each later one waits twice as long."""
TIMEOUT = 30


class Ranges(Protocol):
    name: str
    size: int

    def read(self, offset: int, count: int) -> bytes:
        """Return these bytes, or fewer at the end of the file. Any thread may call this."""


def open_ranges(path: StrPath) -> Ranges:
    return UrlRanges(str(path)) if is_url(path) else FileRanges(path)


class FileRanges:
    """A local file. Unless it is given as an open `file`, it is opened for each read, so that it holds no handle."""

    def __init__(self, path: StrPath, file: IO[bytes] | None = None) -> None:
        self.name, self._path, self._file = os.fspath(path), os.path.abspath(path), file
        self.size = os.stat(file.fileno() if file else path).st_size

    def read(self, offset: int, count: int) -> bytes:
        with nullcontext(self._file) if self._file else open(self._path, "rb", buffering=0) as file:
            return os.pread(file.fileno(), min(count, self.size - offset), offset) if offset < self.size else b""


class UrlRanges:
    """A file on a web server that answers range requests."""

    def __init__(self, url: str) -> None:
        self.name, self._url, self.size = shown(url), url, 0
        if not url.isascii() or re.search(r"\s|://[^/]*@", url):
            raise InputError(f"{self.name}: a URL takes no password, and its spaces and accents need %-escapes")
        self._fetch(0, 1)

    def read(self, offset: int, count: int) -> bytes:
        count = min(count, self.size - offset)
        return self._fetch(offset, count) if count > 0 else b""

    def _fetch(self, offset: int, count: int) -> bytes:
        from http.client import HTTPException
        from urllib.error import HTTPError

        cause = ""
        for attempt in range(ATTEMPTS):
            time.sleep(attempt and PAUSE * 2 ** (attempt - 1))
            try:
                if len(data := self._request(offset, count)) == count:
                    return data
                cause = "the reply was cut short"
            except HTTPError as error:
                cause = f"the server answered {error.code} {error.reason}"
                if error.code < 500 and error.code != 429:
                    raise InputError(f"{self.name}: {cause}; check the address") from None
            except (OSError, HTTPException, ValueError) as error:
                cause = str(getattr(error, "reason", error))
        raise InputError(f"{self.name}: gave up after {ATTEMPTS} attempts ({cause}); try again, or download the file")

    def _request(self, offset: int, count: int) -> bytes:
        from urllib.request import Request, urlopen

        headers = {"Range": f"bytes={offset}-{offset + count - 1}", "User-Agent": "cisscan"}
        with urlopen(Request(self._url, headers=headers), timeout=TIMEOUT) as reply:
            given = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", reply.headers.get("Content-Range", ""))
            if reply.status != 206 or not given or int(given[1]) != offset:
                raise InputError(f"{self.name}: the server does not serve byte ranges; download the file")
            if self.size not in (0, int(given[2])):
                raise InputError(f"{self.name}: the file changed on the server; run the command again")
            self._url, self.size = reply.url, int(given[2])
            return bytes(reply.read(count))


def sniff(path: StrPath) -> str | None:
    """Return the format that a file or URL seems to have, unless it is plain text. Pipes are left unread."""
    if is_url(path):
        return kind_of(UrlRanges(str(path)).read(0, 64))
    if path == STDIN or Path(path).is_fifo() or Path(path).is_char_device():
        return None
    with open_bytes(path) as stream:
        return kind_of(stream.read(64))
