"""Large inputs, made once in the work folder by tiling the real sequence. Tracks and variants are simulated."""

import gzip
import struct
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import pyBigWig
from harness import Bench

from cisscan.scanner.core.dna import UNKNOWN, decode
from cisscan.scanner.inputs.genome import Genome


class Made:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench

    @cached_property
    def codes(self) -> np.ndarray:
        genome = Genome(self.bench.human)
        codes = genome.read(genome.sequenced)
        return codes[codes != UNKNOWN]

    def _file(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.bench.work / name
        if not path.exists():
            draft = path.with_name("draft-" + name)
            write(draft)
            draft.rename(path)
        return path

    def _records(self, count: int, length: int) -> Iterable[tuple[str, np.ndarray]]:
        for number in range(count):
            yield (
                f"c{number}",
                np.resize(self.codes[number * length % (len(self.codes) - min(length, 10**8)) :][:length], length),
            )

    def fasta(self, count: int, length: int, suffix: str = ".fa") -> Path:
        def write(path: Path) -> None:
            with gzip.open(path, "wt", 1) if suffix.endswith(".gz") else open(path, "w") as file:
                for name, codes in self._records(count, length):
                    text = decode(codes)
                    file.write(f">{name}\n" + "\n".join([text[at : at + 80] for at in range(0, length, 80)]) + "\n")

        return self._file(f"{count}x{length}{suffix}", write)

    def two_bit(self, length: int) -> Path:
        def write(path: Path) -> None:
            digits = np.array([2, 1, 3, 0], np.uint8)[self.codes[:length]].reshape(-1, 4)
            header = struct.pack("<4IB2s5I", 0x1A412743, 0, 1, 0, 2, b"c0", 23, length, 0, 0, 0)
            path.write_bytes(header + (digits @ np.array([64, 16, 4, 1], np.uint8)).tobytes())

        return self._file(f"{length}.2bit", write)

    def tracks(self, count: int, contigs: int, length: int, step: int = 10) -> Path:
        """So many dense tracks over a made genome. They cycle through three files, and each is decoded on its own."""

        def write(path: Path, source: str) -> None:
            self.bench.dense_tracks()
            with pyBigWig.open(str(self.bench.work / f"coverage10/{source}.bw")) as file:
                values = file.values("chr2L", 0, 23_000_000, numpy=True)[::10].astype(float)
            with pyBigWig.open(str(path), "w") as file:
                file.addHeader([(f"c{number}", length) for number in range(contigs)], maxZooms=0)
                for number in range(contigs):
                    file.addEntries(f"c{number}", 0, values=np.resize(values, length // step), span=step, step=step)

        assays = {"S2_ATAC": "atac", "S2_H3K27ac": "H3K27ac", "S2_DNase": "dnase"}
        files = [
            (self._file(f"{contigs}x{length}-{step}-{name}.bw", lambda path, name=name: write(path, name)), assay)
            for name, assay in assays.items()
        ]
        lines = [f"- {{name: t{n}, path: {files[n % 3][0]}, assay: {files[n % 3][1]}}}" for n in range(count)]
        text = "\n".join([f"genome: {self.fasta(contigs, length)}", "tracks:", *lines])
        return self._file(f"{count}-{contigs}x{length}-{step}.yaml", lambda path: path.write_text(text))

    def regions(self, count: int) -> Path:
        starts = np.random.default_rng(0).integers(23_000_000, size=count)
        return self._file(
            f"{count}.bed", lambda path: path.write_text("".join(f"chr2L\t{at}\t{at + 500}\n" for at in starts))
        )

    def variants(self, count: int) -> Path:
        def write(path: Path) -> None:
            places = np.sort(np.random.default_rng(0).integers(10_000_000, size=count))
            rows = (f"c0\t{at + 1}\t.\t{'ACGT'[self.codes[at]]}\t{'CGTA'[self.codes[at]]}\t.\t.\t.\n" for at in places)
            path.write_text("".join(rows))

        return self._file(f"{count}.vcf", write)
