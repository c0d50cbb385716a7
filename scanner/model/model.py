"""A model, ready to run on a device."""

import logging
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from msgspec import structs

from cisscan.scanner.core.card import STRIDE, Card
from cisscan.scanner.core.errors import InputError, OptionError
from cisscan.scanner.core.matrices import Matcher, extent
from cisscan.scanner.core.probability import logit
from cisscan.scanner.model import devices, runtime
from cisscan.scanner.model.devices import Gpu
from cisscan.scanner.model.file import ModelFile
from cisscan.scanner.model.runtime import PaddedRunner, Runner, RunnerPool, RuntimeFailure
from cisscan.scanner.model.targets import columns_of, select_sites

log = logging.getLogger("cisscan")

Precision = Literal["exact", "fast"]

CHUNK_TRACK_VALUES = 1 << 21
GPU_TOLERANCE = {"exact": 0.02, "fp16": 0.5}
"""How far a GPU's logits may lie from the CPU's."""


class Model:
    """A model file on a device. Make one with `load_model`."""

    def __init__(self, file: ModelFile, device: str = "auto", precision: Precision = "exact") -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2}(,\d{1,2})*)?", device):
            raise OptionError(f"no device '{device}'; choose auto, cpu, cuda or a list such as cuda:0,1")
        if precision not in ("exact", "fast"):
            raise OptionError(f"no precision '{precision}'; choose exact or fast")
        self.file, self.card, self._precision = file, file.card, precision
        self.chunk_bases = chunk_bases(self.card)
        self.device, self.variant = "cpu", "exact"
        self._columns: list[int] | slice = slice(None)
        self._selections: dict[tuple[str, ...], Model] = {}
        self._runner: Runner | RunnerPool
        gpus = [] if device == "cpu" else devices.find_gpus()
        if gpus or device.startswith("cuda"):
            try:
                self._start_gpus([int(number) for number in re.findall(r"\d+", device)] or [0], gpus)
                return
            except RuntimeFailure as error:
                if device != "auto":
                    raise InputError(f"cannot use {device}: {error}; run `doctor` for the repair") from error
                log.warning("using the CPU, since the GPU is unusable: %s; run `doctor` for the repair", error)
        try:
            self._runner = Runner(self._graph("int8"), self.card.geometry)
            scores = self._runner.run(*_trial_batch(self.card, 1))
            if scores.shape != (1, len(self.card.targets)) or not np.isfinite(scores).all():
                raise RuntimeFailure("its scores do not fit its card")
        except RuntimeFailure as error:
            raise InputError(f"{file.path}: the model is damaged ({error}); fetch or export it again") from error

    def __reduce__(self) -> tuple[Any, ...]:
        """Let a model be sent to another process, where it is opened again."""
        return _reopen, (self.file, self.device, self._precision, self.card.names)

    def _start_gpus(self, numbers: list[int], gpus: list[Gpu]) -> None:
        geometry, graph, runners = self.card.geometry, self._graph("fp16"), []
        if self.variant == "exact" and "gpu" in self.file.attachments:
            graph = self.file.attachment("gpu")
        for number in dict.fromkeys(numbers):
            gpu = gpus[number] if number < len(gpus) else None
            if gpu and (fault := devices.missing_kernels(gpu, runtime.cuda_major())):
                raise RuntimeFailure(fault)
            runs = (gpu.free_bytes if gpu else devices.UNKNOWN_MEMORY) // runtime.RUN_MEMORY
            # Room for the windows that flank a chunk, and for the padding between the short contigs that share one.
            windows = min(max(runs, 1) * geometry.run_windows, self.chunk_bases // STRIDE * 17 // 16)
            runners.append(PaddedRunner(graph, geometry, number, windows, self.variant == "fp16"))
            self._check_against_cpu(runners[-1])
        self._runner, self.device = RunnerPool(runners), "cuda:" + ",".join(map(str, numbers))

    def _check_against_cpu(self, runner: Runner) -> None:
        """Refuse a GPU whose scores differ from the CPU's. Two batches show any input that sticks between runs."""
        cpu = Runner(self.file.graph, self.card.geometry)
        for count in (3, 7):
            found, expected = (logit(each.run(*_trial_batch(self.card, count))).clip(-12, 6) for each in (runner, cpu))
            if not (gap := np.abs(found - expected).max()) <= GPU_TOLERANCE[self.variant]:
                raise RuntimeFailure(f"its logits differ from the CPU's by {gap:.2g}")

    def _graph(self, fast: str) -> bytes:
        self.variant = "exact"
        if self._precision == "exact":
            return self.file.graph
        if fast not in self.file.attachments:
            reason = "moved its scores too far" if fast in self.card.errors else "is not offered"
            log.warning("running exact: %s %s for this model", fast, reason)
            return self.file.graph
        self.variant = fast
        return self.file.attachment(fast)

    def select(self, names: Sequence[str]) -> "Model":
        """Return a model with only these targets, in this order. With no names, return this one."""
        if self.card.has_sites:
            if (key := tuple(names)) not in self._selections:
                file = select_sites(self.file, names)
                self._selections = {key: self if file is self.file else Model(file, self.device, self._precision)}
            return self._selections[key]
        columns = columns_of(self.card, names)
        if columns == list(range(len(self.card.targets))):
            return self
        model = object.__new__(Model)
        vars(model).update(vars(self))
        model.card = structs.replace(self.card, targets=tuple(self.card.targets[column] for column in columns))
        model._columns = np.arange(len(self.file.card.targets))[self._columns][columns].tolist()
        return model

    def run(self, bases: np.ndarray, tracks: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Return scores [windows, targets] from codes, tracks [rows, bins] and ascending starts on bin edges."""
        return self._runner.run(bases, tracks, starts)[:, self._columns]

    def run_region(self, bases: np.ndarray, tracks: np.ndarray) -> np.ndarray:
        """Return the scores [targets] of one region of any length with its context, if the card says `whole`."""
        return self._region_runner.once(bases, tracks, np.zeros(1, np.int64))[0, self._columns]

    @cached_property
    def _region_runner(self) -> Runner:
        """Each region has its own shape, which suits only a CPU."""
        return Runner(self.file.attachment("region"), self.card.geometry)

    @cached_property
    def matcher(self) -> Matcher:
        """A site model's matrices, ready to score."""
        return Matcher(self.file.per_target["matrix"])

    @cached_property
    def extents(self) -> np.ndarray:
        """[targets, 2]: the part of each matrix that a match covers."""
        return np.array([extent(matrix) for matrix in self.file.per_target["matrix"]])


def _reopen(file: ModelFile, device: str, precision: Precision, names: list[str]) -> Model:
    return Model(file, device, precision).select(names)


def _trial_batch(card: Card, windows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return random input, with windows at uneven steps."""
    rng, geometry = np.random.default_rng(windows), card.geometry
    starts = np.cumsum(rng.integers(1, 5, windows)) * geometry.bin * -(-STRIDE // geometry.bin)
    length = int(starts[-1]) + geometry.span
    return (
        rng.integers(4, size=length, dtype=np.uint8),
        rng.random((card.tracks.rows, length // geometry.bin), np.float32),
        starts,
    )


def chunk_bases(card: Card) -> int:
    geometry = card.geometry
    by_tracks = CHUNK_TRACK_VALUES * geometry.bin // max(card.tracks.rows, 1)
    return min(runtime.RUNS_PER_CHUNK * STRIDE * geometry.run_windows, max(by_tracks, 16 * geometry.span))
