import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cisscan.scanner import InputError
from cisscan.scanner.core.contigs import Contigs
from cisscan.scanner.formats.genes import read_genes
from cisscan.scanner.formats.regions import RegionTable, read_regions
from cisscan.scanner.formats.table import Table

CLEAN = "chr1\t100000\t100200\nchr1\t10\t30\nchrM\t5\t9\n"
PLACES = ["chr1:100,001-100,200", "chr1:11-30", "chrM:6-9"]


def heights(path):
    return RegionTable(Table(path)).heights()[1].tolist()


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
        "V1\tV2\tV3\n" + CLEAN,
        "0\t1\t2\n" + CLEAN,
        "Table S1. Enhancers,,\n,,\nchr,start,end\n" + CLEAN.replace("\t", ","),
        CLEAN.replace("\t", ";"),
        "end;Chromosome;START\n100200;chr1;100000\n30;chr1;10\n9;chrM;5\n",
        '"chr" "start" "end"\n"1" 1 1e+05 100200\n"2" 1 10 30\n"3" "MT" 5 9\n',
        '"V1" "V2" "V3"\n"1" 1 1e+05 100200\n"2" 1 10 30\n"3" "MT" 5 9\n',
        ",0,1,2\n0,1,100000,100200\n1,1,10,30\n2,MT,5,9\n",
        "7\tchr1\t100000\t100200\n8\tchr1\t10\t30\n9\tchrM\t5\t9\n",
        '"","seqnames","start","end"\n"1","chr1",100001,100200\n"2","chr1",11,30\n"3","chrM",6,9\n',
        "chr\tstart\tend\twidth\nchr1\t100001\t100200\t200\nchr1\t11\t30\t20\nchrM\t6\t9\t4\n",
        "#PeakID\tchr\tstart\tend\tstrand\na\tchr1\t100001\t100200\t+\nb\tchr1\t11\t30\t+\nc\tchrM\t6\t9\t+\n",
        "".join(
            f"{c}\t.\t.\t{a}\t{b}\t1.5\t.\t.\tx\n" for c, a, b in (("1", 100001, 100200), ("1", 11, 30), ("MT", 6, 9))
        ),
        CLEAN.replace("chr1", "NC_000001.11").replace("chrM", "NC_012920.1"),
    ],
)
def test_bed_as_people_save_it(tmp_path, contigs, text):
    assert contigs.describe(read_regions(saved(tmp_path, text), contigs).spans) == PLACES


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
        ("1\t1\t5000\t5500\n2\t1\t9000\t9600\n", "row numbers or contigs"),
        ("chr,start,end\nchr1,1,2\nchr1,x,9\n", r"line 3, column 2 \(start\)"),
        ("gene,logFC,p\neve,1.5,0.1\n", "name three columns"),
        ("chr1\t10\t200\tAAACGAAAGACTCGGA-1\t2\n", "holds reads"),
        ("chr1\t1\t2\t" + "x" * 2_000_000, "limit"),
    ],
    ids=lambda text: text[-20:],
)
def test_what_cannot_be_read_is_named(tmp_path, contigs, text, words):
    with pytest.raises(InputError, match=words):
        read_regions(saved(tmp_path, text), contigs)


def test_summits_and_skipped_rows(tmp_path, contigs, caplog):
    caplog.set_level("INFO", "cisscan")
    text = "".join(
        f"{name}\t10\t30\t.\t0\t.\t1\t-1\t-1\t{summit}\n" for name, summit in (("chr1", 3), ("chr1", -1), ("chrUn", 1))
    )
    assert read_regions(saved(tmp_path, text), contigs).summits.tolist() == [13, 20]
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
        ("\t.\t9\t.\t17\t18\t1,2,3", 9),
        ("\t.\t9\t.\t3.5\t-1\t-1\t4\teve\t0", 3.5),
        ("\t2.5\t+", 2.5),
        ("\t2.5\tbin", 2.5),
        ("\t1,138.75", 1138.75),
        ("\t1.138,75", 1138.75),
        ("\t2,5", 2.5),
        ("\t900.5\t7.5\tchr1:12-14", 7.5),
        ("\tp\t9\t.\t0\t0\t0\t1\t20\t0\t3.5\t8\t7", 3.5),
    ],
)
def test_heights_of_interval_tracks(tmp_path, contigs, extra, value):
    assert heights(saved(tmp_path, f"chr1\t10\t30{extra}\n")) == [value]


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


@pytest.mark.parametrize(
    "text",
    [
        "chr1\t100\t300\tp\t0\t.\t5\t-1\t-1\t30\t" + "\t".join(["7"] * 10),
        "chr1\t100\t300\tp\t9\t.\t130\t131\t1,2,3",
        "chr1\t100\t300\tCTCF\t900\t.\t130\t131\t0\t0.9\t1e-05",
        "chr1\t100\t300\t900.5\t7.5\tchr1:128-133",
        "# MACS\n\nchr\tstart\tend\tlength\tabs_summit\tpileup\nchr1\t101\t300\t200\t131\t9",
        "chr\tstart\tend\tlength\tsummit\ttags\nchr1\t101\t300\t200\t31\t9",
        "summit,chrom,start,end\n130,chr1,100,400000".replace("400000", "200"),
    ],
)
def test_peak_callers_summits(tmp_path, contigs, text):
    assert read_regions(saved(tmp_path, text), contigs).summits.tolist() == [130]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("chr1\t1\t9\t2\nchr1\t9\t20\tNA\n", "line 2, column 4"),
        ("chr1\t1\t9\t1,138\n", "line 1, column 4"),
        ("chr1\t1\t9\t2.5\t7\nchr1\t9\t20\t1.5\t8\n", "column 4 or 5"),
        ("chr,start,end,a,b\nchr1,1,9,2,3\n", "name one of them"),
    ],
)
def test_a_height_is_never_guessed(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        heights(saved(tmp_path, text))


@given(st.data(), st.sampled_from("\t,; "), st.booleans(), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC]))
def test_any_pandas_export_reads_back(tmp_path_factory, data, separator, index, quoting):
    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    count, contigs = data.draw(st.sampled_from([1, 5, 300])), Contigs({"1": 200_000, "2": 200_000})
    starts, values = rng.integers(190_000, size=count), rng.integers(1, 9000, count) / 4
    frame = pd.DataFrame({"chrom": rng.integers(1, 3, count), "start": starts, "end": starts + 50, "signal": values})
    path = tmp_path_factory.getbasetemp() / "frame.txt"
    frame[data.draw(st.permutations(list(frame)))].to_csv(path, sep=separator, index=index, quoting=quoting)
    expected = [f"{row.chrom}:{row.start + 1:,}-{row.end:,}" for row in frame.itertuples()]
    assert (contigs.describe(read_regions(path, contigs).spans), heights(path)) == (expected, values.tolist())


def test_an_exact_contig_name_beats_an_alias(tmp_path, contigs):
    assert contigs.describe(read_regions(saved(tmp_path, "chrMT\t1\t2\nchrM\t5\t9\n"), contigs).spans) == ["chrM:6-9"]


def test_a_damaged_first_row_is_not_taken_for_the_header(tmp_path, contigs):
    with pytest.raises(InputError, match=r"line 2, column 2 \(start\)"):
        read_regions(saved(tmp_path, "seqnames,start,end\nchrM,NA,NA\nchr1,11,30\n"), contigs)
    assert not len(read_regions(saved(tmp_path, "seqnames,start,end\n"), contigs).spans)
