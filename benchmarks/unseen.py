"""A site model on what it was not trained on: a cell type left out, and mouse peaks."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, print_table, read_table
from panels import column, human, human_sets
from sklearn.metrics import roc_auc_score

from cisscan.export import Tuning, train
from cisscan.models.pretrained.rebuild import request_for
from cisscan.scanner import load_model, score_sequences
from cisscan.scanner.core.dna import decode
from cisscan.scanner.core.matrices import log_odds
from cisscan.scanner.core.shuffle import shuffle_dinucleotides
from cisscan.scanner.formats.motifs import jaspar
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.model.targets import find_motif

CELL = "GM12878"
TRACKS = {"none": "", "DNase peaks": f"marks/DNase_{CELL}.narrowPeak.gz", "shallow ATAC": f"coverage/ATAC_{CELL}.bw"}


def write_table(path: Path, rows: list[dict[str, str]]) -> str:
    path.write_text("".join("\t".join(row) + "\n" for row in (rows[0], *(row.values() for row in rows))))
    return str(path)


def without_cell(bench: Bench) -> Path:
    """Train briefly on the cell's TFs as other cells have them, with none of its labels or tracks."""
    model, request = bench.work / "without-cell.onnx", request_for("human-tf", bench.data, bench.work)
    if not model.exists():
        wanted = {row["tf"] for row in human_sets(bench) if row["cell"] == CELL}
        sets = [row for row in read_table(request.sets) if row["tf"] in wanted and row["cell"] != CELL]
        known, sequences = {row[key] for row in sets for key in ("name", "cell")}, read_table(request.sequences)
        for row in sequences:
            row.update({key: "|".join(sorted(known & {*row[key].split("|")})) for key in ("bound", "unknown", "open")})
        tables = (write_table(bench.work / f"without-cell-{len(rows)}.tsv", rows) for rows in (sets, sequences))
        threads = int(str(bench.threads[1])) if bench.threads else None
        train(
            replace(request, sets=next(tables), sequences=next(tables), tuning=Tuning(epochs=4), threads=threads), model
        )
    return model


def left_out(bench: Bench) -> list[list[Any]]:
    model = without_cell(bench)
    sets = [row for row in human_sets(bench) if row["cell"] == CELL and row["tf"] in load_model(model).card.names]
    rows = [[f"the motif with DNase, {len(sets)} sets", column(sets, "motif_dnase_auprc")]]
    for name, track in TRACKS.items():
        rows.append([name, float(np.mean([each[0] for each in human(bench, sets, track, model).values()]))])
    return rows


def mouse(bench: Bench) -> list[float]:
    """Return the auROC of Oct4 peaks against their dinucleotide shuffles, for human-tf and for JASPAR's motif."""
    genome, rng = Genome(bench.data / "formats/Oct4_mESC_top1000.fa.gz"), np.random.default_rng(0)
    peaks = [genome.read(genome.contigs.parse(name)) for name in genome.contigs.names]
    records = [*peaks, *(shuffle_dinucleotides(each[None], rng)[0] for each in peaks)]
    motif = find_motif(jaspar("vertebrates"), "POU5F1")
    assert motif
    odds = np.pad(log_odds(motif.shares, len(motif.shares)), ((0, 0), (0, 1)))

    def best(codes: np.ndarray) -> float:
        windows = np.lib.stride_tricks.sliding_window_view(codes, len(odds))
        return max(each[np.arange(len(odds)), windows].sum(1).max() for each in (odds, odds[::-1, [3, 2, 1, 0, 4]]))

    ours = np.ravel(score_sequences(load_model("human-tf"), map(decode, records), targets="POU5F1"))
    return [roc_auc_score(np.arange(len(records)) < len(peaks), each) for each in (ours, list(map(best, records)))]


def main() -> None:
    bench = Bench.from_arguments(__doc__)
    print_table([f"{CELL}, left out", "auPRC"], bench.result("left-out", partial(left_out, bench)) or [])
    print_table(["mouse Oct4: human-tf", "motif"], [bench.result("mouse", partial(mouse, bench)) or []])


if __name__ == "__main__":
    main()
