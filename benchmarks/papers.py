"""The two papers' comparisons on real data, in short runs that two cores can finish. See docs/papers.md."""

from functools import partial
from typing import Any

from harness import Bench, Word, figure, print_table

SHORT: list[Word] = ["--epochs", 4, "--batch-size", 32, "--learning-rate", 2e-3]
NARROW: list[Word] = ["--arch", "regcnn", "--width", 64, *SHORT]
REGCNN: dict[str, list[Word]] = {
    "regcnn64": NARROW,
    "regcnn-mlp": ["--arch", "mlp", *SHORT, "--learning-rate", 1e-3],
    "regcnn64-no-motifs": [*NARROW, "--motifs", "none"],
    "regcnn64-no-tracks": NARROW,
    "regcnn64-window256": [*NARROW, "--window", 256],
    "regcnn64-window1024": [*NARROW, "--window", 1024],
    "regcnn512": ["--arch", "regcnn", "--epochs", 1, "--epoch-size", 800, "--batch-size", 16, "--learning-rate", 4e-4],
}
TF: dict[str, list[Word]] = {
    "cacpred-plain": ["--arch", "cacpred", "--no-augment", "--epochs", 3],
    "cacpred-augmented": ["--arch", "cacpred", "--epochs", 6],
    "compact": [],
}
OTHER_CELLS = {
    "CTCF_GM12878": ("CTCF_GM12878", "CTCF_K562", "CTCF_MCF-7"),
    "CEBPB_HepG2": ("CEBPB_HepG2", "CEBPB_A549", "CEBPB_K562"),
    "MAX_K562": ("MAX_K562", "MAX_A549", "MAX_GM12878"),
}


def crm_run(bench: Bench, name: str) -> Any:
    fly = bench.data / "fly"
    inputs: list[Word] = ["--genome", bench.fly] if name.endswith("no-tracks") else ["--tracks", bench.fly_tracks]
    labels: list[Word] = [
        "--crms",
        fly / "crms/redfly2020.bed.gz",
        "--region",
        "chr2L",
        "--genes",
        fly / "genes.bed12.gz",
    ]
    model = bench.train("crmscan", name, *inputs, *labels, *REGCNN[name])
    return bench.evaluate("crmscan", model, *inputs, "--labelled", fly / "crms/labelled.test.bed.gz")


def records(bench: Bench, factor: str, part: str) -> list[Word]:
    folder = bench.data / "tf_benchmark" / factor
    return ["--positives", folder / f"{part}.pos.fa.gz", "--negatives", folder / f"{part}.neg.fa.gz"]


def tf_run(bench: Bench, kind: str, factor: str, cells: str | None = None) -> Any:
    model = bench.train("tfscan", f"{kind}-{factor}", *records(bench, factor, "train"), *TF[kind])
    if not cells:
        return bench.evaluate("tfscan", model, *records(bench, factor, "test"), "--centered")
    peaks = bench.data / f"human/tf_peaks/{cells}.narrowPeak.gz"
    return bench.evaluate("tfscan", model, "--peaks", peaks, "--genome", bench.human, "--region", "chrX")


def main() -> None:
    bench = Bench.from_arguments(__doc__)
    runs = {name: run for name in REGCNN if (run := bench.result(name, partial(crm_run, bench, name)))}
    groups = list(next(iter(runs.values()))["groups"]) if runs else []
    rows = []
    for name, run in runs.items():
        interval = "{low:.3f}-{high:.3f}".format(**run["metrics"]["auroc"])
        by_class = [run["groups"][group]["auroc"] for group in groups if not group.endswith("bp")]
        rows.append([name, figure(run), interval, figure(run, "auprc"), figure(run, "accuracy"), *by_class])
    print_table(["model", "auROC", "95%", "auPRC", "accuracy", *(g for g in groups if not g.endswith("bp"))], rows)
    lengths = [group for group in groups if group.endswith("bp")]
    print_table(
        ["accuracy", *lengths], ([name, *(run["groups"][g]["accuracy"] for g in lengths)] for name, run in runs.items())
    )

    factors = sorted(folder.name for folder in (bench.data / "tf_benchmark").iterdir())
    table = {f: [bench.result(f"{kind}-{f}", partial(tf_run, bench, kind, f)) for kind in TF] for f in factors}
    for metric in ("auroc", "aemr"):
        print_table([metric, *TF], ([factor, *(figure(run, metric) for run in row)] for factor, row in table.items()))
    rows = [
        [
            factor,
            cells,
            *(
                figure(bench.result(f"{kind}-{factor}-on-{cells}", partial(tf_run, bench, kind, factor, cells)))
                for kind in TF
            ),
        ]
        for factor, others in OTHER_CELLS.items()
        for cells in others
    ]
    print_table(["trained on (chr20)", "tested on (chrX)", *TF], rows)


if __name__ == "__main__":
    main()
