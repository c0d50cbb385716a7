"""What every training job does: set up the machine, resume from a checkpoint, and save after each epoch."""

import ctypes
import hashlib
import logging
import os
import platform
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace

import torch
from msgspec import structs

from cisscan.models.data.datasets import RecordData
from cisscan.models.training.blueprint import Blueprint
from cisscan.models.training.checkpoint import Checkpoint
from cisscan.models.training.loop import Progress
from cisscan.models.training.request import Notes, Request
from cisscan.scanner.core.card import Card
from cisscan.scanner.core.parallel import usable_cores
from cisscan.scanner.formats.fasta import read_records
from cisscan.scanner.formats.files import StrPath, stamp
from cisscan.scanner.inputs.records import Records
from cisscan.scanner.model.file import ModelFile

log = logging.getLogger("cisscan")

PROBES = 64
PROBE_WINDOWS = 32


def _keep_freed_memory() -> None:
    """Stop glibc from handing each step's tensors back to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mmap_threshold, trim_threshold = -3, -1
        for option, size in ((mmap_threshold, 32 << 20), (trim_threshold, 256 << 20)):
            ctypes.CDLL(None).mallopt(option, size)


class BaseJob(ExitStack):
    """A job reads and checks its inputs when it is made. Use it in a `with` block."""

    def __init__(self, request: Request, plan: Blueprint) -> None:
        super().__init__()
        self.request, self.threads, self.plan = request, request.threads or usable_cores(), plan
        self.card, self.recipe = plan.card, plan.recipe
        _keep_freed_memory()
        torch.set_num_threads(self.threads)
        torch.backends.cudnn.deterministic = True
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.where = "GPU" if self.device.type == "cuda" else "CPU"

    def run(self, path: StrPath) -> Checkpoint:
        raise NotImplementedError

    def calibrated(self, raw: ModelFile) -> Card:
        """Return the card with thresholds and backgrounds, given the model that `run` trained."""
        raise NotImplementedError

    def _record_data(self) -> RecordData:
        request = self.request
        positives, negatives = (list(read_records(path or "")) for path in (request.positives, request.negatives))
        records = Records(positives + negatives)
        return RecordData(self.card.names[0], records, len(positives), self.card.geometry, self.recipe, request.seed)

    def _resume(self, path: StrPath, begin: Callable[[str], Checkpoint]) -> Checkpoint:
        """Return the checkpoint at the path if it is of this very job, or else a new one."""
        files = [*self.request.files, *self.plan.files]
        asked = repr(replace(self.request, threads=None, notes=Notes())), asdict(self.recipe), *map(stamp, files)
        fingerprint = hashlib.sha256(repr(asked).encode()).hexdigest()
        if os.path.exists(path) and (checkpoint := Checkpoint.load(path)).fingerprint == fingerprint:
            log.info("resuming from %s, after epoch %d", path, len(checkpoint.progress.history))
            return checkpoint
        return begin(fingerprint)

    def _keep(self, checkpoint: Checkpoint, path: StrPath, progress: Progress) -> None:
        last, done, options = progress.history[-1], len(progress.teachers), checkpoint.card.training.options
        whose = f"teacher {done + 1} of {options['teachers']}, " if done < options["teachers"] else ""
        log.info(
            "%sepoch %d of %d: loss %.4f, held-out auROC %.4f, auPRC %.4f",
            whose, last["epoch"], options["epochs"], last["loss"], last["auroc"], last["auprc"],
        )  # fmt: skip
        checkpoint.save(path)

    def _finished_card(self, checkpoint: Checkpoint) -> Card:
        about = structs.replace(checkpoint.card.training, history=tuple(checkpoint.progress.history), **self.plan.notes)
        return structs.replace(checkpoint.card, training=about, targets=self.card.targets, species=self.card.species)
