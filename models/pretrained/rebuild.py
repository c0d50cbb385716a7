"""Rebuild the bundled models from the data folder, which docs/benchmarks.md describes.

    python models/pretrained/rebuild.py DATA WORK [fly-crm] [human-tf] [fly-tf]

Each TF panel is trained on one chromosome and scanned on another, beside each factor's known motif. A factor stays in
the panel only if it beats that motif there, and the card records both figures.
"""

import argparse
import logging
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from msgspec import structs

from cisscan.export.pipeline import train
from cisscan.export.writing import export
from cisscan.models.data.labels import Truth
from cisscan.models.evaluation.metrics import Ranking
from cisscan.models.evaluation.trials import label_bins
from cisscan.models.motifs.files import Motif, format_meme, read_motifs
from cisscan.models.motifs.seeding import best_matches, log_odds
from cisscan.models.training.checkpoint import Checkpoint
from cisscan.models.training.request import Request
from cisscan.scanner import load_model, open_source
from cisscan.scanner.core.contigs import locate
from cisscan.scanner.core.dna import reverse_complement
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.formats.bed import read_bed
from cisscan.scanner.formats.fasta import read_records
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.manifest import Manifest, read_manifest
from cisscan.scanner.model.significance import score_at

HERE = Path(__file__).parent
FLY_SEQUENCE = "Sequence: BDGP and FlyBase."
FLY_PEAKS = (
    "modENCODE; Bushey et al. 2009; Harrison et al. 2011; He, Johnston and Zeitlinger 2015; Papagianni et al.; "
    "Gonzaga-Saavedra et al. 2025"
)
NOTES = {
    "fly-crm": {
        "data": "REDfly CRMs of February 2020 on dm6 chr2L, with 32 tracks of 15 assays.",
        "credit": f"{FLY_SEQUENCE} CRMs: REDfly, via HalfonLab/pCRMeval. Tracks: {FLY_PEAKS}; Thomas et al. 2011; "
        "Koenecke et al. 2016; Bravo González-Blas et al. 2020; Brennan et al. 2023; Mohana et al. 2023; Nowling et "
        "al. 2023. Starting filters: JASPAR 2020.",
        "limits": "Trained on flies only, and on signal derived from peak calls and simulated from them, never on real "
        "read coverage. Many of its CRMs come from STARR-seq in cell lines. Untested in other species.",
    },
    "human-tf": {
        "data": "ChIP-seq peaks on hg19 chr20, pooled over cell types; judged on chrX.",
        "credit": "Sequence: Genome Reference Consortium. Peaks: ENCODE and ENCODE-DREAM; CTCFL, ELK1, MYC and SRF as "
        "prepared by Alipanahi et al. 2015. Starting filters: HOCOMOCO v11.",
        "limits": "Sequence only: it finds sites that some cell type may bind, not those that yours does, and cannot "
        "tell members of one family apart. Calibrated on chr20, which is richer in sites than most of the genome.",
    },
    "fly-tf": {
        "data": "ChIP and ChIP-nexus peaks on dm6 chr2L, from embryos and cell lines; judged on chr2R.",
        "credit": f"{FLY_SEQUENCE} Peaks: {FLY_PEAKS}. Starting filters: JASPAR 2020 and HOCOMOCO v11.",
        "limits": "Sequence only: it finds sites that some stage or cell line may bind. BEAF-32 was learned from "
        "coarse array peaks.",
    },
}
FLY_FACTORS = {
    "BEAF-32": ("*BEAF32*", "BEAF-32"),
    "CTCF": ("*CTCF*", "CTCF"),
    "Max": ("*Max*", "MAX_HUMAN"),
    "su(Hw)": ("*SuHw*", "su(Hw)"),
    "cic": ("*Cic*", None),
    "dl": ("*_Dl*", "dl"),
    "Trl": ("*GAF*", "Trl"),
    "pho": ("*Pho*", "pho"),
    "twi": ("*Twi*", "twi"),
    "zld": ("*Zld*", "vfl"),
}
HOCOMOCO_NAMES = {"YY1": "TYY1"}


@dataclass(frozen=True)
class Factor:
    name: str
    peaks: list[Path]
    motif: Motif | None


def known_motifs(data: Path) -> dict[str, Motif]:
    human = read_motifs(data / "motifs/HOCOMOCOv11_core_HUMAN_mono_meme_format.meme")
    fly = read_motifs(data / "motifs/JASPAR2020_CORE_insects_non-redundant_pfms_meme.txt")
    return {motif.id.split(".")[0]: motif for motif in human} | {motif.name: motif for motif in fly}


def locate_sites(sites: Path, genome: Genome, bed: Path) -> None:
    """Write the places of those 101-base sequences that occur in the genome exactly once."""
    whole = {strand.tobytes() for _, codes in read_records(sites) for strand in (codes, reverse_complement(codes))}
    keys = np.array([np.frombuffer(each[:16], "<u8") @ np.array([1, 5], "u8") for each in whole])
    found: dict[bytes, list[str]] = {}
    for start, end in genome.sequenced:
        span = Intervals.of(start, end)
        codes, ((contig,), (first,)) = genome.read(span), locate(span.starts)
        if len(codes) < 101:
            continue
        words = np.ndarray(len(codes) - 7, "<u8", codes, strides=1)
        for at in np.flatnonzero(np.isin((words[:-8] + 5 * words[8:]) % 99_999_989, keys % 99_999_989, kind="table")):
            if (site := codes[at : at + 101].tobytes()) in whole:
                found.setdefault(site, []).append(f"{genome.contigs.names[contig]}\t{first + at}\t{first + at + 101}\n")
    bed.write_text("".join(rows[0] for rows in found.values() if len(rows) == 1))


def human_factors(data: Path, work: Path, genome: Path) -> list[Factor]:
    peaks: dict[str, list[Path]] = {}
    for path in sorted((data / "human/tf_peaks").iterdir()):
        peaks.setdefault(path.name.split("_")[0], []).append(path)
    for path in sorted((data / "human/tf_sites_101bp").iterdir()):
        if (name := path.name.split("_")[0]) not in peaks:
            peaks[name] = [work / f"{name}.bed"]
            if not peaks[name][0].exists():
                locate_sites(path, Genome(genome), peaks[name][0])
    motifs = known_motifs(data)
    return [Factor(name, peaks[name], motifs[HOCOMOCO_NAMES.get(name, name) + "_HUMAN"]) for name in sorted(peaks)]


def fly_factors(data: Path) -> list[Factor]:
    motifs, folder = known_motifs(data), data / "fly/tf_peaks"
    return [
        Factor(name, sorted(folder.glob(files)), motifs.get(motif or ""))
        for name, (files, motif) in FLY_FACTORS.items()
    ]


def judge(path: Path, factors: list[Factor], genome: Path, contig: str) -> list[dict[str, float]]:
    """Each factor's figures in a scan of a contig that training never saw. Without a motif, chance stands in."""
    model, figures = load_model(path), []
    with open_source(model, genome) as source:
        region = source.select([contig])
        scan = Scan(model).fitted_to(source)
        windows, scores, _ = scan.gather(source, region)
        beds = [[read_bed(path, source.contigs) for path in factor.peaks] for factor in factors]
        truths = [Truth.of_peaks(factor.name, own, source.contigs) for factor, own in zip(factors, beds, strict=True)]
        labelled = [
            label_bins(truth, Intervals.join(*(bed.spans for bed in own)), region, True)
            for truth, own in zip(truths, beds, strict=True)
        ]
        bins, length = labelled[0][0], 25
        matrices = [log_odds(factor.motif, length) if factor.motif else np.zeros((4, length)) for factor in factors]
        parts = (bins[at : at + 10_000].widened(length // 2) for at in range(0, len(bins), 10_000))
        by_motif = np.concatenate(
            [best_matches(matrices, source.genome.read(part).reshape(len(part), -1)) for part in parts]
        )
    _, window, index = windows.cut_by(bins)
    for column, (target, truth, (_, labels, kept)) in enumerate(zip(scan.targets, truths, labelled, strict=True)):
        best = np.zeros(len(bins), np.float32)
        np.maximum.at(best, index, scores[window, column])
        ours, theirs = (Ranking(labels[kept], each[kept]).measure()["auprc"] for each in (best, by_motif[:, column]))
        background = scores[truth.negative.index_of(windows.middles) >= 0, column]
        rate = float(np.mean(background >= score_at(target, 1e-3)))
        figures.append({"test_auprc": ours, "test_motif_auprc": theirs, "test_fpr_at_0.001": rate})
        print(target.name, figures[-1])
    return figures


def panel(name: str, request: Request, factors: list[Factor], work: Path, test: str) -> None:
    assert request.manifest
    motifs, model = work / f"{name}.meme", work / f"{name}.onnx"
    if not motifs.exists():
        motifs.write_text(format_meme((factor.motif, 100) for factor in factors if factor.motif))
    names, peaks = zip(*((factor.name, str(path)) for factor in factors for path in factor.peaks), strict=True)
    train(replace(request, peaks=peaks, names=names, motifs=str(motifs)), model)
    figures = judge(model, factors, Path(request.manifest.genome), test)
    kept = [index for index, each in enumerate(figures) if each["test_auprc"] > each["test_motif_auprc"]]
    checkpoint = Checkpoint.load(model.with_suffix(".ckpt"))
    for key in checkpoint.network().per_target:
        checkpoint.progress.best[key] = checkpoint.progress.best[key][torch.tensor(kept)]
    targets = [checkpoint.card.targets[index] for index in kept]
    for target, index in zip(targets, kept, strict=True):
        target.held_out.update({key: float(f"{value:.3g}") for key, value in figures[index].items()})
    checkpoint.card = structs.replace(checkpoint.card, targets=tuple(targets))
    export(checkpoint, HERE / f"{name}.onnx")


def rebuild(name: str, data: Path, work: Path, threads: int | None) -> None:
    request = Request("tf", regions=("chr2L",), notes=NOTES[name], threads=threads)
    if name == "fly-crm":
        manifest, crms = read_manifest(data / "fly/tracks.yaml"), str(data / "fly/crms/redfly2020.bed.gz")
        train(replace(request, task="crm", manifest=manifest, crms=crms), work / "fly-crm.onnx")
        shutil.copy(work / "fly-crm.onnx", HERE)
    elif name == "fly-tf":
        manifest = Manifest(str(data / "fly/dm6.chr2.fa.gz"))
        panel(name, replace(request, manifest=manifest), fly_factors(data), work, "chr2R")
    else:
        genome = data / "human/hg19.chr20_chrX.fa.gz"
        manifest = Manifest(str(genome), exclude=str(data / "human/blacklist.bed.gz"))
        panel(
            name,
            replace(request, manifest=manifest, regions=("chr20",)),
            human_factors(data, work, genome),
            work,
            "chrX",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="*", default=list(NOTES))
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    for model_name in given.names:
        rebuild(model_name, given.data, given.work, given.threads)
