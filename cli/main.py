"""The two programs: one engine, and mostly the same commands."""

from collections.abc import Sequence
from importlib import import_module

import click

from cisscan.cli import options
from cisscan.cli.boundary import Program
from cisscan.cli.options import Task

SHARED = ("train", "evaluate", "export", "info", "merge", "doctor")
COMMANDS = {
    "crm": ("genome", "regions", "variants", "explain", *SHARED),
    "tf": ("genome", "fasta", "regions", "variants", "mutagenesis", "motifs", *SHARED),
}
ABOUT = {
    "crm": "Find cis-regulatory modules, such as enhancers, from sequence and signal tracks.",
    "tf": "Find transcription-factor binding.",
}
EXAMPLES = {"crm": "crmscan genome --tracks tracks.yaml -o crms.bed", "tf": "tfscan fasta peaks.fa"}


def program(task: Task) -> Program:
    commands = [import_module(f"cisscan.cli.commands.{name}").command(task) for name in COMMANDS[task]]
    group = Program(
        f"{task}scan",
        commands,
        help=ABOUT[task],
        epilog=options.example(EXAMPLES[task]),
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    click.version_option(package_name="cisscan")(group)
    return group


def crmscan(arguments: Sequence[str] | None = None) -> None:
    program("crm").start(arguments)


def tfscan(arguments: Sequence[str] | None = None) -> None:
    program("tf").start(arguments)
