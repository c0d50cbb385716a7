"""Score regions of any length."""

import numpy as np
from tqdm import tqdm

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.engine.calls import NO_CALLS, best, merge
from cisscan.scanner.engine.results import Calls, name_calls
from cisscan.scanner.engine.scan import Scan, with_progress
from cisscan.scanner.formats.regions import Regions
from cisscan.scanner.inputs.source import Source

MAX_WHOLE = 100_000


def region_scores(scan: Scan, source: Source, regions: Intervals) -> np.ndarray:
    """Return scores [regions, targets] by the card's rule: the mean of the signal, its best window, or the whole.

    Gaps and excluded bases are left out, and a region with nothing else scores 0.
    """
    regions = Intervals(regions.starts, np.maximum(regions.ends, regions.starts + 1))
    if scan.card.regions == "whole":
        return _whole(scan, source, regions) * regions.overlaps(source.allowed)[:, None]
    is_mean, stretches = scan.card.regions == "mean", regions.merged().within(source.allowed)
    totals, bases = (
        np.zeros((len(regions), len(scan.targets)), float if is_mean else np.float32),
        np.zeros(len(regions)),
    )
    for chunk in with_progress(scan.over(source, stretches, calls=False), stretches.bases):
        bins = chunk.bins(scan.stride)
        near = np.flatnonzero(regions.overlaps(chunk.pieces))
        own = regions[near]
        if is_mean:
            totals[near] += _area_before(bins, chunk.scores, own.ends) - _area_before(bins, chunk.scores, own.starts)
            bases[near] += bins.bases_before(own.ends) - bins.bases_before(own.starts)
        else:
            totals[near] = np.maximum(totals[near], _highest(chunk.scores, *own.range_in(bins)))
    return (totals / bases.clip(1)[:, None]).astype(np.float32) if is_mean else totals


def _area_before(bins: Intervals, scores: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Sum the signal over the bases before each position."""
    index = (np.searchsorted(bins.starts, positions) - 1).clip(0)
    areas = np.cumsum(scores * bins.lengths[:, None].astype(float), axis=0)
    return areas[index] - scores[index] * (bins.ends[index] - positions).clip(0, bins.lengths[index])[:, None]


def _highest(scores: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return the highest score of each range of rows. Two blocks of 2**level rows cover a range."""
    levels, result = np.frexp(last - first)[1] - 1, np.zeros((len(first), scores.shape[1]), np.float32)
    for level in range(levels.max(initial=-1) + 1):
        size, own = 1 << level, levels == level
        result[own] = np.maximum(scores[first[own]], scores[last[own] - size])
        scores = np.maximum(scores[:-size], scores[size:])
    return result


def _whole(scan: Scan, source: Source, regions: Intervals) -> np.ndarray:
    if (longest := regions.lengths.max(initial=0)) > MAX_WHOLE:
        raise InputError(
            f"a region has {longest:,} bases, and this model takes up to {MAX_WHOLE:,}; scan it with `genome`"
        )

    def work(index: int) -> np.ndarray:
        return scan.model.run_region(*source.read(regions[index : index + 1].widened(scan.card.geometry.context)))

    scores = tqdm(ordered_map(work, range(len(regions)), source.threads), total=len(regions), leave=False, disable=None)
    return np.array(list(scores), np.float32).reshape(-1, len(scan.targets))


def region_calls(scan: Scan, source: Source, regions: Regions) -> Calls:
    """Return the calls inside some regions, each once, with the name of the region around its summit that ends last."""
    stretches, spans = regions.spans.merged().within(source.allowed), regions.spans
    found = (chunk.calls for chunk in with_progress(scan.over(source, stretches), stretches.bases))
    calls = merge(np.concatenate([NO_CALLS, *found]))
    calls, order = best(calls, scan.choice.top) if scan.choice.top else calls, np.argsort(spans.starts, kind="stable")
    calls["source"] = order[spans[order].furthest()[np.searchsorted(spans.starts[order], calls["summit"], "right") - 1]]
    places = source.contigs.describe(spans) if "." in regions.names else regions.names
    names = [place.replace(",", "") if name == "." else name for name, place in zip(regions.names, places, strict=True)]
    return name_calls(calls, source.contigs, scan.targets, scan.choice.each_target, names)
