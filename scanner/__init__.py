"""Read genomes and tracks, run ONNX models over them, make calls and write files. These names are the public API."""

from cisscan.scanner.api import Call, RegionScan, load_model, open_source, scan_region, score_regions, score_sequences
from cisscan.scanner.errors import InputError
from cisscan.scanner.model import Model
from cisscan.scanner.significance import Choice
from cisscan.scanner.source import Source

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
