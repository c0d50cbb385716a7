"""ONNX Runtime's real CUDA provider, on stand-in libraries whose kernels do nothing and which trace each copy."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cisscan.scanner.model import runtime

RUN = """
import sys
import numpy as np
from cisscan.scanner import Model, load_model

Model._check_against_cpu = lambda *_: None
for path in sys.argv[1:]:
    for precision in ("exact", "fast"):
        model = load_model(path, "cuda", precision)
        options = model._runner._idle.get().session.get_provider_options()["CUDAExecutionProvider"]
        assert options["use_tf32"] == str(int(model.variant == "fp16")), options
        runner = load_model(path, "cuda", precision)
        size, span = model.card.geometry.bin, model.card.geometry.span
        tracks = np.zeros((model.card.tracks.rows, (span + 2048) // size), np.float32)
        for starts in ([0, 32, 64], [0, 416, 1216]):
            print("RUN", path, precision, size, file=sys.stderr, flush=True)
            runner.run(np.zeros(span + 2048, np.uint8), tracks, np.array(starts))
"""


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    if (
        not shutil.which("gcc")
        or runtime.CUDA not in runtime.onnxruntime().get_available_providers()
        or runtime.cuda_major() != 13
    ):
        pytest.skip("needs gcc, and onnxruntime-gpu for CUDA 13")
    folder = tmp_path_factory.mktemp("cuda")
    subprocess.run([sys.executable, Path(__file__).parents[2] / "stub_cuda/build.py", folder], check=True)
    return os.environ | {"LD_LIBRARY_PATH": str(folder), "PATH": f"{folder}:{os.environ['PATH']}"}


def test_each_runs_own_starts_reach_the_card(stand_in, trained):
    models = [*map(trained, ("tf", "cacpred", "crm", "regcnn", "mlp")), "human-tf"]
    result = subprocess.run(
        [sys.executable, "-c", RUN, *models], env=stand_in | {"STUB_V": "1"}, capture_output=True, text=True
    )
    assert result.returncode == 0 and "BADLAUNCH" not in result.stderr, result.stderr[-2000:]
    traces = result.stderr.split("RUN ")[1:]
    assert len(traces) == 4 * len(models)
    for trace in traces[1::2]:
        size, copies = int(trace.split()[2]), re.findall(r"kind1 \d+ first=(-?\d+),(-?\d+),(-?\d+)", trace)
        steps = {(abs(int(b) - int(a)), abs(int(c) - int(b))) for a, b, c in copies}
        assert steps & {(416, 800), (416 // size, 800 // size)}, trace.splitlines()[0]


def test_a_card_that_scores_wrongly_is_refused(stand_in, spawn, world):
    refused = spawn("tfscan", "genome", world.fasta, "--device", "cuda", env=stand_in)
    assert "differ from the CPU's" in refused.communicate()[1] and refused.returncode == 1
    assert "on cpu" in spawn("tfscan", "genome", world.fasta, "--region", "chrM", env=stand_in).communicate()[1]


def test_a_cuda_error_keeps_its_cause(stand_in, spawn, world):
    assert (
        "Invalid device ID: 3"
        in spawn("tfscan", "genome", world.fasta, "--device", "cuda:3", env=stand_in).communicate()[1]
    )
