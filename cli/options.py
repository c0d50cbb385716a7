"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import click

Task = Literal["crm", "tf"]
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(exists=True, dir_okay=False)
STREAM = click.Path(exists=True, dir_okay=False, allow_dash=True)
OUTPUT = click.Path(dir_okay=False, allow_dash=True, readable=False)
COUNT = click.IntRange(1, 1_000_000_000)


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def only(wanted: Task, task: Task, *decorators: Decorator) -> Decorator:
    """Options that one program has and the other lacks."""
    return together(*decorators) if task == wanted else together()


def example(*lines: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


def model(task: Task) -> Decorator:
    default = "fly-crm" if task == "crm" else "human-tf"
    return together(
        click.option("--model", metavar="PATH|NAME", help=f"A model file or a bundled name.  [default: {default}]"),
        only(
            "tf",
            task,
            click.option("--tf", "targets", multiple=True, metavar="NAME", help="Only this factor; repeatable."),
        ),
    )


threads = click.option("--threads", type=click.IntRange(1, 1024), help="Cores to use.  [default: all allowed]")
machine = together(
    click.option("--device", default="auto", show_default=True, metavar="auto|cpu|cuda[:0,1]", help="Where to run."),
    click.option(
        "--precision",
        type=click.Choice(["exact", "fast"]),
        default="exact",
        show_default=True,
        help="fast is int8 on a CPU and fp16 on a GPU, where the model has them.",
    ),
    threads,
)
stride = click.option(
    "--stride", type=click.IntRange(1, 100_000), default=32, show_default=True, help="Bases between windows."
)
tracks = click.option("--tracks", type=FILE, help="A tracks.yaml, which names the genome too.")
inputs = together(click.option("--genome", type=FILE, help="FASTA or 2bit."), tracks)
region = click.option(
    "--region", "regions", multiple=True, help="A contig, contig:first-last (from 1) or BED file; repeatable."
)
output = click.option("-o", "--output", type=OUTPUT, default="-", help="Where to write.  [default: stdout]")
thresholds = together(
    click.option("--threshold", type=click.FloatRange(0, 1), help="Call windows with at least this probability."),
    click.option("--fpr", type=click.FloatRange(0, 1, min_open=True), help="Call this share of background windows."),
)
choice = together(thresholds, click.option("--top", type=COUNT, help="Keep each target's best calls, this many."))
report = click.option("--report", type=OUTPUT, help="Also write a report: a page (.html) or its facts (.json).")
formats = together(
    output,
    click.option(
        "--format",
        "kind",
        type=click.Choice(["bed", "narrowPeak", "bedGraph"], case_sensitive=False),
        help="[default: by the extension of -o, else bed]",
    ),
    click.option("--track-line", is_flag=True, help="Begin with a track line, for upload to UCSC."),
)
genome_outputs = together(
    formats,
    click.option("--signal", type=OUTPUT, help="Also write every window's score: .bw or .bedGraph; may hold {target}."),
    click.option("--genes", type=FILE, help="GTF, GFF3 or BED12: add each call's nearest gene and its distance."),
)
folder = click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A folder for the results.",
)
