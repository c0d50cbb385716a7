"""Run an ONNX graph over windows, a run at a time, on the CPU or on CUDA devices."""

import contextlib
import io
import os
import queue
import re
import shutil
import subprocess
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Gpu:
    name: str
    driver: str
    free_bytes: int


def onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as module

    module.set_default_logger_severity(4)
    runtime: ModuleType = module
    return runtime


def find_gpus() -> list[Gpu]:
    """The NVIDIA devices that the driver reports, less any that the environment hides altogether."""
    if not (tool := shutil.which("nvidia-smi")) or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    query = [tool, "--query-gpu=name,driver_version,memory.free", "--format=csv,noheader,nounits"]
    try:
        rows = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return []
    fields = [row.rsplit(", ", 2) for row in rows if row.count(", ") >= 2]
    return [Gpu(name, driver, int(free) << 20 if free.isdigit() else 8 << 30) for name, driver, free in fields]


def preload_cuda() -> str:
    """Load the CUDA libraries. Returns the runtime's complaints, which it would print to stdout, among the data."""
    with contextlib.redirect_stdout(io.StringIO()) as complaints:
        onnxruntime().preload_dlls()
    return complaints.getvalue()


def _failure(error: Exception) -> RuntimeFailure:
    return RuntimeFailure(" ".join(str(error).split())[:400])


def open_session(graph: bytes, gpu: int | None = None) -> Any:
    """One thread does each run; scans use more cores by making several runs at once."""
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
            providers.insert(0, (CUDA, {"device_id": gpu, "cudnn_conv_algo_search": "HEURISTIC", "use_tf32": 0}))
        session = runtime.InferenceSession(graph, options, providers=providers, enable_fallback=0)
        if gpu is not None and CUDA not in session.get_providers():
            raise RuntimeError(f"the CUDA provider did not start. {complaints}")
    except Exception as error:
        raise _failure(error) from error
    session.disable_fallback()
    return session


class Runner:
    """Runs a graph on the CPU, from any number of threads."""

    def __init__(self, graph: bytes, geometry: Geometry, gpu: int | None = None) -> None:
        self.geometry, self.windows = geometry, geometry.run_windows
        self.session = open_session(graph, gpu)
        self._inputs = [each.name for each in self.session.get_inputs()]

    def run(self, bases: np.ndarray, tracks: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Scores [windows, targets] from codes [bases], tracks [rows, bins] and ascending starts on bin edges."""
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
    """Runs a graph at one input shape, in buffers that stay on the device, from one thread at a time.

    Each new shape would repeat cuDNN's search for kernels.
    """

    def __init__(self, graph: bytes, geometry: Geometry, gpu: int | None, windows: int) -> None:
        super().__init__(graph, geometry, gpu)
        self.windows, self._bound = windows, 0
        self._place = ("cpu", 0) if gpu is None else ("cuda", gpu)
        self._buffers: dict[str, Any] = {}

    def once(self, bases: np.ndarray, tracks: np.ndarray, starts: np.ndarray) -> np.ndarray:
        bins = -(-(self.windows * STRIDE + self.geometry.span) // self.geometry.bin)
        feed = self._feed(
            np.pad(bases, (0, bins * self.geometry.bin - len(bases)), constant_values=UNKNOWN),
            np.pad(tracks, ((0, 0), (0, bins - tracks.shape[1]))),
            np.pad(starts, (0, self.windows - len(starts))),
        )
        try:
            if self._bound != self.windows:
                self._bind(feed)
            for name, values in feed.items():
                self._buffers[name].update_inplace(values)
            self.session.run_with_iobinding(self._binding)
            scores: np.ndarray = self._binding.copy_outputs_to_cpu()[0]
        except Exception as error:
            raise _failure(error) from error
        return scores[: len(starts)].copy()

    def _bind(self, feed: dict[str, np.ndarray]) -> None:
        self._binding, self._buffers = self.session.io_binding(), {}
        for name, values in feed.items():
            self._buffers[name] = onnxruntime().OrtValue.ortvalue_from_numpy(values, *self._place)
            self._binding.bind_ortvalue_input(name, self._buffers[name])
        self._binding.bind_output("scores", *self._place)
        self._bound = self.windows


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
