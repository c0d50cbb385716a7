from typing import Any

import click

from cisscan.cli import options
from cisscan.cli.options import STREAM, Task


def command(task: Task) -> click.Command:
    @click.command("regions", epilog=options.example("crmscan regions candidates.bed --tracks tracks.yaml"))
    @click.argument("candidates", type=STREAM)
    @options.inputs
    @options.model(task)
    @options.output
    @options.stride
    @options.machine
    @options.report
    def regions(candidates: str, genome: str | None, tracks: str | None, output: str, **given: Any) -> None:
        """Score CANDIDATES of any length, given as BED. Prints them in their order, with a probability."""
        from cisscan.cli import opening
        from cisscan.scanner.engine.scan import Scan
        from cisscan.scanner.formats.atomic import check_outputs
        from cisscan.scanner.formats.bed import read_bed
        from cisscan.scanner.inputs.manifest import manifest_of
        from cisscan.scanner.tasks.regions import score_regions, write_regions

        if report := given["report"]:
            from cisscan.scanner.report.facts import ScoreFacts, inputs_of
            from cisscan.scanner.report.pages import write_scan_report
        manifest = manifest_of(genome, tracks)
        model = opening.open_model(task, given["model"], manifest, given["device"], given["precision"])
        check_outputs([output, report], opening.input_files(model, manifest, tracks, candidates))
        scan = Scan(model, given["stride"])
        with opening.open_source(model, manifest, given["threads"]) as source:
            bed = read_bed(candidates, source.contigs)
            scores = score_regions(scan, source, bed.spans)
            write_regions(output, scan, source.contigs, bed, scores)
            if report:
                page = ScoreFacts(scan, {"regions": candidates, **inputs_of(source)}, "regions")
                page.add(source.contigs.describe(bed.spans), scores)
                write_scan_report(report, page.facts())
        opening.sign_off(model, (len(scores), "regions"), (bed.spans.bases, "bases"))

    return regions
