"""Measure how far a graph's scores are from the window network's, or from another graph's."""

from dataclasses import dataclass

import numpy as np
import torch

from cisscan.models.networks.network import Network, one_hot
from cisscan.scanner.core.card import STRIDE, Card
from cisscan.scanner.core.parallel import ordered_map, usable_cores
from cisscan.scanner.core.probability import sigmoid
from cisscan.scanner.model.runtime import Runner, open_session


@dataclass(frozen=True)
class Probes:
    """Stretches of real input: bases [stretches, length] and tracks [stretches, rows, bins]."""

    card: Card
    bases: np.ndarray
    tracks: np.ndarray

    def __getitem__(self, index: slice) -> "Probes":
        return Probes(self.card, self.bases[index], self.tracks[index])

    def starts(self, stride: int = STRIDE) -> np.ndarray:
        return np.arange(0, self.bases.shape[1] - self.card.geometry.span + 1, stride)

    def scan(self, graph: bytes, stride: int = STRIDE) -> np.ndarray:
        """Return [stretches, windows, targets]"""
        runner, starts = Runner(graph, self.card.geometry), self.starts(stride)
        pairs = zip(self.bases, self.tracks, strict=True)
        return np.stack(list(ordered_map(lambda pair: runner.run(*pair, starts), pairs, usable_cores())))

    def ranges(self, graph: bytes) -> list[np.ndarray]:
        """Return the ranges that a `ranges` graph reports, over all stretches."""
        session = open_session(graph)
        names = [each.name for each in session.get_inputs()]
        feeds = (
            {"bases": bases, "tracks": tracks, "starts": self.starts()}
            for bases, tracks in zip(self.bases, self.tracks, strict=True)
        )
        runs = ordered_map(
            lambda feed: session.run(None, {name: feed[name] for name in names})[1:], feeds, usable_cores()
        )
        return [np.stack([np.min(each, 0)[0], np.max(each, 0)[1]]) for each in zip(*runs, strict=True)]

    def _tensors(self, stretch: int, start: int, length: int) -> tuple[torch.Tensor, torch.Tensor]:
        size = self.card.geometry.bin
        bases, tracks = (
            self.bases[stretch, start : start + length],
            self.tracks[stretch, :, start // size : (start + length) // size],
        )
        return torch.from_numpy(bases)[None], torch.from_numpy(tracks).T[None]

    def _probabilities(self, logits: torch.Tensor) -> np.ndarray:
        slopes, offsets = np.array([(target.slope, target.offset) for target in self.card.targets]).T
        return sigmoid(logits.numpy() * slopes + offsets)

    @torch.no_grad()
    def window_error(self, graph: bytes, network: Network, stride: int) -> float:
        """Return the largest difference from the window network, run on one window at a time."""
        span = self.card.geometry.span
        logits = [
            network(*self._tensors(index, start, span))
            for index in range(len(self.bases))
            for start in self.starts(stride)
        ]
        expected = self._probabilities(torch.cat(logits))
        return float(np.abs(self.scan(graph, stride).reshape(expected.shape) - expected).max())

    @torch.no_grad()
    def region_error(self, graph: bytes, network: Network) -> float:
        """Return the largest difference from the window network on regions of several lengths."""
        geometry, runner, errors = self.card.geometry, Runner(graph, self.card.geometry), []
        for length in (geometry.span - geometry.window // 3, geometry.span, self.bases.shape[1]):
            bases, tracks = self._tensors(0, 0, length)
            scores = runner.once(bases[0].numpy(), tracks[0].numpy().T, np.zeros(1, np.int64))
            errors.append(
                np.abs(
                    scores - self._probabilities(network.whole([(network.motif_hits(one_hot(bases)), tracks)]))
                ).max()
            )
        return float(np.max(errors))
