"""Each command's output on the examples, against the files in golden/. UPDATE_GOLDEN=1 rewrites those files."""

import gzip
import os
import re
import shutil
from pathlib import Path

import pyBigWig
import pytest

GOLDEN = Path(__file__).with_name("golden")
NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?|-?\d+e[-+]?\d+)")

CRM = "crmscan genome --tracks examples/tracks.yaml"
FLY = "examples/dm6_eve.fa.gz --model fly-tf"
NEAR_EVE = "--region chr2R:9,977,001-9,979,000"
VARIANTS = f"tfscan variants examples/variants.vcf --tf zld --tf twi --genome {FLY}"
RECORDS = "--tf CTCF --positives examples/peaks.fa"

# The file that is compared, and the commands that make it. A name that no command writes is the last one's stdout.
CASES = {
    "crms.bed": [f"{CRM} -o crms.bed"],
    "crms.narrowPeak": [f"{CRM} --fpr 0.02 -o crms.narrowPeak"],
    "top.bed.gz": [f"{CRM} --top 5 --genes genes.bed --track-line -o top.bed.gz"],
    "crms.bedGraph": [f"{CRM} {NEAR_EVE} -o crms.bedGraph"],
    "crms.bw": [f"{CRM} {NEAR_EVE} --signal crms.bw"],
    "session.xml": [f"{CRM} {NEAR_EVE} -o o.bed --signal o.bw --igv session.xml"],
    "merged.bed": [f"{CRM} --shard 1/2 -o 1.bed", f"{CRM} --shard 2/2 -o 2.bed", "crmscan merge 2.bed 1.bed"],
    "regions.tsv": ["crmscan regions examples/candidates.bed --tracks examples/tracks.yaml"],
    "fly-tf.bed": [f"tfscan genome {FLY} --region chr2R:9,960,001-10,000,000"],
    "fly-tf.tsv": ["tfscan fasta few.fa --model fly-tf"],
    "human-tf.tsv": ["tfscan fasta few.fa --tf CTCF --tf MAX --tf SPI1 --offsets"],
    "centered.tsv": ["tfscan fasta few.fa --tf CTCF --centered"],
    "sites.bed": ["tfscan fasta few.fa --tf CTCF -o sites.bed"],
    "effects.tsv": [VARIANTS],
    "effects.vcf": [f"{VARIANTS} -o effects.vcf"],
    "out/mutagenesis.tsv": [f"tfscan mutagenesis {FLY} --tf zld --region chr2R:9,977,961-9,977,990 -o out"],
    "evaluation.txt": [f"tfscan evaluate {RECORDS} --negatives examples/background.fa"],
    "out/summary.json": ["crmscan explain --region chr2R:9,977,762-9,978,245 --tracks examples/tracks.yaml -o out"],
    "info.txt": ["tfscan info fly-tf"],
}


def text_of(path):
    if path.suffix == ".bw":
        with pyBigWig.open(str(path)) as file:
            return "".join(f"{c}\t{a}\t{b}\t{v:.6g}\n" for c in file.chroms() for a, b, v in file.intervals(c))
    return (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()


@pytest.mark.parametrize("name", CASES)
def test_output_is_unchanged(ok, examples, tmp_path, monkeypatch, chunk_size, name):
    chunk_size(30_000)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(examples, "examples")
    Path("few.fa").write_text(">" + ">".join((examples / "peaks.fa").read_text().split(">")[1:9]))
    Path("genes.bed").write_text("chr2R\t9979318\t9980857\teve\t0\t+\n")
    for line in CASES[name]:
        out = ok(*line.split()).out
    found, golden = text_of(Path(name)) if os.path.exists(name) else out, GOLDEN / f"{Path(name).name}.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(found)
    found, expected = NUMBER.split(found), NUMBER.split(golden.read_text())
    assert found[::2] == expected[::2]
    # Processors round differently, and p-values are printed to three digits.
    assert list(map(float, found[1::2])) == pytest.approx(list(map(float, expected[1::2])), rel=5e-3, abs=1e-6)
