"""What every network offers to training and export."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from cisscan.scanner.core.card import Geometry, Task
from cisscan.scanner.formats.motifs import Motif

CORNERS = torch.tensor([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1], [0, 0, 0]])
"""A, C, G and T as the corners of a tetrahedron, and N at its centre. A filter over these three numbers does what a
filter over four one-hot numbers does, with N as a quarter of each base, in three quarters of the arithmetic."""


@dataclass(frozen=True)
class Recipe:
    """How a network is trained, unless the user says otherwise."""

    epochs: int
    batch_size: int
    learning_rate: float
    optimizer: Literal["adam", "adadelta"]
    schedule: Literal["cosine", "regcnn", "constant"]
    dropout: float
    folds: int
    """One part in this many is held out."""
    augment: bool = True
    """Shift and flip the examples."""
    weight_decay: float = 0.0
    filter_rate: float = 1.0
    """Below 1, the motif filters learn at this share of the rate and do not decay, so they stay near their start."""
    averaging: float = 0.0
    """The kept weights are a running average over about this share of all steps."""
    least_positives: int = 0
    most_positives: int = 1 << 40
    """Each epoch shows every positive once, or repeats or samples them to stay between these."""
    fresh_negatives: bool = False
    negative_ratio: float = 1.0
    matched_share: float = 1.0
    """The share of TF negatives that are matched to the positives in GC content."""
    hard_share: float = 0.0
    """The share of negatives that are hard ones, from a scan made a third of the way through training."""
    graft_share: float = 0.0
    """The share of examples that take the flanks of others with the same labels, so that no flank is remembered."""
    mask_share: float = 0.0
    """The share of examples whose flanks become N, as at a gap or the end of a short record."""
    mutation: float = 0.0
    """The share of bases that are drawn afresh, which keeps a network from learning its examples by heart."""
    whole_share: float = 0.0
    """The share of batches that show whole regions, not fixed windows."""
    teachers: int = 0
    """So many networks are trained first, and the one that is kept learns their mean."""
    calibration_bases: int = 1_000_000

    def positives(self, available: int) -> int:
        return min(max(available, self.least_positives), self.most_positives)


class Network(nn.Module):
    """A window network: the definition of a model's scores."""

    tasks: ClassVar[tuple[Task, ...]]
    per_target: ClassVar[tuple[str, ...]] = ()
    """The weights whose first axis runs over the targets."""
    takes_regions: ClassVar[bool] = False
    takes_tracks: ClassVar[bool] = True
    tracks_by: ClassVar[Literal["assay", "name"]] = "assay"
    pass_bases: ClassVar[int] = 1 << 13
    """The bases that a CPU takes best in one forward pass. A larger batch adds up the gradients of several."""
    geometry: Geometry

    def __init__(self, settings: dict[str, Any], rows: int, targets: int, dropout: float = 0.0) -> None:
        super().__init__()

    @classmethod
    def defaults(cls, task: Task, targets: int) -> tuple[dict[str, Any], Recipe]:
        """Return the settings that build the network, and its recipe."""
        raise NotImplementedError

    @classmethod
    def fine_tuning(cls, recipe: Recipe) -> Recipe:
        """Return the recipe for starting from a trained model."""
        return replace(recipe, learning_rate=recipe.learning_rate / 3)

    @classmethod
    def for_teachers(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Return the settings of fresh teachers, which never scan a genome and so may be slower."""
        return settings

    def prepare(self, positives: list[np.ndarray], negatives: np.ndarray, motifs: list[Motif]) -> None:
        """Start a fresh network from sample sequences [examples, span], one array for each target, and known motifs."""

    def motif_hits(self, bases: Tensor) -> Tensor:
        """Return the first layer [batch, places, channels] from one-hot bases [batch, length, 4]."""
        raise NotImplementedError

    def from_hits(self, hits: Tensor, tracks: Tensor) -> Tensor:
        """Return logits [batch, windows, targets] from the first layer. Most networks take one window."""
        raise NotImplementedError

    def slide(self, bases: Tensor, tracks: Tensor) -> Tensor:
        return self.from_hits(self.motif_hits(one_hot(bases)), tracks)

    def forward(self, bases: Tensor, tracks: Tensor) -> Tensor:
        """Return logits [batch, targets] from codes [batch, span] and tracks [batch, span / bin, rows]."""
        return self.slide(bases, tracks)[:, 0]

    def whole(self, regions: list[tuple[Tensor, Tensor]]) -> Tensor:
        """Return logits [regions, targets] from the hits and tracks of regions of any length, if it `takes_regions`."""
        raise NotImplementedError

    def learned_filters(self) -> tuple[Tensor, Tensor]:
        """Return the first layer's weights [filters, 4, length] and biases, where it learns them."""
        raise NotImplementedError

    def motif_of_channel(self) -> Tensor:
        """Return for each channel of the hits, the motif or filter that it belongs to."""
        raise NotImplementedError


def one_hot(bases: Tensor) -> Tensor:
    """Return [batch, length, 4] from codes. An unknown base is a quarter of each."""
    table = torch.cat([torch.eye(4), torch.full((1, 4), 0.25)]).to(bases.device)
    return nn.functional.embedding(bases.long(), table)


def corners(bases: Tensor) -> Tensor:
    """Return [batch, length, 3] from one-hot bases."""
    return bases @ CORNERS[:4].to(bases.device)


def corner_filters(filters: Tensor) -> Tensor:
    """Return filters [count, 3, width] that equal filters [count, 4, width] less each column's mean."""
    return torch.einsum("fbw,bc->fcw", filters, CORNERS[:4].to(filters.device) / 4)
