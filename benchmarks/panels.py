"""The bundled TF panels on their test chromosomes: scan auPRC without a track, with one, and from motifs alone."""

import gzip
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, print_table, read_table
from sklearn.metrics import average_precision_score

from cisscan.scanner import Inputs, Options
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.regions import region_scores
from cisscan.scanner.formats.motifs import read_motifs
from cisscan.scanner.model.file import read_model
from cisscan.scanner.tasks.inputs import open_scan

HUMAN_TEST, HUMAN_BIN = ("chrX", 0, 69_900_000), 192
FLY_TEST, FLY_BIN = ("chr2R", 0, 25_286_800), 200
FLY_PEAKS = {
    "BEAF-32": "*BEAF32*",
    "CTCF": "*CTCF*",
    "Max": "*Max*",
    "su(Hw)": "*SuHw*",
    "cic": "*Cic*",
    "dl": "*_Dl*",
    "Trl": "*GAF*",
    "pho": "*Pho*",
    "twi": "*Twi*",
    "zld": "*Zld*",
}


def bin_scores(inputs: Inputs, options: Options, region: tuple[str, int, int], size: int) -> dict[str, np.ndarray]:
    """Return each target's best window in each bin."""
    with open_scan(inputs, options) as (scan, source):
        starts = np.arange(region[1], region[2] - size + 1, size) + source.contigs.parse(region[0]).starts[0]
        return dict(zip(scan.card.names, region_scores(scan, source, Intervals(starts, starts + size)).T, strict=True))


def peak_bins(paths: list[Path], contig: str, size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return which bins hold a summit, and which lie within two bins of a peak."""
    positive, near = np.zeros((2, count), bool)
    for path in paths:
        with gzip.open(path, "rt") as file:
            for row in (line.split() for line in file if line.startswith(contig + "\t")):
                start, end = int(row[1]), int(row[2])
                summit = start + int(row[9]) if len(row) > 9 and int(row[9]) >= 0 else (start + end) // 2
                positive[summit // size : summit // size + 1] = near[max(start // size - 2, 0) : end // size + 3] = True
    return positive, near


def auprc(scores: np.ndarray, paths: list[Path], contig: str, size: int, among: np.ndarray | bool = True) -> float:
    positive, near = peak_bins(paths, contig, size, len(scores))
    kept = (positive | ~near) & among
    # Bins below every positive do not change the figure, and sorting them is most of the work.
    kept &= scores >= scores[kept & positive].min(initial=1)
    return float(average_precision_score(positive[kept], scores[kept])) if (kept & positive).any() else np.nan


def human_sets(bench: Bench) -> list[dict[str, str]]:
    return read_table(bench.data / "human/panel_benchmark.tsv")


def human(bench: Bench, sets: list[dict[str, str]], track: str = "", model: Path | str = "human-tf") -> dict[str, Any]:
    """Return each set's auPRC, and for a cell with DNase peaks also that among its DNase sites."""

    inputs = Inputs(bench.human, track_files=[("dnase", bench.data / "human" / track)] if track else [])
    scores = bin_scores(inputs, Options(model, targets=sorted({row["tf"] for row in sets})), HUMAN_TEST, HUMAN_BIN)
    figures = {}
    for row in sets:
        own, peaks, dnase = (
            scores[row["tf"]],
            [bench.data / "human" / row["peaks"]],
            bench.data / f"human/marks/DNase_{row['cell']}.narrowPeak.gz",
        )
        among = peak_bins([dnase], "chrX", HUMAN_BIN, len(own))[0] if dnase.exists() else None
        figures[row["peaks"]] = [
            auprc(own, peaks, "chrX", HUMAN_BIN),
            None if among is None else auprc(own, peaks, "chrX", HUMAN_BIN, among),
        ]
    return figures


def from_motifs(bench: Bench) -> dict[str, Any]:
    """Return each set's auPRC when its HOCOMOCO motif is the only thing known about its TF."""
    path, sets = next((bench.data / "motifs").glob("HOCOMOCO*")), human_sets(bench)
    ids = {motif.id.split("_")[0]: motif.id for motif in read_motifs(path)}
    options = Options("human-tf", targets=sorted({ids[row["motif"]] for row in sets}), motifs=path)
    scores = bin_scores(Inputs(bench.human), options, HUMAN_TEST, HUMAN_BIN)
    return {
        row["peaks"]: auprc(scores[ids[row["motif"]]], [bench.data / "human" / row["peaks"]], "chrX", HUMAN_BIN)
        for row in sets
    }


def fly(bench: Bench) -> dict[str, float]:
    scores = bin_scores(Inputs(bench.fly), Options("fly-tf"), FLY_TEST, FLY_BIN)
    return {
        name: auprc(own, sorted((bench.data / "fly/tf_peaks").glob(FLY_PEAKS[name])), "chr2R", FLY_BIN)
        for name, own in scores.items()
    }


def column(sets: list[dict[str, str]], name: str) -> float:
    return float(np.mean([float(row[name]) for row in sets]))


def report_human(bench: Bench, plain: dict[str, Any]) -> None:
    sets = human_sets(bench)

    def mean(figures: dict[str, Any], rows: list[dict[str, str]], at: int = 0) -> float:
        return float(np.nanmean([figures[row["peaks"]][at] for row in rows]))

    wins = np.mean([plain[row["peaks"]][0] > float(row["motif_auprc"]) for row in sets])
    print_table(
        ["sets", "motif", "human-tf", "share above the motif"],
        [[len(sets), column(sets, "motif_auprc"), mean(plain, sets), float(wins)]],
    )
    rows, tracked = [], {}
    for cell, track in [
        *((cell, f"marks/DNase_{cell}.narrowPeak.gz") for cell in ("K562", "GM12878", "HeLa-S3")),
        ("GM12878", "coverage/ATAC_GM12878.bw"),
    ]:
        own = [row for row in sets if row["cell"] == cell]
        if figures := bench.result(f"panel-track-{Path(track).name}", partial(human, bench, own, track)):
            tracked = figures | tracked
            helped = float(np.mean([figures[row["peaks"]][0] >= plain[row["peaks"]][0] for row in own]))
            rows.append(
                [
                    track,
                    len(own),
                    column(own, "motif_dnase_auprc"),
                    mean(plain, own),
                    mean(figures, own),
                    helped,
                    mean(plain, own, 1),
                ]
            )
    own = [row for row in sets if row["peaks"] in tracked]
    rows.append(
        [
            "DNase, all",
            len(own),
            column(own, "motif_dnase_auprc"),
            mean(plain, own),
            mean(tracked, own),
            None,
            mean(plain, own, 1),
        ]
    )
    print_table(
        ["track", "sets", "motif with DNase", "no track", "with it", "share helped", "no track, among DNase sites"],
        rows,
    )


def report_motifs(bench: Bench, figures: dict[str, float]) -> None:
    card, by_family = read_model("human-tf").card, defaultdict(list)
    families = {target.name: target.family for target in card.targets}
    for row in human_sets(bench):
        if (family := families.get(row["tf"], row["tf"])) not in card.motif_model.families:
            by_family[family].append(row)
    by_family["all"] = [row for rows in by_family.values() for row in rows]
    rows = [
        [name, len(own), column(own, "motif_auprc"), float(np.mean([figures[row["peaks"]] for row in own]))]
        for name, own in by_family.items()
    ]
    print_table(["family left out of the motif model", "sets", "motif", "as a target"], rows)


def main() -> None:
    bench = Bench.from_arguments(__doc__)
    if plain := bench.result("panel-human", partial(human, bench, human_sets(bench))):
        report_human(bench, plain)
    if figures := bench.result("panel-motifs", partial(from_motifs, bench)):
        report_motifs(bench, figures)
    if figures := bench.result("panel-fly", partial(fly, bench)):
        print_table(["fly-tf", "auPRC"], figures.items())


if __name__ == "__main__":
    main()
