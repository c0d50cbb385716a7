from typing import TYPE_CHECKING, Any

import click

from cisscan.cli import options as shared
from cisscan.cli.options import FILE, OUTPUT, Task

if TYPE_CHECKING:
    from cisscan.models.evaluation import Labels
    from cisscan.scanner import Choice, Inputs, Options

EXAMPLES = {
    "crm": ["crmscan evaluate --model my.onnx --tracks tracks.yaml --crms known.bed --region chr2R"],
    "tf": [
        "tfscan evaluate --model my.onnx --positives bound.fa --negatives unbound.fa --centered",
        "tfscan evaluate --tf CTCF --peaks other_cells.narrowPeak --genome genome.fa --region chrX --scan",
    ],
}


def _labels(
    sites: str | None,
    scan: bool,
    labelled: str | None = None,
    positives: str | None = None,
    negatives: str | None = None,
    centered: bool = False,
) -> "Labels":
    from cisscan.models.evaluation import Labels

    return Labels(sites, labelled, positives, negatives, centered, scan)


def command(task: Task) -> click.Command:
    @click.command("evaluate", epilog=shared.example(*EXAMPLES[task]))
    @shared.inputs()
    @shared.bundle(
        "labels",
        _labels,
        shared.only(
            "crm",
            task,
            click.option("--crms", "sites", type=FILE, help="Known CRMs, judged against random regions as long."),
            click.option("--labelled", type=FILE, help="BED with a class in column 4, and 1 or 0 in column 5."),
        ),
        shared.only(
            "tf",
            task,
            click.option("--peaks", "sites", type=FILE, help="Peaks, judged against GC-matched background."),
            click.option("--positives", type=FILE, help="Bound sequences, as FASTA."),
            click.option("--negatives", type=FILE, help="Unbound sequences, as FASTA."),
            click.option("--centered", is_flag=True, help="Score only the window at each record's middle."),
        ),
        click.option("--scan", is_flag=True, help="Judge a scan of the whole region, not a balanced set."),
    )
    @shared.region
    @shared.thresholds
    @shared.output
    @click.option(
        "--json", "json_path", type=OUTPUT, is_flag=False, flag_value="-", help="Write JSON: here, or to stdout."
    )
    @shared.scoring(task, shared.stride, shared.machine)
    @shared.report
    def evaluate(
        labels: "Labels",
        inputs: "Inputs",
        options: "Options",
        choice: "Choice",
        regions: tuple[str, ...],
        output: str,
        json_path: str | None,
        report: str | None,
    ) -> None:
        """Measure a model on any labelled data: nine metrics, with bootstrap intervals."""
        from cisscan.models.evaluation import evaluate
        from cisscan.scanner.formats.extensions import format_of

        outputs: dict[Any, Any] = {output: format_of(output, ("table", "json"))} | (
            {json_path: "json"} if json_path else {}
        )
        if report in outputs:
            raise click.UsageError(f"{report} is also another output; choose another name for the report")
        if report and format_of(report, ("html", "json")):
            outputs[report] = "html"
        evaluate(labels, inputs, options, outputs, choice=choice, regions=regions)

    return evaluate
