"""The GPU path, as far as it can be tested without a GPU, and the doctor."""

from functools import partial

import numpy as np
import pytest

from cisscan.scanner import load_model, score_sequences
from cisscan.scanner.core.parallel import usable_cores
from cisscan.scanner.model import devices, runtime
from cisscan.scanner.model.devices import Gpu
from cisscan.scanner.model.file import read_model
from cisscan.scanner.model.runtime import PaddedRunner, Runner, RuntimeFailure
from cisscan.scanner.tasks import doctor as diagnosis

without_gpu = pytest.mark.skipif(bool(devices.find_gpus()), reason="needs a machine without a GPU")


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
    file, original = read_model("fly-crm"), Runner._feed

    def feed(runner, *given):
        if isinstance(runner, PaddedRunner) and runner.windows > 100:
            raise RuntimeError("/src/arena.cc " * 99 + "Failed to allocate memory for requested buffer")
        return original(runner, *given)

    monkeypatch.setattr(Runner, "_feed", feed)
    runner, given = PaddedRunner(file.graph, file.card.geometry, None, 1000), inputs(file.card)
    assert runner.run(*given) == pytest.approx(Runner(file.graph, file.card.geometry).run(*given), abs=1e-6)
    assert runner.windows == 62
    with pytest.raises(RuntimeFailure):
        runner.run(given[0], given[1][:3], given[2])


def test_several_devices_share_the_work(monkeypatch):
    sequences, opened, original = ["ACGGTTAGC" * 200] * 300, [], runtime.open_session
    expected = score_sequences(load_model("human-tf", "cpu"), sequences)
    monkeypatch.setattr(devices, "find_gpus", lambda: [Gpu("mock", "580.1", 1 << 30)] * 2)
    monkeypatch.setattr(runtime, "open_session", lambda graph, gpu, _: opened.append(gpu) or original(graph))
    model = load_model("human-tf", "cuda:0,1")
    assert ([gpu for gpu in opened if gpu is not None], model.device) == ([0, 1], "cuda:0,1")
    assert score_sequences(model, sequences, threads=3) == pytest.approx(expected, abs=1e-6)


@without_gpu
def test_cuda_without_a_gpu(cli, ok, world, monkeypatch):
    cli("tfscan", "genome", world.fasta, "--device", "cuda").refused("cannot use cuda", "doctor")
    monkeypatch.setattr(devices, "find_gpus", lambda: [Gpu("mock", "580.1", 1 << 30)])
    said = ok("tfscan", "genome", world.fasta).err
    assert "GPU is unusable" in said and "on cpu" in said


@pytest.mark.skipif(not devices.find_gpus(), reason="needs a GPU")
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


SMI = "A100, 580.1, 100, 8.0, GPU-aaa\nA100, 580.1, 40000, 8.0, GPU-bbb\nTesla V100, 580.1, 16000, 7.0, GPU-ccc"


@pytest.mark.parametrize(
    ("visible", "free"),
    [("1", [40000]), ("2,0", [16000, 100]), ("GPU-bb,0", [40000, 100]), ("1,7,0", [40000]), ("-1", [])],
)
def test_visible_devices_are_honoured(tmp_path, monkeypatch, visible, free):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{SMI}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.free_bytes >> 20 for gpu in devices.find_gpus()] == free


@pytest.mark.parametrize("capability", [6.0, 7.0, 10.0])
def test_a_card_without_kernels_is_named_with_the_repair(cli, world, monkeypatch, capability):
    monkeypatch.setattr(devices, "find_gpus", lambda: [Gpu("Old", "580.1", 1 << 30, capability)])
    monkeypatch.setattr(runtime, "cuda_major", lambda: 13)
    cli("tfscan", "genome", world.fasta, "--device", "cuda").refused("no kernels for the Old", "1.26")


def test_an_unused_full_card_does_not_shrink_the_batch(monkeypatch):
    original, sizes = runtime.open_session, []
    monkeypatch.setattr(runtime, "open_session", lambda graph, *_: original(graph))
    for others in (0, 40 << 30):
        monkeypatch.setattr(
            devices, "find_gpus", partial(list, [Gpu("a", "580.1", others), Gpu("b", "580.1", 2 << 30)])
        )
        sizes.append(load_model("fly-crm", "cuda:1")._runner._idle.get().windows)
    assert sizes[0] == sizes[1] > load_model("fly-crm", "cpu").card.geometry.run_windows


def test_threads_follow_a_slurm_allocation(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert usable_cores() == 1
