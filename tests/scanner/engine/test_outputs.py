import gzip
import os
import shutil
import subprocess
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pyBigWig
import pytest
from toys import rows

needs_bedtools = pytest.mark.skipif(
    not (shutil.which("bedtools") and shutil.which("tabix")), reason="needs bedtools and tabix"
)


@pytest.fixture
def scan(ok, world, chunk_size):
    chunk_size(20_000)
    return lambda *options: (
        ok("tfscan", "genome", world.fasta, "--tf", "CTCF", "--tf", "MAX", "--fpr", 0.05, *options).out
    )


def shell(*words, text=None):
    return subprocess.run(
        [str(word) for word in words],
        input=text,
        check=True,
        capture_output=True,
        text=True,
        env=os.environ | {"LC_ALL": "C"},
    ).stdout


def test_calls_follow_their_formats(scan, world):
    bed, peaks = rows(scan()), rows(scan("--format", "narrowPeak"))
    assert {row[3] for row in bed} == {"CTCF", "MAX"}
    shell("sort", "-c", "-k1,1", "-k2,2n", "-s", text=scan())
    for row, peak in zip(bed, peaks, strict=True):
        start, end, summit = int(row[1]), int(row[2]), int(row[6])
        assert 0 <= start <= summit < end <= len(world.genome[row[0]])
        assert abs(int(row[4]) - 1000 * float(row[9])) <= 0.501 and 0 < float(row[10]) <= 0.0501
        assert len(peak) == 10 and peak[:6] == row[:6] and int(peak[9]) == summit - start
        assert 10 ** -float(peak[7]) == pytest.approx(float(row[10]), rel=0.01)


def test_bigwig_equals_bedgraph_and_takes_the_highest_target(scan, world, tmp_path):
    graph = rows(scan("--format", "bedGraph", "--signal", tmp_path / "{target}.bw"))
    files = [pyBigWig.open(str(tmp_path / f"{name}.bw")) for name in ("CTCF", "MAX")]
    assert files[0].chroms() == {name: len(bases) for name, bases in world.genome.items()}
    found = [
        (name, *a[:2], max(a[2], b[2]))
        for name in sorted(world.genome)
        for a, b in zip(*(file.intervals(name) for file in files), strict=True)
    ]
    assert [(row[0], int(row[1]), int(row[2])) for row in graph] == [each[:3] for each in found]
    assert [float(row[3]) for row in graph] == pytest.approx([each[3] for each in found], rel=1e-5)
    assert all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(found))


def test_nothing_to_scan_gives_valid_empty_files(ok, tmp_path):
    (tmp_path / "g.fa").write_text(">a\n" + "N" * 100)
    ok("tfscan", "genome", tmp_path / "g.fa", "-o", tmp_path / "o.bed", "--signal", tmp_path / "o.bw")
    assert (tmp_path / "o.bed").read_text() == ""
    assert pyBigWig.open(str(tmp_path / "o.bw")).chroms() == {"a": 100}


@needs_bedtools
def test_gz_can_be_indexed(scan, tmp_path):
    scan("-o", tmp_path / "o.bedGraph.gz")
    assert gzip.decompress((tmp_path / "o.bedGraph.gz").read_bytes()).decode() == scan("--format", "bedGraph")
    shell("tabix", "-p", "bed", tmp_path / "o.bedGraph.gz")
    assert [row[1] for row in rows(shell("tabix", tmp_path / "o.bedGraph.gz", "chr2:150017-150060"))] == [
        "150016",
        "150048",
    ]


@needs_bedtools
def test_nearest_genes_agree_with_bedtools(scan, tmp_path):
    rng = np.random.default_rng(8)
    starts = np.sort(rng.integers(190_000, size=25))
    (tmp_path / "genes.bed").write_text("".join(f"chr2\t{at}\t{at + rng.integers(1, 9000)}\tg{at}\n" for at in starts))
    text = scan("--genes", tmp_path / "genes.bed")
    closest = rows(shell("bedtools", "closest", "-d", "-a", "-", "-b", tmp_path / "genes.bed", text=text))
    assert {(*row[:4], *row[11:13]) for row in rows(text)} <= {(*row[:4], *row[-2:]) for row in closest}


def test_track_line_and_igv_session_keep_names_as_text(ok, world, trained, tmp_path):
    model = shutil.copy(trained("crm"), tmp_path / 'a"b\nc.onnx')
    (tmp_path / "t.yaml").write_text(
        f"genome: {world.fasta}\ntracks: [{{name: '<b>\"&', path: {world.folder}/open.bw, assay: atac}}]"
    )
    outputs = "-o", tmp_path / "o.bed", "--signal", tmp_path / "o.bw", "--igv", tmp_path / "s.xml"
    ok("crmscan", "genome", "--tracks", tmp_path / "t.yaml", "--model", model, "--track-line", *outputs)
    first, second, *_ = (tmp_path / "o.bed").read_text().splitlines()
    assert first.startswith("track ") and "useScore=1" in first and first.count('"') == 4 and second.startswith("chr")
    session = ElementTree.parse(tmp_path / "s.xml").getroot()
    assert [each.get("name") for each in session.iter("Resource")] == ['<b>"&', "o.bw", "o.bed"]
    assert all(
        (tmp_path / path).exists()
        for path in [session.get("genome"), *(each.get("path") for each in session.iter("Resource"))]
    )


def test_a_file_of_calls_for_each_target(scan, tmp_path):
    scan("-o", tmp_path / "{target}.bed")
    for name in ("CTCF", "MAX"):
        assert rows((tmp_path / f"{name}.bed").read_text()) == [row for row in rows(scan()) if row[3] == name]


@needs_bedtools
def test_bedtools_takes_narrowpeak_with_genes(scan, world):
    text = scan("--format", "narrowPeak", "--genes", world.crms)
    assert shell("bedtools", "intersect", "-u", "-a", "-", "-b", world.crms, text=text)
