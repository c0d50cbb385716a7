"""Scan genomes, regions, sequences and variants with a model. These names are public, and none needs PyTorch."""

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.engine.file_sinks import Outputs
from cisscan.scanner.engine.results import Call, Calls, RegionScan, Result, Scores
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.model import Model
from cisscan.scanner.model.significance import Choice
from cisscan.scanner.tasks.doctor import check_installation
from cisscan.scanner.tasks.fasta import scan_fasta, score_sequences
from cisscan.scanner.tasks.genome import merge_shards, scan_genome, scan_region
from cisscan.scanner.tasks.info import read_cards
from cisscan.scanner.tasks.inputs import Inputs, Options, load_model, open_source
from cisscan.scanner.tasks.regions import scan_regions, score_regions
from cisscan.scanner.tasks.variants import mutagenize, score_variants

__all__ = [
    "Call", "Calls", "Choice", "InputError", "Inputs", "Model", "Options", "Outputs", "RegionScan", "Result", "Scores",
    "Source", "check_installation", "load_model", "merge_shards", "mutagenize", "open_source", "read_cards",
    "scan_fasta", "scan_genome", "scan_region", "scan_regions", "score_regions", "score_sequences", "score_variants",
]  # fmt: skip
