"""Evaluate a model on a user's labels, and write the figures."""

import importlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cisscan.models.data.labels import Truth
from cisscan.models.evaluation import trials
from cisscan.scanner.core.card import Card
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import usable_cores
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.formats.atomic import check_outputs
from cisscan.scanner.formats.extensions import Format
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.regions import read_regions
from cisscan.scanner.formats.text import aligned, open_text
from cisscan.scanner.inputs.regions import RegionsLike, files_among, select
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.significance import Choice
from cisscan.scanner.tasks.inputs import Inputs, Options, require_one_target


@dataclass(frozen=True)
class Labels:
    """Give `sites` or `labelled` on a genome, or `positives` with `negatives`."""

    sites: StrPath | None = None
    """Peaks for a TF model, or CRMs for a CRM model."""
    labelled: StrPath | None = None
    """BED with a class in column 4, and 1 or 0 in column 5."""
    positives: StrPath | None = None
    negatives: StrPath | None = None
    centered: bool = False
    """Score only the window at each record's middle."""
    scan: bool = False
    """Judge a scan of the whole region against `sites`, and not a balanced set."""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.sites, self.labelled, self.positives))) != 1 or bool(self.positives) != bool(
            self.negatives
        ):
            raise OptionError("give one kind of labels: --peaks, --crms, --labelled, or --positives with --negatives")
        if (self.scan and not self.sites) or (self.centered and not self.positives):
            raise OptionError("--scan needs --peaks or --crms, and --centered needs --positives")


@dataclass(frozen=True)
class Evaluation:
    card: Card
    summary: dict[str, Any]
    """`metrics` with their intervals, figures by `groups`, those of a `scan`, and `curves`. It is ready for JSON."""

    def to_pandas(self) -> Any:
        """Return a row for each metric, with its 95% interval."""
        import pandas as pd

        return pd.DataFrame(self.summary["metrics"]).T

    def __str__(self) -> str:
        summary = self.summary
        rows = [
            [name, *(f"{each[key]:.4f}" for key in ("value", "low", "high"))]
            for name, each in summary["metrics"].items()
        ]
        title = "{target}: {positives:,} positive and {negatives:,} negative {examples}, threshold {threshold:.3g}"
        parts = [title.format(**summary), aligned([["metric", "value", "low 95%", "high 95%"], *rows])]
        if groups := summary["groups"]:
            keys = ("auroc", "auprc", "accuracy")
            rows = [
                [name, str(each["examples"]), *(f"{each[key]:.4f}" for key in keys)] for name, each in groups.items()
            ]
            parts.append(aligned([["group", "examples", *keys], *rows]))
        if summary["scan"]:
            parts.append(aligned([[name, f"{value:.6g}"] for name, value in summary["scan"].items()]))
        return "\n\n".join(parts)


def evaluate(
    labels: Labels,
    inputs: Inputs | None = None,
    options: Options = Options(),
    outputs: Mapping[StrPath, Format] | None = None,
    *,
    choice: Choice | None = None,
    regions: RegionsLike = (),
) -> Evaluation:
    """Measure one target by nine metrics, with bootstrap intervals. `outputs` maps files to formats.

    `table` and `json` give the figures, and `html` the report, or its facts if the name ends in `.json`.
    """
    inputs, outputs = inputs or Inputs(), outputs or {}
    if "html" in outputs.values():
        importlib.import_module("cisscan.scanner.report.pages")
    if labels.positives and (inputs != Inputs() or not isinstance(regions, tuple) or regions):
        raise OptionError(
            "--positives takes no --genome, --tracks or --region; leave the other records out of the files"
        )
    scan = options.scan_with(options.open_model(None if labels.positives else inputs.manifest), choice)
    require_one_target(scan.card)
    reads = [scan.model.file.path] if labels.positives else inputs.files(scan.model)
    check_outputs(
        outputs, [*reads, labels.sites, labels.labelled, labels.positives, labels.negatives, *files_among(regions)]
    )
    if labels.positives and labels.negatives:
        trial = trials.on_records(
            scan, labels.positives, labels.negatives, labels.centered, options.threads or usable_cores()
        )
    else:
        with Source(inputs.manifest, scan.card.tracks, scan.card.geometry.bin, options.threads) as source:
            trial = _on_genome(scan, source, labels, select(source, regions))
    evaluation = Evaluation(scan.card, trials.summarize(trial))
    for path, kind in outputs.items():
        _write(evaluation, os.fspath(path), kind)
    return evaluation


def _on_genome(scan: Scan, source: Source, labels: Labels, region: Intervals) -> trials.Trial:
    given, is_crm = read_regions(labels.sites or labels.labelled or "", source.contigs), scan.card.task == "crm"
    if labels.labelled:
        return trials.on_labelled(scan, source, given, region)
    truth = Truth.of_crms(given.spans, source.contigs) if is_crm else Truth.of_peaks("", [given], source.contigs)
    if labels.scan:
        return trials.on_scan(scan, source, truth, given.spans, region)
    return (trials.on_crms if is_crm else trials.on_peaks)(scan, source, truth, region)


def _write(evaluation: Evaluation, path: str, kind: Format) -> None:
    if kind == "html":
        from cisscan.scanner.report.pages import write_model_report

        write_model_report(path, evaluation.card, evaluation.summary)
        return
    with open_text(path) as write:
        write(f"{json.dumps(evaluation.summary) if kind == 'json' else evaluation}\n")
