"""regCNN, and the MLP on channel means that its paper compares it with."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cisscan.models.networks.convolution import as_image, convolve, from_image, middle
from cisscan.models.networks.network import Network, Recipe, corner_filters, corners, one_hot
from cisscan.scanner.core.card import Geometry, Task
from cisscan.scanner.formats.motifs import Motif

KERNELS = (7, 7, 5, 5)
PSEUDOCOUNT = 1e-3
FAINTEST = -30.0
"""The least log of a motif channel. Smaller values add nothing, and subnormal floats slow a CPU many times over."""


class MotifChannels(nn.Module):
    """Each motif's odds ratio against the background around each base, on the better strand, scaled to [0, 1]."""

    log_odds: Tensor
    log_high: Tensor

    def __init__(self, count: int, length: int) -> None:
        super().__init__()
        self.register_buffer("log_odds", torch.zeros(count, 4, length))
        self.register_buffer("log_high", torch.zeros(count))

    @torch.no_grad()
    def fit(self, motifs: list[Motif], sample: np.ndarray) -> None:
        """Take the background and each channel's maximum from sample sequences. The minimum is 0 to float precision."""
        counts = np.bincount(sample.ravel(), minlength=5)[:4] + 1.0
        background = (counts + counts[::-1]) / (2 * counts.sum())
        for index, motif in enumerate(motifs):
            shares = (motif.shares + PSEUDOCOUNT) / (1 + 4 * PSEUDOCOUNT)
            first = (self.log_odds.shape[2] - len(shares)) // 2
            self.log_odds[index, :, first : first + len(shares)] = torch.from_numpy(np.log(shares / background).T)
        parts = torch.from_numpy(sample).split(16)
        self.log_high += torch.stack([self._logs(one_hot(part)).amax((0, 1)) for part in parts]).amax(0)

    def filters(self) -> tuple[Tensor, Tensor]:
        """Return filters [2 * count, 3, length] and biases for the scaled channels' logs, forward strand first."""
        both = torch.cat([self.log_odds, self.log_odds.flip(1, 2)])
        return corner_filters(both), both.mean(1).sum(1) - self.log_high.repeat(2)

    def _logs(self, bases: Tensor) -> Tensor:
        return torch.maximum(*convolve(corners(bases), *self.filters()).chunk(2, 2))

    def forward(self, bases: Tensor) -> Tensor:
        return self._logs(bases).clamp(FAINTEST, 0).exp()


def stage_one(channels: Tensor, window: int) -> Tensor:
    """Fit channels [batch, length, count] to the window: zero-padded, or resized as by OpenCV's INTER_LINEAR."""
    if channels.shape[1] <= window:
        return F.pad(channels, (0, 0, 0, window - channels.shape[1]))
    return from_image(F.interpolate(as_image(channels), (1, window), mode="bilinear", align_corners=False))


class RegCnn(Network):
    tasks = ("crm",)
    tracks_by = "name"
    takes_regions = True
    kernels: tuple[int, ...] = KERNELS

    def __init__(self, settings: dict[str, Any], rows: int, targets: int, dropout: float = 0.0) -> None:
        super().__init__(settings, rows, targets)
        count, length, width = len(settings["motif_names"]), settings["motif_length"], settings["width"]
        self.motifs = MotifChannels(count, length) if count else None
        self.geometry = Geometry(settings["window"], length // 2, 1, 256, 448)
        sizes = [count + rows] + [width] * len(self.kernels)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(inputs, width, kernel) for inputs, kernel in zip(sizes, self.kernels, strict=False)
        )
        self.activations = nn.ModuleList(nn.PReLU() for _ in self.kernels)
        self.head = nn.Sequential(
            *(nn.Linear(sizes[-1], 2 * width), nn.PReLU(), nn.Dropout(dropout)),
            *(nn.Linear(2 * width, 2 * width), nn.PReLU(), nn.Dropout(dropout)),
            nn.Linear(2 * width, 2),
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv1d | nn.Linear) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    @classmethod
    def defaults(cls, task: Task, targets: int) -> tuple[dict[str, Any], Recipe]:
        recipe = Recipe(
            epochs=60, batch_size=256, learning_rate=1e-4, optimizer="adam", schedule="regcnn", dropout=0.1, folds=10,
            whole_share=0.5, calibration_bases=400_000,
        )  # fmt: skip
        return {"window": 512, "width": 512, "motif_names": [], "motif_length": 1}, recipe

    def prepare(self, positives: list[np.ndarray], negatives: np.ndarray, motifs: list[Motif]) -> None:
        if self.motifs:
            self.motifs.fit(motifs, np.concatenate([positives[0][:2000], negatives[:2000]]))

    def motif_of_channel(self) -> Tensor:
        return torch.arange(len(self.motifs.log_high) if self.motifs else 0)

    def motif_hits(self, bases: Tensor) -> Tensor:
        return self.motifs(bases) if self.motifs else bases[:, :, :0]

    def channels(self, hits: Tensor, tracks: Tensor) -> Tensor:
        """Return [batch, length, motifs + tracks], without the context."""
        return torch.cat([hits, middle(tracks, hits.shape[1])], 2)

    def from_channels(self, channels: Tensor) -> Tensor:
        """Run stages II and III. The difference of the softmax's two inputs is the logit of its probability."""
        for layer, activation in zip(self.convolutions, self.activations, strict=True):
            assert isinstance(layer, nn.Conv1d)
            channels = activation(convolve(channels, layer.weight, layer.bias, layer.kernel_size[0] // 2))
        pair: Tensor = self.head(channels.mean(1))
        return pair[:, 1:] - pair[:, :1]

    def from_hits(self, hits: Tensor, tracks: Tensor) -> Tensor:
        return self.from_channels(self.channels(hits, tracks))[:, None]

    def whole(self, regions: list[tuple[Tensor, Tensor]]) -> Tensor:
        channels = (self.channels(hits, tracks) for hits, tracks in regions)
        fitted = [stage_one(each, self.geometry.window) if self.kernels else each.mean(1, True) for each in channels]
        return self.from_channels(torch.cat(fitted))


class Mlp(RegCnn):
    """regCNN without its convolutions: two hidden layers on each channel's mean."""

    kernels = ()

    @classmethod
    def defaults(cls, task: Task, targets: int) -> tuple[dict[str, Any], Recipe]:
        settings, recipe = super().defaults(task, targets)
        return settings, replace(recipe, dropout=0.2)
