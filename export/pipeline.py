"""Training from end to end: fit, calibrate with the scan graph, export."""

import logging
import os
from pathlib import Path

from cisscan.export.graphs.derive import GRAPHS, derive
from cisscan.export.writing import export
from cisscan.models.panel.job import PanelJob
from cisscan.models.training.blueprint import blueprint_for
from cisscan.models.training.checkpoint import Checkpoint
from cisscan.models.training.job import Job, checkpoint_path
from cisscan.models.training.request import Request
from cisscan.scanner.core.card import Card
from cisscan.scanner.core.errors import InputError, OptionError
from cisscan.scanner.formats.atomic import check_outputs, is_stream
from cisscan.scanner.formats.extensions import format_of
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.model.file import ModelFile

log = logging.getLogger("cisscan")


def train(request: Request, output: StrPath, report: StrPath | None = None) -> Card:
    """Train and calibrate a model, and write it to `output` with its checkpoint beside it. Return its card.

    The same request resumes from that checkpoint.
    """
    _check_name(output)
    saved = checkpoint_path(output)
    check_outputs([output, saved, report], request.files)
    if report:
        from cisscan.scanner.report.pages import REPORTS, write_model_report

        format_of(report, REPORTS)
    if saved.exists():
        try:
            Checkpoint.load(saved)
        except InputError:
            raise OptionError(
                f"{saved} is not a cisscan checkpoint, and training would replace it; move it, or choose another -o"
            ) from None
    plan = blueprint_for(request)
    with (PanelJob if plan.card.has_sites else Job)(request, plan) as job:
        checkpoint = job.run(saved)
        log.info("calibrating")
        graph = derive(GRAPHS[plan.card.arch].scan, checkpoint.network(), checkpoint.card)
        checkpoint.card = job.calibrated(ModelFile(Path(output), "", checkpoint.card, graph, {}))
    checkpoint.save(saved)
    card = export(checkpoint, output)
    if report:
        write_model_report(os.fspath(report), card)
    return card


def export_checkpoint(checkpoint: StrPath, output: StrPath) -> Card:
    """Write the model that a checkpoint holds, and return its card."""
    _check_name(output)
    check_outputs([output], [checkpoint])
    loaded = Checkpoint.load(checkpoint)
    if not all(target.backgrounds for target in loaded.card.targets):
        log.warning("%s is not calibrated, so p-values will be 1; run `train` again to finish it", checkpoint)
    return export(loaded, output)


def _check_name(output: StrPath) -> None:
    if is_stream(output) or os.fspath(output).lower().endswith((".gz", ".yaml", ".yml")):
        raise OptionError("-o needs a file name for the model, such as my.onnx")
