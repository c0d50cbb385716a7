import re
from typing import Any

import click

from cisscan.cli import options
from cisscan.cli.options import FILE, OUTPUT, Task

EXAMPLES = {
    "crm": "crmscan genome --tracks tracks.yaml -o crms.bed --signal crms.bw",
    "tf": "tfscan genome genome.fa --tf CTCF -o sites.bed",
}


def _shard(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,5})/(\d{1,5})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write i/n, with i from 1 to n")
    return int(match[1]), int(match[2])


def command(task: Task) -> click.Command:
    @click.command("genome", epilog=options.example(EXAMPLES[task]))
    @click.argument("genome", type=FILE, required=False)
    @options.tracks
    @options.model(task)
    @options.region
    @options.genome_outputs
    @options.choice
    @options.stride
    @options.machine
    @click.option("--shard", metavar="I/N", callback=_shard, help="Scan one of N equal parts, for `merge`.")
    @click.option("--igv", type=OUTPUT, help="Also write an IGV session of the genome, tracks, signal and calls.")
    @options.report
    def genome(genome: str | None, tracks: str | None, regions: tuple[str, ...], **given: Any) -> None:
        """Scan a GENOME (FASTA or 2bit), or the one that --tracks names. After a kill, the same command resumes."""
        from cisscan.cli import opening
        from cisscan.scanner.engine.outputs import Outputs, Tally
        from cisscan.scanner.engine.scan import Scan
        from cisscan.scanner.formats.atomic import check_outputs
        from cisscan.scanner.inputs.manifest import manifest_of
        from cisscan.scanner.model.significance import Choice
        from cisscan.scanner.tasks.genome import describe, scan_to_files

        report, igv = given["report"], given["igv"]
        outputs = Outputs(*(given[name] for name in ("output", "kind", "signal", "genes", "track_line")))
        choice = Choice(given["threshold"], given["fpr"], given["top"])
        if igv and outputs.output == "-":
            raise click.UsageError("--igv needs -o, so that the session has a file to open")
        if report:
            from cisscan.scanner.report.facts import GenomeFacts
            from cisscan.scanner.report.pages import write_scan_report
        manifest = manifest_of(genome, tracks)
        model = opening.open_model(task, given["model"], manifest, given["device"], given["precision"])
        scan = Scan(model, given["stride"], given.get("targets", ()), choice)
        names = [target.name for target in scan.targets]
        check_outputs(
            [*outputs.paths(names), report, igv], opening.input_files(model, manifest, tracks, outputs.genes, *regions)
        )
        with opening.open_source(model, manifest, given["threads"]) as source:
            stretches, tally, scan = source.select(regions), Tally(), scan.fitted_to(source)
            header = describe(scan, source, stretches, bool(outputs.signals(names) or report), given["shard"])
            page = GenomeFacts(scan, source, stretches, tally) if report else None
            scan_to_files(header, scan, source, stretches, outputs, tally)
            if page:
                write_scan_report(report, page.facts())
            if igv:
                from cisscan.scanner.tasks.igv import write_igv

                write_igv(igv, source, stretches, outputs.paths(names))
        opening.sign_off(model, (tally.bases, "bases"), (tally.calls, "calls"))

    return genome
