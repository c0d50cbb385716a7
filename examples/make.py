"""Make the example files from the data folder: real sequence, and simulated tracks and variants.

python examples/make.py DATA
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import pyBigWig

from cisscan.scanner import Choice, load_model, open_source, scan_region
from cisscan.scanner.core.dna import decode
from cisscan.scanner.inputs.genome import Genome

HERE = Path(__file__).parent
FIRST, LAST = 9_900_000, 10_100_000
STEP = 10
ASSAYS = {"atac": (150, 9.0), "H3K27ac": (700, 4.0), "H3K4me1": (1200, 2.0)}
"""The width and height of a simulated peak."""
PLANTED = (9_975_050, 9_978_000, 9_984_200, 9_986_200, 9_987_000)
"""Peaks are placed here, around eve, and at random elsewhere."""


def fly(data: Path, rng: np.random.Generator) -> None:
    genome = Genome(data / "fly/dm6.chr2.fa.gz")
    length = genome.contigs.parse("chr2R").bases
    bases = decode(genome.read(genome.contigs.parse(f"chr2R:{FIRST + 1}-{LAST}")))
    # N stands for the rest of the arm, so that results carry dm6's own coordinates.
    header = f">chr2R dm6 around eve (BDGP, FlyBase); N outside {FIRST + 1}-{LAST}"
    text = f"{header}\n{'N' * FIRST}{bases}{'N' * (length - LAST)}\n"
    (HERE / "dm6_eve.fa.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    positions, peaks = np.arange(FIRST, LAST, STEP), np.r_[PLANTED, np.sort(rng.integers(FIRST, LAST, 35))]
    for assay, (width, height) in ASSAYS.items():
        shapes = np.exp(-(((positions[:, None] - peaks) / width) ** 2) / 2)
        reads = rng.poisson(1 + shapes @ (height * rng.uniform(0.6, 1.4, len(peaks))))
        with pyBigWig.open(str(HERE / f"simulated_{assay}.bw"), "w") as file:
            file.addHeader([("chr2R", length)], maxZooms=3)
            file.addEntries("chr2R", FIRST, values=np.convolve(reads, np.ones(20), "same"), span=STEP, step=STEP)
    rows = (f"chr2R\t{peak - 250}\t{peak + 250}\tsimulated_{n}\n" for n, peak in enumerate(np.sort(peaks), 1))
    (HERE / "candidates.bed").write_text("".join(rows))


def human(data: Path, rng: np.random.Generator) -> None:
    """Records at random places and, so that there is something to find, at strong sites of the default model."""
    model = load_model("human-tf")
    with open_source(model, data / "human/hg19.chr20_chrX.fa.gz") as source:
        calls = scan_region(model, source, "chrX:10000001-40000000", targets=["CTCF"], choice=Choice(top=100)).calls

        def record(middle: int) -> str:
            bases = decode(source.genome.read(source.contigs.parse(f"chrX:{middle - 249}-{middle + 250}")))
            return f">chrX:{middle - 250}-{middle + 250}\n{bases}\n"

        (HERE / "peaks.fa").write_text("".join(record(call.summit) for call in calls))
        (HERE / "background.fa").write_text("".join(map(record, np.sort(rng.integers(10_000_000, 40_000_000, 100)))))


def variants(rng: np.random.Generator) -> None:
    genome = Genome(HERE / "dm6_eve.fa.gz")
    lines = [
        "##fileformat=VCFv4.2",
        "##source=simulated",
        "##contig=<ID=chr2R>",
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO",
    ]
    for number, position in enumerate(np.sort(rng.integers(9_977_762, 9_978_245, 12)), 1):
        bases = decode(genome.read(genome.contigs.parse(f"chr2R:{position}-{position + 2}")))
        other = rng.choice([base for base in "ACGT" if base != bases[0]])
        reference, alternative = (bases, bases[0]) if number % 4 == 0 else (bases[0], other)
        lines.append(f"chr2R\t{position}\tsimulated_{number}\t{reference}\t{alternative}\t.\t.\t.")
    (HERE / "variants.vcf").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder, generator = parser.parse_args().data, np.random.default_rng(0)
    fly(folder, generator)
    variants(generator)
    human(folder, generator)
