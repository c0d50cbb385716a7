"""Whole-process speed and memory, with nothing cached. Run it on a quiet machine, after papers.py and accuracy.py."""

import sys
import tempfile
from functools import cache
from pathlib import Path

from harness import Bench, Word, command, timed
from made_inputs import Made

from cisscan.scanner.inputs.genome import Genome

EXAMPLES = Path(__file__).parent.parent / "examples"
MB = 1_000_000
API = "import sys; from cisscan.scanner import *; m = load_model(sys.argv[1]); "
API_SCAN = API + "scan_region(m, open_source(m, sys.argv[2]), 'c0')"
API_SEQUENCES = API + "score_sequences(m, [r.split('\\n', 1)[1] for r in open(sys.argv[2]).read().split('>')[1:]])"


class Table:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.made, self.out = bench, Made(bench), bench.work / "out"
        self.one_tf = bench.work / "scan-CTCF_GM12878.onnx"
        self.loop = cache(lambda network: bench.tool("yardstick", network))

    def row(
        self, name: str, words: list[Word], amount: float = 0, unit: str = "Mb", loop: str = "", repeats: int = 1
    ) -> None:
        """`amount` is in megabases that are not N, or else in the unit's items."""
        timing = timed(words, repeats)
        rate = amount / timing.seconds
        speed = "" if not amount else f"{rate:.3g} Mb/s" if unit == "Mb" else f"{rate:,.0f} {unit}/s"
        ratio = ""
        if loop:
            theirs = self.loop(loop)["bases_per_s"] / MB if unit == "Mb" else self.loop(loop)["windows_per_s"]
            ratio = f"{rate / theirs:,.1f} x {loop} ({self.loop(loop)['windows_per_s']:.3g} windows/s)"
        print(f"| {name} | {timing.seconds:.2f} | {speed} | {ratio} | {timing.megabytes:.0f} |", flush=True)

    def tf(self, genome: Word, *options: Word, suffix: str = ".bed") -> list[Word]:
        return command("tfscan", "genome", genome, "--model", self.one_tf, "-o", f"{self.out}{suffix}", *options)

    def crm(self, tracks: Path, *options: Word) -> list[Word]:
        return command("crmscan", "genome", "--tracks", tracks, "-o", f"{self.out}.bed", *options)

    def headline(self) -> None:
        bench = self.bench
        fly, human = (Genome(path).sequenced.bases / MB for path in (bench.fly, bench.human))
        self.row(
            "fly, 32 dense tracks, calls and bigWig",
            self.crm(bench.dense_tracks(), "--signal", f"{self.out}.bw"),
            fly,
            loop="regcnn",
        )
        self.row("human, one TF", self.tf(bench.human), human, loop="cacpred")
        self.row("human, the whole panel", self.tf(bench.human, "--model", "human-tf"), human, loop="cacpred")
        self.row("`tfscan fasta`, 100 records", command("tfscan", "fasta", EXAMPLES / "peaks.fa"), repeats=3)
        self.row("`tfscan --help`", command("tfscan", "--help"), repeats=3)

    def regcnn(self) -> None:
        bench = self.bench
        regcnn = self.crm(
            bench.dense_tracks(), "--model", bench.work / "regcnn512.onnx", "--region", "chr2L:5000001-6000000"
        )
        self.row("regCNN, full width, 1 Mb", regcnn, 1, loop="regcnn")
        self.row("the same, `--precision fast`", [*regcnn, "--precision", "fast"], 1, loop="regcnn")

    def cacpred(self) -> None:
        bench = self.bench
        model = bench.work / "cacpred-augmented-CTCF_GM12878.onnx"
        self.row(
            "CacPred, 8 Mb",
            self.tf(bench.human, "--model", model, "--region", "chr20:1000001-9000000"),
            8,
            loop="cacpred",
        )
        centered = command("tfscan", "fasta", self.made.fasta(3000, 1001), "--model", model, "--centered")
        self.row("CacPred, `fasta --centered`, 3,000 records", centered, 3000, "records", "cacpred")

    def scale(self) -> None:
        made = self.made
        self.row("one TF, 10 Mb", self.tf(made.fasta(1, 10 * MB)), 10)
        self.row("one TF, 100 Mb", self.tf(made.fasta(1, 100 * MB)), 100)
        self.row("the same on one core", self.tf(made.fasta(1, 100 * MB), "--threads", 1), 100)
        self.row("the same as 100,000 scaffolds", self.tf(made.fasta(100_000, 1000)), 100)
        self.row("101 dense tracks, 14.4 Mb", self.crm(made.tracks(101, 1, 14_400_000)), 14.4)
        self.row("the same on one core", ["taskset", "-c", 0, *self.crm(made.tracks(101, 1, 14_400_000))], 14.4)
        self.row("101 dense tracks, 144 Mb", self.crm(made.tracks(101, 6, 24 * MB)), 144)

    def full(self) -> None:
        self.row("one TF, 3.1 Gb", self.tf(self.made.fasta(25, 124 * MB)), 3100)

    def interfaces(self) -> None:
        made, bench, ten = self.made, self.bench, self.made.fasta(1, 10 * MB)
        for name, genome in (("gzip", made.fasta(1, 10 * MB, ".fa.gz")), ("2bit", made.two_bit(10 * MB))):
            self.row(f"`genome`, 10 Mb of {name}", self.tf(genome), 10)
        for suffix in (".narrowPeak", ".bedGraph", ".bedGraph.gz", ".bw"):
            self.row(f"`genome`, 10 Mb to {suffix}", self.tf(ten, suffix=suffix), 10)
        self.row("`genome`, 10 Mb, 8 per-base bigWigs", self.crm(made.tracks(8, 1, 10 * MB, 1)), 10)
        self.row("`genome`, the example", self.crm(EXAMPLES / "tracks.yaml"))
        self.row("the same with `--report`", self.crm(EXAMPLES / "tracks.yaml", "--report", f"{self.out}.html"))
        self.row("`genome --shard 1/1`, 10 Mb", self.tf(ten, "--shard", "1/1", suffix=".part.bed"), 10)
        self.row("`merge` of it", command("tfscan", "merge", f"{self.out}.part.bed"))
        fasta = command("tfscan", "fasta", made.fasta(MB, 101), "--model", self.one_tf)
        self.row("`fasta`, a million records of 101 bp", fasta, MB, "records")
        for count in (100, 100_000):
            regions = command("crmscan", "regions", made.regions(count), "--tracks", bench.dense_tracks())
            self.row(f"`regions`, {count:,} of 500 bp, 32 dense tracks", regions, count, "regions")
        for count in (100, 20_000):
            variants = command("tfscan", "variants", made.variants(count), "--genome", ten, "--model", self.one_tf)
            self.row(f"`variants`, {count:,}", variants, count, "variants")
        folder: list[Word] = ["-o", self.out]
        self.row(
            "`mutagenesis`, 200 bp",
            command("tfscan", "mutagenesis", ten, "--region", "c0:1-200", "--tf", "CTCF", *folder),
        )
        explain = command(
            "crmscan", "explain", EXAMPLES / "candidates.bed", "--tracks", EXAMPLES / "tracks.yaml", *folder
        )
        self.row("`explain`, 40 regions", explain)
        positives: list[Word] = ["--tf", "CTCF", "--positives", EXAMPLES / "peaks.fa"]
        self.row("`motifs`, 100 records", command("tfscan", "motifs", *positives, *folder))
        self.row(
            "`evaluate`, 200 records",
            command("tfscan", "evaluate", *positives, "--negatives", EXAMPLES / "background.fa"),
        )
        self.row("`export`", command("tfscan", "export", self.one_tf.with_suffix(".ckpt"), "-o", f"{self.out}.onnx"))
        for name in ("info", "doctor"):
            self.row(f"`{name}`", command("tfscan", name))
        for length in (10_000, 10 * MB):
            self.row(
                f"`scan_region`, {length:,} bp",
                [sys.executable, "-c", API_SCAN, self.one_tf, made.fasta(1, length)],
                length / MB,
            )
        for count in (100, 50_000):
            words = [sys.executable, "-c", API_SEQUENCES, self.one_tf, made.fasta(count, 101)]
            self.row(f"`score_sequences`, {count:,} of 101 bp", words, count, "records")

    def training(self) -> None:
        bench = self.bench
        peaks, crms = (
            bench.data / "human/tf_peaks/CTCF_GM12878.narrowPeak.gz",
            bench.data / "fly/crms/redfly2020.bed.gz",
        )
        jobs: dict[str, list[Word]] = {
            "tfscan": ["--genome", bench.human, "--peaks", peaks, "--region", "chr20"],
            "crmscan": ["--tracks", bench.fly_tracks, "--crms", crms, "--region", "chr2L"],
        }
        for program, inputs in jobs.items():
            with tempfile.TemporaryDirectory() as folder:
                self.row(f"`{program} train`", command(program, "train", *inputs, "-o", f"{folder}/model.onnx"))


def main() -> None:
    table = Table(Bench.from_arguments(__doc__))
    for part in (
        table.headline,
        table.regcnn,
        table.cacpred,
        table.scale,
        table.full,
        table.interfaces,
        table.training,
    ):
        if table.bench.wants(part.__name__):
            print(f"\n| {part.__name__} | seconds | speed | against the loop | MB |\n| --- | --- | --- | --- | --- |")
            part()


if __name__ == "__main__":
    main()
