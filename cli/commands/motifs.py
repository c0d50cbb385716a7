from typing import TYPE_CHECKING

import click

from cisscan.cli import options as shared
from cisscan.cli.boundary import log
from cisscan.cli.options import FILE, Task

if TYPE_CHECKING:
    from cisscan.scanner import Options

EXAMPLE = "tfscan motifs --model my.onnx --peaks peaks.narrowPeak --genome genome.fa --database known.meme -o motifs"


def command(task: Task) -> click.Command:
    @click.command("motifs", epilog=shared.example(EXAMPLE))
    @shared.scoring(task)
    @click.option("--peaks", type=FILE, help="Peaks, with --genome.")
    @click.option("--genome", type=FILE, help="FASTA or 2bit.")
    @click.option("--positives", type=FILE, help="Bound sequences, as FASTA.")
    @click.option(
        "--database", type=FILE, help="Known motifs to compare with.  [default: JASPAR, for the model's species]"
    )
    @shared.folder
    def motifs(
        options: "Options",
        peaks: str | None,
        genome: str | None,
        positives: str | None,
        database: str | None,
        folder: str,
    ) -> None:
        """Show the motifs that a model has learned, by their effect on its scores, and name them by Tomtom."""
        from cisscan.models.interpret import find_motifs

        result = find_motifs(options, peaks=peaks, genome=genome, positives=positives, database=database)
        result.write(folder)
        log.info(
            "wrote %d motifs to %s; the first is nearest to %s",
            len(result.found),
            folder,
            result.matches[0][0].known.name,
        )

    return motifs
