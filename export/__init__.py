"""Train a model and write its file. These names are public, and need the `train` extra."""

from cisscan.export.pipeline import export_checkpoint, train
from cisscan.models.training.request import Notes, Request, Tuning

__all__ = ["Notes", "Request", "Tuning", "export_checkpoint", "train"]
