"""The training loop, for every network."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from cisscan.models.data.batches import BatchLoader, Outcome
from cisscan.models.data.datasets import Part
from cisscan.models.evaluation.metrics import Ranking
from cisscan.models.networks.network import Network, Recipe
from cisscan.models.training.distillation import Distiller
from cisscan.models.training.mining import mine
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals

NOISE = 0.05
"""A held-out auPRC is this uncertain. Averaged weights improve as they settle, so within it the later epoch wins."""


@dataclass
class Progress:
    """All that is needed to go on after an epoch."""

    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    current: dict[str, Tensor] = field(default_factory=dict)
    average: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[str, Any] = field(default_factory=dict)
    hard: Tensor = field(default_factory=lambda: torch.zeros(0, dtype=torch.int64))
    """The middles of the hard negatives, once they are mined."""
    teachers: list[dict[str, Tensor]] = field(default_factory=list)
    """The weights of those that are finished. The fields above are about the next network."""

    def keep_as_teacher(self) -> None:
        vars(self).update(vars(Progress(teachers=[*self.teachers, self.best])))


def rate_share(recipe: Recipe, epoch: float) -> float:
    """Return the share of the full learning rate, part of the way through training."""
    if recipe.schedule == "cosine":
        done = epoch / recipe.epochs
        return min(0.1 + done / 0.04, 1.0) * (1 + math.cos(math.pi * done)) / 2
    if recipe.schedule == "regcnn":
        # The paper's schedule is for 60 epochs; a shorter run goes through it faster.
        epoch *= 60 / recipe.epochs
        if epoch < 4:
            return (1 - math.cos(math.pi * epoch / 4)) / 2
        return float(0.95 ** (min(epoch, 25) - 4) * 0.9 ** max(epoch - 25, 0))
    return 1.0


def make_optimizer(network: torch.nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    if recipe.optimizer == "adadelta":
        return torch.optim.Adadelta(network.parameters(), recipe.learning_rate)
    slow = [each for name, each in network.named_parameters() if name == "filters" and recipe.filter_rate < 1]
    others = [each for each in network.parameters() if not any(each is own for own in slow)]
    free = [
        each for name, each in network.named_parameters() if each.dim() <= 1 or name.endswith(("slopes", "offsets"))
    ]
    groups = [
        {
            "params": [each for each in others if not any(each is own for own in free)],
            "weight_decay": recipe.weight_decay,
        },
        {"params": free, "weight_decay": 0.0},
        {"params": slow, "weight_decay": 0.0, "share": recipe.filter_rate},
    ]
    return torch.optim.AdamW(groups, recipe.learning_rate, fused=True)


def _pass_size(network: Network, recipe: Recipe) -> int:
    return (
        recipe.batch_size if next(network.parameters()).is_cuda else max(network.pass_bases // network.geometry.span, 1)
    )


def _slices(examples: Intervals, size: int) -> list[Intervals]:
    return [examples[at : at + size] for at in range(0, len(examples), size)]


def _loss(outcome: Outcome) -> Tensor:
    return F.binary_cross_entropy_with_logits(outcome.logits, outcome.labels, outcome.weights)


@torch.no_grad()
def validate(network: Network, loader: BatchLoader, examples: Intervals) -> dict[str, float]:
    """Return figures on fixed examples, as means over the targets that have both labels there."""
    network.eval()
    run = loader.regions if loader.recipe.whole_share else loader.windows
    outcomes = [run(network, part) for part in _slices(examples, _pass_size(network, loader.recipe))]
    logits, labels, weights = (
        torch.cat([getattr(each, name) for each in outcomes]).cpu() for name in ("logits", "labels", "weights")
    )
    if not logits.isfinite().all():
        raise InputError("training diverged; lower --learning-rate")
    figures = [
        Ranking(labels[:, target].numpy(), logits[:, target].numpy()).measure(0.0, weights[:, target].numpy())
        for target in range(logits.shape[1])
        if labels[:, target].any()
    ]
    means = {name: float(np.mean([each[name] for each in figures])) for name in ("auroc", "auprc", "accuracy")}
    return {"held_out_loss": float(_loss(Outcome(logits, labels, weights))), **means}


def fit(
    network: Network,
    loader: BatchLoader,
    parts: tuple[Part, Part],
    seed: int,
    progress: Progress,
    after_epoch: Callable[[Progress], None],
    distiller: Distiller | None = None,
) -> None:
    """Train from where `progress` stands, and leave the network with the weights of its best held-out epoch."""
    recipe, (training, held_out) = loader.recipe, parts
    optimizer = make_optimizer(network, recipe)
    average = copy.deepcopy(network) if recipe.averaging else network
    if progress.history:
        average.load_state_dict(progress.average)
        network.load_state_dict(progress.current)
        optimizer.load_state_dict(progress.optimizer)
    judged, slack = held_out.sample(np.random.default_rng(seed)), NOISE if recipe.averaging else 0.0
    for epoch in range(len(progress.history), recipe.epochs):
        # Each epoch has its own seed, so a resumed run repeats an unbroken one.
        rng = np.random.default_rng([seed, epoch])
        torch.manual_seed(int(rng.integers(1 << 62)))
        if recipe.hard_share and epoch == max(recipe.epochs // 3, 1):
            progress.hard = torch.from_numpy(mine(average, loader, training.allowed, rng))
        batches = _slices(
            distiller.draw(rng) if distiller else training.draw(rng, progress.hard.numpy()), recipe.batch_size
        )
        network.train()
        total = 0.0
        for step, batch in enumerate(tqdm(batches, f"epoch {epoch + 1}", leave=False, disable=None, unit="batch")):
            rate = recipe.learning_rate * rate_share(recipe, epoch + (step + 0.5) / len(batches))
            for group in optimizer.param_groups:
                group["lr"] = rate * group.get("share", 1)
            optimizer.zero_grad()
            for part in _slices(batch, _pass_size(network, recipe)):
                run = loader.regions if rng.random() < recipe.whole_share else loader.windows
                loss = _loss((distiller.run if distiller else run)(network, part, rng)) * len(part) / len(batch)
                loss.backward()
                total += loss.item()
            optimizer.step()
            if recipe.averaging:
                memory = min(recipe.averaging * recipe.epochs * len(batches), (epoch * len(batches) + step) / 4)
                with torch.no_grad():
                    for kept, new in zip(average.parameters(), network.parameters(), strict=True):
                        kept.lerp_(new, 1 / (1 + memory))
        figures = {"epoch": epoch + 1.0, "loss": total / len(batches), **validate(average, loader, judged)}
        progress.average, progress.current = copy.deepcopy(average.state_dict()), network.state_dict()
        if all(figures["auprc"] >= earlier["auprc"] - slack for earlier in progress.history):
            progress.best = progress.average
        progress.history.append(figures)
        progress.optimizer = optimizer.state_dict()
        after_epoch(progress)
    network.load_state_dict(progress.best)
    network.eval()
