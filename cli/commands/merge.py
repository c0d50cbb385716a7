from typing import TYPE_CHECKING

import click

from cisscan.cli import options as shared
from cisscan.cli.boundary import log_summary
from cisscan.cli.commands.genome import FORMATS
from cisscan.cli.options import FILE, Task

if TYPE_CHECKING:
    from cisscan.scanner import Outputs


def command(task: Task) -> click.Command:
    @click.command("merge", epilog=shared.example(f"{task}scan merge part*.bed -o all.bed"))
    @click.argument("parts", type=FILE, nargs=-1, required=True)
    @shared.outputs(FORMATS, shared.track_line, shared.signal, shared.genes, shared.details(task))
    def merge(parts: tuple[str, ...], outputs: "Outputs") -> None:
        """Join the PARTS from `genome --shard`, in any order, into just what one run would have written."""
        from cisscan.scanner import merge_shards

        log_summary(merge_shards(parts, outputs).counts)

    return merge
