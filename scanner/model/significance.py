"""Empirical p-values, and the user's choice of which windows become calls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cisscan.scanner.core.card import Card, Target
from cisscan.scanner.core.errors import OptionError, suggest

TOP_FPR = 0.02
"""With `top`, candidate calls are made at this false-positive rate, or at the model's threshold if that is lower."""


def logit(scores: np.ndarray | Sequence[float]) -> np.ndarray:
    held = np.clip(np.asarray(scores, float), 1e-30, 1 - 2.0**-25)
    return np.log(held / (1 - held))


def sigmoid(logits: np.ndarray | float) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -np.asarray(logits, float)))


def p_values(targets: Sequence[Target], indices: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each score, the share of its target's held-out background windows that score at least as high."""
    tails = np.ones(len(scores))
    for index in np.unique(indices):
        if table := targets[index].background:
            own = indices == index
            tails[own] = np.exp(np.interp(logit(scores[own]), logit(table.scores), np.log(table.tails)))
    return tails


def score_at(target: Target, fpr: float) -> float:
    """The score that this share of background windows reaches."""
    least = target.background.tails[-1] if target.background else 1.0
    if not target.background or fpr < least:
        raise OptionError(f"the model's background for {target.name} resolves rates down to {least:.1e}; raise --fpr")
    return float(sigmoid(np.interp(-np.log(fpr), -np.log(target.background.tails), logit(target.background.scores))))


def columns_of(card: Card, names: Sequence[str]) -> list[int]:
    """The outputs with these names, in any case; with no names, all."""
    exact = {name: index for index, name in enumerate(card.names)}
    folded = {name.casefold(): index for name, index in exact.items()}
    for name in names:
        if name.casefold() not in folded:
            raise OptionError(f"the model has no target '{name}'; {suggest(name, card.names)}")
    return list(dict.fromkeys(exact.get(name, folded[name.casefold()]) for name in names)) or list(exact.values())


@dataclass(frozen=True)
class Choice:
    """At most one of these is set. With none, each target's own threshold holds."""

    threshold: float | None = None
    fpr: float | None = None
    top: int | None = None

    def __post_init__(self) -> None:
        if sum(value is not None for value in (self.threshold, self.fpr, self.top)) > 1:
            raise OptionError("give only one of --threshold, --fpr and --top")
        if not all(value is None or 0 <= value <= 1 for value in (self.threshold, self.fpr)):
            raise OptionError("--threshold and --fpr lie between 0 and 1")

    def threshold_for(self, target: Target) -> float:
        if self.fpr is not None:
            return score_at(target, self.fpr)
        if self.top is not None and target.background:
            return min(target.threshold, score_at(target, max(TOP_FPR, target.background.tails[-1])))
        return target.threshold if self.threshold is None else self.threshold
