"""Write scores along the genome, as bigWig or bedGraph."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pyBigWig

from cisscan.scanner.atomic import atomic, is_stream
from cisscan.scanner.contigs import Contigs, locate
from cisscan.scanner.errors import OptionError
from cisscan.scanner.formats import Format, bedgraph_lines
from cisscan.scanner.inputs import BIGWIG_MARK, StrPath
from cisscan.scanner.intervals import Intervals
from cisscan.scanner.signals import muted
from cisscan.scanner.text_output import open_text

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
        writer = _BigWigWriter(os.fspath(draft), contigs)
        try:
            yield writer.add
            writer.flush(everything=True)
        finally:
            with muted():
                writer.file.close()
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
        self._names, self._bins, self._values = contigs.names, Intervals.of(), np.zeros(0, np.float32)
        self.file = pyBigWig.open(path, "w")
        lengths = contigs.lengths.tolist()
        # Building zoom levels takes time for each contig, which an assembly of small scaffolds has no use for.
        self._call(self.file.addHeader, list(zip(self._names, lengths, strict=True)), maxZooms=10 * (len(lengths) < 5000))

    def _call(self, function: Callable[..., object], *arguments: object, **options: object) -> None:
        try:
            function(*arguments, **options)
        except RuntimeError:
            raise _write_failure() from None

    def add(self, bins: Intervals, values: np.ndarray) -> None:
        self._bins, self._values = Intervals.join(self._bins, bins), np.concatenate([self._values, values])
        self.flush(everything=False)

    def flush(self, everything: bool) -> None:
        count = len(self._bins) if everything else len(self._bins) // BATCH * BATCH
        indices, starts = locate(self._bins.starts[:count])
        widths = self._bins.lengths[:count]
        follows = (self._bins.starts[1:count] == self._bins.ends[: max(count - 1, 0)]) & (widths[1:] == widths[:-1])
        firsts = np.union1d(np.flatnonzero(~follows) + 1, np.arange(0, count, BATCH)).tolist()
        for first, last in zip(firsts, [*firsts[1:], count], strict=False):
            name, width, values = self._names[indices[first]], int(widths[first]), self._values[first:last]
            self._call(self.file.addEntries, name, int(starts[first]), values=values.astype(float), span=width, step=width)
        self._bins, self._values = self._bins[count:], self._values[count:]
