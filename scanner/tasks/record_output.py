"""Write scored records: as a table, or as calls."""

from collections.abc import Iterable

from cisscan.scanner.engine.call_lines import CallLines, Format, track_line
from cisscan.scanner.engine.calls import best
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.sequences import Scored, place_calls
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.text import cell, open_text, table_rows


def write_table(path: StrPath, scan: Scan, batches: Iterable[Scored], offsets: bool) -> None:
    names = [target.name for target in scan.targets]
    header = "\t".join(map(cell, ["name", *(f"{name}_offset" for name in names if offsets), *names])) + "\n"
    with open_text(path) as write:
        # The header waits for the first batch, so that a file of the wrong kind prints nothing.
        for batch in batches:
            labels: Iterable[str] = map(cell, batch.records.names)
            if offsets:
                labels = (
                    "\t".join(map(str, [label, *row]))
                    for label, row in zip(labels, batch.offsets.tolist(), strict=True)
                )
            write(header + table_rows(labels, batch.scores.tolist()))
            header = ""


def write_calls(path: StrPath, kind: Format, scan: Scan, batches: Iterable[Scored], for_upload: bool) -> int:
    contigs, calls = place_calls(batches)
    if scan.choice.top:
        calls = next(best([calls], scan.choice.top))
    with open_text(path) as write:
        write(track_line(kind, "tfscan", f"tfscan, {scan.model.file.path.name}") if for_upload else "")
        write(CallLines(kind, contigs, scan.targets, for_upload=for_upload)(calls))
    return len(calls)
