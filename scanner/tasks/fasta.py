"""Score sequences that the user already has."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from cisscan.scanner.core.card import STRIDE
from cisscan.scanner.core.dna import encode
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.parallel import usable_cores
from cisscan.scanner.engine.file_sinks import CALLS, TABLES, CallFile, Outputs
from cisscan.scanner.engine.records import CallPlacer, score_records
from cisscan.scanner.engine.results import Result, Scores
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.sinks import Batch, Run, Sink, deliver
from cisscan.scanner.formats.fasta import read_records
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.inputs.species import taxon_of_records
from cisscan.scanner.model.model import Model
from cisscan.scanner.model.significance import Choice
from cisscan.scanner.tasks.inputs import Options, check_choice, check_sinks, listed, sinks_for


def scan_fasta(
    fasta: StrPath,
    options: Options = Options(),
    outputs: Outputs | None = None,
    *,
    choice: Choice | None = None,
    centered: bool = False,
    offsets: bool = False,
    sinks: Sequence[Sink] = (),
) -> Result:
    """Score each record of a FASTA file, and find its calls. Without `outputs`, the result holds both.

    A record scores its best window, or with `centered` its middle one. `offsets` adds where that window's summit is.
    """
    sinks, memory = sinks_for(outputs, (*TABLES, *CALLS), sinks)
    wants_calls = check_choice(sinks[0], choice)
    if isinstance(sinks[0], CallFile) and (offsets or sinks[0].genes):
        raise OptionError("--offsets is for the table, and genes are for a genome scan")
    taxon, records = taxon_of_records(read_records(fasta))
    scan, bases = options.scan_with(options.open_model(None, "tf", taxon), choice), 0
    check_sinks(sinks, scan.card, [scan.model.file.path, options.motifs, fasta])

    def batches() -> Iterator[Batch]:
        nonlocal bases
        placer = CallPlacer()
        with tqdm(unit=" records", leave=False, disable=None) as bar:
            for batch in score_records(scan, records, centered, options.threads or usable_cores(), wants_calls):
                rows: dict[str, Sequence[Any]] = {"name": batch.records.names}
                if offsets:
                    rows |= {
                        f"{name}_offset": own
                        for name, own in zip(scan.card.names, batch.offsets.T.tolist(), strict=True)
                    }
                yield Batch(scores=Scores.of(batch.scores, rows, scan.card.names))
                placer.add(batch)
                bases += batch.records.spans.bases
                bar.update(len(batch.scores))
        yield Batch(placer.finish(scan))

    counts = deliver(Run.of(scan, sequences=fasta), batches(), sinks)
    totals = {"records": counts["rows"], "bases": bases} | ({"calls": counts["calls"]} if wants_calls else {})
    return Result(scan.model, totals, memory.calls, memory.scores)


def score_sequences(
    model: Model,
    sequences: Iterable[str],
    *,
    targets: Sequence[str] = (),
    centered: bool = False,
    stride: int = STRIDE,
    threads: int | None = None,
) -> Scores:
    """Return probabilities [sequences, targets]: of each sequence's best window or, if `centered`, its middle one."""
    scan = Scan(model, stride, listed(targets))
    records = (
        ("", np.frombuffer(encode(str(sequence).encode(), f"sequence {number}"), np.uint8))
        for number, sequence in enumerate(listed(sequences), 1)
    )
    scored = score_records(scan, records, centered, threads or usable_cores())
    scores = np.concatenate([np.zeros((0, len(scan.targets)), np.float32), *(batch.scores for batch in scored)])
    return Scores.of(scores, {"name": range(len(scores))}, scan.card.names)
