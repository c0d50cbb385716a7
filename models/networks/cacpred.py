"""CacPred: a convolution and a transposed convolution for each strand, two cascaded convolutions, one dense layer."""

from typing import Any

import torch
from torch import Tensor, nn

from cisscan.models.networks.convolution import convolve
from cisscan.models.networks.network import Network, Recipe
from cisscan.scanner.core.card import Geometry, Task

WINDOW = 1001
FILTERS = 32
MOTIF_LENGTH = 16
CASCADE = (8, 16)
CASCADE_LENGTH = 15


class CacPred(Network):
    tasks = ("tf",)
    per_target = ("dense.weight", "dense.bias")
    takes_tracks = False

    def __init__(self, settings: dict[str, Any], rows: int, targets: int, dropout: float = 0.0) -> None:
        super().__init__(settings, rows, targets)
        self.geometry = Geometry(WINDOW, 0, 1, 128, 128)
        self.detectors = nn.ModuleList(nn.Conv1d(4, FILTERS, MOTIF_LENGTH) for _ in range(2))
        self.spreaders = nn.ModuleList(nn.ConvTranspose1d(FILTERS, FILTERS, MOTIF_LENGTH) for _ in range(2))
        self.fourth = nn.Conv1d(2 * FILTERS, CASCADE[0], CASCADE_LENGTH)
        self.fifth = nn.Conv1d(2 * FILTERS + CASCADE[0], CASCADE[1], CASCADE_LENGTH)
        self.dense = nn.Linear((2 * FILTERS + sum(CASCADE)) * WINDOW, targets)
        self.dropout = nn.Dropout(dropout)

    @classmethod
    def defaults(cls, task: Task, targets: int) -> tuple[dict[str, Any], Recipe]:
        recipe = Recipe(
            epochs=20, batch_size=16, learning_rate=0.5, optimizer="adadelta", schedule="constant", dropout=0.2,
            folds=5, calibration_bases=2_000_000,
        )  # fmt: skip
        return {}, recipe

    def learned_filters(self) -> tuple[Tensor, Tensor]:
        weights, biases = zip(*((layer.weight, layer.bias) for layer in self.detectors), strict=True)
        return torch.cat(weights), torch.cat(biases)

    def motif_hits(self, bases: Tensor) -> Tensor:
        """Run the first layer on both strands. The second is derived here, as an input could carry the label."""
        weights, biases = (each.chunk(2) for each in self.learned_filters())
        return torch.cat(list(map(convolve, (bases, bases.flip(1, 2)), weights, biases)), 2).relu()

    def from_hits(self, hits: Tensor, tracks: Tensor) -> Tensor:
        strands = []
        for own, spreader in zip(hits.chunk(2, 2), self.spreaders, strict=True):
            assert isinstance(spreader, nn.ConvTranspose1d)
            # A transposed convolution is a fully padded one with the kernel mirrored, which runs much faster.
            weight = spreader.weight.transpose(0, 1).flip(2)
            strands.append(convolve(own.contiguous(), weight, spreader.bias, MOTIF_LENGTH - 1))
        features = torch.cat(strands, 2)
        for layer in (self.fourth, self.fifth):
            features = torch.cat(
                [features, convolve(features, layer.weight, layer.bias, CASCADE_LENGTH // 2).relu()], 2
            )
        logits: Tensor = self.dense(self.dropout(features.flatten(1)))
        return logits[:, None]
