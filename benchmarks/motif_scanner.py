"""The speed of human-tf on part of chrX, beside lightmotif's (pip install lightmotif) with as many motifs."""

import time
from concurrent.futures import ThreadPoolExecutor

import lightmotif
import numpy as np
from harness import Bench, print_table

from cisscan.scanner import load_model, open_source, scan_region
from cisscan.scanner.core.dna import decode
from cisscan.scanner.core.parallel import usable_cores
from cisscan.scanner.formats.motifs import Motif, read_motifs
from cisscan.scanner.inputs.genome import Genome

LENGTH = 20_000_000
PIECE = 1_000_000
BIN = 200


def motif_scan(pieces: list[str], motifs: list[Motif]) -> np.ndarray:
    """[motifs, bins]: the best log odds on either strand. Only scoring is timed; the text is already in memory."""
    odds = [np.log2((motif.shares + 0.001) / 0.251) for motif in motifs]
    matrices = [
        [
            lightmotif.ScoringMatrix(dict(zip("ACGT", strand.T.tolist(), strict=True)))
            for strand in (each, each[::-1, ::-1])
        ]
        for each in odds
    ]

    def work(piece: str) -> np.ndarray:
        striped = lightmotif.stripe(piece)
        best = np.full((len(motifs), PIECE // BIN), -20.0)
        for row, strands in zip(best, matrices, strict=True):
            for matrix in strands:
                hits = np.array(
                    [(hit.position, hit.score) for hit in lightmotif.scan(matrix, striped, threshold=6)]
                ).reshape(-1, 2)
                np.maximum.at(row, (hits[:, 0].astype(int) + len(matrix) // 2).clip(0, PIECE - 1) // BIN, hits[:, 1])
        return best

    with ThreadPoolExecutor(usable_cores()) as pool:
        return np.concatenate(list(pool.map(work, pieces)), 1)


def main() -> None:
    bench = Bench.from_arguments(__doc__)
    genome, panel = Genome(bench.human), load_model("human-tf")
    region = genome.contigs.parse(f"chrX:1-{LENGTH}")
    text, bases = decode(genome.read(region)), region.within(genome.sequenced).bases / 1e6
    pieces = [text[at : at + PIECE] for at in range(0, LENGTH, PIECE)]
    known = {motif.id.split("_")[0]: motif for motif in read_motifs(next((bench.data / "motifs").glob("HOCOMOCO*")))}
    names, rates = panel.card.names, []
    for chosen in (["CTCF"], sorted(known, key=lambda name: name not in names)[: len(names)]):
        start = time.perf_counter()
        motif_scan(pieces, [known[name] for name in chosen])
        rates.append(bases / (time.perf_counter() - start))
    for targets in (["CTCF"], []):
        with open_source(panel, bench.human) as source:
            start = time.perf_counter()
            scan_region(panel, source, f"chrX:1-{LENGTH}", targets=targets)
            rates.append(bases / (time.perf_counter() - start))
    print_table(["Mb/s", "one TF", f"{len(names)} TFs"], [["lightmotif", *rates[:2]], ["tfscan", *rates[2:]]])


if __name__ == "__main__":
    main()
