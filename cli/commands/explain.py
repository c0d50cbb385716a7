import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cisscan.cli import options
from cisscan.cli.options import COUNT, FILE, Task

if TYPE_CHECKING:
    from cisscan.models.interpret.explanation import Explanation
    from cisscan.scanner.inputs.source import Source

EXAMPLES = (
    "crmscan explain crms.bed --tracks tracks.yaml -o why",
    "crmscan explain --region chr2R:9,977,762-9,978,245 --tracks tracks.yaml -o stripe2",
)
SURVEY_FILES = ("importance.tsv", "top10.png", "summary.json")
CLOSE_UP_FILES = ("bases.bw", "bases.png", "tracks.png")


def command(task: Task) -> click.Command:
    @click.command("explain", epilog=options.example(*EXAMPLES))
    @click.argument("bed", type=FILE, required=False)
    @options.region
    @options.inputs
    @options.model(task)
    @options.folder
    @click.option("--sample", type=COUNT, default=200, show_default=True, help="Explain at most this many regions.")
    def explain(bed: str | None, regions: tuple[str, ...], folder: Path, sample: int, **given: Any) -> None:
        """Rank tracks and motifs by their SHAP values over the regions of a BED; for one region, show its bases too."""
        if not bed and not regions:
            raise click.UsageError("give a BED file of regions, or --region")
        import numpy as np
        from tqdm import tqdm

        from cisscan.cli import opening
        from cisscan.models.interpret.explanation import CLOSE_UP, SURVEY, Explainer
        from cisscan.models.training.checkpoint import network_of
        from cisscan.scanner.core.errors import InputError
        from cisscan.scanner.formats.bed import read_each_region
        from cisscan.scanner.formats.text import cell, open_text, table_rows
        from cisscan.scanner.inputs.manifest import manifest_of
        from cisscan.scanner.report import plots

        manifest = manifest_of(given["genome"], given["tracks"])
        model = opening.open_model(task, given["model"], manifest, "cpu", "exact")
        with opening.open_source(model, manifest, None) as source:
            spans = read_each_region(filter(None, (bed, *regions)), source.contigs)
            if not len(spans):
                raise InputError(f"{bed or regions[0]}: holds no regions to explain")
            spans = spans[np.random.default_rng(0).permutation(len(spans))[:sample]]
            inputs = opening.input_files(model, manifest, given["tracks"], bed, *regions)
            table, chart, summary, *close_up = opening.files_in(folder, SURVEY_FILES + CLOSE_UP_FILES, inputs)
            explainer, effort = (
                Explainer(network_of(model.file), model.card, source),
                SURVEY if len(spans) > 1 else CLOSE_UP,
            )
            results = [
                explainer.explain(spans[at : at + 1], effort)
                for at in tqdm(range(len(spans)), leave=False, disable=None)
            ]
            if len(spans) == 1:
                _write_close_up(results[0], source, *close_up)
        features = [(track.entry.name, "track") for track in source.tracks] + [
            (name, "motif") for name in explainer.motif_names()
        ]
        values = np.array([np.r_[result.tracks.sum(0), result.motifs] for result in results])
        order = np.argsort(-np.abs(values).mean(0), kind="stable")
        features, values = [features[index] for index in order], values[:, order]
        with open_text(table) as write:
            labels = (f"{cell(name)}\t{kind}" for name, kind in features)
            write(
                "feature\tkind\tmean_shap\timportance\n"
                + table_rows(labels, np.c_[values.mean(0), np.abs(values).mean(0)])
            )
        plots.save(plots.top_features(features[:10], values[:, :10]), chart)
        means = {name: float(np.mean([getattr(result, name) for result in results])) for name in ("logit", "baseline")}
        with open_text(summary) as write:
            write(json.dumps({"regions": len(results), **means, "attributed": float(values.sum(1).mean())}) + "\n")
        opening.sign_off(model, (len(results), "regions"))

    return explain


def _write_close_up(result: "Explanation", source: "Source", signal: str, logo: str, heatmap: str) -> None:
    import numpy as np

    from cisscan.scanner.core.contigs import locate
    from cisscan.scanner.core.intervals import Intervals
    from cisscan.scanner.formats.signal_output import open_signal_output
    from cisscan.scanner.report import plots

    (index,), (start,) = locate(result.piece.starts)
    bases = Intervals(result.piece.starts, result.piece.starts + 1).shifted(np.arange(len(result.codes)))
    inside, contig = bases.overlaps(source.contigs.spans), source.contigs.names[index]
    with open_signal_output(signal, "bigWig", source.contigs) as add:
        add(bases[inside], result.bases[inside])
    plots.save(plots.base_logo(result.codes, result.bases, start + 1, "SHAP value (logit)", contig), logo)
    names = [track.entry.name for track in source.tracks]
    plots.save(plots.track_attributions(names, result.tracks, start, start + len(result.codes), contig), heatmap)
