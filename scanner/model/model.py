"""A model, ready to run on a device."""

import logging
import re
from functools import cached_property
from typing import Literal

import numpy as np

from cisscan.scanner.core.card import STRIDE, Card
from cisscan.scanner.core.errors import InputError, OptionError
from cisscan.scanner.model import runtime
from cisscan.scanner.model.file import ModelFile
from cisscan.scanner.model.runtime import PaddedRunner, Runner, RunnerPool, RuntimeFailure

Precision = Literal["exact", "fast"]

CHUNK_TRACK_VALUES = 1 << 21

log = logging.getLogger("cisscan")


class Model:
    """Make one with `load_model`."""

    def __init__(self, file: ModelFile, device: str = "auto", precision: Precision = "exact") -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2}(,\d{1,2})*)?", device):
            raise OptionError(f"no device '{device}'; choose auto, cpu, cuda or a list such as cuda:0,1")
        if precision not in ("exact", "fast"):
            raise OptionError(f"no precision '{precision}'; choose exact or fast")
        self.file, self.card, self._precision = file, file.card, precision
        self.chunk_bases = chunk_bases(self.card)
        self.device, self.variant = "cpu", "exact"
        self._runner: Runner | RunnerPool
        gpus = [] if device == "cpu" else runtime.find_gpus()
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
            self._warm_up(self._runner)
        except RuntimeFailure as error:
            raise InputError(f"{file.path}: the model is damaged ({error}); fetch or export it again") from error

    def _start_gpus(self, numbers: list[int], gpus: list[runtime.Gpu]) -> None:
        geometry, graph = self.card.geometry, self._graph("fp16")
        runs = min((gpu.free_bytes for gpu in gpus), default=0) // runtime.RUN_MEMORY
        # Room for the windows that flank a chunk, and for the padding between the short contigs that share one.
        windows = min(max(runs, 1) * geometry.run_windows, self.chunk_bases // STRIDE * 17 // 16)
        runners = [PaddedRunner(graph, geometry, number, windows) for number in dict.fromkeys(numbers)]
        for runner in runners:
            self._warm_up(runner)
        self._runner, self.device = RunnerPool(runners), "cuda:" + ",".join(map(str, numbers))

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

    def _warm_up(self, runner: Runner) -> None:
        geometry = self.card.geometry
        tracks = np.zeros((self.card.tracks.rows, geometry.span // geometry.bin), np.float32)
        scores = runner.run(np.zeros(geometry.span, np.uint8), tracks, np.zeros(1, np.int64))
        if scores.shape != (1, len(self.card.targets)) or not np.isfinite(scores).all():
            raise RuntimeFailure("its scores do not fit its card")

    def run(self, bases: np.ndarray, tracks: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Scores [windows, targets] from codes [bases], tracks [rows, bins] and ascending starts on bin edges."""
        return self._runner.run(bases, tracks, starts)

    @cached_property
    def region_runner(self) -> Runner | None:
        """The graph that takes a region of any length whole, where the model has one. Its shapes suit only a CPU."""
        return Runner(self.file.attachment("region"), self.card.geometry) if "region" in self.file.attachments else None


def chunk_bases(card: Card) -> int:
    geometry = card.geometry
    by_tracks = CHUNK_TRACK_VALUES * geometry.bin // max(card.tracks.rows, 1)
    return min(runtime.RUNS_PER_CHUNK * STRIDE * geometry.run_windows, max(by_tracks, 16 * geometry.span))
