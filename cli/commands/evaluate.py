import json
from typing import Any

import click

from cisscan.cli import options
from cisscan.cli.commands.info import aligned
from cisscan.cli.options import FILE, OUTPUT, Task

EXAMPLES = {
    "crm": ["crmscan evaluate --model my.onnx --tracks tracks.yaml --crms known.bed --region chr2R"],
    "tf": [
        "tfscan evaluate --model my.onnx --positives bound.fa --negatives unbound.fa --centered",
        "tfscan evaluate --tf CTCF --peaks other_cells.narrowPeak --genome genome.fa --region chrX --scan",
    ],
}


def table(summary: dict[str, Any]) -> str:
    rows = [
        [name, *(f"{each[key]:.4f}" for key in ("value", "low", "high"))] for name, each in summary["metrics"].items()
    ]
    parts = [
        "{target}: {positives:,} positive and {negatives:,} negative {examples}, threshold {threshold:.3g}".format(
            **summary
        ),
        aligned([["metric", "value", "low 95%", "high 95%"], *rows]),
    ]
    if groups := summary["groups"]:
        keys = ("auroc", "auprc", "accuracy")
        rows = [[name, str(each["examples"]), *(f"{each[key]:.4f}" for key in keys)] for name, each in groups.items()]
        parts.append(aligned([["group", "examples", *keys], *rows]))
    if summary["scan"]:
        parts.append(aligned([[name, f"{value:.6g}"] for name, value in summary["scan"].items()]))
    return "\n\n".join(parts) + "\n"


def command(task: Task) -> click.Command:
    @click.command("evaluate", epilog=options.example(*EXAMPLES[task]))
    @options.model(task)
    @options.inputs
    @options.only(
        "crm",
        task,
        click.option("--crms", "sites", type=FILE, help="Known CRMs, judged against random regions of their lengths."),
        click.option("--labelled", type=FILE, help="BED with a class in column 4, and 1 or 0 in column 5."),
    )
    @options.only(
        "tf",
        task,
        click.option("--peaks", "sites", type=FILE, help="Peaks, judged against GC-matched background."),
        click.option("--positives", type=FILE, help="Bound sequences, as FASTA."),
        click.option("--negatives", type=FILE, help="Unbound sequences, as FASTA."),
        click.option("--centered", is_flag=True, help="Score only the window at each record's middle."),
    )
    @options.region
    @click.option("--scan", "whole_scan", is_flag=True, help="Judge a scan of the whole region, not a balanced set.")
    @options.thresholds
    @options.output
    @click.option(
        "--json", "json_path", type=OUTPUT, is_flag=False, flag_value="-", help="Write JSON: here, or to stdout."
    )
    @options.stride
    @options.machine
    @options.report
    def evaluate(sites: str | None, whole_scan: bool, output: str, json_path: str | None, **given: Any) -> None:
        """Measure a model on any labelled data: nine metrics, with bootstrap intervals."""
        labelled, positives, negatives = (given.get(name) for name in ("labelled", "positives", "negatives"))
        if (
            sum(map(bool, (sites, labelled, positives))) != 1
            or bool(positives) != bool(negatives)
            or (whole_scan and not sites)
        ):
            choices = "--crms or --labelled" if task == "crm" else "--peaks, or --positives with --negatives"
            raise click.UsageError(f"give either {choices}; --scan needs the first")
        from cisscan.cli import opening
        from cisscan.models.data.labels import Truth
        from cisscan.models.evaluation import trials as evaluation
        from cisscan.scanner.core.parallel import usable_cores
        from cisscan.scanner.engine.scan import Scan
        from cisscan.scanner.formats.atomic import check_outputs
        from cisscan.scanner.formats.bed import read_bed
        from cisscan.scanner.formats.text import open_text
        from cisscan.scanner.inputs.manifest import manifest_of
        from cisscan.scanner.model.significance import Choice

        if report := given["report"]:
            from cisscan.scanner.report.pages import write_model_report
        manifest = None if positives else manifest_of(given["genome"], given["tracks"])
        model = opening.open_model(task, given["model"], manifest, given["device"], given["precision"])
        scan = Scan(model, given["stride"], given.get("targets", ()), Choice(given["threshold"], given["fpr"]))
        opening.require_one_target(model, given.get("targets", ()))
        texts = {output: table} | ({json_path: json.dumps} if json_path else {})
        inputs = sites, labelled, positives, negatives, given["tracks"], *given["regions"]
        check_outputs([*texts, report], opening.input_files(model, manifest, *inputs))
        if not manifest:
            trial = evaluation.on_records(
                scan, positives or "", negatives or "", given["centered"], given["threads"] or usable_cores()
            )
        else:
            with opening.open_source(model, manifest, given["threads"]) as source:
                bed, region = read_bed(sites or labelled or "", source.contigs), source.select(given["regions"])
                truth = (
                    Truth.of_crms(bed.spans, source.contigs)
                    if task == "crm"
                    else Truth.of_peaks("", [bed], source.contigs)
                )
                if labelled:
                    trial = evaluation.on_labelled(scan, source, bed, region)
                elif whole_scan:
                    trial = evaluation.on_scan(scan, source, truth, bed.spans, region)
                else:
                    trial = (evaluation.on_crms if task == "crm" else evaluation.on_peaks)(scan, source, truth, region)
        summary = evaluation.summarize(trial)
        for path, render in texts.items():
            with open_text(path) as write:
                write((json.dumps(summary) if path.endswith(".json") else render(summary)).rstrip() + "\n")
        if report:
            write_model_report(report, model.card, summary)

    return evaluate
