from typing import Any

import click

from cisscan.cli import options
from cisscan.cli.options import COUNT, FILE, OUTPUT, Task

EXAMPLES = {
    "crm": ["crmscan train --tracks tracks.yaml --crms known.bed -o my.onnx"],
    "tf": [
        "tfscan train --peaks peaks.narrowPeak --genome genome.fa -o my.onnx",
        "tfscan train --positives bound.fa --negatives unbound.fa -o my.onnx",
    ],
}
SETTINGS = ("width", "window")
RECIPE = ("epochs", "batch_size", "learning_rate", "dropout", "augment")
NOTES = ("data", "credit", "limits")


def command(task: Task) -> click.Command:
    networks = "compact|regcnn|mlp" if task == "crm" else "compact|cacpred"

    @click.command("train", epilog=options.example(*EXAMPLES[task]))
    @options.inputs
    @options.only(
        "crm",
        task,
        click.option("--crms", type=FILE, required=True, help="Known CRMs, as BED."),
        click.option("--window", type=click.Choice([256, 512, 1024]), help="regcnn and mlp: bases in a window."),
    )
    @options.only(
        "tf",
        task,
        click.option("--peaks", type=FILE, multiple=True, help="narrowPeak or BED; repeat for several targets."),
        click.option("--positives", type=FILE, help="Bound sequences, as FASTA, each centred on its site."),
        click.option("--negatives", type=FILE, help="Unbound sequences, as FASTA."),
        click.option("--name", "names", multiple=True, help="The target of each file, in order.  [default: its name]"),
    )
    @click.option("-o", "--output", type=OUTPUT, required=True, help="The model; its checkpoint goes beside it.")
    @click.option("--arch", default="compact", show_default=True, metavar=networks, help="The network.")
    @click.option("--from", "start_from", metavar="PATH|NAME", help="Fine-tune this model.")
    @options.region
    @click.option("--genes", type=FILE, help="GTF, GFF3 or BED12: for --split gene, and for placing CRM negatives.")
    @click.option("--motifs", metavar="FILE|none", help="Known motifs: regcnn's channels, or compact's first filters.")
    @click.option(
        "--split",
        type=click.Choice(["blocks", "chromosome", "random", "gene"]),
        default="blocks",
        show_default=True,
        help="What is held out whole.",
    )
    @click.option(
        "--folds", "cross_validate", type=click.IntRange(2, 20), help="Also cross-validate in this many folds."
    )
    @click.option("--search", is_flag=True, help="Choose dropout, batch size and learning rate by three-fold search.")
    @click.option("--width", type=click.IntRange(2, 2048), help="Channels in each layer.")
    @click.option(
        "--epochs", type=click.IntRange(1, 10_000), help="This and the next five change the network's recipe."
    )
    @click.option("--epoch-size", type=click.IntRange(1, 10_000_000), help="Positives in an epoch.")
    @click.option("--batch-size", type=COUNT, help="Examples in a step.")
    @click.option("--learning-rate", type=click.FloatRange(0, min_open=True), help="At its highest.")
    @click.option("--dropout", type=click.FloatRange(0, 1, max_open=True), help="Share of features dropped.")
    @click.option("--augment/--no-augment", default=None, help="Shift and flip the examples.  [default: on]")
    @click.option(
        "--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, help="Fixes every random choice."
    )
    @click.option("--about", "data", help="For the card: the training data.")
    @click.option("--credit", help="For the card: who made that data.")
    @click.option("--limits", help="For the card: what the model is not good for.")
    @options.threads
    @options.report
    def train(genome: str | None, tracks: str | None, output: str, report: str | None, **given: Any) -> None:
        """Train a model and export it. After a kill, the same command resumes."""
        from_records = [bool(given.get(name)) for name in ("positives", "negatives")]
        if task == "tf" and (all(from_records) == bool(given["peaks"]) or any(from_records) != all(from_records)):
            raise click.UsageError("give either --peaks with a genome, or --positives with --negatives")
        if all(from_records) and (genome or tracks or given["regions"] or given["genes"]):
            raise click.UsageError("--positives takes no --genome, --tracks, --region or --genes")
        if output == "-":
            raise click.UsageError("-o needs a file name for the model")
        from cisscan.cli.commands.info import describe_targets
        from cisscan.export.pipeline import train as run
        from cisscan.models.training.request import Request
        from cisscan.scanner.formats.atomic import check_outputs
        from cisscan.scanner.inputs.manifest import manifest_of

        given = {name: value for name, value in given.items() if value is not None}
        settings, recipe, notes = (
            {name: given.pop(name) for name in group if name in given} for group in (SETTINGS, RECIPE, NOTES)
        )
        if size := given.pop("epoch_size", None):
            recipe |= {"least_positives": size, "most_positives": size}
        manifest = None if all(from_records) else manifest_of(genome, tracks)
        request = Request(task, manifest=manifest, settings=settings, recipe=recipe, notes=notes, **given)
        check_outputs([output, report], [tracks, *request.files])
        if report:
            from cisscan.scanner.report.pages import write_model_report
        card = run(request, output)
        click.echo(f"wrote {output}; on held-out data:\n{describe_targets(card)}", err=True)
        if report:
            write_model_report(report, card)

    return train
