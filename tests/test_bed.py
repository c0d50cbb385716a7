import gzip

import pytest

from cisscan.scanner import InputError
from cisscan.scanner.core.contigs import Contigs
from cisscan.scanner.formats.bed import read_bed, read_valued
from cisscan.scanner.formats.genes import read_genes

CLEAN = "chr1\t100000\t100200\nchr1\t10\t30\nchrM\t5\t9\n"
PLACES = ["chr1:100,001-100,200", "chr1:11-30", "chrM:6-9"]


@pytest.fixture
def contigs():
    return Contigs({"chr1": 200_000, "chrM": 100})


def saved(tmp_path, text):
    (tmp_path / "f").write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / "f"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        'browser hide all\ntrack name="a b"\n# note\n' + CLEAN,
        "chrom\tchromStart\tchromEnd\n" + CLEAN,
        CLEAN.replace("\t", "  "),
        CLEAN.replace("\n", "\t\t\r\n") + "\t\t\r\n",
        gzip.compress(CLEAN.encode()),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("chrM", "MT").replace("chr", ""),
        CLEAN.replace("100000", "1e+05").replace("\t30", "\t30.0").replace("chr1", '"chr1"'),
        CLEAN.replace("\n", "\tmy name\t0\t+\t0\t0\t0\t1\t4,\t0,\n"),
        CLEAN.replace("100000", "100 000").replace("100200", "100,200").replace("\t30", "\t3.0E+01"),
        CLEAN + "chrUn\t1\t2\n",
    ],
)
def test_bed_as_people_save_it(tmp_path, contigs, text):
    assert contigs.describe(read_bed(saved(tmp_path, text), contigs).spans) == PLACES


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN + "chr1\t9\n", "line 4"),
        (CLEAN + "chr1\t9\t3\n", "line 4"),
        ("chr1\t1.00E+05\t1.01E+05\n", "line 1"),
        ("chr1\t100.000\t100.200\n", "line 1"),
        ("chr1\t900000\t900001\n", "one assembly"),
        ("scaffold\t1\t2\n", "no contig in common"),
        (">a\nACGT\n", "FASTA"),
        ("chr1\t1\t2\t" + "x" * 2_000_000, "limit"),
    ],
    ids=lambda text: text[-20:],
)
def test_what_cannot_be_read_is_named(tmp_path, contigs, text, words):
    with pytest.raises(InputError, match=words):
        read_bed(saved(tmp_path, text), contigs)


def test_summits_and_skipped_rows(tmp_path, contigs, caplog):
    caplog.set_level("INFO", "cisscan")
    text = "".join(
        f"{name}\t10\t30\t.\t0\t.\t1\t-1\t-1\t{summit}\n" for name, summit in (("chr1", 3), ("chr1", -1), ("chrUn", 1))
    )
    assert read_bed(saved(tmp_path, text), contigs).summits.tolist() == [13, 20]
    assert "skipped 1 of 3" in caplog.text


@pytest.mark.parametrize(
    ("extra", "value"),
    [
        ("", 1),
        ("\t-2.5", -2.5),
        ("\tname", 1),
        ("\tname\t7", 7),
        ("\t.\t0\t.", 1),
        ("\t.\t9\t.\t3.5\t-1\t-1\t4", 3.5),
        ("\t.\t9\t.\t3.5\t-1\t-1", 3.5),
        ("\t.\t9\t.\t10\t30\t0", 9),
    ],
)
def test_heights_of_interval_tracks(tmp_path, contigs, extra, value):
    assert read_valued(saved(tmp_path, f"chr1\t10\t30{extra}\n"), contigs)[1].tolist() == [value]


@pytest.mark.parametrize(
    "text",
    [
        "chr1\t100\t900\teve\t0\t+\t100\t900\t0\t2\t100,300,\t0,500,\n",
        "".join(
            f'chr1\tx\texon\t{a}\t{b}\t.\t+\t.\tgene_id "g"; transcript_id "t"; gene_name "eve";\n'
            for a, b in ((601, 900), (101, 200))
        ),
        "##gff-version 3\nchr1\tx\tgene\t101\t900\t.\t+\t.\tID=g;Name=eve\n"
        "chr1\tx\tmRNA\t101\t900\t.\t+\t.\tID=t;Parent=g;Name=eve-RA\n"
        "chr1\tx\texon\t101\t200\t.\t+\t.\tParent=t\nchr1\tx\texon\t601\t900\t.\t+\t.\tParent=t\n##FASTA\n>chr1\nAC\n",
    ],
    ids=["bed12", "gtf", "gff3"],
)
def test_gene_formats_agree(tmp_path, contigs, text):
    genes = read_genes(saved(tmp_path, text), contigs)
    assert (genes.names, list(genes.exons), list(genes.introns)) == (["eve"], [(100, 200), (600, 900)], [(200, 600)])
