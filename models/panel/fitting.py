"""Fit a site network's sequence layers."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from cisscan.models.data.batches import mutate
from cisscan.models.data.sets import BOUND, UNKNOWN_LABEL, Examples
from cisscan.models.evaluation.metrics import Ranking
from cisscan.models.networks.network import Recipe, one_hot
from cisscan.models.networks.sites import WINDOW, Sites, two_contexts
from cisscan.models.panel.data import Panel
from cisscan.models.panel.motifs import middle_of
from cisscan.models.training.loop import Progress, make_optimizer, rate_share
from cisscan.scanner.core.errors import InputError

BACKGROUND_SHARE = 0.25
"""Of each batch."""
BACKGROUND_WEIGHT = 4.0
"""What the background weighs in the loss against the bound and open examples, as it outnumbers them in a genome."""
OPEN_WEIGHT, CELL_WEIGHT = 0.7, 0.05
MAX_REPEATS = 12
"""The most that an epoch draws for each foreground example, unless its size is given. A few peaks overfit otherwise."""


@dataclass(frozen=True)
class Bank:
    """The foreground, which is bound or open somewhere, and then the background."""

    examples: Examples
    foreground: int
    matches: np.ndarray
    """[examples, targets]"""
    sequences: int = 0
    """The first so many came as labelled sequences."""

    @cached_property
    def unlabelled(self) -> np.ndarray:
        """The sets that no labelled sequence is bound in, and about which they therefore say nothing."""
        return (self.examples.labels[: self.sequences] == BOUND).sum(0) == 0


class Learner(nn.Module):
    """The network with the outputs that only training needs: proteins without a motif, cells, and each set's depth."""

    def __init__(self, network: Sites, panel: Panel, bank: Bank) -> None:
        super().__init__()
        self.network, bound = network, (bank.examples.labels[: bank.foreground] == BOUND).sum(0) + 1.0
        self.others = nn.Parameter(torch.zeros(len(panel.proteins) - len(network.head), network.head.shape[1]))
        self.cells = nn.Linear(network.features, len(panel.cells))
        priors = torch.tensor(np.log(bound / bank.foreground) - 1.5).float()
        self.offsets = nn.Parameter(torch.stack([priors, priors + 2]))
        self.proteins, self._cells = torch.from_numpy(panel.protein_of_set), torch.from_numpy(panel.cell_of_set)
        self._weights = torch.tensor(
            (bound / np.median(bound)).clip(0.1) ** -0.3 * [each.weight for each in panel.sets]
        ).float()

    def forward(self, codes: np.ndarray, matches: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """Return each protein's logit in any sample and in open chromatin, and each cell's of being open."""
        network, device = self.network, self.offsets.device
        hits = network.context_hits(one_hot(torch.from_numpy(codes).to(device)).floor())
        features = network.pooled(network.states(hits, True), hits)
        sites = network.site_table().gather(1, torch.from_numpy(matches).to(device).long().T).T
        anywhere, in_open = two_contexts(features, torch.cat([network.head, self.others]))
        sites = F.pad(sites, (0, len(self.others)))
        return anywhere + sites, in_open + sites, self.cells(features) - 2.5

    def loss(self, codes: np.ndarray, bank: Bank, rows: np.ndarray, weights: np.ndarray) -> Tensor:
        labels = bank.examples.labels[rows].toarray()
        labels[np.ix_(rows < bank.sequences, bank.unlabelled)] = UNKNOWN_LABEL
        anywhere, in_open, cells = self(codes, bank.matches[rows])
        on = partial(torch.as_tensor, device=anywhere.device)
        bound, is_open, proteins = on(labels == BOUND).float(), on(bank.examples.is_open[rows]), on(self.proteins)
        known = on(labels != UNKNOWN_LABEL) * on(self._weights) * on(weights).float()[:, None]
        loss = F.binary_cross_entropy_with_logits(anywhere.index_select(1, proteins) + self.offsets[0], bound, known)
        near = on(np.flatnonzero((bank.examples.is_open[rows] == 1).any(1)))
        if len(near):
            logits, own = (
                in_open[near].index_select(1, proteins) + self.offsets[1],
                (is_open[near] == 1)[:, on(self._cells)],
            )
            loss += (
                OPEN_WEIGHT
                * F.binary_cross_entropy_with_logits(logits, bound[near], known[near] * own)
                * len(near)
                / len(rows)
            )
        return loss + CELL_WEIGHT * F.binary_cross_entropy_with_logits(
            cells, (is_open == 1).float(), (is_open < 2).float()
        )

    @torch.no_grad()
    def logits(self, bank: Bank, rows: np.ndarray) -> Iterator[Tensor]:
        """Yield the proteins' logits in any sample for some examples, in batches."""
        self.eval()
        for part in np.array_split(rows, len(rows) // 256 + 1):
            yield self(middle_of(bank.examples.codes[part], self.crop), bank.matches[part])[0].cpu()

    @property
    def crop(self) -> int:
        return WINDOW + self.network.filters.shape[2] - 1

    @torch.no_grad()
    def finished(self) -> Sites:
        """Return the network, with each target's biases at the mean of its sets' offsets."""
        network, members = (
            copy.deepcopy(self.network).cpu(),
            F.one_hot(self.proteins).float()[:, : len(self.network.head)],
        )
        network.head[:, [network.features, 2 * network.features + 1]] += (
            self.offsets.cpu() @ members / members.sum(0)
        ).T
        return network.eval()


def fit_sequences(
    learner: Learner,
    bank: Bank,
    held_out: Bank,
    recipe: Recipe,
    seed: int,
    progress: Progress,
    after_epoch: Callable[[Progress], None],
) -> None:
    """Train from where `progress` stands. The rate falls to 0, so the last epoch is the one that is kept."""
    optimizer, front, back = make_optimizer(learner, recipe), bank.foreground, len(bank.matches) - bank.foreground
    if progress.history:
        learner.load_state_dict(progress.current)
        optimizer.load_state_dict(progress.optimizer)
    activity = np.sqrt((bank.examples.labels[:front] == BOUND).sum(1) + 2.0).clip(0, 6)
    extra = max(round(recipe.batch_size * BACKGROUND_SHARE), 1)
    is_fixed = recipe.least_positives == recipe.most_positives
    drawn = recipe.positives(front) if is_fixed else min(recipe.positives(front), MAX_REPEATS * front)
    size, steps = max(recipe.batch_size - extra, 1), max(drawn // recipe.batch_size, 1)
    for epoch in range(len(progress.history), recipe.epochs):
        rng = np.random.default_rng([seed, epoch])
        torch.manual_seed(int(rng.integers(1 << 62)))
        if epoch and epoch in (recipe.epochs // 8, recipe.epochs // 2):
            progress.hard = _hardness(learner, bank)
        # Busy examples and hard background are drawn more often, and weigh less for it.
        chances = activity / activity.sum(), np.ones(back) if not len(progress.hard) else progress.hard.double().numpy()
        chances = chances[0], chances[1] / chances[1].sum()
        weights = np.r_[(chances[0] * front) ** -0.5, BACKGROUND_WEIGHT * size / extra / (chances[1] * back)]
        batches = np.c_[
            rng.choice(front, (steps, size), p=chances[0]), front + rng.choice(back, (steps, extra), p=chances[1])
        ]
        learner.train()
        total = 0.0
        for step, rows in enumerate(tqdm(batches, f"epoch {epoch + 1}", leave=False, disable=None, unit="batch")):
            for group in optimizer.param_groups:
                group["lr"] = recipe.learning_rate * rate_share(recipe, epoch + (step + 0.5) / steps)
            loss = learner.loss(
                _cropped(bank.examples.codes[rows], learner.crop, recipe, rng), bank, rows, weights[rows]
            )
            optimizer.zero_grad()
            (100 * loss).backward()
            optimizer.step()
            total += loss.item()
        progress.history.append({"epoch": epoch + 1.0, "loss": total / steps, **_validate(learner, held_out)})
        progress.current, progress.optimizer = learner.state_dict(), optimizer.state_dict()
        progress.best = learner.finished().state_dict()
        after_epoch(progress)


def _cropped(codes: np.ndarray, length: int, recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    if not recipe.augment:
        return middle_of(codes, length)
    codes = sliding_window_view(codes, length, axis=1)[
        np.arange(len(codes)), rng.integers(codes.shape[1] - length + 1, size=len(codes))
    ]
    mutate(codes, recipe.mutation, rng)
    return codes


def _hardness(learner: Learner, bank: Bank) -> Tensor:
    """Weigh each background example by how much the network takes it for bound."""
    rows = np.arange(bank.foreground, len(bank.matches))
    scores = torch.cat([(logits - 5).sigmoid().sum(1) for logits in learner.logits(bank, rows)])
    return (scores / scores.mean().clamp(min=1e-30)).sqrt().clamp(0.3, 8)


def _validate(learner: Learner, bank: Bank) -> dict[str, float]:
    """Return means over the targets, each judged by its first set that has sites in the held-out examples."""
    rows, labels = np.arange(len(bank.matches)), bank.examples.labels.tocsc()
    logits, figures = torch.cat(list(learner.logits(bank, rows))), dict[int, dict[str, float]]()
    if not logits.isfinite().all():
        raise InputError("training diverged; lower --learning-rate")
    for column, protein in enumerate(learner.proteins.tolist()):
        if (
            protein < len(learner.network.head)
            and protein not in figures
            and ((own := labels[:, [column]].toarray()[:, 0]) == BOUND).any()
        ):
            known, scores = own != UNKNOWN_LABEL, logits[:, protein] + learner.offsets[0, column].item()
            loss = F.binary_cross_entropy_with_logits(scores[known], torch.from_numpy(own[known] == BOUND).float())
            figures[protein] = Ranking(own[known] == BOUND, scores[known].numpy()).measure(0.0) | {
                "held_out_loss": float(loss)
            }
    return {
        key: float(np.mean([each[key] for each in figures.values()] or 0))
        for key in ("held_out_loss", "auroc", "auprc", "accuracy")
    }
