"""Find and read model files, without running them."""

import base64
import binascii
import hashlib
import os
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from cisscan.scanner.core.card import Card, Task, parse_card
from cisscan.scanner.core.errors import InputError, OptionError, suggest
from cisscan.scanner.formats.files import StrPath, kind_of

PREFIX = "cisscan."
MAX_BYTES = 1 << 30
DEFAULTS: dict[Task, str] = {"crm": "fly-crm", "tf": "human-tf"}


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


def _envelope() -> Any:
    """An ONNX model as far as its metadata, which is field 14. The rest passes through unread."""
    file = descriptor_pb2.FileDescriptorProto(name="envelope.proto")
    kinds = descriptor_pb2.FieldDescriptorProto
    entry = file.message_type.add(name="Entry")
    for number, name in enumerate(("key", "value"), 1):
        entry.field.add(name=name, number=number, type=kinds.TYPE_BYTES, label=kinds.LABEL_OPTIONAL)
    file.message_type.add(name="Model").field.add(
        name="metadata", number=14, type=kinds.TYPE_MESSAGE, type_name=".Entry", label=kinds.LABEL_REPEATED
    )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))()


def read_model(model: StrPath, task: Task | None = None) -> ModelFile:
    """A model by its path or bundled name. With a task, a model for the other command is refused."""
    path = bundled().get(os.fspath(model), Path(model))
    if not path.is_file():
        raise OptionError(
            f"the model '{model}' is no file and none of the bundled ones; {suggest(str(model), bundled())}"
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes for a model; is it one?")
    data, envelope = path.read_bytes(), _envelope()
    try:
        envelope.ParseFromString(data)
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
