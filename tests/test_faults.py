"""Wrong options, damaged files and a hostile machine: one line, and no damage."""

import json
import os
import resource
import shutil
import signal
import time
from contextlib import suppress

import numpy as np
import onnx
import psutil
import pytest
import torch
from toys import write_bigwig


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--region", "chr3"], "did you mean"),
        (["--region", "chrM:5000-6000"], "4,000"),
        (["--tf", "nothing"], "no target"),
        (["--top", 5, "--fpr", 0.1], "only one"),
        (["--fpr", 1e-12], "resolves"),
        (["--shard", "0/2"], "i/n"),
        (["--signal", "x.txt"], ".bw"),
        (["--device", "tpu"], "auto"),
        (["--model", "human_tf"], "human-tf"),
        (["-o", "no/such/folder.bed"], "folder"),
        (["--strid", 3], "--stride"),
    ],
)
def test_usage_errors(cli, world, options, words):
    cli("tfscan", "genome", world.fasta, *options).refused(words, status=2)


def test_an_input_is_never_overwritten(cli, world, tmp_path):
    genome = shutil.copy(world.fasta, tmp_path / "g.fa")
    (tmp_path / "link.bed").symlink_to(genome)
    for command in ("genome", "fasta"):
        cli("tfscan", command, genome, "-o", tmp_path / "link.bed").refused("input", status=2)
    cli("tfscan", "genome", genome, "-o", tmp_path / "a.bw", "--signal", tmp_path / "a.bw").refused(
        "another output", status=2
    )
    assert genome.read_bytes() == world.fasta.read_bytes()


def with_card(source, target, **changes):
    model = onnx.load(source)
    model.metadata_props[-1].value = json.dumps(json.loads(model.metadata_props[-1].value) | changes)
    onnx.save(model, target)
    return target


def test_bad_models(cli, world, trained, tmp_path):
    def scan(model):
        return cli("tfscan", "genome", world.fasta, "--model", model)

    (tmp_path / "cut.onnx").write_bytes(trained("tf").read_bytes()[:-100])
    scan(tmp_path / "cut.onnx").refused("truncated")
    scan("fly-crm").refused("run it with crmscan")
    scan(trained("tf").with_suffix(".ckpt")).refused("export")
    scan(with_card(trained("tf"), tmp_path / "new.onnx", format=2, targets=None)).refused("upgrade cisscan")
    scan(with_card(trained("tf"), tmp_path / "big.onnx", arch="x" * 11_000_000)).refused("limit")
    scan(with_card(trained("tf"), tmp_path / "odd.onnx", targets=[{"name": "a"}, {"name": "b"}])).refused("damaged")


def test_a_model_cannot_read_other_files(cli, world, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load(trained("tf")), "split.onnx", save_as_external_data=True, location="weights.bin")
    cli("tfscan", "genome", world.fasta, "--model", "split.onnx").refused("split.onnx")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_checkpoint_cannot_run_code(cli, tmp_path):
    torch.save({"card": Trap(tmp_path / "sprung")}, tmp_path / "x.ckpt")
    cli("tfscan", "export", tmp_path / "x.ckpt", "-o", tmp_path / "x.onnx").refused("not a checkpoint")
    assert os.listdir(tmp_path) == ["x.ckpt"]


def test_a_closed_pipe_is_quiet(spawn, world):
    process = spawn("tfscan", "genome", world.fasta, "--format", "bedGraph", "--tf", "CTCF")
    process.stdout.readline()
    process.stdout.close()
    assert (process.wait(60), process.stderr.read()) == (0, "")


@pytest.mark.parametrize(("name", "room"), [("o.bedGraph", 100_000), ("o.bw", 100_000)])
def test_a_full_disk_leaves_the_old_output(spawn, world, tmp_path, name, room):
    (tmp_path / name).write_text("old")
    options = "--stride", 8, "--tf", "CTCF", "-o", "-", "--signal", tmp_path / name
    process = spawn(
        "tfscan",
        "genome",
        world.fasta,
        *options,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    _, err = process.communicate()
    assert process.returncode == 1 and len(err.splitlines()) == 1 and name in err, err
    assert os.listdir(tmp_path) == [name] and (tmp_path / name).read_text() == "old"


def test_one_core(spawn, ok, world):
    process = spawn(
        "tfscan", "genome", world.fasta, preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    )
    out, err = process.communicate()
    assert len(err.splitlines()) == 1 and out == ok("tfscan", "genome", world.fasta).out


@pytest.mark.parametrize("victim", ["reader", "parent", "group"])
def test_kills_leave_no_hang_and_no_orphans(spawn, tmp_path, victim):
    (tmp_path / "g.fa").write_text(">a\n" + "ACGGT" * 800_000)
    write_bigwig(tmp_path / "a.bw", {"a": np.ones(4_000_000)})
    entries = ", ".join(f"{{name: t{number}, path: a.bw, assay: atac}}" for number in range(60))
    (tmp_path / "t.yaml").write_text(f"genome: g.fa\ntracks: [{entries}]")
    process = spawn(
        "crmscan",
        "genome",
        "--tracks",
        tmp_path / "t.yaml",
        "--threads",
        2,
        "-o",
        tmp_path / "o.bed",
        start_new_session=True,
    )
    # Struck as soon as both readers exist, the scan has all its work ahead, and they are still starting.
    readers = []
    while len(readers) < 2:
        assert process.poll() is None
        time.sleep(0.005)
        children = psutil.Process(process.pid).children()
        with suppress(psutil.NoSuchProcess):
            readers = [child for child in children if "LokyProcess" in " ".join(child.cmdline())]
    time.sleep(0.1)
    if victim == "group":
        os.killpg(process.pid, signal.SIGINT)
    else:
        (process if victim == "parent" else readers[0]).kill()
    err = process.communicate(timeout=60)[1]
    status, words = {"reader": (1, "reader was killed"), "parent": (-9, ""), "group": (130, "interrupted")}[victim]
    assert process.returncode == status and words in err.splitlines()[-1], err
    assert victim == "parent" or len(err.replace("\n\n", "\n").splitlines()) == 2, err
    alive = psutil.wait_procs(children, 10)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive) and not (tmp_path / "o.bed").exists()
