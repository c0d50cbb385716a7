"""What the scanning commands do first and last."""

import time
from collections.abc import Sequence

from cisscan.cli.boundary import STARTED, log
from cisscan.scanner.card import Task
from cisscan.scanner.manifest import Manifest
from cisscan.scanner.model import Model, Precision
from cisscan.scanner.modelfile import DEFAULTS, read_model
from cisscan.scanner.source import Source


def open_model(task: Task, model: str | None, manifest: Manifest | None, device: str, precision: Precision) -> Model:
    """The model given, or else the tracks file's, or else the default."""
    return Model(read_model(model or (manifest and manifest.model) or DEFAULTS[task], task), device, precision)


def open_source(model: Model, manifest: Manifest, threads: int | None) -> Source:
    return Source(manifest, model.card.tracks, model.card.geometry.bin, threads)


def input_files(model: Model, manifest: Manifest | None, *others: str | None) -> Sequence[str | None]:
    return [str(model.file.path), *(manifest.files if manifest else ()), *(path for path in others if path != "-")]


def sign_off(model: Model, *counts: tuple[int, str]) -> None:
    work = ", ".join(f"{count:,} {noun}" for count, noun in counts)
    log.info("%s, on %s (%s), in %.1f s", work, model.device, model.variant, time.monotonic() - STARTED)
