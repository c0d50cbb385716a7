"""Give each TF its matrix: a known or discovered motif, refined on the TF's own sites."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cisscan.models.data.sets import BOUND, Examples, PeakSet
from cisscan.models.motifs.seeding import best_matches, enriched_motifs
from cisscan.models.networks.network import one_hot
from cisscan.models.networks.sites import WINDOW, best_matches_by_bin
from cisscan.scanner.core.errors import InputError, suggest
from cisscan.scanner.core.matrices import LENGTH, log_odds
from cisscan.scanner.formats.motifs import Motif
from cisscan.scanner.model.targets import find_motif

SAMPLE = 2000
"""The bound examples, and as many unbound, on which a motif is refined."""
PULL = 10.0
"""How strongly the refined log odds are held to the motif's."""


def starting_motif(own: PeakSet, known: Sequence[Motif], bound: np.ndarray, unbound: np.ndarray) -> Motif:
    """Return the motif that a set names, else the known one with its TF's name, else its most enriched one."""
    if found := find_motif(known, own.motif or own.tf) or next(
        filter(None, (find_motif(known, each) for each in own.aliases)), None
    ):
        return found
    if own.motif:
        raise InputError(
            f"{own.name}: no motif '{own.motif}' in --motifs or JASPAR; "
            f"{suggest(own.motif, (each.id for each in known))}"
        )
    candidates = enriched_motifs(middle_of(bound, 100), middle_of(unbound, 100), 3, LENGTH - 4)
    if not candidates:
        raise InputError(f"{own.tf}: found no motif in its {len(bound):,} sites; give one with --motifs, or more peaks")
    gains = (best_matches(candidates, bound) > np.quantile(best_matches(candidates, unbound), 0.9, axis=0)).mean(0)
    odds = np.exp(candidates[int(gains.argmax())].T)
    return Motif(own.tf, own.tf, odds / odds.sum(1, keepdims=True))


def middle_of(codes: np.ndarray, length: int) -> np.ndarray:
    return codes[:, (codes.shape[1] - length) // 2 :][:, :length]


def contrast(
    examples: Examples, sets: np.ndarray, activity: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return examples bound in some sets, and others that are as often bound by other proteins."""
    own = examples.labels[:, sets]
    votes, others = (own == BOUND).sum(1).astype(float), (own.sum(1) == 0) * (activity + 1.0)
    if not votes.any() or not others.any():
        return examples.codes[:0], examples.codes[:0]
    bound = rng.choice(len(votes), min(SAMPLE, int(np.count_nonzero(votes))), replace=False, p=votes / votes.sum())
    return examples.codes[bound], examples.codes[rng.choice(len(votes), SAMPLE, p=others / others.sum())]


def refined(motif: Motif, bound: np.ndarray, unbound: np.ndarray) -> np.ndarray:
    """Return log odds [LENGTH, 4], moved from the motif's until each example's best match best tells the two groups."""
    start = torch.from_numpy(log_odds(motif.shares)).float()
    bases = one_hot(torch.from_numpy(middle_of(np.concatenate([bound, unbound]), 160)))
    labels, is_inside = (torch.arange(len(bases)) < len(bound)).float(), start.abs().sum(1, keepdim=True) > 0
    change = torch.zeros_like(start, requires_grad=True)
    for _ in range(2):
        scores, sites = _best_sites(bases, (start + change * is_inside).detach())
        link = torch.tensor([0.5, -1.0, float(scores[len(bound) :].median())], requires_grad=True)
        optimizer = torch.optim.Adam([change, link], 0.04)
        for _ in range(50):
            logits = link[0] * F.softplus(sites @ (start + change * is_inside).flatten() - link[2]) + link[1]
            optimizer.zero_grad()
            (
                F.binary_cross_entropy_with_logits(logits, labels, reduction="sum") + PULL * change.square().sum()
            ).backward()
            optimizer.step()
    return (start + change * is_inside).detach().numpy()


def _best_sites(bases: Tensor, odds: Tensor) -> tuple[Tensor, Tensor]:
    """Return each example's best score on either strand, and that site's one-hot bases, flattened."""
    both = torch.stack([odds.T, odds.T.flip(0, 1)])
    scores, places = torch.cat([F.conv1d(part.mT, both) for part in bases.split(256)]).mT.flatten(1).max(1)
    sites = bases[torch.arange(len(bases))[:, None], places[:, None] // 2 + torch.arange(LENGTH)]
    return scores, torch.where(places[:, None, None] % 2 == 1, sites.flip(1, 2), sites).flatten(1)


@torch.no_grad()
def window_matches(codes: np.ndarray, matrices: Tensor) -> np.ndarray:
    """Return each matrix's best score in the window at each example's middle, as uint8 [examples, matrices]."""
    parts = torch.from_numpy(middle_of(codes, WINDOW + LENGTH - 1)).split(8)
    best = np.empty((len(codes), len(matrices)), np.uint8)
    for at, part in enumerate(parts):
        best[8 * at : 8 * at + 8] = best_matches_by_bin(one_hot(part).floor(), matrices).amax(1).round().byte().numpy()
    return best
