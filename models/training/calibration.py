"""Turn a network's outputs into probabilities, p-values and default thresholds."""

from dataclasses import dataclass

import numpy as np
from msgspec import structs
from sklearn.linear_model import LogisticRegression

from cisscan.models.data.datasets import Part, RecordPart
from cisscan.models.data.labels import Truth, label
from cisscan.models.evaluation.metrics import Ranking
from cisscan.models.training.backgrounds import quantiles_by_class, score_with_classes, variants_of
from cisscan.scanner.core.card import STRIDE, Background, Card, Geometry, Target
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.probability import sigmoid
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.windows import WithoutTracks, tile
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.model import Model

STRETCH = 8192
NEAR = 256
MAX_FPR = 0.05
"""The most background that a default threshold passes. Where CRMs are common, the best F1 would call a third."""
RECORD_FPR = 0.002
"""Records do not say how rare sites are in a genome, so their default threshold goes by the background alone."""
CHECKED_FPR = 2**-7
"""The rate at which backgrounds, which include the training part, are corrected to fit the held-out part."""


@dataclass(frozen=True)
class Sample:
    """Windows to score. Each stands for `shares` windows of the part that it was drawn from."""

    middles: np.ndarray
    shares: np.ndarray
    is_genome: bool


def sample_held_out(part: Part, geometry: Geometry, bases: int) -> Sample:
    """Tile the held-out part. If it is larger than `bases`, sample its positives and its background apart."""
    if isinstance(part, RecordPart):
        return _sample_records(part, geometry, bases)
    known = Intervals.join(*(each for truth in part.truths for each in (truth.positive, truth.negative)))
    region = known.widened(NEAR).merged().within(part.region)
    near = part.sites.widened(NEAR).merged().within(region)
    middles, shares = [], []
    for stratum in (near, region.without(near)):
        stretches = stratum.spread(max(bases // 2 // STRETCH, 1), STRETCH)
        middles.append(_middles(stretches))
        shares.append(np.full(len(middles[-1]), stratum.bases / max(stretches.bases, 1)))
    order = np.argsort(np.concatenate(middles))
    return Sample(np.concatenate(middles)[order], np.concatenate(shares)[order], True)


def _middles(stretches: Intervals) -> np.ndarray:
    bins, piece = tile(stretches, STRIDE)
    return bins.middles[stretches.index_of(bins.middles) == piece]


def _sample_records(part: RecordPart, geometry: Geometry, bases: int) -> Sample:
    """Take each positive's middle, and windows all along the negatives, which together count for one record each."""
    records = part.data.records
    negatives = records.spans[records.spans.index_of(part.others.starts)]
    spare = np.minimum(geometry.window, negatives.lengths - 1) // 2
    inner = negatives.widened(-spare) if not part.data.recipe.fresh_negatives else negatives
    background = tile(inner.spread(max(bases // STRETCH, 1), STRETCH), STRIDE)[0].middles
    shares = np.r_[np.ones(len(part.sites)), np.full(len(background), len(negatives) / len(background))]
    return Sample(np.r_[part.sites.starts, background], shares, False)


def calibrate(raw: Model, source: Source | None, parts: tuple[Part, Part], bases: int) -> Card:
    """Return the card with each target's Platt scaling, thresholds, backgrounds and held-out figures.

    `raw` is the uncalibrated model. A held-out part is too small to resolve rare scores in every class, so backgrounds
    come from up to four times `bases` of both parts.
    """
    card, (training, held_out), scan = raw.card, parts, Scan(raw)
    sample, truths = sample_held_out(held_out, card.geometry, bases), held_out.truths
    region = Intervals.join(training.region, held_out.region).merged()
    allowed = Intervals.join(*(truth.negative for truth in truths)).merged().within(region)

    def scores(assays: tuple[int, ...], middles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(held_out, RecordPart):
            return score_with_classes(scan, WithoutTracks(held_out.data.records, card), middles, 1)
        assert source
        variants = variants_of(source.track_set, assays)
        turns = middles // (16 * STRETCH) % len(variants)
        found = [
            score_with_classes(scan, source.using(tracks), middles[turns == turn], source.threads)
            for turn, tracks in enumerate(variants)
        ]
        order = np.argsort(np.argsort(turns, kind="stable"))
        return np.concatenate([each for each, _ in found])[order], np.concatenate([each for _, each in found])[order]

    targets: list[Target] = []
    # The fullest set comes first: it gives the scaling, and the figures in the card.
    for assays in reversed(card.strata.assay_sets):
        logits, classes = scores(assays, sample.middles)
        if not targets:
            targets = [
                fit_target(truth, sample, logits[:, at], card.geometry.footprint) for at, truth in enumerate(truths)
            ]
        budget = 4 * bases // max(len(card.strata.assay_sets) // 2, 1)
        wide = _middles(allowed.spread(max(budget // STRETCH, 1), STRETCH)) if source else sample.middles
        wide_logits, wide_classes = scores(assays, wide) if source else (logits, classes)
        for at, (target, truth) in enumerate(zip(targets, truths, strict=True)):
            if target.held_out:
                own, unseen = (truth.negative.index_of(each) >= 0 for each in (wide, sample.middles))
                table = quantiles_by_class(wide_logits[own, at], wide_classes[own], card.strata)
                table = corrected(table, logits[unseen, at], classes[unseen], sample.shares[unseen])
                threshold = default_threshold(truth, sample, probabilities(target, logits[:, at]))
                background = background_of(target, threshold, table)
                targets[at] = structs.replace(target, backgrounds=(background, *target.backgrounds))
    return structs.replace(card, targets=tuple(targets))


def probabilities(target: Target, logits: np.ndarray) -> np.ndarray:
    return sigmoid(target.slope * logits.astype(float) + target.offset)


def background_of(target: Target, threshold: float, table: np.ndarray) -> Background:
    logits = (target.slope * table + target.offset).round(2)
    return Background(float(f"{threshold:.4g}"), tuple(map(tuple, logits.tolist())))


def corrected(table: np.ndarray, logits: np.ndarray, classes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Shift a table's levels so that held-out background passes as often as it says.

    A network scores the background that it trained on a little lower. Few held-out windows give a smaller shift.
    """
    levels, checked = np.arange(table.shape[1]), int(-np.log2(CHECKED_FPR))
    if checked >= table.shape[1]:
        return table
    expected = len(logits) * CHECKED_FPR
    passed = np.average(logits >= table[classes, checked], weights=shares) * len(logits)
    shift = np.log2((passed + 100) / (expected + 100))
    return np.array([np.interp(levels + shift * np.minimum(levels / checked, 1), levels, row) for row in table])


def _known(truth: Truth, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Return which windows have a label, and those labels."""
    positive, known = (each[:, 0] > 0 for each in label([truth], sample.middles))
    return known, positive[known]


def default_threshold(truth: Truth, sample: Sample, scores: np.ndarray) -> float:
    """Return the middle of the range where F1 is within 5% of its best, raised until little background passes."""
    known, labels = _known(truth, sample)
    ranking = Ranking(labels, scores[known])
    true, false = ranking.counts(sample.shares[known])
    f1 = (true / (true + false + true[-1]))[1:]
    threshold = float(np.median(ranking.cuts[1:][f1 >= 0.95 * f1.max()])) if sample.is_genome else 0.5
    allowed = (MAX_FPR if sample.is_genome else RECORD_FPR) * false[-1]
    return max(threshold, float(ranking.cuts[max(np.searchsorted(false, allowed, "right") - 1, 1)]))


def fit_target(truth: Truth, sample: Sample, logits: np.ndarray, footprint: int) -> Target:
    """Fit Platt scaling and the threshold, and measure the target. Without both labels it stays uncalibrated."""
    (known, labels), logits = _known(truth, sample), logits.astype(float)
    if labels.all() or not labels.any():
        return Target(truth.name)
    shares = sample.shares[known]
    fitted = LogisticRegression(C=10, tol=1e-8).fit(logits[known, None], labels, shares)
    # A slope near or below zero, from a network that learned nothing, must not flatten or reverse its ranking.
    target = Target(truth.name, max(float(fitted.coef_[0, 0]), 0.05), float(fitted.intercept_[0]))
    scores = probabilities(target, logits)
    ranking, threshold = Ranking(labels, scores[known]), default_threshold(truth, sample, scores)
    figures = ranking.measure(threshold, shares)
    figures |= {"fpr": 1 - figures["specificity"], "chance": np.average(labels, weights=shares)}
    if sample.is_genome:
        figures |= _judge_calls(sample, scores >= threshold, truth, footprint)
    held_out = {name: float(f"{value:.4g}") for name, value in figures.items()}
    return structs.replace(
        target, threshold=float(f"{threshold:.4g}"), held_out=held_out, curves=ranking.curves(shares)
    )


def _judge_calls(sample: Sample, passing: np.ndarray, truth: Truth, footprint: int) -> dict[str, float]:
    middles = Intervals(sample.middles, sample.middles)
    calls = middles[passing].widened(footprint // 2).merged()
    shares = sample.shares[np.searchsorted(sample.middles, calls.middles).clip(0, len(passing) - 1)]
    return truth.judge(calls, middles.widened(STRIDE).merged(), sample.shares.sum() * STRIDE, shares)
