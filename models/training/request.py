"""What a user asks of training."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cisscan.models.data.splits import Split
from cisscan.scanner.core.card import Task
from cisscan.scanner.inputs.manifest import Manifest


@dataclass(frozen=True)
class Request:
    task: Task
    arch: str = "compact"
    manifest: Manifest | None = None
    crms: str | None = None
    peaks: tuple[str, ...] = ()
    positives: str | None = None
    negatives: str | None = None
    names: tuple[str, ...] = ()
    """The targets' names, one for each peak file. Files under one name are pooled."""
    regions: tuple[str, ...] = ()
    genes: str | None = None
    motifs: str | None = None
    """A motif file, or `none`."""
    start_from: str | None = None
    split: Split = "blocks"
    cross_validate: int = 0
    search: bool = False
    seed: int = 0
    threads: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """Changes to the network's settings."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """Changes to its recipe."""
    notes: dict[str, str] = field(default_factory=dict)
    """The card's `data`, `credit` and `limits`."""

    @property
    def label_files(self) -> list[str]:
        return [path for path in (self.crms, *self.peaks, self.positives, self.negatives) if path]

    @property
    def files(self) -> list[str]:
        optional = (self.genes, self.motifs, self.start_from, *self.regions)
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
