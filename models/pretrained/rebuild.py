"""Rebuild the bundled models from the data folder, which docs/benchmarks.md describes.

    python -m cisscan.models.pretrained.rebuild DATA WORK [fly-crm] [human-tf] [fly-tf]

Each is trained by the public `train`. Nothing here reads a test chromosome.
"""

import argparse
import json
import logging
import shutil
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from cisscan.export import Notes, Request, train
from cisscan.export.writing import export
from cisscan.models.pretrained.human_tables import TRAINED_ON, write_tables
from cisscan.models.training.checkpoint import Checkpoint
from cisscan.scanner import Inputs

HERE = Path(__file__).parent
FLY, FLY_SEQUENCE = "Drosophila melanogaster", "Sequence: BDGP and FlyBase."
FLY_PEAKS = (
    "modENCODE; Bushey et al. 2009; Harrison et al. 2011; He, Johnston and Zeitlinger 2015; Papagianni et al.; "
    "Gonzaga-Saavedra et al. 2025"
)
NOTES = {
    "fly-crm": Notes(
        "REDfly CRMs of February 2020 on dm6 chr2L, with 32 tracks of 15 assays.",
        f"{FLY_SEQUENCE} CRMs: REDfly, via HalfonLab/pCRMeval. Tracks: {FLY_PEAKS}; Thomas et al. 2011; Koenecke et "
        "al. 2016; Bravo González-Blas et al. 2020; Brennan et al. 2023; Mohana et al. 2023; Nowling et al. 2023. "
        "Starting filters: JASPAR 2026.",
        "Trained on flies only, and on signal derived from peak calls and simulated from them, never on real read "
        "coverage. Its labels and tracks pool all tissues, so it finds CRMs that are active anywhere. Many come from "
        "STARR-seq in cell lines.",
        FLY,
    ),
    "human-tf": Notes(
        "ChIP-seq labels at DNase sites of seven chromosomes, and peaks on hg19 chr20, with DNase peaks and shallow "
        "ATAC-seq of K562, GM12878 and HeLa-S3 there. It has not seen chrX.",
        "Sequence: Genome Reference Consortium. Labels: ENCODE, ENCODE-DREAM, ReMap and UniBind, as gathered by "
        "Novakovsky et al. 2021. ATAC-seq: Cusanovich et al. 2015; Buenrostro et al. 2015. Starting motifs: HOCOMOCO "
        "v11 and JASPAR 2026.",
        "Without a track it finds sites that a typical cell line may bind, not those that yours does. It tells the "
        "members of one family apart poorly. It has seen no mouse data and no deep read coverage.",
        "human; also for mouse",
    ),
    "fly-tf": Notes(
        "ChIP and ChIP-nexus peaks on dm6 chr2L, with open chromatin of embryos and S2 cells. It has not seen chr2R.",
        f"{FLY_SEQUENCE} Peaks: {FLY_PEAKS}. Accessibility: Thomas et al. 2011; Koenecke et al. 2016; Brennan et al. "
        "2023; Nowling et al. 2023. Starting motifs: JASPAR 2026.",
        "Without a track it finds sites that some stage or cell line may bind. BEAF-32, CTCF and su(Hw) were learned "
        "from coarse array peaks.",
        FLY,
    ),
}
FLY_SETS = (
    # The TF, its cells, its peaks, and its aliases.
    ("BEAF-32", "Kc", "Kc_BEAF32_chip", "BEAF"),
    ("CTCF", "S2", "S2_CTCF_chip", "dCTCF"),
    ("Max", "S2", "S2_Max_nexus", ""),
    ("su(Hw)", "S2", "S2_SuHw_chip", "SuHw"),
    ("cic", "embryo", "embryo_Cic", "Capicua"),
    ("dl", "embryo", "embryo_Dl_nexus|embryo_Dl", "Dorsal"),
    ("Trl", "embryo", "embryo_GAF", "GAF|GAGA"),
    ("pho", "embryo", "embryo_Pho", ""),
    ("twi", "embryo", "embryo_Twi_nexus|embryo_Twi", "Twist"),
    ("zld", "embryo", "embryo_Zld", "Zelda|vfl"),
)
FLY_TRACKS = {"S2": ("S2_ATAC", "S2_DNase"), "embryo": ("embryo_2-4h_ATAC", "embryo_1-3h_ATAC", "embryo_stage5_DNase")}
LEAST_DIRECT = 0.2


def fly_sets(data: Path, work: Path) -> Path:
    folder, lines = data.resolve() / "fly", ["tf\tcell\tpeaks\taccessibility\taliases"]
    for tf, cell, peaks, aliases in FLY_SETS:
        files = "|".join(f"{folder}/tf_peaks/{name}.narrowPeak.gz" for name in peaks.split("|"))
        tracks = "|".join(f"{folder}/tracks/{name}.bw" for name in FLY_TRACKS.get(cell, ()))
        lines.append("\t".join([tf, cell, files, tracks, aliases]))
    (work / "fly-sets.tsv").write_text("\n".join(lines) + "\n")
    return work / "fly-sets.tsv"


def request_for(name: str, data: Path, work: Path) -> Request:
    if name == "fly-crm":
        return Request(
            "crm", Inputs(tracks=data / "fly/tracks.yaml"), str(data / "fly/crms/redfly2020.bed.gz"), regions=("chr2L",)
        )
    if name == "fly-tf":
        return Request("tf", Inputs(data / "fly/dm6.chr2.fa.gz"), sets=str(fly_sets(data, work)), regions=("chr2L",))
    sets, sequences = write_tables(data, work)
    human, tracks = data.resolve() / "human", work / "human.yaml"
    if not tracks.exists():
        tracks.write_text(
            json.dumps({"genome": f"{human}/hg19.chr20_chrX.fa.gz", "exclude": f"{human}/blacklist.bed.gz"})
        )
    motifs = str(data / "motifs/HOCOMOCOv11_core_HUMAN_mono_meme_format.meme")
    return Request(
        "tf", Inputs(tracks=tracks), sets=str(sets), sequences=str(sequences), regions=(TRAINED_ON,), motifs=motifs
    )


def keep_direct(model: Path, output: Path) -> None:
    """Export all targets but those whose calls hardly ever rested on their own motif, on chr20."""
    checkpoint = Checkpoint.load(model.with_suffix(".ckpt"))
    card, weights = checkpoint.card, checkpoint.progress.best
    kept = [at for at, each in enumerate(card.targets) if each.held_out["direct"] >= LEAST_DIRECT]
    weights.update({key: weights[key][kept] for key in checkpoint.network().per_target})
    checkpoint.card = structs.replace(card, targets=tuple(card.targets[at] for at in kept))
    export(checkpoint, output)


def rebuild(name: str, data: Path, work: Path, threads: int | None) -> None:
    model = work / f"{name}.onnx"
    train(replace(request_for(name, data, work), notes=NOTES[name], threads=threads), model)
    (keep_direct if name == "human-tf" else shutil.copy)(model, HERE / model.name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="*", default=list(NOTES))
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    for model_name in given.names:
        rebuild(model_name, given.data, given.work, given.threads)
