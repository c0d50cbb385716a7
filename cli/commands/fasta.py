from typing import TYPE_CHECKING

import click

from cisscan.cli import options as shared
from cisscan.cli.boundary import log_summary
from cisscan.cli.options import STREAM, Task

if TYPE_CHECKING:
    from cisscan.scanner import Choice, Options, Outputs
    from cisscan.scanner.engine.sinks import Sink


def command(task: Task) -> click.Command:
    @click.command(
        "fasta", epilog=shared.example("tfscan fasta peaks.fa --tf CTCF", "tfscan fasta peaks.fa -o calls.bed")
    )
    @click.argument("fasta", type=STREAM)
    @click.option("--centered", is_flag=True, help="Score only the window at each record's middle, not its best.")
    @click.option("--offsets", is_flag=True, help="Add where each best site lies in its record, counted from 0.")
    @shared.outputs(("table", "csv", "bed", "narrowPeak"), shared.track_line)
    @shared.choice(task)
    @shared.scoring(task, shared.stride, shared.machine)
    @shared.report_sinks
    def fasta(
        fasta: str,
        options: "Options",
        outputs: "Outputs",
        choice: "Choice",
        centered: bool,
        offsets: bool,
        sinks: "list[Sink]",
    ) -> None:
        """Score each record of a FASTA file (- for stdin): as a table, or with -o calls.bed as calls."""
        from cisscan.scanner import scan_fasta

        result = scan_fasta(fasta, options, outputs, choice=choice, centered=centered, offsets=offsets, sinks=sinks)
        log_summary(result.counts, result.model)

    return fasta
