"""Checkpoints: a card, weights, and what a killed run needs to go on. They hold tensors and text, never code."""

import io
import zipfile
from dataclasses import dataclass, field

import msgspec
import numpy as np
import torch
from torch import Tensor

from cisscan.models.networks.architectures import build
from cisscan.models.networks.network import Network
from cisscan.models.training.loop import Progress
from cisscan.scanner.core.card import Card, parse_card
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats.atomic import atomic
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.model.file import ModelFile


@dataclass
class Checkpoint:
    card: Card
    progress: Progress
    fingerprint: str = ""
    """Of the data and options, so that only the same job resumes."""
    probes: dict[str, Tensor] = field(default_factory=dict)
    """Stretches of training and held-out input, on which export checks its graphs."""

    def network(self) -> Network:
        if len(self.progress.teachers) < self.card.training.options.get("teachers", 0):
            raise InputError("the checkpoint holds only teachers so far; run the same `train` command to finish it")
        return restore(self.card, self.progress.best, "the checkpoint")

    def save(self, path: StrPath) -> None:
        contents = {**vars(self), "card": msgspec.json.encode(self.card).decode(), "progress": vars(self.progress)}
        buffer = io.BytesIO()
        torch.save(contents, buffer)
        with atomic(path) as file:
            file.write(buffer.getbuffer())

    @classmethod
    def load(cls, path: StrPath) -> "Checkpoint":
        with open(path, "rb") as file:
            try:
                contents = torch.load(file, map_location="cpu", weights_only=True)
                card = parse_card(contents["card"], path)
                return cls(card, Progress(**contents["progress"]), contents["fingerprint"], contents["probes"])
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"{path}: damaged, or not a checkpoint that `train` wrote; train again") from error


def restore(card: Card, weights: dict[str, Tensor], path: object) -> Network:
    try:
        # Sizes are checked on a network without storage, so that a card cannot ask for more memory than its weights.
        with torch.device("meta"):
            network = build(card)
        network.load_state_dict({name: values.cpu() for name, values in weights.items()}, assign=True)
    except (RuntimeError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: its weights do not fit its card; train or export it again") from error
    return network.eval()


def pack_weights(network: Network) -> bytes:
    """Return the weights as an npz archive with fixed dates, so that equal weights give equal files."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, values in network.state_dict().items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, values.cpu().numpy())
    return buffer.getvalue()


def network_of(file: ModelFile) -> Network:
    """Return the window network that a model file was exported from."""
    try:
        with np.load(io.BytesIO(file.attachment("weights")), allow_pickle=False) as archive:
            weights = {name: torch.from_numpy(archive[name]) for name in archive}
    except (zipfile.BadZipFile, ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{file.path}: its weights are damaged; export it again") from error
    return restore(file.card, weights, file.path)
