from typing import TYPE_CHECKING, Any

import click

from cisscan.cli import options as shared
from cisscan.cli.options import COUNT, FILE, OUTPUT, Task

if TYPE_CHECKING:
    from cisscan.export import Notes, Request, Tuning
    from cisscan.scanner import Inputs

EXAMPLES = {
    "crm": ["crmscan train --tracks tracks.yaml --crms known.bed -o my.onnx"],
    "tf": [
        "tfscan train --peaks peaks.narrowPeak --genome genome.fa -o my.onnx",
        "tfscan train --positives bound.fa --negatives unbound.fa -o my.onnx",
    ],
}


def _tuning(
    width: int | None,
    epochs: int | None,
    epoch_size: int | None,
    batch_size: int | None,
    learning_rate: float | None,
    dropout: float | None,
    augment: bool | None,
    window: int | None = None,
) -> "Tuning":
    from cisscan.export import Tuning

    return Tuning(width, window, epochs, epoch_size, batch_size, learning_rate, dropout, augment)


def _notes(data: str | None, credit: str | None, limits: str | None, species: str | None) -> "Notes":
    from cisscan.export import Notes

    return Notes(data, credit, limits, species)


def command(task: Task) -> click.Command:
    networks = "compact|regcnn|mlp" if task == "crm" else "compact|sites|cacpred"

    def request(
        inputs: "Inputs",
        arch: str | None,
        regions: tuple[str, ...],
        genes: str | None,
        motifs: str | None,
        start_from: str | None,
        split: Any,
        folds: int | None,
        search: bool,
        seed: int,
        threads: int | None,
        tuning: "Tuning",
        notes: "Notes",
        crms: str | None = None,
        peaks: tuple[str, ...] = (),
        positives: str | None = None,
        negatives: str | None = None,
        names: tuple[str, ...] = (),
        sets: str | None = None,
        sequences: str | None = None,
    ) -> "Request":
        from cisscan.export import Request

        return Request(
            task, inputs, crms, peaks, positives, negatives, names, arch, regions, genes, motifs, start_from, split,
            folds, search, seed, threads, tuning, notes, sets, sequences,
        )  # fmt: skip

    @click.command("train", epilog=shared.example(*EXAMPLES[task]))
    @shared.inputs()
    @shared.only("crm", task, click.option("--crms", type=FILE, required=True, help="Known CRMs, as BED."))
    @shared.only(
        "tf",
        task,
        click.option("--peaks", type=FILE, multiple=True, help="narrowPeak or BED; repeat for several targets."),
        click.option("--sets", type=FILE, help="A table of peak sets with their TFs, cells and tracks: a site model."),
        click.option("--sequences", type=FILE, help="A table of sequences labelled for those sets."),
        click.option("--positives", type=FILE, help="Bound sequences, as FASTA, each centred on its site."),
        click.option("--negatives", type=FILE, help="Unbound sequences, as FASTA."),
        click.option("--name", "names", multiple=True, help="The target of each file, in order.  [default: its name]"),
    )
    @click.option("-o", "--output", type=OUTPUT, required=True, help="The model; its checkpoint goes beside it.")
    @click.option("--arch", metavar=networks, help="The network.  [default: compact, or sites with --sets]")
    @click.option("--from", "start_from", metavar="PATH|NAME", help="Fine-tune this model.")
    @shared.region
    @click.option("--genes", type=FILE, help="GTF, GFF3 or BED12: for --split gene, and for placing CRM negatives.")
    @click.option("--motifs", metavar="FILE|none", help="Known motifs: regcnn's channels, or the first filters.")
    @click.option(
        "--split",
        type=click.Choice(["blocks", "chromosome", "random", "gene"]),
        default="blocks",
        show_default=True,
        help="What is held out whole.",
    )
    @click.option("--folds", type=click.IntRange(2, 20), help="Also cross-validate in this many folds.")
    @click.option("--search", is_flag=True, help="Choose dropout, batch size and learning rate by three-fold search.")
    @shared.bundle(
        "tuning",
        _tuning,
        shared.only(
            "crm",
            task,
            click.option("--window", type=click.Choice([256, 512, 1024]), help="regcnn and mlp: bases in a window."),
        ),
        click.option("--width", type=click.IntRange(2, 2048), help="Channels in each layer."),
        click.option("--epochs", type=click.IntRange(1, 10_000), help="This and the next five change the recipe."),
        click.option("--epoch-size", type=click.IntRange(1, 10_000_000), help="Positives in an epoch."),
        click.option("--batch-size", type=COUNT, help="Examples in a step."),
        click.option("--learning-rate", type=click.FloatRange(0, min_open=True), help="At its highest."),
        click.option("--dropout", type=click.FloatRange(0, 1, max_open=True), help="Share of features dropped."),
        click.option("--augment/--no-augment", default=None, help="Shift and flip the examples.  [default: on]"),
    )
    @click.option(
        "--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, help="Fixes every random choice."
    )
    @shared.bundle(
        "notes",
        _notes,
        click.option("--about", "data", help="For the card: the training data."),
        click.option("--species", help="For the card: the species."),
        click.option("--credit", help="For the card: who made that data."),
        click.option("--limits", help="For the card: what the model is not good for."),
    )
    @shared.threads
    @shared.report
    @shared.bundle("request", request)
    def train(request: "Request", output: str, report: str | None) -> None:
        """Train a model and export it. After a kill, the same command resumes."""
        from cisscan.export import train
        from cisscan.scanner.tasks.info import describe_targets

        click.echo(f"wrote {output}; on held-out data:\n{describe_targets(train(request, output, report))}", err=True)

    return train
