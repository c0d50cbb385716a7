from typing import TYPE_CHECKING

import click

from cisscan.cli import options as shared
from cisscan.cli.boundary import log_summary
from cisscan.cli.options import STREAM, Task

if TYPE_CHECKING:
    from cisscan.scanner import Inputs, Options, Outputs

EXAMPLES = {
    "crm": "crmscan variants in.vcf --tracks tracks.yaml -o effects.tsv",
    "tf": "tfscan variants in.vcf --genome genome.fa --tf CTCF -o effects.tsv",
}


def command(task: Task) -> click.Command:
    @click.command("variants", epilog=shared.example(EXAMPLES[task]))
    @click.argument("vcf", type=STREAM)
    @shared.inputs()
    @shared.outputs(("table", "csv", "vcf"))
    @shared.scoring(task, shared.stride, shared.machine)
    def variants(vcf: str, inputs: "Inputs", options: "Options", outputs: "Outputs") -> None:
        """Score the reference and each alternative allele of a VCF's SNVs and indels, and their difference."""
        from cisscan.scanner import score_variants

        result = score_variants(vcf, inputs, options, outputs)
        log_summary(result.counts, result.model)

    return variants
