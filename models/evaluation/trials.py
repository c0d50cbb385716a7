"""Score labelled examples, which need not be what a model was trained on, and summarize the result."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cisscan.models.data import negatives
from cisscan.models.data.labels import SUMMIT_REACH, Truth
from cisscan.models.evaluation.metrics import Ranking
from cisscan.scanner.core.card import Target
from cisscan.scanner.core.dna import gc_around
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.core.probability import sigmoid
from cisscan.scanner.engine.calls import NO_CALLS, merge, spans_of
from cisscan.scanner.engine.records import score_records
from cisscan.scanner.engine.regions import region_scores
from cisscan.scanner.engine.scan import Chunk, Scan
from cisscan.scanner.engine.windows import tile
from cisscan.scanner.formats.fasta import read_records
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.regions import Regions
from cisscan.scanner.inputs.source import Source

BIN = 200
MARGIN = 2 * BIN
BLOCK = 100_000
LENGTH_EDGES = (0, 400, 600, 1000, 2000)


@dataclass(frozen=True)
class Trial:
    """Scored examples of one target."""

    kind: str
    target: Target
    labels: np.ndarray
    scores: np.ndarray
    threshold: float
    units: np.ndarray | None = None
    """What the bootstrap resamples together, if not single examples."""
    groups: dict[str, np.ndarray] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)


def _balanced(kind: str, scan: Scan, labels: np.ndarray, scores: np.ndarray, groups: dict[str, np.ndarray]) -> Trial:
    """Make a trial of a balanced set. Probabilities assume rare sites, so the cut is at the network's even odds."""
    target = scan.targets[0]
    chosen = scan.choice.threshold is not None or scan.choice.fpr is not None
    return Trial(
        kind,
        target,
        labels,
        scores[:, 0],
        float(np.median(scan.significance.thresholds) if chosen else sigmoid(target.offset)),
        None,
        groups,
    )


def on_records(scan: Scan, positives: StrPath, others: StrPath, centered: bool, threads: int) -> Trial:
    bound, unbound = (
        np.concatenate([batch.scores for batch in score_records(scan, read_records(path), centered, threads)])
        for path in (positives, others)
    )
    scores = np.concatenate([bound, unbound])
    return _balanced("records", scan, np.arange(len(scores)) < len(bound), scores, {})


def on_labelled(scan: Scan, source: Source, bed: Regions, region: Intervals) -> Trial:
    """Score regions whose fifth column is the label, and whose fourth is a class."""
    if wrong := set(bed.scores) - {"0", "1"}:
        raise InputError(f"{bed.path}: column 5 must be 1 for a CRM and 0 for a non-CRM, but holds '{min(wrong)}'")
    kept = bed.spans.overlaps(region)
    labels, classes = np.array(bed.scores)[kept] == "1", np.array(bed.names)[kept]
    names = np.unique(classes).tolist()
    return _on_regions(
        scan, source, bed.spans[kept], labels, {name: classes == name for name in names if 1 < len(names) <= 20}
    )


def on_crms(scan: Scan, source: Source, truth: Truth, region: Intervals) -> Trial:
    """Score each CRM against one random region of its length."""
    crms = truth.sites[region.index_of(truth.sites.middles) >= 0]
    others = negatives.length_matched(truth.negative.within(region), crms.lengths, np.random.default_rng(0))
    spans = Intervals.join(crms, others)
    return _on_regions(scan, source, spans, np.arange(len(spans)) < len(crms), {})


def _on_regions(
    scan: Scan, source: Source, spans: Intervals, labels: np.ndarray, groups: dict[str, np.ndarray]
) -> Trial:
    for low, high in zip(LENGTH_EDGES, (*LENGTH_EDGES[1:], np.inf), strict=True):
        name = f"{low}-{high - 1} bp" if high < np.inf else f"{low}+ bp"
        groups[name] = (spans.lengths >= low) & (spans.lengths < high)
    return _balanced("regions", scan, labels, region_scores(scan, source, spans), groups)


def on_peaks(scan: Scan, source: Source, truth: Truth, region: Intervals) -> Trial:
    """Score the window on each summit against one of like GC content that overlaps no peak."""
    rng, window = np.random.default_rng(0), scan.model.card.geometry.window
    summits = truth.sites.starts[region.index_of(truth.sites.starts) >= 0]
    allowed = truth.negative.within(region).widened(-(window // 2)).merged()
    if not len(summits) or not allowed.bases:
        raise InputError(f"the region holds {len(summits)} peaks and {allowed.bases:,} bases for negatives; widen it")

    pool = negatives.uniform(allowed, min(50 * len(summits), 200_000), rng)
    wanted, offered = (gc_around(source.genome.read, each, window) for each in (summits, pool))
    middles = np.r_[summits, pool[negatives.gc_matched(wanted, offered, rng)]]

    parts = ordered_map(
        lambda part: scan.score(source, part), np.array_split(middles, len(middles) // 256 + 1), source.threads
    )
    return _balanced("windows", scan, np.arange(len(middles)) < len(summits), np.concatenate(list(parts)), {})


def label_bins(
    truth: Truth, sites: Intervals, region: Intervals, is_tf: bool
) -> tuple[Intervals, np.ndarray, np.ndarray]:
    """Return a region's 200-base bins, whether each is positive, and whether it counts.

    A bin is positive if it holds a summit or its middle is in a CRM, and negative if it lies over two bins from every
    peak or CRM (`sites`).
    """
    bins = tile(region, BIN)[0]
    bins = bins[np.diff(bins.starts, prepend=-1) != 0]
    labels = bins.overlaps(truth.sites) if is_tf else truth.positive.index_of(bins.middles) >= 0
    return bins, labels, labels | ~bins.overlaps(sites.widened(MARGIN).merged())


def on_scan(scan: Scan, source: Source, truth: Truth, sites: Intervals, region: Intervals) -> Trial:
    """Score every bin of the contigs that have sites by its best window, and judge the calls."""
    is_tf = scan.card.task == "tf"
    region = region.within(Intervals.join(truth.negative, sites).widened(MARGIN).merged())
    bins, labels, kept = label_bins(truth, sites, region, is_tf)

    def work(pieces: Intervals) -> tuple[Chunk, np.ndarray]:
        windows, inputs = scan.windows(source, pieces, region[region.index_of(pieces.starts)])
        rows = np.flatnonzero(truth.negative.index_of(windows.middles) >= 0)
        passing = scan.judge(inputs[rows], np.zeros_like(rows), windows.scores[rows, 0])[1]
        return Chunk(pieces, windows.scores, scan.call(source, windows, inputs)), passing

    scores, found, passed, background = np.zeros(len(bins), np.float32), [NO_CALLS], 0, 0
    for chunk, passing in ordered_map(work, scan.plan(region), source.threads):
        _, window, index = chunk.bins(scan.stride).cut_by(bins)
        np.maximum.at(scores, index, chunk.scores[window, 0])
        passed, background = passed + int(passing.sum()), background + len(passing)
        found.append(chunk.calls)
    calls = merge(np.concatenate(found))
    spans, hits = spans_of(calls), spans_of(calls).overlaps(truth.positive)
    facts = {"calls": len(calls), **truth.judge(spans, region, region.bases), "window_fpr": passed / max(background, 1)}
    if is_tf and hits.any():
        _, call, site = spans.widened(SUMMIT_REACH + 1).cut_by(truth.sites)
        distances = np.full(len(calls), np.inf)
        np.minimum.at(distances, call, np.abs(truth.sites.starts[site] - calls["summit"][call]))
        facts["median_summit_distance"] = float(np.median(distances[hits]))
    threshold = float(np.median(scan.significance.thresholds))
    return Trial("bins", scan.targets[0], labels[kept], scores[kept], threshold, bins.starts[kept] // BLOCK, {}, facts)


def summarize(trial: Trial) -> dict[str, Any]:
    """Return the trial's figures, ready for JSON."""
    labels, count = trial.labels, len(trial.labels)
    if labels.all() or not labels.any():
        raise InputError(f"{labels.sum()} of the {count} examples are positive; evaluation needs both kinds")
    ranking = Ranking(labels, trial.scores)
    figures = ranking.measure(trial.threshold)
    units = np.arange(count) if trial.units is None else trial.units
    intervals = ranking.intervals(trial.threshold, units, int(np.clip(50_000_000 // count, 100, 1000)))
    groups = {
        name: {"examples": int(mask.sum()), **Ranking(labels[mask], trial.scores[mask]).measure(trial.threshold)}
        for name, mask in trial.groups.items()
        if labels[mask].any() and not labels[mask].all()
    }
    return {
        "target": trial.target.name,
        "examples": trial.kind,
        "positives": int(labels.sum()),
        "negatives": int(count - labels.sum()),
        "threshold": trial.threshold,
        "metrics": {
            name: {"value": value, "low": intervals[name][0], "high": intervals[name][1]}
            for name, value in figures.items()
        },
        "groups": groups,
        "scan": trial.facts,
        "curves": ranking.curves(),
    }
