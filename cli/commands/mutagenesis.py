from typing import TYPE_CHECKING

import click

from cisscan.cli import options as shared
from cisscan.cli.boundary import log_summary
from cisscan.cli.options import Task

if TYPE_CHECKING:
    from cisscan.scanner import Inputs, Options

EXAMPLE = "tfscan mutagenesis genome.fa --region chr20:1000001-1000200 --tf CTCF -o site"


def command(task: Task) -> click.Command:
    @click.command("mutagenesis", epilog=shared.example(EXAMPLE))
    @shared.inputs(positional=True)
    @click.option("--region", "--record", required=True, help="contig:first-last (from 1), or the name of a record.")
    @shared.folder
    @shared.scoring(task, shared.machine)
    def mutagenesis(region: str, inputs: "Inputs", options: "Options", folder: str) -> None:
        """Change each base of a region of a GENOME, or of one FASTA record, and show what the score loses."""
        from cisscan.scanner import mutagenize
        from cisscan.scanner.report.folders import write_mutagenesis

        result = mutagenize(region, inputs, options)
        write_mutagenesis(result, folder)
        log_summary({"bases": len(result.sequence)}, result.model)

    return mutagenesis
