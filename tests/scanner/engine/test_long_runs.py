"""Resuming, shards and merging."""

import errno
import os
import time

import numpy as np
import pytest
from toys import dna, fasta

from cisscan.scanner.engine.journal import open_journal
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.formats.atomic import atomic


@pytest.fixture
def interrupted(monkeypatch, cli):
    def run(*arguments):
        original, seen = Scan.windows, []

        def windows(*given):
            seen.append(1)
            if len(seen) > 5:
                raise KeyboardInterrupt
            return original(*given)

        with monkeypatch.context() as patch:
            patch.setattr(Scan, "windows", windows)
            assert cli(*arguments, "--threads", 1).status == 130

    return run


def test_sigkill_then_the_same_command(spawn, ok, tmp_path):
    (tmp_path / "g.fa").write_text(fasta({"a": dna(np.random.default_rng(9), 100_000) * 60}))
    scan = "tfscan", "genome", tmp_path / "g.fa", "--tf", "CTCF", "--fpr", 0.01, "--threads", 1
    outputs = "-o", tmp_path / "o.bed", "--signal", tmp_path / "o.bw"
    process, journal = spawn(*scan, *outputs), tmp_path / ".o.bed.resume"
    while not journal.exists() or journal.stat().st_size < 200_000:
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.communicate()
    assert not (tmp_path / "o.bed").exists() and not (tmp_path / "o.bw").exists()
    said = ok(*scan, *outputs).err
    assert "resuming after" in said and "after 0 " not in said
    assert sorted(os.listdir(tmp_path)) == ["g.fa", "o.bed", "o.bw"]
    assert ok(*scan, "--signal", tmp_path / "whole.bw").out == (tmp_path / "o.bed").read_text()
    assert (tmp_path / "whole.bw").read_bytes() == (tmp_path / "o.bw").read_bytes()


@pytest.mark.parametrize("change", ["none", "torn", "flipped", "option", "input"])
def test_only_the_same_job_resumes(ok, world, tmp_path, chunk_size, interrupted, change):
    chunk_size(10_000)
    genome, journal = tmp_path / "g.fa", tmp_path / ".o.bed.resume"
    genome.write_text(fasta(world.genome))
    scan = ["tfscan", "genome", genome, "--fpr", 0.01]
    interrupted(*scan, "-o", tmp_path / "o.bed")
    kept = journal.read_bytes()
    damaged = {"torn": kept[:-9], "flipped": kept[:200] + kept[200:220].swapcase() + kept[220:]}
    journal.write_bytes(damaged.get(change, kept))
    if change == "option":
        scan[-1] = 0.02
    if change == "input":
        genome.write_text(fasta(world.genome).replace("ACG", "AGC"))
    assert ("resuming" in ok(*scan, "-o", tmp_path / "o.bed").err) == (change not in ("option", "input"))
    assert (tmp_path / "o.bed").read_text() == ok(*scan).out and not journal.exists()


def test_a_second_run_to_one_output_is_refused(cli, world, tmp_path):
    with open_journal(tmp_path / "o.bed"):
        cli("tfscan", "genome", world.fasta, "-o", tmp_path / "o.bed").refused("another scan")
        assert os.listdir(tmp_path) == [".o.bed.resume"]


@pytest.mark.parametrize(
    ("count", "choice"), [(1, []), (3, ["--threshold", 0]), (7, ["--top", 9]), (4, ["--fpr", 0.3, "--stride", 50])]
)
def test_merged_shards_equal_one_run(ok, world, trained, tmp_path, chunk_size, count, choice):
    scan = (
        "crmscan",
        "genome",
        "--tracks",
        world.yaml,
        "--model",
        trained("crm"),
        "--region",
        "chr10",
        "--region",
        "chrM",
        *choice,
    )
    ok(*scan, "-o", tmp_path / "whole.bed", "--signal", tmp_path / "whole.bw")
    chunk_size(7000)
    parts = [tmp_path / f"{index}.bed{'.gz' * (index % 2)}" for index in range(count)]
    for index, part in enumerate(parts):
        ok(*scan, "--shard", f"{index + 1}/{count}", "-o", part, "--signal", tmp_path / "part.bw")
    ok("crmscan", "merge", *reversed(parts), "-o", tmp_path / "merged.bed", "--signal", tmp_path / "merged.bw")
    for kind in ("bed", "bw"):
        assert (tmp_path / f"merged.{kind}").read_bytes() == (tmp_path / f"whole.{kind}").read_bytes() != b""


def test_merge_refuses_wrong_parts(ok, cli, world, tmp_path):
    (tmp_path / "other.fa").write_text(world.fasta.read_text().replace("ACGTAC", "ACGTAA", 1))

    def part(name, shard, *options, genome=world.fasta):
        ok("tfscan", "genome", genome, "--shard", shard, "-o", tmp_path / name, *options)
        return tmp_path / name

    def merge(*parts):
        return cli("tfscan", "merge", *parts, "-o", tmp_path / "all.bed")

    first, second = part("1.bed", "1/2"), part("2.bed", "2/2")
    merge(first).refused("missing", "2/2")
    merge(first, first, second).refused("repeated")
    merge(first, part("a.bed", "2/3")).refused("differ")
    merge(first, part("b.bed", "2/2", "--stride", 64)).refused("differ")
    merge(first, part("c.bed", "2/2", genome=tmp_path / "other.fa")).refused("differ")
    merge(first, world.crms).refused("not a shard")
    merge(first, second, "--signal", tmp_path / "all.bw").refused("--signal", status=2)
    second.write_bytes(second.read_bytes().splitlines(True)[0])
    merge(first, second).refused("truncated")
    assert not list(tmp_path.glob("*all*"))


def test_an_error_keeps_the_work_done(ok, cli, world, tmp_path, chunk_size, monkeypatch):
    chunk_size(10_000)
    scan, original, seen = ("tfscan", "genome", world.fasta, "--threads", 1, "-o", tmp_path / "o.bed"), Scan.windows, []

    def windows(*given):
        seen.append(1)
        if len(seen) == 5:
            raise OSError(errno.EIO, "Input/output error")
        return original(*given)

    monkeypatch.setattr(Scan, "windows", windows)
    monkeypatch.setattr(os, "dup2", lambda *_: None)
    assert cli(*scan).status == 1
    assert "resuming after" in ok(*scan).err and os.listdir(tmp_path) == ["o.bed"]


def test_a_second_scan_leaves_the_firsts_signal_alone(cli, world, tmp_path):
    with atomic(tmp_path / "s.bw") as file:
        cli("tfscan", "genome", world.fasta, "-o", tmp_path / "b.bed", "--signal", tmp_path / "s.bw").refused(
            "another scan"
        )
        file.write(b"first")
    assert os.listdir(tmp_path) == ["s.bw"] and (tmp_path / "s.bw").read_bytes() == b"first"
