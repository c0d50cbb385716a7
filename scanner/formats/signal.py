"""Write values along the genome, as bigWig or bedGraph."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from cisscan.scanner.core.contigs import Contigs, locate
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.atomic import atomic, is_stream
from cisscan.scanner.formats.bigwig_writer import BigWigWriter
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.text import contig_field, open_text

WriteSignal = Callable[[Intervals, np.ndarray], object]
"""Takes the next intervals, in order, with a value for each."""


@contextmanager
def open_bigwig(path: StrPath, contigs: Contigs) -> Iterator[WriteSignal]:
    if is_stream(path):
        raise OptionError("a bigWig cannot be streamed; give a file name")
    with atomic(path) as file:
        writer = BigWigWriter(file, contigs)
        yield writer.add
        writer.finish()


@contextmanager
def open_bedgraph(path: StrPath, contigs: Contigs, header: str = "") -> Iterator[WriteSignal]:
    names = [contig_field(name) for name in contigs.names]

    def lines(bins: Intervals, values: np.ndarray) -> str:
        indices, starts = locate(bins.starts)
        rows = zip(indices.tolist(), starts.tolist(), (starts + bins.lengths).tolist(), values.tolist(), strict=True)
        return "".join([f"{names[index]}\t{start}\t{end}\t{value:.6g}\n" for index, start, end, value in rows])

    with open_text(path) as write:
        write(header)
        yield lambda bins, values: write(lines(bins, values))
