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


def motif_scan(pieces: list[str], motifs: list[Motif]) -> int:
    """Count the matches on both strands. Only scoring is timed; the text is already in memory."""
    odds = [np.log2((motif.shares + 0.001) / 0.251) for motif in motifs]
    matrices = [
        [
            lightmotif.ScoringMatrix(dict(zip("ACGT", strand.T.tolist(), strict=True)))
            for strand in (each, each[::-1, ::-1])
        ]
        for each in odds
    ]

    def work(piece: str) -> int:
        striped = lightmotif.stripe(piece)
        return sum(1 for strands in matrices for each in strands for _ in lightmotif.scan(each, striped, threshold=6))

    with ThreadPoolExecutor(usable_cores()) as pool:
        return sum(pool.map(work, pieces))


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
