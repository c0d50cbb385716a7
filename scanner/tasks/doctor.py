"""Check an installation, and name the repair for what is wrong with it."""

import ctypes
import importlib.metadata
import os
import platform
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cisscan.scanner.core.card import Task
from cisscan.scanner.core.dna import decode
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.parallel import usable_cores
from cisscan.scanner.model import devices, runtime
from cisscan.scanner.model.file import DEFAULTS
from cisscan.scanner.tasks.fasta import score_sequences
from cisscan.scanner.tasks.inputs import load_model

LEAST_DRIVER = {12: 525, 13: 580}
"""For each major version of CUDA."""
REINSTALL = "pip uninstall -y onnxruntime onnxruntime-gpu && pip install onnxruntime-gpu"


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "fault"]
    topic: str
    text: str
    repair: str = ""


def _version(package: str) -> str | None:
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)
    return None


def _loads(library: str) -> bool:
    with suppress(OSError):
        return bool(ctypes.CDLL(library))
    return False


def check_installation(task: Task = "tf") -> list[Finding]:
    """Check the runtime, the driver and the CUDA libraries, and try each device with the task's default model."""
    return list(_examine(DEFAULTS[task]))


def _examine(model: str) -> Iterator[Finding]:
    yield Finding(
        "ok", "cisscan", f"{_version('cisscan')} on Python {platform.python_version()}, {usable_cores()} core(s)"
    )
    yield from _path()
    wheels = [f"{name} {version}" for name in ("onnxruntime", "onnxruntime-gpu") if (version := _version(name))]
    if len(wheels) > 1:
        yield Finding("fault", "runtime", f"{' and '.join(wheels)} overwrite each other", REINSTALL)
    try:
        providers = runtime.onnxruntime().get_available_providers()
    except (ImportError, AttributeError) as error:
        yield Finding("fault", "runtime", f"does not load: {error}", REINSTALL)
        return
    yield Finding("ok", "runtime", f"{', '.join(wheels)}; providers: {', '.join(providers)}")
    gpus = devices.find_gpus()
    yield from _cuda(gpus, runtime.CUDA in providers)
    yield from _scans(model, ["cpu", *(f"cuda:{number}" for number in range(len(gpus)))])


def _path() -> Iterator[Finding]:
    for folder in dict.fromkeys(os.get_exec_path()):
        if found := shutil.which("tfscan", path=folder):
            with open(found, "rb") as file:
                if b"cisscan" not in file.read(4096):
                    repair = "put cisscan's bin folder first on the PATH, or run: python -m cisscan.cli tfscan"
                    yield Finding("note", "PATH", f"{found} is another tfscan, perhaps EMBOSS's", repair)


def _cuda(gpus: list[devices.Gpu], has_provider: bool) -> Iterator[Finding]:
    if not gpus:
        yield Finding("note", "driver", "no NVIDIA GPU found by nvidia-smi, so CUDA libraries were not checked")
        return
    if not has_provider:
        yield Finding("fault", "runtime", "there is a GPU, but this onnxruntime is CPU-only", REINSTALL)
        return
    major = runtime.cuda_major()
    driver, least = gpus[0].driver, LEAST_DRIVER.get(major, 0)
    if int(driver.split(".")[0]) < least:
        repair = f"update the driver to {least} or later, or {devices.CUDA_12}"
        yield Finding("fault", "driver", f"{driver} is too old for CUDA {major}", repair)
    else:
        yield Finding("ok", "driver", f"{driver}, with {', '.join(gpu.name for gpu in gpus)}")
    runtime.preload_cuda()
    for name, library in (
        ("CUDA", f"libcudart.so.{major}"),
        ("cuBLAS", f"libcublas.so.{major}"),
        ("cuDNN", "libcudnn.so.9"),
    ):
        if _loads(library):
            yield Finding("ok", name, library)
        else:
            yield Finding("fault", name, f"{library} is missing", "in the cisscan folder: pip install '.[cuda]'")


def _scans(model: str, devices: list[str]) -> Iterator[Finding]:
    """Random sequence on each device. The CPU comes first, and the others must agree with it."""
    sequences = [decode(codes) for codes in np.random.default_rng(0).integers(4, size=(20, 10_000))]
    expected = None
    for device in devices:
        try:
            loaded, start = load_model(model, device), time.perf_counter()
            scores = score_sequences(loaded, sequences)
        except InputError as error:
            repair = "reinstall cisscan" if device == "cpu" else "mend the faults above, or scan with --device cpu"
            yield Finding("fault", device, str(error).removesuffix("; run `doctor` for the repair"), repair)
            continue
        expected = scores if expected is None else expected
        if (gap := np.abs(scores - expected).max()) > 1e-4:
            yield Finding("fault", device, f"scores differ from the CPU's by {gap:.2g}", "scan with --device cpu")
        else:
            yield Finding("ok", device, f"scanned 200 kb with {model} in {time.perf_counter() - start:.2f} s")
