from collections.abc import Iterator
from typing import Any

import click

from cisscan.cli import options
from cisscan.cli.options import STREAM, Task


def command(task: Task) -> click.Command:
    @click.command(
        "fasta", epilog=options.example("tfscan fasta peaks.fa --tf CTCF", "tfscan fasta peaks.fa -o calls.bed")
    )
    @click.argument("fasta", type=STREAM)
    @options.model(task)
    @click.option("--centered", is_flag=True, help="Score only the window at each record's middle, not its best.")
    @click.option("--offsets", is_flag=True, help="Add where each best site lies in its record, counted from 0.")
    @options.formats
    @options.choice
    @options.stride
    @options.machine
    @options.report
    def fasta(fasta: str, output: str, centered: bool, offsets: bool, report: str | None, **given: Any) -> None:
        """Score each record of a FASTA file (- for stdin): as a table, or with -o calls.bed as calls."""
        from tqdm import tqdm

        from cisscan.cli import opening
        from cisscan.scanner.core.parallel import usable_cores
        from cisscan.scanner.engine.call_lines import SIGNALS, format_of
        from cisscan.scanner.engine.scan import Scan
        from cisscan.scanner.engine.sequences import Scored, score_records
        from cisscan.scanner.formats.atomic import check_outputs
        from cisscan.scanner.formats.fasta import read_records
        from cisscan.scanner.model.significance import Choice
        from cisscan.scanner.tasks.record_output import write_calls, write_table

        kind, choice = given["kind"] or format_of(output), Choice(given["threshold"], given["fpr"], given["top"])
        if kind in SIGNALS:
            raise click.UsageError("`fasta` writes a table, BED or narrowPeak; for a signal, use `genome`")
        if not kind and (choice != Choice() or given["track_line"]):
            raise click.UsageError("--threshold, --fpr, --top and --track-line are for calls; add --format bed")
        if report:
            from cisscan.scanner.report.facts import ScoreFacts
            from cisscan.scanner.report.pages import write_scan_report
        model = opening.open_model(task, given["model"], None, given["device"], given["precision"])
        scan = Scan(model, given["stride"], given["targets"], choice)
        check_outputs([output, report], opening.input_files(model, None, fasta))
        page = ScoreFacts(scan, {"sequences": fasta}, "records") if report else None
        counts = dict.fromkeys(("records", "bases", "calls"), 0)

        def batches() -> Iterator[Scored]:
            with tqdm(unit=" records", leave=False, disable=None) as bar:
                for batch in score_records(scan, read_records(fasta), centered, given["threads"] or usable_cores()):
                    for name, count in zip(
                        counts, (len(batch.scores), batch.records.spans.bases, len(batch.calls)), strict=True
                    ):
                        counts[name] += count
                    bar.update(len(batch.scores))
                    if page:
                        page.add(batch.records.names, batch.scores)
                    yield batch

        if kind:
            counts["calls"] = write_calls(output, kind, scan, batches(), given["track_line"])
        else:
            write_table(output, scan, batches(), offsets)
        if page and report:
            write_scan_report(report, page.facts())
        opening.sign_off(model, *((count, name) for name, count in counts.items()))

    return fasta
