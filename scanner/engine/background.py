"""Fit a model's background, measured where it was trained, to the genome and tracks at hand. Scores never change."""

from collections.abc import Callable

import numpy as np
from msgspec import structs

from cisscan.scanner.core.card import STRIDE, Card, Target
from cisscan.scanner.core.dna import gc_share
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.engine.windows import score_windows, split, tile
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.model import Model
from cisscan.scanner.model.significance import logit, sigmoid

LEAST_GENOME = 5_000_000
"""A smaller genome file is likely a chosen locus, which says nothing about the background."""
GC_SAMPLE = 4096
RANK_SAMPLE = (192, 12_288)
"""Stretches, and their length, that show how scores are spread over a genome."""
RESOLVED = 200
"""The fewest sampled windows above a rank for the sample to place it."""


def gc_around(read: Callable[[Intervals], np.ndarray], middles: np.ndarray, length: int) -> np.ndarray:
    """The GC share of the window on each middle. `read` gives the base codes of pieces, in order."""
    groups = np.array_split(middles - length // 2, len(middles) // 4096 + 1)
    return np.concatenate([gc_share(read(Intervals(at, at + length)).reshape(-1, length)) for at in groups])


def fitted_card(model: Model, source: Source) -> Card:
    """The samples come from the whole genome, so that no region or shard can change a p-value."""
    card, key, allowed = model.card, model.file.digest + model.variant, source.allowed
    if allowed.bases < LEAST_GENOME:
        return card
    if key not in source.fitted_cards:
        if card.tracks.takes_any:
            present = len(set(source.measure().channels)) / len(card.tracks.channels)
            samples = zip(card.targets, _sample_scores(model, source).T, strict=True)
            targets = tuple(by_rank(target, sample, present) for target, sample in samples)
        else:
            middles = allowed.position_of(np.arange(GC_SAMPLE) * allowed.bases // GC_SAMPLE)
            gc = gc_around(source.genome.read, middles, card.geometry.window)
            targets = tuple(by_gc(target, gc) for target in card.targets)
        source.fitted_cards[key] = structs.replace(card, targets=targets)
    return source.fitted_cards[key]


def _sample_scores(model: Model, source: Source) -> np.ndarray:
    def work(pieces: Intervals) -> np.ndarray:
        return score_windows(model, source, tile(pieces, STRIDE)[0].middles)

    chunks = split(source.allowed.spread(*RANK_SAMPLE), model.chunk_bases, STRIDE, model.card.geometry.span)
    return np.concatenate(list(ordered_map(work, chunks, source.threads)))


def by_gc(target: Target, gc: np.ndarray) -> Target:
    """The background's GC classes, mixed as in a sample of windows. A GC-rich motif passes more often in rich DNA."""
    table = target.background
    if not table or not table.gc_tails:
        return target
    shares = np.bincount(np.searchsorted(table.gc_edges, gc), minlength=len(table.gc_tails)) / len(gc)
    tails = (shares @ np.array(table.gc_tails)).clip(table.tails[-1], 1)
    return structs.replace(target, background=structs.replace(table, tails=tuple(tails.tolist())))


def by_rank(target: Target, sample: np.ndarray, present: float) -> Target:
    """The background and threshold, moved to follow a sample of scores made with this share of the model's assays.

    Two tracks give other scores than thirty. A window keeps the p-value that its rank in the genome had in training,
    between that with all assays and that with none.
    """
    table = target.background
    if not table or not table.overall:
        return target
    old, overall = logit(table.scores), np.array(table.overall)
    # Beyond the ranks that the sample resolves, every score moves as the last resolved one did.
    resolved = overall >= min(RESOLVED / len(sample), overall[0])
    shifts = np.quantile(logit(sample), 1 - overall[resolved]) - old[resolved]
    new = np.maximum.accumulate(old + np.interp(old, old[resolved], shifts))
    threshold = float(sigmoid(np.interp(logit([target.threshold])[0], old, new)))
    tails = present * np.array(table.tails) + (1 - present) * np.array(table.bare_tails or table.tails)
    table = structs.replace(
        table, scores=tuple(sigmoid(new).tolist()), tails=tuple(tails.clip(table.tails[-1], 1).tolist())
    )
    return structs.replace(target, threshold=threshold, background=table)
