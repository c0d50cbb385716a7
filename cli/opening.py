"""What the scanning commands do first and last."""

import time
from collections.abc import Sequence
from pathlib import Path

from cisscan.cli.boundary import STARTED, log
from cisscan.scanner.core.card import Task
from cisscan.scanner.core.errors import OptionError, abridge
from cisscan.scanner.formats.atomic import check_outputs
from cisscan.scanner.inputs.manifest import Manifest
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.file import DEFAULTS, read_model
from cisscan.scanner.model.model import Model, Precision
from cisscan.scanner.model.significance import columns_of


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


def require_one_target(model: Model, names: Sequence[str]) -> int:
    column, *others = columns_of(model.card, names)
    if others:
        raise OptionError(f"this takes one target; choose it with --tf, from {abridge(model.card.names, 30)}")
    return column


def files_in(folder: Path, names: Sequence[str], inputs: Sequence[str | None]) -> list[str]:
    """The paths of outputs in a folder, which is made if need be."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [str(folder / name) for name in names]
    check_outputs(paths, inputs)
    return paths
