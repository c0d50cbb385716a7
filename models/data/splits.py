"""Hold data out by whole stretches of the genome, so that no training window touches a held-out one."""

from typing import Literal

import numpy as np

from cisscan.scanner.core.contigs import SPACING, locate
from cisscan.scanner.core.errors import InputError, OptionError
from cisscan.scanner.core.intervals import Intervals

Split = Literal["blocks", "chromosome", "random", "gene"]

BLOCKS = 100
MAX_BLOCK = 1_000_000


def borders(split: Split, region: Intervals, sites: Intervals, genes: Intervals | None, reach: int) -> np.ndarray:
    """Ascending positions that cut the genome into the units that are held out whole."""
    contigs = np.unique(locate(region.starts)[0]) * SPACING - SPACING // 2
    if split == "chromosome":
        return contigs
    if split == "blocks":
        block = int(np.clip(region.bases // BLOCKS, 8 * reach, MAX_BLOCK))
        return np.unique(np.r_[contigs[0], region.position_of(np.arange(block, region.bases, block))])
    if split == "gene" and genes is None:
        raise OptionError("--split gene needs --genes")
    units = (genes if split == "gene" and genes is not None else sites.widened(reach // 2)).merged()
    return np.unique(np.r_[contigs, (units.ends[:-1] + units.starts[1:]) // 2])


def deal(sizes: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Assign each unit a fold: in random order, each joins the fold that so far has the fewest sites."""
    assigned = rng.integers(folds, size=len(sizes))
    totals = np.zeros(folds)
    for unit in rng.permutation(np.flatnonzero(sizes)):
        assigned[unit] = totals.argmin()
        totals[assigned[unit]] += sizes[unit]
    return assigned


def make_folds(cuts: np.ndarray, sites: Intervals, folds: int, rng: np.random.Generator) -> list[Intervals]:
    """Return the stretches of each fold. With fewer occupied units than folds, there is a fold for each."""
    units = Intervals(cuts, np.r_[cuts[1:], 1 << 62])
    sizes = np.bincount(units.index_of(sites.middles), minlength=len(units))
    folds = max(min(folds, int(np.count_nonzero(sizes))), 1)
    assigned = deal(sizes, folds, rng)
    return [units[assigned == fold].merged() for fold in range(folds)]


def held_out(region: Intervals, cuts: np.ndarray, sites: Intervals, fold: int, folds: int, seed: int) -> Intervals:
    """Return one fold of a region."""
    stretches = make_folds(cuts, sites, folds, np.random.default_rng(seed))
    if len(stretches) < max(fold + 1, 2):
        raise InputError(f"the examples lie in only {len(stretches)} separate part(s); choose another --split")
    return region.within(stretches[fold])
