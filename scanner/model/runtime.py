"""Run an ONNX graph over windows, a run at a time, on the CPU or on CUDA devices."""

import contextlib
import io
import os
import queue
import re
from types import ModuleType
from typing import Any

import numpy as np

from cisscan.scanner.core.card import STRIDE, Geometry
from cisscan.scanner.core.dna import UNKNOWN
from cisscan.scanner.core.errors import InputError

RUNS_PER_CHUNK = 32
RUN_MEMORY = 400 << 20
"""A generous bound on what one CPU-sized run allocates."""
CUDA = "CUDAExecutionProvider"

_OUT_OF_MEMORY = re.compile(r"out of memory|failed to allocate|alloc_failed", re.IGNORECASE)


class RuntimeFailure(InputError):
    """ONNX Runtime could not load or run a graph."""


def onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as module

    module.set_default_logger_severity(4)
    runtime: ModuleType = module
    return runtime


def preload_cuda() -> str:
    """Load the CUDA libraries. Returns the runtime's complaints, which it would print to stdout, among the data."""
    with contextlib.redirect_stdout(io.StringIO()) as complaints:
        onnxruntime().preload_dlls()
    return complaints.getvalue()


def _failure(error: Exception) -> RuntimeFailure:
    """Shorten a message to its cause. ONNX Runtime puts that after source paths and C++ signatures."""
    text = " ".join(str(error).split())
    if cause := re.search(r"(CUDA|CUDNN|CUBLAS)\w* (failure|error).{0,200}?(?= ; |$)|Failed to allocate.{0,200}", text):
        return RuntimeFailure(cause[0])
    return RuntimeFailure(text if len(text) <= 400 else f"{text[:100]} ... {text[-300:]}")


def cuda_major() -> int:
    return int((getattr(onnxruntime(), "cuda_version", "") or "13").split(".")[0])


def open_session(graph: bytes, gpu: int | None = None, tensor_cores: bool = False) -> Any:
    """Open a graph so that one thread does each run. Scans use more cores by making several runs at once.

    Without `tensor_cores`, a GPU keeps float32 exact. An fp16 graph needs them for its speed.
    """
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # Runs differ in shape, and a memory plan kept for each would grow with the genome.
    options.enable_mem_pattern = False
    # A graph may name other files to read its weights from. Looking under a non-folder finds none.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    providers: list[Any] = ["CPUExecutionProvider"]
    complaints = ""
    try:
        if gpu is not None:
            if CUDA not in runtime.get_available_providers():
                raise RuntimeError("this onnxruntime was built without CUDA")
            complaints = preload_cuda()
            providers.insert(
                0, (CUDA, {"device_id": gpu, "cudnn_conv_algo_search": "HEURISTIC", "use_tf32": int(tensor_cores)})
            )
        session = runtime.InferenceSession(graph, options, providers=providers, enable_fallback=0)
        if gpu is not None and CUDA not in session.get_providers():
            raise RuntimeError(f"the CUDA provider did not start. {complaints}")
    except Exception as error:
        raise _failure(error) from error
    session.disable_fallback()
    return session


class Runner:
    """Runs a graph on the CPU, from any number of threads."""

    def __init__(self, graph: bytes, geometry: Geometry, gpu: int | None = None, tensor_cores: bool = False) -> None:
        self.geometry, self.windows = geometry, geometry.run_windows
        self.session = open_session(graph, gpu, tensor_cores)
        self._inputs = [each.name for each in self.session.get_inputs() + self.session.get_overridable_initializers()]

    def run(self, bases: np.ndarray, tracks: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Return scores [windows, targets] from codes, tracks [rows, bins] and ascending starts on bin edges."""
        size, span, parts, first = self.geometry.bin, self.geometry.span, [], 0
        while first < len(starts):
            most, start = self.windows, int(starts[first])
            last = min(int(np.searchsorted(starts, start + most * STRIDE)), first + most)
            end = int(starts[last - 1]) + span
            try:
                parts.append(
                    self.once(bases[start:end], tracks[:, start // size : end // size], starts[first:last] - start)
                )
                first = last
            except RuntimeFailure as error:
                if most == 1 or not _OUT_OF_MEMORY.search(str(error)):
                    raise
                self.windows = most // 2
        return np.concatenate(parts)

    def _feed(self, bases: np.ndarray, tracks: np.ndarray, starts: np.ndarray) -> dict[str, np.ndarray]:
        given = {"bases": bases, "tracks": tracks, "starts": starts}
        return {name: np.ascontiguousarray(given[name]) for name in self._inputs}

    def once(self, bases: np.ndarray, tracks: np.ndarray, starts: np.ndarray) -> np.ndarray:
        try:
            scores: np.ndarray = self.session.run(["scores"], self._feed(bases, tracks, starts))[0]
        except Exception as error:
            raise _failure(error) from error
        return scores


class PaddedRunner(Runner):
    """Runs a graph at one input shape, since each new shape would repeat cuDNN's search for kernels.

    Inputs are fed anew on each run. IO binding would copy those that ONNX Runtime wants on the CPU only once.
    """

    def __init__(
        self, graph: bytes, geometry: Geometry, gpu: int | None, windows: int, tensor_cores: bool = False
    ) -> None:
        super().__init__(graph, geometry, gpu, tensor_cores)
        self.windows = windows

    def once(self, bases: np.ndarray, tracks: np.ndarray, starts: np.ndarray) -> np.ndarray:
        bins = -(-(self.windows * STRIDE + self.geometry.span) // self.geometry.bin)
        scores = super().once(
            np.pad(bases, (0, bins * self.geometry.bin - len(bases)), constant_values=UNKNOWN),
            np.pad(tracks, ((0, 0), (0, bins - tracks.shape[1]))),
            np.pad(starts, (0, self.windows - len(starts))),
        )
        return scores[: len(starts)]


class RunnerPool:
    """Gives each chunk to whichever device is free."""

    def __init__(self, runners: list[PaddedRunner]) -> None:
        self._idle: queue.SimpleQueue[PaddedRunner] = queue.SimpleQueue()
        for runner in runners:
            self._idle.put(runner)

    def run(self, bases: np.ndarray, tracks: np.ndarray, starts: np.ndarray) -> np.ndarray:
        runner = self._idle.get()
        try:
            return runner.run(bases, tracks, starts)
        finally:
            self._idle.put(runner)
