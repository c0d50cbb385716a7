"""Write the results that are a folder of tables and figures."""

import os
from collections.abc import Iterable, Sequence

import numpy as np

from cisscan.scanner.core.contigs import Contigs
from cisscan.scanner.core.dna import encode
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.atomic import check_outputs
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.signal import open_bigwig
from cisscan.scanner.formats.text import open_text, table_text
from cisscan.scanner.report import plots
from cisscan.scanner.tasks.variants import Mutagenesis

MUTAGENESIS_FILES = ("mutagenesis.tsv", "importance.bw", "logo.png")


def files_in(folder: StrPath, names: Sequence[str], inputs: Iterable[StrPath | None] = ()) -> list[str]:
    """Make a folder if need be, and return the paths of outputs in it, none of which may be an input."""
    os.makedirs(folder, exist_ok=True)
    paths = [os.path.join(folder, name) for name in names]
    check_outputs(paths, inputs)
    return paths


def write_bases(path: StrPath, contigs: Contigs, start: int, values: np.ndarray) -> None:
    """Write a bigWig with a value for each base from a position on."""
    bases = Intervals.of(start, start + 1).shifted(np.arange(len(values)))
    inside = bases.overlaps(contigs.spans)
    with open_bigwig(path, contigs) as add:
        add(bases[inside], values[inside])


def write_mutagenesis(result: Mutagenesis, folder: StrPath) -> None:
    """Write the table of changes, and each base's importance as a bigWig and a logo."""
    table, signal, logo = files_in(folder, MUTAGENESIS_FILES, result.files)
    rows, codes = result.changes.rows, np.frombuffer(encode(result.sequence.encode(), ""), np.uint8)
    write_bases(signal, result.contigs, int(result.region.starts[0]), result.importance)
    with open_text(table) as write:
        write(table_text(rows, result.changes.targets, result.changes))
    label = f"{result.model.card.names[0]}: probability lost"
    plots.save(plots.base_logo(codes, result.importance, rows["position"][0], label, rows["contig"][0]), logo)
