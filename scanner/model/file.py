"""Find and read model files, without running them."""

import base64
import binascii
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory
from msgspec import structs

from cisscan.scanner.core.card import Card, Target, Task, Taxon, parse_card
from cisscan.scanner.core.errors import InputError, OptionError, suggest
from cisscan.scanner.core.matrices import LENGTH, LEVELS
from cisscan.scanner.formats.files import StrPath, kind_of

PREFIX = "cisscan."
PER_TARGET = {"matrix": np.uint8, "site": np.float32, "head": np.float32}
"""A site model's initializers `target.NAME`, whose first axis runs over the targets."""
MAX_BYTES = 1 << 30
DEFAULTS: dict[Task, str] = {"crm": "fly-crm", "tf": "human-tf"}
BY_TAXON: dict[Task, dict[Taxon, str]] = {
    "crm": {"insects": "fly-crm"},
    "tf": {"vertebrates": "human-tf", "insects": "fly-tf"},
}


def bundled() -> dict[str, Path]:
    folder = Path(str(files("cisscan.models") / "pretrained"))
    return {path.stem: path for path in sorted(folder.glob("*.onnx"))}


@dataclass(frozen=True)
class ModelFile:
    path: Path
    digest: str
    card: Card
    graph: bytes
    attachments: dict[str, bytes]

    def attachment(self, name: str) -> bytes:
        try:
            return base64.b64decode(self.attachments[name], validate=True)
        except (KeyError, binascii.Error):
            raise InputError(f"{self.path}: the part '{name}' is missing or damaged; export the model again") from None

    @cached_property
    def per_target(self) -> dict[str, np.ndarray]:
        """A site model's parameters for each target."""
        try:
            tensors = _per_target(_parsed(self.graph))
            rows = {key: np.frombuffer(each.data, PER_TARGET[key]).reshape(each.dims) for key, each in tensors.items()}
            count = len(self.card.targets)
            if (rows["matrix"].shape, rows["site"].shape, len(rows["head"])) == (
                (count, LENGTH, 4),
                (count, LEVELS),
                count,
            ):
                return rows
        except (KeyError, ValueError):
            pass
        raise InputError(f"{self.path}: its graph does not fit its card; fetch or export it again")

    def with_targets(self, targets: Sequence[Target], rows: Mapping[str, np.ndarray]) -> "ModelFile":
        """Return a site model with other targets, given their parameters."""

        def changed(graph: bytes) -> bytes:
            model = _parsed(graph)
            for key, tensor in _per_target(model).items():
                tensor.dims[0], tensor.data = len(targets), rows[key].astype(PER_TARGET[key]).tobytes()
            return bytes(model.SerializeToString())

        digest = hashlib.sha256(self.digest.encode() + rows["matrix"].tobytes()).hexdigest()
        attachments = self.attachments | (
            {"gpu": base64.b64encode(changed(self.attachment("gpu")))} if "gpu" in self.attachments else {}
        )
        return ModelFile(
            self.path, digest, structs.replace(self.card, targets=tuple(targets)), changed(self.graph), attachments
        )


@cache
def _envelope() -> Any:
    """Return the class of an ONNX model as far as its metadata and initializers. The rest passes through unread."""
    file, kinds = descriptor_pb2.FileDescriptorProto(name="envelope.proto"), descriptor_pb2.FieldDescriptorProto
    messages: dict[str, dict[str, tuple[int, Any, bool]]] = {
        "Entry": {"key": (1, kinds.TYPE_BYTES, False), "value": (2, kinds.TYPE_BYTES, False)},
        "Tensor": {
            "dims": (1, kinds.TYPE_INT64, True),
            "name": (8, kinds.TYPE_BYTES, False),
            "data": (9, kinds.TYPE_BYTES, False),
        },
        "Graph": {"initializers": (5, ".Tensor", True)},
        "Model": {"graph": (7, ".Graph", False), "metadata": (14, ".Entry", True)},
    }
    for name, fields in messages.items():
        own = file.message_type.add(name=name)
        for key, (number, kind, repeats) in fields.items():
            typed: Any = {"type": kinds.TYPE_MESSAGE, "type_name": kind} if isinstance(kind, str) else {"type": kind}
            own.field.add(
                name=key, number=number, label=kinds.LABEL_REPEATED if repeats else kinds.LABEL_OPTIONAL, **typed
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


def _parsed(data: bytes) -> Any:
    return _envelope().FromString(data)


def _per_target(model: Any) -> dict[str, Any]:
    return {each.name[7:].decode(): each for each in model.graph.initializers if each.name.startswith(b"target.")}


def read_model(model: StrPath, task: Task | None = None) -> ModelFile:
    """Read a model by its path or bundled name. With a task, refuse a model for the other command."""
    path = bundled().get(os.fspath(model), Path(model))
    if not path.is_file():
        raise OptionError(
            f"the model '{model}' is no file and none of the bundled ones; {suggest(str(model), bundled())}"
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes for a model; is it one?")
    data = path.read_bytes()
    try:
        envelope = _parsed(data)
    except message.DecodeError:
        repair = "make a model of a checkpoint with `export`" if "zip" in str(kind_of(data[:4])) else "fetch it again"
        raise InputError(f"{path}: truncated, or not an ONNX model; {repair}") from None
    entries = {entry.key.decode(errors="replace").removeprefix(PREFIX): entry.value for entry in envelope.metadata}
    if "card" not in entries:
        raise InputError(f"{path}: has no cisscan card; give a model that `train` or `export` wrote")
    card = parse_card(entries.pop("card"), path)
    if task and card.task != task:
        raise InputError(f"{path}: this is a model for {card.task}scan, not {task}scan; run it with {card.task}scan")
    envelope.ClearField("metadata")
    return ModelFile(path, hashlib.sha256(data).hexdigest(), card, envelope.SerializeToString(), entries)
