"""Reports: facts as JSON, or as one page that needs nothing else."""

import base64
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import jinja2
import msgspec
from matplotlib.figure import Figure

from cisscan.scanner.core.card import RADAR, Card
from cisscan.scanner.engine.sinks import Add, FileSink, Run
from cisscan.scanner.formats.extensions import Format, format_of
from cisscan.scanner.formats.text import open_text
from cisscan.scanner.report import plots
from cisscan.scanner.report.facts import Facts, ScanFacts

REPORTS: tuple[Format, ...] = ("html", "json")

Section = tuple[str, list[Figure]]


def _write(path: str, facts: Facts, draw: Callable[[Facts], list[Section]]) -> None:
    if format_of(path, REPORTS) == "json":
        text = json.dumps(facts)
    else:
        sections = [
            (
                title,
                round(65 * figures[0].get_figwidth()),
                [base64.b64encode(plots.png(each)).decode() for each in figures],
            )
            for title, figures in draw(facts)
            if figures
        ]
        template = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
        text = template.render(facts=facts, sections=sections)
    with open_text(path) as write:
        write(text + "\n")


def _scan_sections(facts: Facts) -> list[Section]:
    spread = facts["distribution"]
    return [
        (
            "Score distribution",
            [plots.histogram(spread["edges"], spread["counts"], spread["thresholds"], spread["of"])],
        ),
        ("Calls along the genome", [plots.density(facts["density"])] if facts.get("density") else []),
        ("The strongest calls", [plots.locus(call) for call in facts["top"] if "view" in call]),
    ]


def write_model_report(path: str, card: Card, evaluation: Facts | None = None) -> None:
    """Write a model's report from an evaluation, or else from the held-out figures in its card."""
    training = card.training
    judged = {
        target.name: {"metrics": target.held_out, "curves": target.curves} for target in card.targets if target.curves
    }
    totals: Facts = {"epochs": len(training.history), "targets": len(card.targets)}
    if evaluation:
        metrics = {name: each["value"] for name, each in evaluation["metrics"].items()}
        judged = {evaluation["target"]: {"metrics": metrics, "curves": evaluation["curves"]}}
        totals = {name: evaluation[name] for name in ("positives", "negatives")}
    facts = {
        "title": f"{card.task}scan model report",
        "inputs": {name: text for name in ("data", "split", "credit") if (text := getattr(training, name))},
        "run": {
            "network": card.arch,
            "judged on": f"the given {evaluation['examples']}" if evaluation else "held-out data",
        },
        "totals": totals,
        "limits": training.limits,
        "history": msgspec.to_builtins(training.history),
        "judged": judged,
        "evaluation": evaluation,
    }
    _write(path, facts, _model_sections)


def _model_sections(facts: Facts) -> list[Section]:
    history, judged = facts["history"], facts["judged"]

    def learning(title: str, **keys: str) -> Figure:
        series = {
            label: ([row["epoch"] for row in history], [row[key] for row in history]) for key, label in keys.items()
        }
        return plots.lines(title, ("epoch", ""), series)

    def curve(title: str, across: str, up: str, diagonal: bool) -> Figure:
        series = {name: (each["curves"][across], each["curves"][up]) for name, each in judged.items()}
        figure = plots.lines(title, (across.replace("fpr", "false-positive rate"), up), series, diagonal)
        figure.axes[0].set(xlim=(0, 1), ylim=(0, 1.02))
        return figure

    curves = [curve("ROC", "fpr", "recall", True), curve("Precision and recall", "recall", "precision", False)]
    curves.append(curve("Calibration", "predicted", "observed", True))
    if judged:
        means = {key: sum(each["metrics"][key] for each in judged.values()) / len(judged) for key in (*RADAR, "aemr")}
        curves.append(plots.radar({key: means[key] for key in RADAR}, means["aemr"]))
    losses = learning("Loss", loss="training", held_out_loss="held out")
    return [("Performance", curves), ("Learning curves", [losses, learning("Held out", auroc="auROC", auprc="auPRC")])]


@dataclass(frozen=True)
class Report(FileSink):
    """The sink that writes a scan's report: a page (`.html`) or its facts (`.json`)."""

    needs_windows: ClassVar[bool] = True

    def __post_init__(self) -> None:
        format_of(self.path, REPORTS)

    @contextmanager
    def open(self, run: Run) -> Iterator[Add]:
        gathered = ScanFacts(run)
        yield gathered.add
        _write(self.path, gathered.facts(), _scan_sections)
