"""Where negative examples come from."""

import numpy as np

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.shuffle import shuffle_dinucleotides
from cisscan.scanner.formats.genes import Genes


def uniform(allowed: Intervals, count: int, rng: np.random.Generator) -> np.ndarray:
    return allowed.position_of(rng.integers(allowed.bases, size=count))


def gc_matched(wanted: np.ndarray, offered: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each wanted GC share, draw the index of an offered one that is within about a percent."""
    order = np.argsort(offered, kind="stable")
    ranks = np.searchsorted(offered[order], wanted + rng.uniform(-0.01, 0.01, len(wanted)))
    return order[(ranks + rng.integers(-3, 3, len(ranks))).clip(0, len(order) - 1)]


def length_matched(allowed: Intervals, lengths: np.ndarray, rng: np.random.Generator) -> Intervals:
    """Draw an interval inside `allowed` for each length. Lengths that fit nowhere are left out."""
    allowed = allowed[np.argsort(-allowed.lengths, kind="stable")]
    totals = np.r_[0, np.cumsum(allowed.lengths)]
    starts, kept = [], []
    for length, fitting in zip(
        lengths.tolist(), np.searchsorted(-allowed.lengths, -lengths, "right").tolist(), strict=True
    ):
        if fitting:
            places = totals[: fitting + 1] - np.arange(fitting + 1) * (length - 1)
            place = rng.integers(places[-1])
            index = np.searchsorted(places, place, "right") - 1
            starts.append(allowed.starts[index] + place - places[index])
            kept.append(length)
    if len(kept) < len(lengths) / 2:
        raise InputError(
            f"no room for negatives: {len(kept):,} could be placed for {len(lengths):,} positives, in "
            f"{allowed.bases:,} free bases; widen --region or use a stricter set of positives"
        )
    return Intervals.of(starts, np.add(starts, kept))


def away_from_gene_signals(genes: Genes, genome: Intervals) -> Intervals:
    """Apply rules 3 to 5 of the regCNN paper's negatives. Rules 1 and 2 are `length_matched`, away from CRMs.

    Exons and introns lose 6 bases at each end, or 150 if longer than 300 (the paper names no margin between 83 and 300
    bases; the splice sites' 6 hold there too). Intergenic stretches lose 1,000.
    """
    parts = Intervals.join(genes.exons, genes.introns)
    margins = np.where(parts.lengths > 300, 150, np.minimum(parts.lengths, 6))
    transcribed = genes.spans.merged()
    flanks = transcribed.widened(1000).without(transcribed)
    ends = Intervals(parts.starts, parts.starts + margins), Intervals(parts.ends - margins, parts.ends)
    return genome.without(Intervals.join(flanks, *ends))


def decoys(bases: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return sequences [count, length] that hold no real element: these shuffled, random DNA, or tandem repeats."""
    made, length = shuffle_dinucleotides(bases, rng), bases.shape[1]
    for row, kind in enumerate(rng.random(len(bases))):
        if kind < 0.2:
            made[row] = rng.permutation(bases[row])
        elif kind < 0.3:
            gc = rng.uniform(0.15, 0.8)
            made[row] = rng.choice(4, length, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2)
        elif kind < 0.45:
            repeat = np.resize(rng.integers(4, size=int(np.exp(rng.uniform(0, 3.5)))), length)
            made[row] = np.where(rng.random(length) < rng.uniform(0, 0.15), made[row], repeat)
    return made
