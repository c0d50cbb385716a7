from pathlib import Path
from typing import TYPE_CHECKING

import click

from cisscan.cli import options as shared
from cisscan.cli.boundary import log_summary
from cisscan.cli.options import STREAM, Task

if TYPE_CHECKING:
    from cisscan.scanner import Choice, Inputs, Options, Outputs
    from cisscan.scanner.engine.sinks import Sink

EXAMPLES = {
    "crm": "crmscan regions candidates.bed --tracks tracks.yaml",
    "tf": "tfscan regions peaks.bed --genome hg38.fa -o peaks_by_tf.tsv",
}


def command(task: Task) -> click.Command:
    @click.command("regions", epilog=shared.example(EXAMPLES[task]))
    @click.argument("regions", type=STREAM)
    @shared.inputs()
    @shared.outputs(("table", "csv", "bed", "narrowPeak"), shared.genes)
    @shared.choice(task)
    @shared.scoring(task, shared.stride, shared.machine)
    @shared.report_sinks
    def regions(
        regions: str, inputs: "Inputs", options: "Options", outputs: "Outputs", choice: "Choice", sinks: "list[Sink]"
    ) -> None:
        """Score REGIONS of any length, from BED or another table: a row for each, in order. -o also takes .h5ad.

        With --format bed, it gives the calls in them, each with its region's name.
        """
        from cisscan.scanner import scan_regions

        result = scan_regions(Path(regions), inputs, options, outputs, choice=choice, sinks=sinks)
        log_summary(result.counts, result.model)

    return regions
