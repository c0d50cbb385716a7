from typing import Any

import click

from cisscan.cli import options
from cisscan.cli.options import FILE, Task


def command(task: Task) -> click.Command:
    @click.command("merge", epilog=options.example(f"{task}scan merge part*.bed -o all.bed"))
    @click.argument("parts", type=FILE, nargs=-1, required=True)
    @options.genome_outputs
    def merge(parts: tuple[str, ...], kind: Any, **given: Any) -> None:
        """Join the PARTS from `genome --shard`, in any order, into just what one run would have written."""
        from cisscan.cli.boundary import log
        from cisscan.scanner.core.contigs import Contigs
        from cisscan.scanner.engine.outputs import Outputs, Tally, deliver
        from cisscan.scanner.engine.shards import read_shards
        from cisscan.scanner.formats.atomic import check_outputs

        outputs, tally = Outputs(format=kind, **given), Tally()
        header, chunks = read_shards(parts)
        names = [target.name for target in header.targets]
        if outputs.signals(names) and not header.has_scores:
            raise click.UsageError("these shards hold no window scores; scan each with --signal")
        check_outputs(outputs.paths(names), [*parts, outputs.genes])
        deliver(header, Contigs(header.lengths), chunks, outputs, tally)
        log.info("merged %d shards: %s bases, %s calls", len(parts), f"{tally.bases:,}", f"{tally.calls:,}")

    return merge
