"""Wrong options, damaged files and a hostile machine: one line, and no damage."""

import json
import os
import resource
import shutil
import signal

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
        (["--tf", "zld", "--model", "human-tf"], "--model fly-tf"),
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
    scan(with_card(trained("tf"), tmp_path / "new.onnx", format=99, targets=None)).refused("upgrade cisscan")
    scan(with_card(trained("tf"), tmp_path / "big.onnx", arch="x" * 51_000_000)).refused("limit")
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


def said(stderr):
    return [line for line in stderr.splitlines() if not line.startswith("tfscan: model ")]


def test_a_closed_pipe_is_quiet(spawn, world):
    process = spawn("tfscan", "genome", world.fasta, "--format", "bedGraph", "--tf", "CTCF")
    process.stdout.readline()
    process.stdout.close()
    assert (process.wait(60), said(process.stderr.read())) == (0, [])


@pytest.mark.parametrize(
    ("name", "limit"), [("o.bedGraph", 100_000), ("o.bw", 30_000), ("o.bw", 100_000), ("o.bw", 120_000)]
)
def test_a_full_disk_leaves_the_old_output(spawn, world, tmp_path, name, limit):
    (tmp_path / name).write_text("old")
    options = "--stride", 8, "--tf", "CTCF", "-o", "-", "--signal", tmp_path / name
    process = spawn(
        "tfscan",
        "genome",
        world.fasta,
        *options,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    _, err = process.communicate()
    assert process.returncode == 1 and len(said(err)) == 1 and (name if limit > 30_000 else "TMPDIR") in err, err
    assert os.listdir(tmp_path) == [name] and (tmp_path / name).read_text() == "old"


def test_one_core(spawn, ok, world):
    process = spawn(
        "tfscan", "genome", world.fasta, preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    )
    out, err = process.communicate()
    assert len(said(err)) == 1 and out == ok("tfscan", "genome", world.fasta).out


@pytest.mark.parametrize("kill", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_is_one_line_and_no_output(spawn, tmp_path, kill):
    (tmp_path / "g.fa").write_text(">a\n" + "ACGGT" * 800_000)
    write_bigwig(tmp_path / "a.bw", {"a": np.ones(4_000_000)})
    process = spawn(
        "crmscan", "genome", tmp_path / "g.fa", *[f"--track=atac={tmp_path}/a.bw"] * 30, "-o", tmp_path / "o.bed"
    )
    assert "using 30" in process.stderr.readline() + process.stderr.readline()
    assert not psutil.Process(process.pid).children()
    process.send_signal(kill)
    assert process.communicate(timeout=60)[1].strip() == "crmscan: error: interrupted" and process.returncode == 130
    assert not (tmp_path / "o.bed").exists()


def test_the_file_on_stdin_is_never_overwritten(spawn, world, tmp_path):
    with open(shutil.copy(world.fasta, tmp_path / "records")) as file:
        assert "an input" in spawn("tfscan", "fasta", "-", "-o", tmp_path / "records", stdin=file).communicate()[1]
    assert (tmp_path / "records").read_bytes() == world.fasta.read_bytes()


def test_a_strangers_checkpoint_is_never_overwritten(cli, world, tmp_path):
    (tmp_path / "m.ckpt").write_text("someone else's")
    train = "tfscan", "train", "--genome", world.fasta, "--peaks", world.peaks, "-o", tmp_path / "m.onnx"
    cli(*train).refused("m.ckpt", "not a cisscan checkpoint", status=2)
    assert (tmp_path / "m.ckpt").read_text() == "someone else's"


@pytest.mark.parametrize(
    "line",
    [
        "tfscan train --genome dm6_eve.fa.gz --peaks candidates.bed --from fly-tf --arch cacpred -o OUT.onnx",
        "tfscan train --genome dm6_eve.fa.gz --peaks candidates.bed --from fly-tf --motifs none -o OUT.onnx",
        "tfscan train --genome dm6_eve.fa.gz --peaks candidates.bed --genes candidates.bed -o OUT.onnx",
        "tfscan train --positives peaks.fa --negatives background.fa --split gene -o OUT.onnx",
        "tfscan evaluate --tf CTCF --positives peaks.fa --negatives background.fa --region chrX",
        "tfscan evaluate --tf CTCF --peaks candidates.bed --genome dm6_eve.fa.gz --centered",
        "tfscan fasta peaks.fa --offsets --format bed",
        "tfscan fasta peaks.fa --report OUT.pdf",
        "tfscan variants variants.vcf --genome dm6_eve.fa.gz -o OUT.bcf",
        "crmscan genome dm6_eve.fa.gz --genes candidates.bed -o OUT.bw",
        "crmscan genome dm6_eve.fa.gz --track-line -o OUT.bw",
        "crmscan genome dm6_eve.fa.gz -o OUT.vcf",
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(cli, examples, tmp_path, monkeypatch, line):
    monkeypatch.chdir(examples)
    cli(*line.replace("OUT", str(tmp_path / "out")).split()).refused(status=2)
    assert not os.listdir(tmp_path)
