"""Damaged copies of good files are read or refused, never met with a traceback. FUZZ_ROUNDS makes it longer."""

import os
import random

import numpy as np
import pytest
from toys import CLEAN, write_2bit, write_bigwig

from cisscan.scanner import InputError
from cisscan.scanner.core.card import Scaling
from cisscan.scanner.core.contigs import Contigs
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.genes import read_genes
from cisscan.scanner.formats.motifs import read_motifs
from cisscan.scanner.formats.regions import read_regions
from cisscan.scanner.formats.variants import VariantFile
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.manifest import TrackEntry, read_manifest
from cisscan.scanner.inputs.signals import Exclusion
from cisscan.scanner.inputs.tracks import Track

CONTIGS = Contigs({"c": 5000})
TOKENS = [*(bytes([byte]) for byte in b'\n\t >#-,:;"[{&*!~\0\xff'), b"nan", b"1e999", b"9" * 30, "²".encode(), b""]


def read_genome(path):
    genome = Genome(path)
    return genome.read(genome.sequenced)


def read_track(path):
    track = Track(TrackEntry("t", str(path), "atac"), CONTIGS, Exclusion(None), Scaling())
    assert np.isfinite(track.strengths(Intervals.of(0, 1600), 16)).all()


READERS = {
    "bigwig": (lambda path: write_bigwig(path, {"c": np.arange(5000) // 100}), read_track),
    "wig": ("track type=wiggle_0\nfixedStep chrom=c start=1 step=5\n1\n2\nvariableStep chrom=c\n70 3\n", read_track),
    "csv": ('"","chr","start","end","summit","signal"\n"1","c",10,90,30,"1,138.5"\n"2","c",100,190,8,2\n', read_track),
    "macs": ("chr\tstart\tend\tlength\tabs_summit\nc\t11\t90\t80\t30\n", lambda path: read_regions(path, CONTIGS)),
    "fragments": ("c\t10\t200\tAAACGAAAGACTCGGA-1\t2\nc\t90\t300\tAAACGAAAGACTCGGA-1\t1\n", read_track),
    "tags": ("c\t10\t60\tN\t1000\t+\nc\t90\t140\tN\t1000\t-\n", read_track),
    "fasta": (CLEAN, read_genome),
    "2bit": (write_2bit, read_genome),
    "peaks": (
        "track a\nc\t1\t90\t.\t5\t.\t2.5\t-1\t-1\t7\nc\t50\t70\t.\t5\t.\t1\t-1\t-1\t-1\n",
        read_track,
    ),
    "bed12": ("c\t100\t900\tg\t0\t+\t100\t900\t0\t2\t100,300,\t0,500,\n", lambda path: read_genes(path, CONTIGS)),
    "gff": (
        "c\tx\tgene\t1\t90\t.\t+\t.\tID=g;Name=a\nc\tx\texon\t1\t20\t.\t+\t.\tParent=g\n",
        lambda path: read_genes(path, CONTIGS),
    ),
    "vcf": ("##fileformat=VCFv4.2\n#CHROM\tPOS\nc\t5\t.\tA\tC,G\t.\t.\t.\n", lambda path: list(VariantFile(path))),
    "yaml": ("genome: f\nmodel: f.x\ntracks:\n- {name: a, path: f, assay: x, control: ~/f}\n", read_manifest),
    "meme": ("MOTIF a b\nletter-probability matrix: w= 2\n0.1 0.2 0.3 0.4\n1 0 0 0\n", read_motifs),
    "jaspar": (">a b\nA [1 2]\nC [1 0]\nG [0 0]\nT [3 4]\n", read_motifs),
    "transfac": ("ID a\nP0 A C G T\n01 1 2 3 4 N\n//\n", read_motifs),
}


@pytest.mark.parametrize("kind", READERS)
def test_damage_is_read_or_refused(tmp_path, kind):
    (text, read), rng, path, outcomes = READERS[kind], random.Random(0), tmp_path / "f", set()
    good = text(path).read_bytes() if callable(text) else text.encode()
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 300))):
        data = bytearray(good)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data) + 1)
            token = rng.choice(TOKENS)
            data[at : at + rng.choice([0, len(token), 5])] = token
        path.write_bytes(data)
        try:
            read(path)
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert "refused" in outcomes
