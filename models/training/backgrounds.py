"""Measure the scores of background windows, by composition and by the assays present, for the card's p-values."""

from dataclasses import replace

import numpy as np

from cisscan.scanner.core.card import Card, Strata
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.core.probability import logit
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.windows import Readable, WindowInputs
from cisscan.scanner.inputs.tracks import TrackSet
from cisscan.scanner.model.significance import classes_of

GC_EDGES = (0.33, 0.37, 0.41, 0.45, 0.5, 0.55, 0.6, 0.66)
CPG_EDGES = (0.25, 0.5, 0.75)
ENOUGH = 30
"""The windows above a level that place it. A class with fewer borrows those of the nearest classes."""


def strata_for(card: Card) -> Strata:
    """Calibrate a model that takes tracks by assay for none, for each assay alone, and for all."""
    channels = tuple(range(len(card.tracks.channels))) if card.tracks.takes_any else ()
    return Strata(tuple(dict.fromkeys([(), *((each,) for each in channels), channels])), GC_EDGES, CPG_EDGES)


def quantiles_by_class(logits: np.ndarray, classes: np.ndarray, strata: Strata) -> np.ndarray:
    """Return [classes, levels]: at level `k`, the logit that one in `2**k` windows of each class reaches.

    Each level is found as a step up from the last. Where a class has too few windows left, it takes its step from the
    excesses of the nearest classes over their own last level, so it keeps its own position and borrows only the shape.
    """
    places = np.array(np.divmod(np.arange(strata.classes), len(strata.cpg_edges) + 1)).T * (1, 1.5)
    nearest = np.argsort(np.linalg.norm(places[:, None] - places, axis=2), axis=1, kind="stable")
    sizes = np.bincount(classes, minlength=strata.classes)
    left = np.split(logits[np.lexsort((logits, classes))].astype(float), np.cumsum(sizes)[:-1])
    table = np.full((strata.classes, max(len(logits).bit_length() - 1, 2)), float(logits.min()))
    for level in range(1, table.shape[1]):
        excesses = [
            own[np.searchsorted(own, last) :] - last for own, last in zip(left, table[:, level - 1], strict=True)
        ]
        for index, order in enumerate(nearest):
            pooled = order[: np.searchsorted(np.cumsum(sizes[order]), ENOUGH << level) + 1]
            values = np.concatenate([[0.0], *(excesses[each] for each in pooled)])
            rank = max(len(values) - 1 - (int(sizes[pooled].sum()) >> level), 0)
            table[index, level] = table[index, level - 1] + np.partition(values, rank)[rank]
    return table


def variants_of(tracks: TrackSet, assays: tuple[int, ...]) -> list[TrackSet]:
    """Return the track sets that stand for an assay set. An assay alone is each of its tracks in turn."""
    if not tracks.inputs.takes_any or len(assays) == len(tracks.inputs.channels) > 1:
        return [tracks]
    own = tracks.only(assays)
    return [replace(own, tracks=(track,), channels=assays) for track in own.tracks] or [own]


def score_with_classes(
    scan: Scan, source: Readable, middles: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the raw logits [windows, targets] of some windows, as float16, and their classes."""

    def work(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs = WindowInputs.read(scan.card, source, part)
        return logit(inputs.score(scan.model)).astype(np.float16), classes_of(scan.card.strata, inputs.composition())

    logits, classes = zip(*ordered_map(work, np.array_split(middles, len(middles) // 8192 + 1), threads), strict=True)
    return np.concatenate(logits), np.concatenate(classes)
