"""Coverage from reads beside deepTools' bamCoverage, which must be on the PATH with samtools and bgzip."""

import shutil
import struct
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pyBigWig
from harness import Bench, output_of, print_table, timed

from cisscan.scanner.formats.reads import MIN_QUALITY
from cisscan.scanner.inputs.coverage import BIN, FRAGMENT

CONTIGS, LENGTH, READS, BASES = 25, 12_000_000, 50_000_000, 36
RECORD = np.dtype([
    ("size", "<i4"), ("contig", "<i4"), ("start", "<i4"), ("name_size", "u1"), ("quality", "u1"), ("bin", "<u2"),
    ("operations", "<u2"), ("flag", "<u2"), ("length", "<i4"), ("mate", "<i4", 2), ("template", "<i4"),
    ("name", "S12"), ("cigar", "<u4"), ("bases", "u1", BASES // 2), ("qualities", "u1", BASES),
])  # fmt: skip
OURS = (
    "import sys; from cisscan.scanner.formats.reads import Alignments; from cisscan.scanner.inputs.coverage import *; "
    "write_coverage(Alignments(sys.argv[1]), 'fragments', open(sys.argv[2], 'w+b'))"
)


def simulate(path: Path) -> None:
    """Write sorted single-end ChIP reads. A fifth lie in peaks, and a tenth map poorly."""
    rng, count, names = np.random.default_rng(0), READS // CONTIGS, [f"c{at:02}".encode() for at in range(CONTIGS)]
    with open(path, "wb") as file, subprocess.Popen(["bgzip", "-l", "1"], stdin=subprocess.PIPE, stdout=file) as packer:
        contigs = b"".join(struct.pack("<i4si", 4, name, LENGTH) for name in names)
        packer.stdin.write(b"BAM\1" + struct.pack("<ii", 0, CONTIGS) + contigs)
        for contig in range(CONTIGS):
            peaks = rng.choice(rng.integers(LENGTH, size=2000), count // 5) + rng.normal(0, 200, count // 5)
            rows = np.zeros(count, RECORD)
            rows["start"] = np.sort(np.r_[peaks, rng.integers(LENGTH, size=count - len(peaks))].clip(0, LENGTH - BASES))
            rows["size"], rows["contig"], rows["name_size"], rows["operations"] = RECORD.itemsize - 4, contig, 12, 1
            rows["length"], rows["cigar"], rows["mate"], rows["qualities"] = BASES, BASES << 4, -1, 37
            rows["flag"], rows["quality"] = 16 * rng.integers(2, size=count), np.where(rng.random(count) < 0.1, 0, 42)
            rows["name"] = (10**10 + contig * count + np.arange(count)).astype("S12")
            pairs = np.array([16 * a + b for a in (1, 2, 4, 8) for b in (1, 2, 4, 8)], np.uint8)
            rows["bases"] = pairs[rng.integers(16, size=(count, BASES // 2), dtype=np.uint8)]
            packer.stdin.write(rows.tobytes())


def compare(bench: Bench, source: Path | None) -> list[float]:
    """Return our seconds and megabytes, those of bamCoverage, and r over the bins of the best-covered contig."""
    bam, ours, theirs = (
        bench.work / (source.name if source else "simulated.bam"),
        *map(bench.work.joinpath, ("a.bw", "b.bw")),
    )
    if not bam.exists():
        shutil.copy(source, bam) if source else simulate(bam)
    rows = [
        line.split("\t")
        for line in output_of("sh", "-c", 'samtools index "$0" && samtools idxstats "$0"', bam).splitlines()
    ]
    contig, options = max(rows, key=lambda row: int(row[2]))[0], ["--ignoreDuplicates", "-p", 2, "-bs", BIN]
    timings = (
        timed([sys.executable, "-c", OURS, bam, ours]),
        timed(["bamCoverage", "-b", bam, "-o", theirs, "-e", FRAGMENT, "--minMappingQuality", MIN_QUALITY, *options]),
    )
    values = [
        np.nan_to_num(pyBigWig.open(str(path)).values(contig, 0, -1, numpy=True)[::BIN]) for path in (ours, theirs)
    ]
    return [*(value for each in timings for value in (each.seconds, each.megabytes)), float(np.corrcoef(values)[0, 1])]


def main() -> None:
    bench = Bench.from_arguments(__doc__)
    sources = {path.name: path for path in sorted((bench.data / "formats").glob("chip*.bam"))} | {"simulated": None}
    rows = [
        [name, *(bench.result(f"reads-{name}", partial(compare, bench, path)) or ())] for name, path in sources.items()
    ]
    print_table(["reads", "seconds", "MB", "bamCoverage's seconds", "MB", "r"], rows)


if __name__ == "__main__":
    main()
