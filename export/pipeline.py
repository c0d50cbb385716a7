"""Training from end to end: fit, calibrate with the scan graph, export."""

import logging
from pathlib import Path

from msgspec import structs

from cisscan.export.graphs.derive import GRAPHS, derive
from cisscan.export.writing import export
from cisscan.models.training.calibration import calibrate, sample_held_out
from cisscan.models.training.job import Job, checkpoint_path
from cisscan.models.training.request import Request
from cisscan.scanner.core.card import Card
from cisscan.scanner.formats.atomic import check_outputs
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.model.file import ModelFile
from cisscan.scanner.model.model import Model

log = logging.getLogger("cisscan")


def train(request: Request, output: StrPath) -> Card:
    """Write the model to `output`, and its checkpoint beside it."""
    saved = checkpoint_path(output)
    check_outputs([output, saved], request.files)
    with Job(request) as job:
        checkpoint = job.run(saved)
        card = checkpoint.card
        log.info("calibrating on held-out data")
        graph = derive(GRAPHS[card.arch].scan, checkpoint.network(), card)
        raw = Model(ModelFile(Path(output), "", card, graph, {}), "cpu")
        held_out = job.parts[1]
        sample = sample_held_out(raw, job.source, held_out, job.recipe.calibration_bases)
        checkpoint.card = structs.replace(card, targets=calibrate(sample, held_out.truths, card.geometry.footprint))
    checkpoint.save(saved)
    return export(checkpoint, output)
