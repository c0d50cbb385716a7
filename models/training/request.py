"""What a user asks of training."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cisscan.models.data.splits import Split
from cisscan.scanner.core.card import Task
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.inputs.manifest import Manifest
from cisscan.scanner.tasks.inputs import Inputs


@dataclass(frozen=True)
class Tuning:
    """Changes to a network's own settings and recipe. None keeps its default."""

    width: int | None = None
    window: int | None = None
    epochs: int | None = None
    epoch_size: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    dropout: float | None = None
    augment: bool | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key in ("width", "window") if (value := getattr(self, key)) is not None}

    @property
    def recipe(self) -> dict[str, Any]:
        given = {key: value for key, value in vars(self).items() if value is not None and key not in self.settings}
        size = given.pop("epoch_size", None)
        return given | ({"least_positives": size, "most_positives": size} if size else {})


@dataclass(frozen=True)
class Notes:
    """Text for the card."""

    data: str | None = None
    credit: str | None = None
    limits: str | None = None
    species: str | None = None


@dataclass(frozen=True)
class Request:
    """A training job. The labels are `crms` or `peaks` on the genome of `inputs`, or `positives` with `negatives`."""

    task: Task
    inputs: Inputs = field(default_factory=Inputs)
    crms: str | None = None
    peaks: tuple[str, ...] = ()
    positives: str | None = None
    negatives: str | None = None
    names: tuple[str, ...] = ()
    """The targets' names, one for each peak file. Files under one name are pooled."""
    arch: str | None = None
    regions: tuple[str, ...] = ()
    genes: str | None = None
    motifs: str | None = None
    """A motif file, or `none`."""
    start_from: str | None = None
    split: Split = "blocks"
    cross_validate: int | None = None
    search: bool = False
    seed: int = 0
    threads: int | None = None
    tuning: Tuning = field(default_factory=Tuning)
    notes: Notes = field(default_factory=Notes)
    sets: str | None = None
    """A table of peak sets, in place of `peaks`."""
    sequences: str | None = None
    """A table of sequences labelled for those sets."""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.crms, self.peaks, self.sets, self.positives))) != 1 or bool(self.positives) != bool(
            self.negatives
        ):
            choices = (
                "--crms"
                if self.task == "crm"
                else "either --peaks or --sets with a genome, or --positives with --negatives"
            )
            raise OptionError(f"give {choices}")
        if (self.sequences and not self.sets) or (self.names and self.sets):
            raise OptionError("--sequences needs --sets, and --name is for --peaks or --positives")
        if self.positives and (self.inputs != Inputs() or self.regions or self.genes):
            raise OptionError("--positives takes no --genome, --tracks, --region or --genes")

    @property
    def manifest(self) -> Manifest | None:
        return None if self.positives else self.inputs.manifest

    @property
    def label_files(self) -> list[str]:
        return [
            path for path in (self.crms, *self.peaks, self.sets, self.sequences, self.positives, self.negatives) if path
        ]

    @property
    def files(self) -> list[StrPath]:
        optional = (self.inputs.tracks, self.genes, self.motifs, self.start_from, *self.regions)
        listed = self.manifest.files if self.manifest else []
        return [*self.label_files, *listed, *(path for path in optional if path and os.path.isfile(path))]

    @property
    def target_names(self) -> list[str]:
        """One for each peak file, or for the one set of positives or CRMs."""
        if self.task == "crm":
            return ["CRM"]
        return list(self.names) or [_stem(path) for path in self.peaks or [self.positives or "TF"]]


def _stem(path: str) -> str:
    name = re.sub(r"(\.(narrowPeak|broadPeak|bed|fa|fasta|fna|txt|tsv))?(\.gz)?$", "", Path(path).name, flags=re.I)
    return re.sub(r"\s+", "_", name) or "TF"
