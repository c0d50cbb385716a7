"""Score regions that the user already has."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cisscan.scanner.core.card import STRIDE
from cisscan.scanner.engine.file_sinks import CALLS, TABLES, CallFile, Outputs
from cisscan.scanner.engine.regions import region_calls, region_scores
from cisscan.scanner.engine.results import Result, Scores, region_columns
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.sinks import Batch, Run, Sink, deliver
from cisscan.scanner.inputs.regions import RegionsLike, files_among, regions_of
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.model import Model
from cisscan.scanner.model.significance import Choice
from cisscan.scanner.tasks.inputs import Inputs, Options, check_choice, check_source, listed, open_scan, sinks_for

ROWS = 10_000
"""Regions in each batch that the sinks get."""


def scan_regions(
    regions: RegionsLike,
    inputs: Inputs,
    options: Options = Options(),
    outputs: Outputs | None = None,
    *,
    choice: Choice | None = None,
    sinks: Sequence[Sink] = (),
) -> Result:
    """Score each region for each target, and find the calls in each. Without `outputs`, the result holds both.

    A TF model writes its calls to BED or narrowPeak. A CRM model's table of scores is itself BED.
    """
    if (
        outputs
        and options.task == "crm"
        and not outputs.format
        and re.search(r"\.bed(\.b?gz)?$", os.fspath(outputs.output))
    ):
        outputs = replace(outputs, format="table")
    sinks, memory = sinks_for(outputs, (*TABLES, *CALLS), sinks)
    wants_calls = check_choice(sinks[0], choice)
    with open_scan(inputs, options, choice, sinks, [outputs and outputs.genes, *files_among(regions)]) as (
        scan,
        source,
    ):
        placed = regions_of(regions, source.contigs)

        def batches() -> Iterator[Batch]:
            if len(sinks) > 1 or not isinstance(sinks[0], CallFile):
                scores = region_scores(scan, source, placed.spans)
                for part in (slice(at, at + ROWS) for at in range(0, max(len(scores), 1), ROWS)):
                    rows = region_columns(source.contigs, placed.spans[part], placed.names[part])
                    yield Batch(scores=Scores.of(scores[part], rows, scan.card.names))
            if wants_calls:
                yield Batch(region_calls(scan, source, placed))

        counts = deliver(Run.of(scan, source, regions=placed.path), batches(), sinks)
    totals = {"regions": len(placed.spans), "bases": placed.spans.bases} | (
        {"calls": counts["calls"]} if wants_calls else {}
    )
    return Result(scan.model, totals, memory.calls, memory.scores)


def score_regions(
    model: Model, source: Source, regions: RegionsLike, *, targets: Sequence[str] = (), stride: int = STRIDE
) -> Scores:
    """Return probabilities [regions, targets]. A TF model gives each region's best site, and a CRM model its mean."""
    check_source(model, source)
    scan, placed = Scan(model, stride, listed(targets)), regions_of(regions, source.contigs)
    rows = region_columns(source.contigs, placed.spans, placed.names)
    return Scores.of(region_scores(scan, source, placed.spans), rows, scan.card.names)
