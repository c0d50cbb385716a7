"""Why a CRM network gave a score: SHAP values by expected gradients, for any architecture.

Gradients are integrated along the straight path from each of several baselines (the region's own bases shuffled, with
the tracks of a random place), so attributions add up to the logit's difference from the baselines' mean.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

from cisscan.models.data.batches import assay_rows
from cisscan.models.networks.network import Network, one_hot
from cisscan.scanner.core.card import STRIDE, Card
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.windows import tile
from cisscan.scanner.inputs.source import Source

MAX_REGION = 20_000


@dataclass(frozen=True)
class Effort:
    baselines: int
    steps: int
    base_steps: int
    """The motif layer is far from linear in the bases, but cheap, so it gets more steps. With 0 it is left out."""


SURVEY = Effort(2, 16, 0)
CLOSE_UP = Effort(8, 48, 128)


@dataclass(frozen=True)
class Explanation:
    """Of a region's calibrated logit: its own where the network takes it whole, or else the mean of its windows'."""

    piece: Intervals
    """The region with all the context that the network read."""
    codes: np.ndarray
    logit: float
    baseline: float
    tracks: np.ndarray
    """[bins, tracks]"""
    motifs: np.ndarray
    """[motifs]. These and the tracks add up to `logit - baseline`."""
    bases: np.ndarray
    """[positions]: the motifs' total again, by base."""


def _mean_gradients(
    function: Callable[..., Tensor], inputs: list[Tensor], baselines: list[Tensor], steps: int
) -> list[Tensor]:
    method = IntegratedGradients(function, multiply_by_inputs=False)
    return [
        each.float() for each in method.attribute(tuple(inputs), tuple(baselines), n_steps=steps, internal_batch_size=8)
    ]


class Explainer:
    def __init__(self, network: Network, card: Card, source: Source) -> None:
        self.network, self.card, self.source = network.requires_grad_(False), card, source
        self._members = torch.from_numpy(source.track_set.members)

    def _read_tracks(self, piece: Intervals) -> tuple[Tensor, Tensor]:
        """Return each track's own values [1, bins, tracks], and whether it is present [1, tracks]."""
        values, present = torch.from_numpy(self.source.track_set.read_each(piece)).transpose(1, 2)[:, None]
        return values * present, present[:, present.shape[1] // 2]

    def _piece(self, region: Intervals) -> Intervals:
        if not 0 < region.bases <= MAX_REGION:
            raise InputError(f"a region has {region.bases:,} bases; explain regions of 1 to {MAX_REGION:,}")
        if self.network.takes_regions:
            return region.widened(self.card.geometry.context)
        middles = tile(region, STRIDE)[0].middles
        return Intervals.of(middles[0], middles[-1]).widened(self.card.geometry.span // 2)

    def explain(self, region: Intervals, effort: Effort) -> Explanation:
        network, target, piece = self.network, self.card.targets[0], self._piece(region)
        codes, (values, present) = self.source.genome.read(piece), self._read_tracks(piece)
        bases = one_hot(torch.from_numpy(codes)[None])

        def logit(hits: Tensor, values: Tensor) -> Tensor:
            is_named = self.card.tracks.by == "name"
            tracks = values @ self._members if is_named else assay_rows(values, present, self._members)
            if network.takes_regions:
                raw = network.whole([(hits, tracks)])[:, 0]
            else:
                raw = network.from_hits(hits, tracks)[:, :: STRIDE // self.card.geometry.bin, 0].mean(1)
            # The last term keeps an input that is empty in the graph of gradients.
            return raw * target.slope + target.offset + 0 * (hits.sum() + values.sum())

        rng, allowed, hits = (
            np.random.default_rng(int(piece.starts[0] % (1 << 32))),
            self.source.allowed,
            network.motif_hits(bases),
        )
        by_track, by_channel, by_base = torch.zeros_like(values[0]), torch.zeros(hits.shape[2]), torch.zeros(len(codes))
        baseline = 0.0
        for place in allowed.position_of(rng.integers(allowed.bases, size=effort.baselines)):
            shuffled = bases[:, torch.from_numpy(rng.permutation(len(codes)))]
            plain = [network.motif_hits(shuffled), self._read_tracks(Intervals.of(place, place + len(codes)))[0]]
            of_hits, of_values = _mean_gradients(logit, [hits, values], plain, effort.steps)
            by_channel += (of_hits * (hits - plain[0]))[0].sum(0)
            by_track += (of_values * (values - plain[1]))[0]
            baseline += float(logit(*plain))
            if effort.base_steps and hits.shape[2]:
                by_base += self._by_base(of_hits, bases, shuffled, effort.base_steps)
        motifs = np.bincount(network.motif_of_channel().numpy(), by_channel.numpy())
        means = (each / effort.baselines for each in (by_track.numpy(), motifs, by_base.numpy()))
        return Explanation(piece, codes, float(logit(hits, values)), baseline / effort.baselines, *means)

    def _by_base(self, weights: Tensor, bases: Tensor, shuffled: Tensor, steps: int) -> Tensor:
        def weighed(bases: Tensor) -> Tensor:
            return (self.network.motif_hits(bases) * weights).sum((1, 2))

        return (_mean_gradients(weighed, [bases], [shuffled], steps)[0] * (bases - shuffled))[0].sum(1)

    def motif_names(self) -> list[str]:
        """Return the known motifs' names, or each learned filter's number and best word."""
        if "motif_names" in self.card.network:
            return list(self.card.network["motif_names"])
        words = ("".join("ACGT"[base] for base in each.argmax(0)) for each in self.network.learned_filters()[0])
        return [f"filter {number} {word}" for number, word in enumerate(words, 1)]
