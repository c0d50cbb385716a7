from pathlib import Path
from typing import Any

import click

from cisscan.cli import options
from cisscan.cli.options import FILE, Task

EXAMPLE = "tfscan motifs --model my.onnx --peaks peaks.narrowPeak --genome genome.fa --database known.meme -o motifs"
HEADER = "motif\tconsensus\teffect\tsites\tmatch\tmatch_id\tp_value\tq_value\tstrand\tother_matches\n"


def command(task: Task) -> click.Command:
    @click.command("motifs", epilog=options.example(EXAMPLE))
    @options.model(task)
    @click.option("--peaks", type=FILE, help="Peaks, with --genome.")
    @click.option("--genome", type=FILE, help="FASTA or 2bit.")
    @click.option("--positives", type=FILE, help="Bound sequences, as FASTA.")
    @click.option("--database", type=FILE, help="MEME, JASPAR, TRANSFAC or HOMER.  [default: JASPAR 2020, fly]")
    @options.folder
    def motifs(peaks: str | None, genome: str | None, positives: str | None, folder: Path, **given: Any) -> None:
        """Show the motifs that a model has learned, by their effect on its scores, and name them by Tomtom."""
        if bool(peaks) == bool(positives) or bool(peaks) != bool(genome):
            raise click.UsageError("give either --peaks with --genome, or --positives")
        from cisscan.cli import opening
        from cisscan.cli.boundary import log
        from cisscan.models.interpret import discovery
        from cisscan.models.motifs.files import JASPAR_FLY, format_meme, read_motifs
        from cisscan.models.training.checkpoint import network_of
        from cisscan.scanner.formats.text import cell, open_text
        from cisscan.scanner.report import plots

        model = opening.open_model(task, given["model"], None, "cpu", "exact")
        column, database = (
            opening.require_one_target(model, given["targets"]),
            read_motifs(given["database"] or JASPAR_FLY),
        )
        windows = discovery.positive_windows(peaks, genome, positives, model.card.geometry.span)
        found = discovery.discover(network_of(model.file), windows, model.card.tracks.rows, column)
        names = ["motifs.meme", "matches.tsv", *(f"{each.motif.id}.png" for each in found)]
        inputs = opening.input_files(model, None, peaks, genome, positives, given["database"])
        meme, table, *logos = opening.files_in(folder, names, inputs)
        matches = discovery.match(found, database)
        with open_text(meme) as write:
            write(format_meme((each.motif, each.sites) for each in found))
        with open_text(table) as write:
            write(HEADER)
            for each, (best, *others) in zip(found, matches, strict=True):
                own = f"{each.motif.id}\t{each.motif.name}\t{each.effect:.4g}\t{each.sites}"
                named = f"{cell(best.known.name)}\t{cell(best.known.id)}\t{best.p_value:.3g}\t{best.q_value:.3g}"
                write(f"{own}\t{named}\t{'+-'[best.reverse]}\t{cell(','.join(other.known.name for other in others))}\n")
        for each, (best, *_), path in zip(found, matches, logos, strict=True):
            heights = each.motif.shares * discovery.bits(each.motif.shares)[:, None]
            plots.save(
                plots.motif_logo(heights, f"{each.motif.id}: nearest {best.known.name}, q = {best.q_value:.1g}"), path
            )
        log.info("wrote %d motifs to %s; the first is nearest to %s", len(found), folder, matches[0][0].known.name)

    return motifs
