"""Damaged copies of good files are read or refused, never met with a traceback. FUZZ_ROUNDS makes it longer."""

import os
import random

import pytest
from test_genome import CLEAN, write_2bit

from cisscan.models.motifs.files import read_motifs
from cisscan.scanner import InputError
from cisscan.scanner.core.contigs import Contigs
from cisscan.scanner.formats.genes import read_genes
from cisscan.scanner.formats.vcf import read_vcf
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.manifest import read_manifest
from cisscan.scanner.inputs.signals import Steps

CONTIGS = Contigs({"c": 5000})
TOKENS = [*(bytes([byte]) for byte in b'\n\t >#-,:;"[{&*!~\0\xff'), b"nan", b"1e999", b"9" * 30, "²".encode(), b""]


def read_genome(path):
    genome = Genome(path)
    return genome.read(genome.sequenced)


READERS = {
    "fasta": (CLEAN, read_genome),
    "2bit": (None, read_genome),
    "peaks": (
        "track a\nc\t1\t90\t.\t5\t.\t2.5\t-1\t-1\t7\nc\t50\t70\t.\t5\t.\t1\t-1\t-1\t-1\n",
        lambda path: Steps(path, CONTIGS).read(0, 0, 99),
    ),
    "bed12": ("c\t100\t900\tg\t0\t+\t100\t900\t0\t2\t100,300,\t0,500,\n", lambda path: read_genes(path, CONTIGS)),
    "gff": (
        "c\tx\tgene\t1\t90\t.\t+\t.\tID=g;Name=a\nc\tx\texon\t1\t20\t.\t+\t.\tParent=g\n",
        lambda path: read_genes(path, CONTIGS),
    ),
    "vcf": ("##fileformat=VCFv4.2\n#CHROM\tPOS\nc\t5\t.\tA\tC,G\t.\t.\t.\n", lambda path: list(read_vcf(path))),
    "yaml": ("genome: f\nmodel: f.x\ntracks:\n- {name: a, path: f, assay: x, control: ~/f}\n", read_manifest),
    "meme": ("MOTIF a b\nletter-probability matrix: w= 2\n0.1 0.2 0.3 0.4\n1 0 0 0\n", read_motifs),
    "jaspar": (">a b\nA [1 2]\nC [1 0]\nG [0 0]\nT [3 4]\n", read_motifs),
    "transfac": ("ID a\nP0 A C G T\n01 1 2 3 4 N\n//\n", read_motifs),
}


@pytest.mark.parametrize("kind", READERS)
def test_damage_is_read_or_refused(tmp_path, kind):
    (text, read), rng, path, outcomes = READERS[kind], random.Random(0), tmp_path / "f", set()
    good = text.encode() if text else write_2bit(path).read_bytes()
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
