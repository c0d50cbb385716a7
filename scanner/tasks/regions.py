"""Score candidate regions of any length."""

import numpy as np
from tqdm import tqdm

from cisscan.scanner.core.contigs import Contigs, locate
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.formats.bed import Bed
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.text import open_text, table_rows, word
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.runtime import Runner

MAX_WHOLE = 100_000


def score_regions(scan: Scan, source: Source, regions: Intervals) -> np.ndarray:
    """[regions, targets]: the mean of the scan's signal over each region, or, for a network that takes regions whole,
    its score. Gaps and excluded bases are left out of a mean, and a region with nothing else scores 0."""
    regions = Intervals(regions.starts, np.maximum(regions.ends, regions.starts + 1))
    if runner := scan.model.region_runner:
        return _whole(runner, source, regions)[:, scan.columns] * regions.overlaps(source.allowed)[:, None]
    sums, bases = np.zeros((len(regions), len(scan.targets))), np.zeros(len(regions))
    stretches = regions.merged().within(source.allowed)
    with tqdm(total=stretches.bases, unit="b", unit_scale=True, leave=False, disable=None) as bar:
        for chunk in scan.over(source, stretches):
            near = np.flatnonzero((regions.ends > chunk.pieces.starts[0]) & (regions.starts < chunk.pieces.ends[-1]))
            shared, region, window = regions[near].cut_by(chunk.bins(scan.stride))
            np.add.at(sums, near[region], chunk.scores[window] * shared.lengths[:, None])
            np.add.at(bases, near[region], shared.lengths)
            bar.update(chunk.pieces.bases)
    return (sums / bases.clip(1)[:, None]).astype(np.float32)


def _whole(runner: Runner, source: Source, regions: Intervals) -> np.ndarray:
    if (longest := regions.lengths.max(initial=0)) > MAX_WHOLE:
        raise InputError(
            f"a region has {longest:,} bases, and this model takes up to {MAX_WHOLE:,}; scan it with `genome`"
        )

    def work(index: int) -> np.ndarray:
        piece = regions[index : index + 1].widened(runner.geometry.context)
        return runner.once(*source.read(piece), np.zeros(1, np.int64))

    source.measure()
    scores = ordered_map(work, range(len(regions)), source.threads)
    return np.reshape(list(tqdm(scores, total=len(regions), unit="region", leave=False, disable=None)), (-1, 1))


def write_regions(path: StrPath, scan: Scan, contigs: Contigs, bed: Bed, scores: np.ndarray) -> None:
    indices, starts = locate(bed.spans.starts)
    rows = zip(indices.tolist(), Intervals(starts, starts + bed.spans.lengths), bed.column(4), strict=True)
    labels = (f"{contigs.names[index]}\t{start}\t{end}\t{word(name) or '.'}" for index, (start, end), name in rows)
    with open_text(path) as write:
        write("\t".join(["#contig", "start", "end", "name", *(word(target.name) for target in scan.targets)]) + "\n")
        write(table_rows(labels, scores.tolist()))
