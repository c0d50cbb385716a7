"""The eight metrics of the CacPred paper and the area of their radar (AEMR), with bootstrap intervals."""

import numpy as np

from cisscan.scanner.core.card import RADAR

METRICS = (*RADAR, "aemr")


class Ranking:
    """Scored examples, sorted once, so that weighing them afresh (as a bootstrap does) is cheap."""

    def __init__(self, labels: np.ndarray, scores: np.ndarray) -> None:
        self.order = np.argsort(-scores, kind="stable")
        self.labels, ranked = labels[self.order].astype(bool), scores[self.order]
        self._last_ties = np.flatnonzero(np.r_[ranked[1:] != ranked[:-1], True])
        self.cuts = np.r_[np.inf, ranked[self._last_ties]]

    def counts(self, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """True and false positives among the examples that score at least each of `cuts`."""
        ranked = np.ones(len(self.labels)) if weights is None else weights[self.order].astype(float)
        true, false = np.cumsum(ranked * self.labels), np.cumsum(ranked * ~self.labels)
        return np.r_[0, true[self._last_ties]], np.r_[0, false[self._last_ties]]

    def measure(self, threshold: float = 0.5, weights: np.ndarray | None = None) -> dict[str, float]:
        true, false = self.counts(weights)
        cut = np.count_nonzero(self.cuts >= threshold) - 1
        tp, fp, fn, tn = true[cut], false[cut], true[-1] - true[cut], false[-1] - false[cut]
        values = [
            _ratio(tp, tp + fp),
            _ratio(tp, tp + fn),
            _ratio(2 * tp, 2 * tp + fp + fn),
            _ratio(tp + tn, tp + fp + fn + tn),
            _ratio(tn, tn + fp),
            _ratio(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
            _ratio(np.trapezoid(true, false), true[-1] * false[-1]),
            _ratio(np.diff(true) @ (true / np.maximum(true + false, 1e-12))[1:], true[-1]),
        ]
        radii = np.clip(values, 0, None)
        area = float(radii @ np.roll(radii, 1) * np.sin(np.pi / 4) / 2)
        return dict(zip(METRICS, [*values, area], strict=True))

    def curves(self, weights: np.ndarray | None = None) -> dict[str, list[float]]:
        """Some points of the ROC and precision-recall curves, and the share of positives in each band of scores."""
        true, false = self.counts(weights)
        steps = np.linspace(0, 1, 41)[1:]
        points = np.unique(np.r_[np.searchsorted(true / true[-1], steps), np.searchsorted(false / false[-1], steps)])
        bands, counts = (self.cuts[1:] * 10).astype(int).clip(0, 9), np.diff(true + false)
        totals, hits, sums = (np.bincount(bands, each, 10) for each in (counts, np.diff(true), counts * self.cuts[1:]))
        filled = totals >= min(10, totals.max())
        curves = {
            "fpr": false[points] / false[-1],
            "recall": true[points] / true[-1],
            "precision": true[points] / (true + false)[points],
            "predicted": sums[filled] / totals[filled],
            "observed": hits[filled] / totals[filled],
        }
        return {name: values.round(4).tolist() for name, values in curves.items()}

    def intervals(self, threshold: float, units: np.ndarray, rounds: int = 1000) -> dict[str, tuple[float, float]]:
        """95% intervals, from resampling whole units: examples, or blocks of neighbouring bins."""
        rng = np.random.default_rng(0)
        units = np.unique(units, return_inverse=True)[1]
        count = units.max() + 1
        draws = (np.bincount(rng.integers(count, size=count), minlength=count)[units] for _ in range(rounds))
        table = np.array([list(self.measure(threshold, weights).values()) for weights in draws])
        lows, highs = np.percentile(table, [2.5, 97.5], axis=0).tolist()
        return dict(zip(METRICS, zip(lows, highs, strict=True), strict=True))


def _ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else 0.0
