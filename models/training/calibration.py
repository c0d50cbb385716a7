"""Turn a network's outputs into probabilities, p-values and a default threshold, from held-out data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec import structs
from sklearn.linear_model import LogisticRegression

from cisscan.models.data.datasets import Part, RecordPart
from cisscan.models.data.labels import Truth, label
from cisscan.models.evaluation.metrics import Ranking
from cisscan.scanner.core.card import STRIDE, Background, Target
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.engine.background import gc_around
from cisscan.scanner.engine.calls import Windows
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.sequences import WithoutTracks
from cisscan.scanner.engine.windows import tile
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.model import Model
from cisscan.scanner.model.significance import logit, sigmoid

STRETCH = 8192
NEAR = 256
MAX_FPR = 0.05
"""Where a fifth of the genome is known CRMs, the best F1 would call a third of the rest."""
GC_CLASSES = (0.1, 0.25, 0.45, 0.65, 0.8, 0.9, 0.97)
"""The quantiles that divide the background. They are closer at the top, where CpG islands lie."""
RECORD_FPR = 0.002
"""Records do not say how rare sites are in a genome, so their default threshold goes by the background alone."""


@dataclass(frozen=True)
class Sample:
    """Held-out windows under the uncalibrated model. Each stands for `shares` windows of the held-out part."""

    middles: np.ndarray
    scores: np.ndarray
    shares: np.ndarray
    gc: np.ndarray
    is_genome: bool
    bare: np.ndarray | None = None
    """The scores without tracks, for a model that takes them by assay."""


def sample_held_out(model: Model, source: Source | None, part: Part, bases: int) -> Sample:
    """Scan the held-out part. If it is larger than `bases`, sample its positives and its background apart."""
    scan = Scan(model)
    if isinstance(part, RecordPart):
        return _sample_records(scan, part, bases)
    assert source
    known = Intervals.join(*(each for truth in part.truths for each in (truth.positive, truth.negative)))
    region = known.widened(NEAR).merged().within(part.region)
    near = part.sites.widened(NEAR).merged().within(region)
    middles, scores, shares = [], [], []
    for stratum in (near, region.without(near)):
        stretches = stratum.spread(max(bases // 2 // STRETCH, 1), STRETCH)
        bins, values, _ = scan.gather(source, stretches)
        middles.append(bins.middles)
        scores.append(values)
        shares.append(bins.lengths / STRIDE * stratum.bases / max(stretches.bases, 1))
    order = np.argsort(np.concatenate(middles))
    places, values, weights = (np.concatenate(each)[order] for each in (middles, scores, shares))
    bare = None
    if model.card.tracks.takes_any:
        groups = np.array_split(places, len(places) // 16_384 + 1)
        work = partial(scan.score, WithoutTracks(source.genome, model.card))
        bare = np.concatenate(list(ordered_map(work, groups, source.threads)))
    gc = gc_around(source.genome.read, places, model.card.geometry.window)
    return Sample(places, values, weights, gc, True, bare)


def _sample_records(scan: Scan, part: RecordPart, bases: int) -> Sample:
    """Each positive's middle, and windows all along the negatives, which together count for one record each."""
    records = part.data.records
    negatives = records.spans[records.spans.index_of(part.others.starts)]
    spare = np.minimum(scan.model.card.geometry.window, negatives.lengths - 1) // 2
    inner = negatives.widened(-spare) if not part.data.recipe.fresh_negatives else negatives
    background = tile(inner.spread(max(bases // STRETCH, 1), STRETCH), STRIDE)[0].middles
    middles = np.r_[part.sites.starts, background]
    shares = np.r_[np.ones(len(part.sites)), np.full(len(background), len(negatives) / len(background))]
    scores = scan.score(WithoutTracks(records, scan.model.card), middles)
    return Sample(middles, scores, shares, gc_around(records.read, middles, scan.model.card.geometry.window), False)


def calibrate(sample: Sample, truths: Sequence[Truth], footprint: int) -> tuple[Target, ...]:
    return tuple(_target(sample, column, truth, footprint) for column, truth in enumerate(truths))


def _target(sample: Sample, column: int, truth: Truth, footprint: int) -> Target:
    positive, known = (each[:, 0] > 0 for each in label([truth], sample.middles))
    labels, shares, logits = positive[known], sample.shares[known], logit(sample.scores[:, column])
    if labels.all() or not labels.any():
        return Target(truth.name)
    fitted = LogisticRegression(C=10, tol=1e-8).fit(logits[known, None], labels, shares)
    # A slope near or below zero, from a network that learned nothing, must not flatten or reverse its ranking.
    slope, offset = max(float(fitted.coef_[0, 0]), 0.05), float(fitted.intercept_[0])
    scores = sigmoid(slope * logits + offset)
    ranking = Ranking(labels, scores[known])
    true, false = ranking.counts(shares)
    # The middle of the range where F1 is near its best is steadier than the very best.
    f1 = (true / (true + false + true[-1]))[1:]
    threshold = float(np.median(ranking.cuts[1:][f1 >= 0.95 * f1.max()])) if sample.is_genome else 0.5
    allowed = (MAX_FPR if sample.is_genome else RECORD_FPR) * false[-1]
    threshold = max(threshold, float(ranking.cuts[max(np.searchsorted(false, allowed, "right") - 1, 1)]))
    figures = ranking.measure(threshold, shares)
    held_out = figures | {"fpr": 1 - figures["specificity"], "chance": true[-1] / (true[-1] + false[-1])}
    if sample.is_genome:
        held_out |= _judge_calls(sample, scores, threshold, truth, footprint)
    background = _background(scores[known][~labels], shares[~labels], sample.gc[known][~labels])
    if background and sample.is_genome:
        background = structs.replace(background, overall=_tails(scores, sample.shares, background.scores))
        if sample.bare is not None:
            order = np.argsort(-sample.bare[:, column], kind="stable")
            ranks, unbound = (np.cumsum(each[order]) for each in (sample.shares, sample.shares * (known & ~positive)))
            tails = np.interp(background.overall, ranks / ranks[-1], unbound / unbound[-1])
            background = structs.replace(background, bare_tails=_rounded(tails))
    rounded = dict(zip(held_out, _rounded(held_out.values()), strict=True))
    return Target(truth.name, slope, offset, threshold, background, rounded, ranking.curves(shares))


def _tails(scores: np.ndarray, shares: np.ndarray, points: Sequence[float]) -> tuple[float, ...]:
    """The share of windows that score at least each of the ascending points."""
    reached = np.searchsorted(np.array(points, np.float32), scores.astype(np.float32), "right")
    return _rounded(np.cumsum(np.bincount(reached, shares, len(points) + 1)[:0:-1])[::-1] / shares.sum())


def _rounded(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(float(f"{value:.4g}") for value in values)


def _background(scores: np.ndarray, shares: np.ndarray, gc: np.ndarray) -> Background | None:
    """Four points for each halving of the tail."""
    order = np.argsort(-scores, kind="stable")
    tails = (np.cumsum(shares[order]) + np.median(shares)) / (shares.sum() + np.median(shares))
    ranks = np.unique(np.geomspace(1, len(scores), 4 * len(scores).bit_length()).round().astype(int))[::-1] - 1
    points, first = np.unique(scores[order][ranks].astype(np.float32), return_index=True)
    if len(points) < 2:
        return None
    table = tuple(float(str(point)) for point in points)
    edges = np.unique(np.quantile(gc, GC_CLASSES, method="lower"))
    edges = edges[edges < gc.max()]
    classes = np.searchsorted(edges, gc)
    by_gc = tuple(_tails(scores[classes == each], shares[classes == each], table) for each in range(len(edges) + 1))
    return Background(table, _rounded(tails[ranks][first]), gc_edges=tuple(edges.tolist()), gc_tails=by_gc)


def _judge_calls(
    sample: Sample, scores: np.ndarray, threshold: float, truth: Truth, footprint: int
) -> dict[str, float]:
    """Precision counts the calls that touch a site, and recall the sites that a call touches."""
    everywhere = Intervals(sample.middles - footprint, sample.middles + footprint)
    column = scores[:, None]
    calls = Windows(sample.middles, everywhere, column, column, column, STRIDE).calls(np.array([threshold]), footprint)
    spans = Intervals(calls["start"], calls["end"])
    shares = sample.shares[np.searchsorted(sample.middles, spans.middles).clip(0, len(scores) - 1)]
    scanned = Intervals(sample.middles - STRIDE, sample.middles + STRIDE).merged()
    sites = truth.sites[scanned.index_of(truth.sites.middles) >= 0]
    return {
        "call_precision": float(shares @ spans.overlaps(truth.positive) / max(shares.sum(), 1e-9)),
        "site_recall": float(sites.widened(STRIDE).overlaps(spans).sum() / max(len(sites), 1)),
        "calls_per_mb": float(shares.sum() / (sample.shares.sum() * STRIDE) * 1e6),
        "sites": float(len(sites)),
    }
