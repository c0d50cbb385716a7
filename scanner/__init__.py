"""Read genomes and tracks, run ONNX models over them, make calls and write files. These names are the public API."""

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.model import Model
from cisscan.scanner.model.significance import Choice
from cisscan.scanner.tasks.api import (
    Call,
    RegionScan,
    load_model,
    open_source,
    scan_region,
    score_regions,
    score_sequences,
)

__all__ = [
    "Call",
    "Choice",
    "InputError",
    "Model",
    "RegionScan",
    "Source",
    "load_model",
    "open_source",
    "scan_region",
    "score_regions",
    "score_sequences",
]
