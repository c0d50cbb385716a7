"""Explain regions and find a model's motifs, and write either as a folder of tables and figures."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from cisscan.models.interpret import discovery
from cisscan.models.interpret.explanation import CLOSE_UP, SURVEY, Explainer, Explanation
from cisscan.models.training.checkpoint import network_of
from cisscan.scanner.core.contigs import Contigs, locate
from cisscan.scanner.core.errors import InputError, OptionError
from cisscan.scanner.engine.results import Scores
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.motifs import format_meme, jaspar, read_motifs
from cisscan.scanner.formats.text import open_text, table_text
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.regions import RegionsLike, files_among, regions_of
from cisscan.scanner.inputs.species import taxon_of_genome
from cisscan.scanner.model.file import read_model
from cisscan.scanner.model.model import Model
from cisscan.scanner.report import plots
from cisscan.scanner.report.folders import files_in, write_bases
from cisscan.scanner.tasks.inputs import Inputs, Options, open_scan, require_one_target

SURVEY_FILES = ("importance.tsv", "top10.png", "summary.json")
CLOSE_UP_FILES = ("bases.bw", "bases.png", "tracks.png")


@dataclass(frozen=True)
class Explanations:
    """SHAP values of some regions, with the features in order of importance."""

    model: Model
    contigs: Contigs
    tracks: list[str]
    regions: list[Explanation]
    features: list[tuple[str, str]]
    """Each one's name, and `track` or `motif`."""
    values: np.ndarray
    """[regions, features]"""
    files: list[StrPath]

    @property
    def importance(self) -> Scores:
        rows: dict[str, Sequence[Any]] = {
            "feature": [name for name, _ in self.features],
            "kind": [kind for _, kind in self.features],
        }
        return Scores.of(np.c_[self.values.mean(0), np.abs(self.values).mean(0)], rows, ["mean_shap", "importance"])

    def to_pandas(self) -> Any:
        return self.importance.to_pandas()

    def write(self, folder: StrPath) -> None:
        table, chart, summary, *close_up = files_in(folder, SURVEY_FILES + CLOSE_UP_FILES, self.files)
        with open_text(table) as write:
            write(table_text(self.importance.rows, self.importance.targets, self.importance))
        plots.save(plots.top_features(self.features[:10], self.values[:, :10]), chart)
        means = {name: float(np.mean([getattr(each, name) for each in self.regions])) for name in ("logit", "baseline")}
        with open_text(summary) as write:
            write(
                json.dumps({"regions": len(self.regions), **means, "attributed": float(self.values.sum(1).mean())})
                + "\n"
            )
        if len(self.regions) == 1:
            self._write_close_up(self.regions[0], *close_up)

    def _write_close_up(self, result: Explanation, signal: str, logo: str, heatmap: str) -> None:
        (index,), (start,) = locate(result.piece.starts)
        contig = self.contigs.names[index]
        write_bases(signal, self.contigs, int(result.piece.starts[0]), result.bases)
        plots.save(plots.base_logo(result.codes, result.bases, start + 1, "SHAP value (logit)", contig), logo)
        plots.save(
            plots.track_attributions(self.tracks, result.tracks, start, start + len(result.codes), contig), heatmap
        )


def explain(regions: RegionsLike, inputs: Inputs, options: Options = Options(), sample: int = 200) -> Explanations:
    """Attribute a CRM model's scores to tracks and motifs on up to `sample` regions, and for one region to bases."""
    with open_scan(inputs, options, task="crm") as (scan, source):
        spans = regions_of(regions, source.contigs).spans
        if not len(spans):
            raise InputError("there are no regions to explain; give a BED file with some, or --region")
        spans = spans[np.random.default_rng(0).permutation(len(spans))[:sample]]
        explainer, effort = (
            Explainer(network_of(scan.model.file), scan.card, source),
            SURVEY if len(spans) > 1 else CLOSE_UP,
        )
        results = [
            explainer.explain(spans[at : at + 1], effort) for at in tqdm(range(len(spans)), leave=False, disable=None)
        ]
    tracks = [track.entry.name for track in source.tracks]
    features = [(name, "track") for name in tracks] + [(name, "motif") for name in explainer.motif_names()]
    values = np.array([np.r_[result.tracks.sum(0), result.motifs] for result in results])
    order, files = np.argsort(-np.abs(values).mean(0), kind="stable"), inputs.files(scan.model) + files_among(regions)
    return Explanations(
        scan.model, source.contigs, tracks, results, [features[at] for at in order], values[:, order], files
    )


@dataclass(frozen=True)
class LearnedMotifs:
    """A network's motifs, the most important first, each with its nearest known motifs."""

    found: list[discovery.Found]
    matches: list[list[discovery.Match]]
    files: list[StrPath | None]

    @property
    def _columns(self) -> dict[str, Sequence[Any]]:
        rows = [
            (
                each.motif.id, each.motif.name, each.effect, each.sites, best.known.name, best.known.id, best.p_value,
                best.q_value, "+-"[best.reverse], ",".join(other.known.name for other in others),
            )
            for each, (best, *others) in zip(self.found, self.matches, strict=True)
        ]  # fmt: skip
        names = (
            "motif",
            "consensus",
            "effect",
            "sites",
            "match",
            "match_id",
            "p_value",
            "q_value",
            "strand",
            "other_matches",
        )
        return dict(zip(names, zip(*rows, strict=True), strict=True))

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self._columns)

    def write(self, folder: StrPath) -> None:
        names = ["motifs.meme", "matches.tsv", *(f"{each.motif.id}.png" for each in self.found)]
        meme, table, *logos = files_in(folder, names, self.files)
        with open_text(meme) as write:
            write(format_meme((each.motif, each.sites) for each in self.found))
        with open_text(table) as write:
            write(table_text(self._columns, [], np.zeros((len(self.found), 0))))
        for each, (best, *_), path in zip(self.found, self.matches, logos, strict=True):
            heights = each.motif.shares * discovery.bits(each.motif.shares)[:, None]
            plots.save(
                plots.motif_logo(heights, f"{each.motif.id}: nearest {best.known.name}, q = {best.q_value:.1g}"), path
            )


def find_motifs(
    options: Options = Options(),
    *,
    peaks: StrPath | None = None,
    genome: StrPath | None = None,
    positives: StrPath | None = None,
    database: StrPath | None = None,
) -> LearnedMotifs:
    """Find the motifs that a TF model uses on some peaks or bound sequences, and name them by Tomtom."""
    if bool(peaks) == bool(positives) or bool(peaks) != bool(genome):
        raise OptionError("give either --peaks with --genome, or --positives")
    model = options.scan_with(options.open_model(None, "tf", taxon_of_genome(Genome(genome)) if genome else None)).model
    require_one_target(model.card)
    known = read_motifs(database) if database else jaspar(model.card.taxon or "insects")
    whole = read_model(model.file.path)
    if not model.card.targets[0].is_trained:
        raise OptionError(f"{model.card.names[0]} rests on its motif alone, so the model has learned none for it")
    column = whole.card.names.index(model.card.names[0])
    windows = discovery.positive_windows(peaks, genome, positives, model.card.geometry.span)
    found = discovery.discover(network_of(whole), windows, model.card.tracks.rows, column)
    return LearnedMotifs(found, discovery.match(found, known), [model.file.path, peaks, genome, positives, database])
