import re
from typing import TYPE_CHECKING

import click

from cisscan.cli import options as shared
from cisscan.cli.boundary import log_summary
from cisscan.cli.options import OUTPUT, Task

if TYPE_CHECKING:
    from cisscan.scanner import Choice, Inputs, Options, Outputs
    from cisscan.scanner.engine.sinks import Sink

EXAMPLES = {
    "crm": [
        "crmscan genome --tracks tracks.yaml -o crms.bed --signal crms.bw",
        "crmscan genome dm6.fa --track atac=my.bam -o crms.bed",
    ],
    "tf": ["tfscan genome genome.fa --tf CTCF -o sites.bed"],
}
FORMATS = ("bed", "narrowPeak", "bedGraph")


def _shard(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,5})/(\d{1,5})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write i/n, with i from 1 to n")
    return int(match[1]), int(match[2])


def command(task: Task) -> click.Command:
    igv = click.option("--igv", type=OUTPUT, help="Also write an IGV session of the genome, tracks, signal and calls.")

    @click.command("genome", epilog=shared.example(*EXAMPLES[task]))
    @shared.inputs(positional=True)
    @shared.region
    @shared.outputs(FORMATS, shared.track_line, shared.signal, shared.genes, shared.details(task), igv)
    @shared.choice(task)
    @shared.scoring(task, shared.stride, shared.machine)
    @click.option("--shard", metavar="I/N", callback=_shard, help="Scan one of N equal parts, for `merge`.")
    @shared.report_sinks
    def genome(
        inputs: "Inputs",
        options: "Options",
        outputs: "Outputs",
        choice: "Choice",
        regions: tuple[str, ...],
        shard: tuple[int, int] | None,
        sinks: "list[Sink]",
    ) -> None:
        """Scan a GENOME (FASTA or 2bit), or the one that --tracks names. After a kill, the same command resumes."""
        from cisscan.scanner import scan_genome

        result = scan_genome(inputs, options, outputs, choice=choice, regions=regions, shard=shard, sinks=sinks)
        log_summary(result.counts, result.model)

    return genome
