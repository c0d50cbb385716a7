"""Build stand-in CUDA libraries, so that the real onnxruntime-gpu CUDA provider runs with no GPU.

    python build.py OUT          with the Python that has onnxruntime-gpu; needs gcc and binutils
    LD_LIBRARY_PATH=OUT PATH=OUT:$PATH tfscan genome g.fa --device cuda

Node placement, copies, allocations and kernel launches are ONNX Runtime's own. The kernels do nothing, so scores
are meaningless, and the time measured is the host's alone: the speed that an infinitely fast card would give.

STUB_V=1 traces each copy (with its first three int64 values), launch and convolution engine. STUB_N sets the number
of cards, STUB_MB their memory, and STUB_SMI the line that nvidia-smi prints. Written for onnxruntime-gpu 1.32.
"""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

HERE, OUT = Path(__file__).parent, Path(sys.argv[1])
SOURCES = {
    "libcudart.so.13": ["cudart.c"],
    "libcublas.so.13": ["cublas.c"],
    "libcublasLt.so.13": ["cublasLt.c"],
    "libcudnn.so.9": ["cudnn.c"],
    "libcurand.so.10": [],
    "libcuda.so.1": [],
}

provider = Path(importlib.util.find_spec("onnxruntime").origin).parent / "capi/libonnxruntime_providers_cuda.so"
imported = subprocess.check_output(["nm", "-D", "--undefined-only", provider], text=True).split()
OUT.mkdir(parents=True, exist_ok=True)
for library, sources in SOURCES.items():
    if library == "libcudnn.so.9":  # opened at run time, so its names appear only as strings
        names = {name.decode() for name in re.findall(rb"(?<=\0)cudnn[A-Z]\w+(?=\0)", provider.read_bytes())}
    elif library == "libcuda.so.1":
        names = {name for name in imported if re.fullmatch(r"cu[A-Z]\w+", name)}
    else:
        names = {name.split("@")[0] for name in imported if name.endswith("@" + library)}
    (OUT / "rest.c").write_text("".join(f"__attribute__((weak)) int {name}() {{ return 0; }}\n" for name in names))
    (OUT / "version.map").write_text(library + " { global: *; };")
    flags = ["-w", "-O1", "-shared", "-fPIC", f"-Wl,-soname,{library}", f"-Wl,--version-script={OUT}/version.map"]
    subprocess.run(["gcc", *flags, *(HERE / name for name in sources), OUT / "rest.c", "-o", OUT / library], check=True)
(OUT / "nvidia-smi").write_text('#!/bin/sh\necho "${STUB_SMI:-NVIDIA H100 80GB HBM3, 580.65.06, 81000}"\n')
(OUT / "nvidia-smi").chmod(0o755)
