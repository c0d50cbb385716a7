"""The GPU path, as far as it can be tested without a GPU, and the doctor."""

import numpy as np
import pytest

from cisscan.scanner import load_model, score_sequences
from cisscan.scanner.model import runtime
from cisscan.scanner.model.file import read_model
from cisscan.scanner.model.runtime import Gpu, PaddedRunner, Runner, RuntimeFailure
from cisscan.scanner.tasks import doctor as diagnosis

without_gpu = pytest.mark.skipif(bool(runtime.find_gpus()), reason="needs a machine without a GPU")


def inputs(card, length=40_000):
    rng = np.random.default_rng(0)
    tracks = rng.random((card.tracks.rows, length // card.geometry.bin), np.float32)
    return rng.integers(5, size=length, dtype=np.uint8), tracks, np.arange(0, length - card.geometry.span, 96)


@pytest.mark.parametrize("name", ["crm", "regcnn", "cacpred"])
def test_one_padded_shape_and_fp16_give_the_same_scores(trained, name):
    file = read_model(trained(name))
    geometry, given = file.card.geometry, inputs(file.card, 16_000)
    expected = Runner(file.graph, geometry).run(*given)
    assert PaddedRunner(file.graph, geometry, None, 100).run(*given) == pytest.approx(expected, abs=1e-6)
    assert PaddedRunner(file.attachment("fp16"), geometry, None, 100).run(*given) == pytest.approx(expected, abs=0.02)


def test_batches_shrink_when_memory_runs_out(monkeypatch):
    file, original = read_model("fly-crm"), PaddedRunner._bind

    def bind(runner, feed):
        if runner.windows > 100:
            raise RuntimeError("Failed to allocate memory for requested buffer")
        original(runner, feed)

    monkeypatch.setattr(PaddedRunner, "_bind", bind)
    runner, given = PaddedRunner(file.graph, file.card.geometry, None, 1000), inputs(file.card)
    assert runner.run(*given) == pytest.approx(Runner(file.graph, file.card.geometry).run(*given), abs=1e-6)
    assert runner.windows == 62
    with pytest.raises(RuntimeFailure):
        runner.run(given[0], given[1][:3], given[2])


def test_several_devices_share_the_work(monkeypatch):
    sequences, opened, original = ["ACGGTTAGC" * 200] * 300, [], runtime.open_session
    expected = score_sequences(load_model("human-tf", "cpu"), sequences)
    monkeypatch.setattr(runtime, "find_gpus", lambda: [Gpu("mock", "580.1", 1 << 30)] * 2)
    monkeypatch.setattr(runtime, "open_session", lambda graph, gpu: opened.append(gpu) or original(graph))
    monkeypatch.setattr(PaddedRunner, "_place", property(lambda _: ("cpu", 0), lambda *_: None), raising=False)
    model = load_model("human-tf", "cuda:0,1")
    assert (opened, model.device) == ([0, 1], "cuda:0,1")
    assert score_sequences(model, sequences, threads=3) == pytest.approx(expected, abs=1e-6)


@without_gpu
def test_cuda_without_a_gpu(cli, ok, world, monkeypatch):
    cli("tfscan", "genome", world.fasta, "--device", "cuda").refused("cannot use cuda", "doctor")
    monkeypatch.setattr(runtime, "find_gpus", lambda: [Gpu("mock", "580.1", 1 << 30)])
    said = ok("tfscan", "genome", world.fasta).err
    assert "GPU is unusable" in said and "on cpu" in said


@pytest.mark.skipif(not runtime.find_gpus(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["crm", "regcnn", "cacpred"])
def test_cuda_agrees_with_the_cpu(trained, name):
    cpu, cuda = (load_model(trained(name), device) for device in ("cpu", "cuda"))
    assert cuda.run(*inputs(cpu.card)) == pytest.approx(cpu.run(*inputs(cpu.card)), abs=1e-4)


@without_gpu
def test_doctor_names_repairs(ok, cli, tmp_path, monkeypatch):
    assert "scanned 200 kb" in ok("tfscan", "doctor").out
    for name, text in {"tfscan": "echo EMBOSS", "nvidia-smi": "echo 'Mock T4, 470.82, 15000'"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(diagnosis, "_version", lambda package: "1.0")
    monkeypatch.setattr(diagnosis, "_loads", lambda library: "cudnn" not in library)
    monkeypatch.setattr(
        runtime.onnxruntime(), "get_available_providers", lambda: [runtime.CUDA, "CPUExecutionProvider"]
    )
    result = cli("crmscan", "doctor")
    assert result.status == 1
    for words in (
        "another tfscan",
        "overwrite each other",
        "470.82 is too old",
        "libcudnn.so.9 is missing",
        "'.[cuda]'",
    ):
        assert words in result.out
