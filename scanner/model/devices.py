"""Find the NVIDIA GPUs that this process may use."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace

UNKNOWN_MEMORY = 8 << 30
CUDA_12 = "install a CUDA 12 build: pip install 'onnxruntime-gpu[cuda,cudnn]==1.26.*'"


@dataclass(frozen=True)
class Gpu:
    name: str
    driver: str
    free_bytes: int
    capability: float | None = None
    uuid: str = ""


def find_gpus() -> list[Gpu]:
    """Return the GPUs in CUDA's numbering, which follows `CUDA_VISIBLE_DEVICES` where that is set."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if not (tool := shutil.which("nvidia-smi")) or visible == "":
        return []
    # A driver that is too old to know `compute_cap` must still be found, so that `doctor` can say so.
    gpus = _query(tool, "name,driver_version,memory.free,compute_cap,uuid") or _query(
        tool, "name,driver_version,memory.free"
    )
    if visible is None or not gpus:
        return gpus
    chosen = []
    for key in map(str.strip, visible.split(",")):
        if key.startswith("MIG-"):
            chosen.append(replace(gpus[0], free_bytes=UNKNOWN_MEMORY))
        elif found := [
            gpu for at, gpu in enumerate(gpus) if key == str(at) or (key[:4] == "GPU-" and gpu.uuid.startswith(key))
        ]:
            chosen.append(found[0])
        else:
            # CUDA also ignores everything after an entry that names no device.
            break
    return chosen


def _query(tool: str, fields: str) -> list[Gpu]:
    words = [tool, f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        rows = subprocess.run(words, capture_output=True, text=True, timeout=30, check=True).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return []
    gpus = []
    for name, driver, free, capability, uuid, *_ in (
        [*row.split(", "), "", ""] for row in rows if row.count(", ") >= 2
    ):
        known = float(capability) if re.fullmatch(r"\d+\.\d", capability) else None
        gpus.append(Gpu(name, driver, int(free) << 20 if free.isdigit() else UNKNOWN_MEMORY, known, uuid))
    return gpus


def missing_kernels(gpu: Gpu, cuda_major: int) -> str:
    """Say that ONNX Runtime's CUDA 13 wheel has no kernels for a card, and what to do; or return nothing."""
    capability = gpu.capability
    if capability is None or cuda_major < 13 or 7.5 <= capability <= 9.0 or int(capability) == 12:
        return ""
    return (
        f"this onnxruntime has no kernels for the {gpu.name} (compute capability {capability}); {CUDA_12}, "
        "or use --device cpu"
    )
