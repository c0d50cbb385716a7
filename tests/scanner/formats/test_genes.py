import os
import threading

import numpy as np
import pytest

from cisscan.scanner.core.contigs import Contigs
from cisscan.scanner.formats.genes import read_genes

CONTIGS = Contigs({"c": 9_000_000})


def gtf(*rows):
    return "".join(f"c\ts\t{kind}\t{start + 1}\t{end}\t.\t+\t.\t{tags}\n" for kind, start, end, tags in rows)


def ids(gene, transcript=None):
    return f'gene_id "{gene}"; transcript_id "{gene + ".1" if transcript is None else transcript}";'


def exons(*tags):
    return gtf(*(("exon", at, at + 200, each) for at, each in zip((1000, 3000, 9000), tags, strict=True)))


ABC = [("A", 1000, 1200), ("B", 3000, 3200), ("C", 9000, 9200)]
CASES = {
    "doubled quotes": (exons(*('"' + ids(name).replace('"', '""') + '"' for name in "ABC")), ABC),
    "R's quotes": (exons(*('"' + ids(name).replace('"', '\\"') + '"' for name in "ABC")).replace("c\t", '"c"\t'), ABC),
    "one transcript id": (exons(*(ids(name, "unknown") for name in "ABC")), ABC),
    "a copy elsewhere": (exons(*map(ids, "ABA")), [*ABC[:2], ("A", 9000, 9200)]),
    "a header and 1e+05": (
        "seqname\tsource\tfeature\tstart\tend\tscore\tstrand\tframe\tattribute\n" + gtf(("exon", 9, "1e+05", ids("A"))),
        [("A", 9, 100_000)],
    ),
    "a gene in an intron": (
        gtf(("transcript", 1000, 9200, ids("A"))) + exons(*map(ids, "ABA")),
        [("A", 1000, 9200), ABC[1]],
    ),
    "a gene without exons": (gtf(("gene", 1000, 1200, ids("A", "")), ("exon", 3000, 3200, ids("B"))), ABC[:2]),
    "GFF3 without exons or names": (
        gtf(
            ("gene", 1000, 1200, "ID=g;Name=A"),
            ("gene", 3000, 3200, "ID=B"),
            ("mRNA", 3000, 3200, "ID=t;Parent=B;Name=B-RA"),
            ("exon", 3000, 3200, "Parent=t "),
        ),
        ABC[:2],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_each_gene_is_found_once_under_its_name(tmp_path, name):
    text, expected = CASES[name]
    (tmp_path / "genes").write_text(text)
    genes = read_genes(tmp_path / "genes", CONTIGS)
    assert [(gene, *span) for gene, span in zip(genes.names, genes.spans, strict=True)] == expected


def test_a_pipe_serves_as_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=(CASES["one transcript id"][0],), daemon=True).start()
    assert read_genes(tmp_path / "pipe", CONTIGS).names == list("ABC")


def test_start_sites_follow_the_strand(tmp_path):
    (tmp_path / "genes").write_text("c\t100\t900\ta\t0\t+\nc\t2000\t3000\tb\t0\t-\n")
    assert read_genes(tmp_path / "genes", CONTIGS).distances_to_starts(np.array([90, 2000])).tolist() == [10, 999]
