from pathlib import Path
from typing import Any

import click

from cisscan.cli import options
from cisscan.cli.options import FILE, Task

MAX_BASES = 20_000
EXAMPLE = "tfscan mutagenesis genome.fa --region chr20:1000001-1000200 --tf CTCF -o site"


def command(task: Task) -> click.Command:
    @click.command("mutagenesis", epilog=options.example(EXAMPLE))
    @click.argument("genome", type=FILE, required=False)
    @options.tracks
    @click.option("--region", "--record", required=True, help="contig:first-last (from 1), or the name of a record.")
    @options.model(task)
    @options.folder
    @options.machine
    def mutagenesis(genome: str | None, tracks: str | None, region: str, folder: Path, **given: Any) -> None:
        """Change each base of a region of a GENOME, or of one FASTA record, and show what the score loses."""
        import numpy as np

        from cisscan.cli import opening
        from cisscan.scanner.core.contigs import locate
        from cisscan.scanner.core.dna import decode
        from cisscan.scanner.core.intervals import Intervals
        from cisscan.scanner.engine.scan import Scan
        from cisscan.scanner.formats.signal_output import open_signal_output
        from cisscan.scanner.formats.text import open_text, table_rows, word
        from cisscan.scanner.inputs.manifest import manifest_of
        from cisscan.scanner.report import plots
        from cisscan.scanner.tasks.variants import mutagenize

        manifest = manifest_of(genome, tracks)
        model = opening.open_model(task, given["model"], manifest, given["device"], given["precision"])
        scan = Scan(model, targets=given["targets"])
        opening.require_one_target(model, given["targets"])
        with opening.open_source(model, manifest, given["threads"]) as source:
            span = source.contigs.parse(region)
            if span.bases > MAX_BASES:
                raise click.UsageError(
                    f"the region has {span.bases:,} bases, and the limit is {MAX_BASES:,}; narrow it"
                )
            names = ("mutagenesis.tsv", "importance.bw", "logo.png")
            table, signal, logo = opening.files_in(folder, names, opening.input_files(model, manifest, tracks))
            codes, changes = mutagenize(scan, source, span)
            (index,), (start,) = locate(span.starts)
            contig, importance = source.contigs.names[index], -changes[:, :, 0].sum(1) / 3
            with open_signal_output(signal, "bigWig", source.contigs) as add:
                add(Intervals.of(span.starts, span.starts + 1).shifted(np.arange(len(codes))), importance)
        with open_text(table) as write:
            labels = (f"{word(contig)}\t{start + offset}\t{base}" for offset, base in enumerate(decode(codes), 1))
            write("contig\tposition\tref\tA\tC\tG\tT\n" + table_rows(labels, changes[:, :, 0].tolist()))
        plots.save(
            plots.base_logo(codes, importance, start + 1, f"{scan.targets[0].name}: probability lost", contig), logo
        )
        opening.sign_off(model, (len(codes), "bases"))

    return mutagenesis
