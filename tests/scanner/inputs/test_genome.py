import gzip
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from Bio import SeqIO, bgzf
from hypothesis import given
from hypothesis import strategies as st
from toys import CLEAN, TRUTH, fasta, write_2bit

from cisscan.scanner import InputError
from cisscan.scanner.core.dna import decode
from cisscan.scanner.formats import fasta as fasta_module
from cisscan.scanner.formats.atomic import atomic
from cisscan.scanner.formats.fasta import name_of, read_records
from cisscan.scanner.inputs import cache
from cisscan.scanner.inputs.genome import Genome


def contents(path):
    genome = Genome(path)
    return {name: decode(genome.read(genome.contigs.parse(name))) for name in genome.contigs.names}


@pytest.mark.parametrize("block", [7, 1 << 21])
@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.lower().encode(),
        CLEAN.replace("NN", "Ry").encode(),
        CLEAN.replace("\n", " \t\n\n").encode(),
        CLEAN.replace(">a", ">a some <words>").strip().encode("utf-8-sig"),
        fasta(TRUTH, 10_000).encode(),
        CLEAN.replace("GT", "G\nT").encode(),
    ],
    ids=["clean", "gzip", "crlf", "cr", "lower", "iupac", "blanks", "bom", "one-line", "ragged"],
)
def test_fasta_as_people_save_it(tmp_path, monkeypatch, saved, block):
    monkeypatch.setattr(fasta_module, "BLOCK", block)
    (tmp_path / "g").write_bytes(saved)
    assert contents(tmp_path / "g") == TRUTH
    assert [(name_of(header), decode(codes)) for header, codes in read_records(tmp_path / "g")] == list(TRUTH.items())


def test_bgzip_whole_and_cut_between_blocks(tmp_path):
    with bgzf.BgzfWriter(tmp_path / "g.gz") as file:
        file.write(CLEAN)
    assert contents(tmp_path / "g.gz") == TRUTH
    (tmp_path / "cut.gz").write_bytes((tmp_path / "g.gz").read_bytes()[:-28])
    with pytest.raises(InputError, match="truncated"):
        Genome(tmp_path / "cut.gz")


@pytest.mark.parametrize(("order", "version"), [("<", 0), (">", 0), ("<", 1)])
def test_2bit(tmp_path, order, version):
    path = write_2bit(tmp_path / "g.2bit", order, version)
    if version == 0:
        with open(path, "rb") as file:
            assert {record.id: str(record.seq).upper() for record in SeqIO.parse(file, "twobit")} == TRUTH
    assert contents(path) == TRUTH
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(InputError, match="truncated"):
        Genome(path)


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (b">p\nMKVLEQ\n", "protein"),
        (b"@r\nACGT\n+\nIIII\n", "FASTQ"),
        (b"<!DOCTYPE html>", "HTML"),
        (b"", "empty"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (gzip.compress(CLEAN.encode())[:-20], "truncated"),
        (b">" + b"x" * 3_000_000, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("command", ["genome", "fasta"])
def test_other_files_are_named_for_what_they_are(cli, tmp_path, saved, words, command):
    (tmp_path / "in.fa").write_bytes(saved)
    cli("tfscan", command, tmp_path / "in.fa", "-o", tmp_path / "out.bed").refused("in.fa", words)
    assert os.listdir(tmp_path) == ["in.fa"]


def test_repeated_contig_names_are_refused(tmp_path):
    (tmp_path / "g.fa").write_text(CLEAN + ">a\nAC\n")
    with pytest.raises(InputError, match="2 contigs are named 'a'"):
        Genome(tmp_path / "g.fa")


def test_no_index_or_cache_goes_stale(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SMALLEST", 0)
    monkeypatch.setenv("CISSCAN_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "data"
    folder.mkdir()
    path = folder / "g.fa"
    path.write_text(CLEAN)
    (folder / "g.fa.fai").write_text("a\t5\t3\t60\t61\n")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(contents, [path] * 4)) == [TRUTH] * 4
    for base in "ACTG":
        dates = path.stat()
        path.write_text(CLEAN[:-2] + base + "\n")
        os.utime(path, ns=(dates.st_atime_ns, dates.st_mtime_ns))
        assert contents(path)["c"] == base
    assert sorted(os.listdir(folder)) == ["g.fa", "g.fa.fai"]
    assert len(os.listdir(tmp_path / "cache")) <= cache.KEPT["genome"]
    monkeypatch.setenv("CISSCAN_CACHE", str(path / "impossible"))
    assert contents(path) == TRUTH


@given(st.integers(-300, 300), st.integers(0, 400))
def test_any_piece_reads_like_a_padded_slice(tmp_path_factory, start, length):
    path = tmp_path_factory.getbasetemp() / "pieces.fa"
    path.write_text(CLEAN)
    genome = Genome(path)
    origin = genome.contigs.parse("b:1-1")
    piece = type(origin)(origin.starts + start, origin.starts + start + length)
    assert decode(genome.read(piece)) == ("N" * 300 + TRUTH["b"] + "N" * 700)[300 + start :][:length]


@pytest.fixture
def cached(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SMALLEST", 0)
    monkeypatch.setenv("CISSCAN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "g.fa").write_text(CLEAN)
    return tmp_path / "g.fa"


@pytest.mark.parametrize("damage", [lambda data: bytes(9) + data[9:], lambda data: data[:30], lambda data: b""])
def test_a_damaged_cache_entry_is_rebuilt(cached, tmp_path, damage):
    assert contents(cached) == TRUTH
    (entry,) = (tmp_path / "cache").iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert contents(cached) == TRUTH and entry.read_bytes() == whole


def test_the_cache_keeps_what_other_scans_use_and_write(cached, tmp_path):
    in_use = Genome(cached)
    (entry,) = (tmp_path / "cache").iterdir()
    with atomic(tmp_path / "cache/another") as file:
        for number in range(6):
            contents(shutil.copy(cached, tmp_path / f"{number}.fa"))
        file.write(b"whole")
    assert entry.exists() and in_use.sequenced.bases and (tmp_path / "cache/another").read_bytes() == b"whole"
