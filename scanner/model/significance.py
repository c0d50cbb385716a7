"""Empirical p-values, and the user's choice of which windows become calls.

A window's p-value comes from the card's background for windows of its own composition and its own assays, so nothing
else in the genome file can change it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cisscan.scanner.core.card import Strata, Target
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.probability import logit, sigmoid

TOP_FPR = 0.02
"""With `top`, calls are made at this false-positive rate, or at the model's threshold if that is lower."""


@dataclass(frozen=True)
class Choice:
    """Which windows become calls. Set at most one of the first three; with none, each target's threshold holds."""

    threshold: float | None = None
    fpr: float | None = None
    top: int | None = None
    indirect: bool = False
    """With a site model, call every stretch of passing windows, whether it holds a site of the target or not."""
    each_target: bool = False
    """Report every target of a family that is called on one site, and not only the most probable."""

    def __post_init__(self) -> None:
        if sum(value is not None for value in (self.threshold, self.fpr, self.top)) > 1:
            raise OptionError("give only one of --threshold, --fpr and --top")
        if not all(value is None or 0 <= value <= 1 for value in (self.threshold, self.fpr)) or self.fpr == 0:
            raise OptionError("--threshold and --fpr lie between 0 and 1")
        if self.top is not None and self.top < 1:
            raise OptionError("--top must be at least 1")


def classes_of(strata: Strata, composition: np.ndarray) -> np.ndarray:
    """Return each window's class from its composition [windows, 2]."""
    by_gc, by_cpg = (
        np.searchsorted(strata.gc_edges, composition[:, 0]),
        np.searchsorted(strata.cpg_edges, composition[:, 1]),
    )
    return by_gc * (len(strata.cpg_edges) + 1) + by_cpg


def assay_sets_of(strata: Strata, present: np.ndarray) -> np.ndarray:
    """Return the calibrated assay set that is nearest to each window's flags [windows, channels]."""
    sets = np.array([np.isin(np.arange(present.shape[1]), each) for each in strata.assay_sets], np.float32)
    shared = present @ sets.T
    return ((shared + 1e-3) / (present.sum(1, keepdims=True) + sets.sum(1) - shared + 1e-3)).argmax(1)


class Significance:
    """The thresholds and p-values of some targets. A *stratum* is `assay set * classes + class`."""

    def __init__(self, strata: Strata, targets: Sequence[Target], choice: Choice) -> None:
        self.strata, self._targets = strata, targets
        self._tables: dict[int, np.ndarray] = {}
        count = len(strata.assay_sets) * strata.classes
        columns = [np.broadcast_to(self._thresholds(column, choice), count) for column in range(len(targets))]
        self.thresholds = np.stack(columns, 1).astype(np.float32)
        """[strata, targets]"""

    def _table(self, column: int) -> np.ndarray:
        if column not in self._tables:
            self._tables[column] = np.concatenate([each.logits for each in self._targets[column].backgrounds])
        return self._tables[column]

    def _thresholds(self, column: int, choice: Choice) -> np.ndarray | float:
        target = self._targets[column]
        levels = len(target.backgrounds[0].logits[0]) - 1 if target.backgrounds else 0
        if choice.fpr is not None:
            if not levels or choice.fpr < 0.5**levels:
                raise OptionError(
                    f"the model's background for {target.name} resolves rates down to {0.5**levels:.1e}; raise --fpr"
                )
            return self._score_at(column, choice.fpr)
        if choice.threshold is not None or not levels:
            return target.threshold if choice.threshold is None else choice.threshold
        defaults = np.repeat([each.threshold for each in target.backgrounds], self.strata.classes)
        return np.minimum(defaults, self._score_at(column, TOP_FPR)) if choice.top else defaults

    def _score_at(self, column: int, fpr: float) -> np.ndarray:
        table = self._table(column)
        return sigmoid(np.array([np.interp(-np.log2(fpr), np.arange(table.shape[1]), row) for row in table]))

    def p_values(self, strata: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the share of background windows of each score's stratum and target that score at least as high."""
        levels, logits = np.zeros(len(scores)), logit(scores)
        for column in np.unique(columns).tolist():
            if self._targets[column].backgrounds:
                own = columns == column
                rows = self._table(column)[strata[own]]
                # Each step between two levels adds the share of it that the logit has climbed.
                levels[own] = ((logits[own, None] - rows[:, :-1]) / np.diff(rows).clip(1e-9)).clip(0, 1).sum(1)
        return 0.5**levels
