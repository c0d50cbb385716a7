"""Write bgzip, the blocked gzip that tabix can index."""

import struct
from typing import IO

from isal import isal_zlib

BLOCK = 65_280
END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


class BgzipWriter:
    """Blocks are cut by size alone, so the bytes do not depend on how the text was handed over."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._pending = file, b""

    def write(self, data: bytes) -> None:
        data = self._pending + data
        whole = len(data) // BLOCK * BLOCK
        for at in range(0, whole, BLOCK):
            self._block(data[at : at + BLOCK])
        self._pending = data[whole:]

    def finish(self) -> None:
        if self._pending:
            self._block(self._pending)
        self._file.write(END)

    def _block(self, data: bytes) -> None:
        packed = isal_zlib.compress(data, 2, -15)
        self._file.write(END[:16] + struct.pack("<H", len(packed) + 25) + packed)
        self._file.write(struct.pack("<II", isal_zlib.crc32(data), len(data)))
