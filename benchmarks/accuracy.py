"""The accuracy of default training and of the bundled models, as the outside judge scores it."""

import gzip
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, Word, command, figure, output_of, print_table, read_table
from papers import records

from cisscan.scanner import Choice, load_model, open_source, scan_region
from cisscan.scanner.core.dna import UNKNOWN

SCANNED = ("CTCF_GM12878", "SPI1_GM12878", "CEBPB_HepG2", "MAX_K562", "FOXA1_HepG2")
FAMILIES = {
    "ATF3_A549": ("ATF", "FOS", "JUN", "BATF", "CREB", "CREM", "BACH", "NFE2", "NF2L"),
    "CEBPB_HepG2": ("CEBP",),
    "CTCF_GM12878": ("CTCF",),
    "FOXA1_HepG2": ("FOX",),
    "MAX_K562": ("MAX", "MYC", "MXI", "USF"),
    "Max_nexus": ("MAX", "MYC", "MXI", "USF"),
    "SPI1_GM12878": ("SPI",),
    "Twi_nexus": ("twi",),
    "Zld": ("vfl",),
}


def centered(bench: Bench, factor: str) -> Any:
    model, tables = bench.train("tfscan", f"compact-{factor}", *records(bench, factor, "train")), []
    for kind in ("pos", "neg"):
        tables.append(bench.work / f"{factor}.{kind}.tsv")
        fasta = bench.data / f"tf_benchmark/{factor}/test.{kind}.fa.gz"
        output_of(*command("tfscan", "fasta", fasta, "--centered", "--model", model, "-o", tables[-1]))
    return bench.tool("judge", "table", *tables)["auroc"]


def motif_rank(bench: Bench, factor: str) -> Any:
    """Where the factor's family first appears among the learned motifs, by each one's best match."""
    model, folder = (
        bench.train("tfscan", f"compact-{factor}", *records(bench, factor, "train")),
        bench.work / f"motifs-{factor}",
    )
    is_human = FAMILIES[factor][0].isupper()
    database = next((bench.data / "motifs").glob("HOCOMOCO*" if is_human else "JASPAR*meme.txt"))
    output_of(
        *command(
            "tfscan",
            "motifs",
            "--model",
            model,
            *records(bench, factor, "train")[:2],
            "--database",
            database,
            "-o",
            folder,
        )
    )
    names = [row["match"] for row in read_table(folder / "matches.tsv")]
    rank = next((rank for rank, name in enumerate(names, 1) if name.startswith(FAMILIES[factor])), None)
    return [rank, ", ".join(name.split("_HUMAN")[0] for name in names[:3])]


def peaks_of(bench: Bench, factor: str) -> Path:
    return bench.data / f"human/tf_peaks/{factor}.narrowPeak.gz"


def scanned(bench: Bench, name: str, *factors: str) -> Any:
    """Train one model for the factors on chr20, and scan chrX."""
    peaks = [word for factor in factors for word in ("--peaks", peaks_of(bench, factor))]
    model = bench.train("tfscan", name, "--genome", bench.human, *peaks, "--region", "chr20")
    options: list[Word] = ["--region", "chrX", "--model", model, "-o", bench.work / "{target}.bw", *bench.threads]
    output_of(*command("tfscan", "genome", bench.human, *options))
    stretch: list[Word] = ["chrX:0-70000000", "--mask", bench.data / "human/blacklist.bed.gz"]
    return [bench.tool("judge", "scan", bench.work / f"{f}.bw", peaks_of(bench, f), *stretch)["auprc"] for f in factors]


def calls(bench: Bench, factor: str) -> Any:
    """On chrX: the false-positive rate, the summits, and what the 200 best calls are made of."""
    model, peaks = bench.work / f"scan-{factor}.onnx", peaks_of(bench, factor)
    facts = bench.evaluate(
        "tfscan", model, "--peaks", peaks, "--genome", bench.human, "--region", "chrX", "--scan", "--fpr", 1e-3
    )["scan"]
    loaded = load_model(model)
    with open_source(loaded, bench.human) as source:
        best = scan_region(loaded, source, "chrX", choice=Choice(top=200)).calls
        around = [
            source.genome.read(source.contigs.parse(f"chrX:{c.summit + 1}-{c.summit + 1}").widened(300)) for c in best
        ]
    # Random sequence has about 48 of the 64 triplets in 100 bases; a short tandem repeat has a handful.
    simple = sum(len({codes[at : at + 3].tobytes() for at in range(250, 350)}) < 25 for codes in around)
    return [
        facts["window_fpr"] / 1e-3,
        facts["median_summit_distance"],
        simple,
        sum(UNKNOWN in codes for codes in around),
    ]


def few_positives(bench: Bench, factor: str, *options: Word) -> Any:
    with gzip.open(bench.data / f"fly/tf_peaks/{factor}.narrowPeak.gz", "rt") as file:
        rows = [row for row in file if row.startswith("chr2L\t")]
    peaks, name = bench.work / f"{factor}.200.narrowPeak", f"few-{factor}-{'tuned' if options else 'scratch'}"
    peaks.write_text("".join(np.random.default_rng(0).choice(rows, 200, replace=False)))
    return fly_scan(bench, name, factor, ["--genome", bench.fly], "--peaks", peaks, *options)


def fly_scan(bench: Bench, name: str, factor: str, inputs: list[Word], *training: Word) -> Any:
    model, signal = bench.train("tfscan", name, *inputs, "--region", "chr2L", *training), bench.work / f"{name}.bw"
    scan = inputs if inputs[0] == "--tracks" else inputs[1:]
    output_of(*command("tfscan", "genome", *scan, "--region", "chr2R", "--model", model, "-o", signal, *bench.threads))
    peaks = bench.data / f"fly/tf_peaks/{factor}.narrowPeak.gz"
    return bench.tool("judge", "scan", signal, peaks, "chr2R:4200000-25200000")["auprc"]


def accessibility(bench: Bench, use_tracks: bool) -> Any:
    lines = [
        line
        for line in bench.fly_tracks.read_text().splitlines()
        if any(f"S2_{a}," in line for a in ("ATAC", "DNase", "FAIRE"))
    ]
    tracks = bench.work / "s2.yaml"
    tracks.write_text(
        "\n".join([f"genome: {bench.fly}", "tracks:", *lines]).replace("tracks/", f"{bench.data}/fly/tracks/")
    )
    inputs: list[Word] = ["--tracks", tracks] if use_tracks else ["--genome", bench.fly]
    peaks = bench.data / "fly/tf_peaks/S2_Max_nexus.narrowPeak.gz"
    return fly_scan(bench, f"max-{use_tracks}", "S2_Max_nexus", inputs, "--peaks", peaks, "--epochs", 12)


def crms(bench: Bench, name: str) -> Any:
    inputs: list[Word] = {
        "all": lambda: ["--tracks", bench.fly_tracks],
        "coverage": lambda: ["--tracks", bench.dense_tracks()],
        "two": lambda: ["--tracks", bench.dense_tracks(10, ("S2_ATAC", "S2_H3K27ac"))],
        "none": lambda: [bench.fly],
    }[name]()
    signal, folder = bench.work / f"crm-{name}.bw", bench.data / "fly/crms"
    region: list[Word] = ["--region", "chr2R:1-16000000"]
    output_of(*command("crmscan", "genome", *inputs, *region, "-o", signal, *bench.threads))
    judged = bench.tool("judge", "regions", signal, folder / "labelled.test.bed.gz")
    inputs = inputs if len(inputs) > 1 else ["--genome", *inputs]
    scan = bench.evaluate(
        "crmscan", "fly-crm", *inputs, *region, "--crms", folder / "redfly2020.bed.gz", "--scan", "--fpr", 0.01
    )
    return [
        judged["auroc"],
        *judged["auroc_by_class"].values(),
        figure(scan, "auprc"),
        scan["scan"]["window_fpr"] / 0.01,
    ]


def main() -> None:
    bench = Bench.from_arguments(__doc__)

    def row(name: str, measure: Any, *arguments: Any) -> list[Any]:
        result = bench.result(name, partial(measure, bench, *arguments))
        return result if isinstance(result, list) else [result]

    rows = [[f, *row(f"centered-{f}", centered, f), *row(f"motifs-{f}", motif_rank, f)] for f in FAMILIES]
    print_table(["set", "auROC", "family's rank", "first three motifs"], rows)
    rows = [[f, *row(f"scan-{f}", scanned, f"scan-{f}", f), *row(f"calls-{f}", calls, f)] for f in SCANNED]
    print_table(["factor", "auPRC", "FPR / asked", "summit distance", "simple", "near N"], rows)
    print_table(["one model", *SCANNED], [["auPRC", *row("together", scanned, "together", *SCANNED)]])
    rows = [[name, *row(f"crm-{name}", crms, name)] for name in ("all", "coverage", "two", "none")]
    print_table(["tracks", "auROC", "GMR", "STARR", "VT", "literature", "scan auPRC", "FPR / asked"], rows)
    print_table(["Max, with tracks", "auPRC"], ([use, *row(f"max-{use}", accessibility, use)] for use in (False, True)))
    starts: dict[str, list[Word]] = {"scratch": [], "human-tf": ["--from", "human-tf", "--name", "MAX"]}
    rows = [[name, *row(f"few-{name}", few_positives, "S2_Max_nexus", *options)] for name, options in starts.items()]
    print_table(["200 positives, from", "auPRC"], rows)


if __name__ == "__main__":
    main()
