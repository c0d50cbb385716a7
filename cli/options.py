"""Options that several commands share. A bundle of them reaches a command as one of the API's frozen dataclasses."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import click

if TYPE_CHECKING:
    from cisscan.scanner import Choice, Inputs, Options, Outputs
    from cisscan.scanner.engine.sinks import Sink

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
    """Apply options that one program has and the other lacks."""
    return together(*decorators) if task == wanted else together()


def bundle(name: str, build: Callable[..., object], *decorators: Decorator) -> Decorator:
    """Declare options, and pass the command what `build` makes of them, as its parameter `name`."""

    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def command(**values: Any) -> Any:
            own = {key: values.pop(key) for key in inspect.signature(build).parameters if key in values}
            return function(**values, **{name: build(**own)})

        return together(*decorators)(command)

    return apply


def example(*lines: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


def _assay_and_path(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    if not all(re.fullmatch(r"[^=/]+=.+", text) for text in texts):
        raise click.BadParameter("write ASSAY=FILE, as in atac=my.bam")
    return [text.partition("=")[::2] for text in texts]


genome = click.option("--genome", type=FILE, help="FASTA or 2bit.")


def inputs(positional: bool = False) -> Decorator:
    """Add the genome, as an argument or an option, and its tracks."""

    def build(genome: str | None, tracks: str | None, track_files: list[tuple[str, str]]) -> "Inputs":
        from cisscan.scanner import Inputs

        return Inputs(genome, tracks, tuple(track_files))

    return bundle(
        "inputs",
        build,
        click.argument("genome", type=FILE, required=False) if positional else genome,
        click.option("--tracks", type=FILE, help="A tracks.yaml, which names the genome too."),
        click.option(
            "--track", "track_files", multiple=True, metavar="ASSAY=FILE", callback=_assay_and_path,
            help="A track without YAML: reads, coverage or peaks; repeatable.",
        ),
    )  # fmt: skip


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


def scoring(task: Task, *more: Decorator) -> Decorator:
    """Add the model and its targets, with any of `stride` and `machine`."""

    def build(
        model: str | None,
        targets: tuple[str, ...] = (),
        stride: int = 32,
        device: str = "cpu",
        precision: Literal["exact", "fast"] = "exact",
        threads: int | None = None,
        motifs: str | None = None,
    ) -> "Options":
        from cisscan.scanner import Options

        return Options(model, task, targets, stride, device, precision, threads, motifs)

    default = "fly-crm" if task == "crm" else "by the species"
    return bundle(
        "options",
        build,
        click.option("--model", metavar="PATH|NAME", help=f"A model file or a bundled name.  [default: {default}]"),
        only(
            "tf",
            task,
            click.option(
                "--tf",
                "targets",
                multiple=True,
                metavar="NAME",
                help="Only this TF, trained or from JASPAR; repeatable.",
            ),
            click.option(
                "--motifs", type=FILE, help="Make a target of each motif in this file, or of those that --tf names."
            ),
        ),
        *more,
    )


def _choice(
    threshold: float | None, fpr: float | None, top: int | None = None, indirect: bool = False, each_tf: bool = False
) -> "Choice":
    from cisscan.scanner import Choice

    return Choice(threshold, fpr, top, indirect, each_tf)


_thresholds = together(
    click.option("--threshold", type=click.FloatRange(0, 1), help="Call windows with at least this probability."),
    click.option("--fpr", type=click.FloatRange(0, 1, min_open=True), help="Call this share of background windows."),
)
thresholds = bundle("choice", _choice, _thresholds)


def choice(task: Task) -> Decorator:
    return bundle(
        "choice",
        _choice,
        _thresholds,
        click.option("--top", type=COUNT, help="Keep each target's best calls, this many."),
        only(
            "tf",
            task,
            click.option(
                "--indirect", is_flag=True, help="Call all predicted binding as stretches, with a motif or not."
            ),
            click.option("--each-tf", is_flag=True, help="Give each TF of a family its own row on a shared site."),
        ),
    )


output = click.option("-o", "--output", type=OUTPUT, default="-", help="Where to write.  [default: stdout]")
track_line = click.option("--track-line", is_flag=True, help="Begin with a track line, for upload to UCSC.")
signal = click.option(
    "--signal", type=OUTPUT, help="Also write every window's score: .bw or .bedGraph; may hold {target}."
)
genes = click.option("--genes", type=FILE, help="GTF, GFF3 or BED12: add each call's nearest gene and TSS.")


def outputs(formats: Sequence[str], *more: Decorator) -> Decorator:
    """Add `-o` and `--format`, whose first choice is the default, and any other options of `Outputs`."""

    def build(
        output: str,
        kind: Any,
        signal: str | None = None,
        genes: str | None = None,
        track_line: bool = False,
        igv: str | None = None,
        details: bool = False,
    ) -> "Outputs":
        from cisscan.scanner import Outputs

        return Outputs(output, kind, signal, genes, track_line, igv, details)

    choices, about = (
        click.Choice(formats, case_sensitive=False),
        f"[default: by the extension of -o, else {formats[0]}]",
    )
    return bundle("outputs", build, output, click.option("--format", "kind", type=choices, help=about), *more)


def _report_sinks(report: str | None) -> "list[Sink]":
    if not report:
        return []
    from cisscan.scanner.report.pages import Report

    return [Report(report)]


report = click.option("--report", type=OUTPUT, help="Also write a report: a page (.html) or its facts (.json).")
report_sinks = bundle("sinks", _report_sinks, report)
region = click.option(
    "--region", "regions", multiple=True, help="A contig, contig:first-last (from 1) or BED file; repeatable."
)
folder = click.option(
    "-o", "--output", "folder", type=click.Path(file_okay=False), required=True, help="A folder for the results."
)


def details(task: Task) -> Decorator:
    return only(
        "tf", task, click.option("--details", is_flag=True, help="Add each site's bases and related TFs to BED.")
    )
