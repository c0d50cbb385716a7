"""Write scores along the genome, as bigWig or bedGraph."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyBigWig

from cisscan.scanner.core.contigs import Contigs, locate
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import Workers
from cisscan.scanner.engine.call_lines import Format, bedgraph_lines
from cisscan.scanner.formats.atomic import atomic, is_stream
from cisscan.scanner.formats.files import BIGWIG_MARK, StrPath
from cisscan.scanner.formats.text import open_text

WriteSignal = Callable[[Intervals, np.ndarray], object]
"""Takes the next bins, in order, with a value for each."""

BATCH = 8192


@contextmanager
def open_signal_output(path: StrPath, kind: Format, contigs: Contigs, header: str = "") -> Iterator[WriteSignal]:
    if kind == "bedGraph":
        with open_text(path) as write:
            write(header)
            yield lambda bins, values: write(bedgraph_lines(contigs, bins, values))
        return
    if is_stream(path):
        raise OptionError("a bigWig cannot be streamed; give a file name")
    with atomic(path) as draft:
        draft.touch()
        # On a full disk the library crashes, so it gets a process of its own.
        writer = _BigWigWriter(os.path.abspath(draft), contigs)
        with closing(Workers(writer, 1, _write_failure())) as worker:
            yield lambda bins, values: worker.call(_BigWigWriter.add, bins, values)
            worker.call(_BigWigWriter.close)
        # pyBigWig does not report a failure while closing, but then the mark that ends a bigWig is missing.
        with open(draft, "rb") as written:
            written.seek(max(draft.stat().st_size - 4, 4))
            if written.read() != BIGWIG_MARK:
                raise _write_failure()


def _write_failure() -> OSError:
    return OSError(errno.EIO, "could not be written; is the disk full?")


class _BigWigWriter:
    """Bins go to the library in batches of one size, so the file's bytes do not depend on the chunks."""

    def __init__(self, path: str, contigs: Contigs) -> None:
        self._path, self._names, self._lengths = path, contigs.names, contigs.lengths.tolist()
        self._bins, self._values = Intervals.of(), np.zeros(0, np.float32)

    @cached_property
    def _file(self) -> Any:
        file = pyBigWig.open(self._path, "w")
        # Building zoom levels takes time for each contig, and an assembly of small scaffolds has no use for them.
        file.addHeader(list(zip(self._names, self._lengths, strict=True)), maxZooms=10 * (len(self._names) < 5000))
        return file

    def add(self, bins: Intervals, values: np.ndarray) -> None:
        self._bins, self._values = Intervals.join(self._bins, bins), np.concatenate([self._values, values])
        self._flush(len(self._bins) // BATCH * BATCH)

    def close(self) -> None:
        self._flush(len(self._bins))
        self._file.close()

    def _flush(self, count: int) -> None:
        bins, values = self._bins[:count], self._values[:count].astype(float)
        (indices, starts), widths = locate(bins.starts), bins.lengths
        follows = (bins.starts[1:] == bins.ends[:-1]) & (widths[1:] == widths[:-1])
        firsts = np.union1d(np.flatnonzero(~follows) + 1, np.arange(0, count, BATCH)).tolist()
        try:
            file = self._file
            for first, last in pairwise([*firsts, count]):
                name, width = self._names[indices[first]], int(widths[first])
                file.addEntries(name, int(starts[first]), values=values[first:last], span=width, step=width)
        except (RuntimeError, SystemError):
            raise _write_failure() from None
        self._bins, self._values = self._bins[count:], self._values[count:]
