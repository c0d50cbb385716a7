"""Turn a user's tracks, on whatever scale they come, into the rows that a model takes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cisscan.scanner.core.card import TrackInputs
from cisscan.scanner.core.contigs import Contigs, locate
from cisscan.scanner.core.errors import InputError, abridge, suggest
from cisscan.scanner.core.intervals import Intervals, expand
from cisscan.scanner.inputs.manifest import TrackEntry, assay_key
from cisscan.scanner.inputs.signals import Signal, open_signal, read_bins

SAMPLE_BIN = 16
FLOOR_QUANTILE = 0.7
PEAK_SHARE = 0.02
CEILING = 2.0
NEAR = 16_384
"""Pieces closer than this are read as one, since a bigWig block would otherwise be decoded for each."""

log = logging.getLogger("cisscan")


@dataclass(frozen=True)
class Levels:
    """A track's scale. `mean` is in the file's units; the rest describe its log values."""

    mean: float = 1.0
    control_mean: float = 1.0
    floor: float = 0.0
    height: float = 1.0
    low: float = 0.0
    high: float = 1.0


@dataclass(frozen=True)
class Track:
    entry: TrackEntry
    signal: Signal
    control: Signal | None
    lengths: np.ndarray

    @classmethod
    def open(cls, entry: TrackEntry, contigs: Contigs) -> "Track":
        control = open_signal(entry.control, contigs) if entry.control else None
        return cls(entry, open_signal(entry.path, contigs), control, contigs.lengths)

    @property
    def has_contig(self) -> np.ndarray:
        return self.signal.has_contig & self.control.has_contig if self.control else self.signal.has_contig

    def read_log(self, pieces: Intervals, size: int, levels: Levels) -> np.ndarray:
        """Log coverage relative to the track's mean (log RPM, up to a constant), less the same for its control."""
        values = self._log(read_bins(self.signal, self.lengths, pieces, size), levels.mean)
        if self.control:
            values -= self._log(read_bins(self.control, self.lengths, pieces, size), levels.control_mean)
        return values

    def _log(self, values: np.ndarray, mean: float) -> np.ndarray:
        if assay_key(self.entry.assay) == "conservation":
            return values
        return np.copysign(np.log1p(np.abs(values) / np.float32(mean)), values)

    def measure(self, sample: Intervals) -> Levels:
        """The track's levels in a sample of the genome."""
        sample = sample[self.has_contig[locate(sample.starts)[0]]]
        if not len(sample):
            return Levels()
        sample = Intervals(sample.starts, sample.ends + -sample.lengths % SAMPLE_BIN)
        values = read_bins(self.signal, self.lengths, sample, SAMPLE_BIN)
        mean = _mean(values, self.signal.typical)
        logs, control_mean = self._log(values, mean), 1.0
        if self.control:
            values = read_bins(self.control, self.lengths, sample, SAMPLE_BIN)
            control_mean = _mean(values, self.control.typical)
            logs -= self._log(values, control_mean)
        floor, height = floor_and_height(logs, float(self._log(np.array([self.signal.typical]), mean)[0]))
        return Levels(mean, control_mean, floor, height, float(logs.min()), max(float(logs.max()), floor + height))


def _mean(values: np.ndarray, typical: float) -> float:
    """Peaks so rare that a sample may miss them count as a thousandth of the genome."""
    least = typical / 1000 if np.median(values) == 0 else 0.0
    return max(float(np.abs(values).mean(dtype=float)), least, 1e-20)


def floor_and_height(logs: np.ndarray, typical: float = 0.0) -> tuple[float, float]:
    """Where a sample's background ends, and how far its strong peaks, or else a typical one, rise above that."""
    logs = np.sort(logs)
    is_peak_file = np.mean(logs == 0) > 1 / 4
    floor = 0.0 if is_peak_file else float(logs[int(len(logs) * FLOOR_QUANTILE)])
    peaks = logs[int(len(logs) * (1 - PEAK_SHARE)) :]
    top = float(peaks.mean(dtype=float)) if peaks[0] > floor else typical or float(logs[-1])
    return floor, top - floor if top > floor + 1e-3 else 1.0


def strength(logs: np.ndarray, floor: float, height: float) -> np.ndarray:
    """0 for background and about 1 in a strong peak, for coverage and peak files alike."""
    return ((logs - np.float32(floor)) / np.float32(height)).clip(0, CEILING)


def choose(entries: Sequence[TrackEntry], inputs: TrackInputs) -> list[tuple[TrackEntry, int]]:
    """The tracks that a model can use, each with its channel, in an order that the user's own cannot change."""
    by_assay = inputs.by == "assay"
    keys = [assay_key(channel.assay) if by_assay else channel.name.casefold() for channel in inputs.channels]
    chosen, unused = [], []
    for entry in sorted(entries, key=lambda entry: entry.name.casefold()):
        key = assay_key(entry.assay) if by_assay else entry.name.casefold()
        if key in keys:
            chosen.append((entry, keys.index(key)))
        else:
            unused.append(entry)
    missing = [inputs.channels[i].name for i in sorted(set(range(len(keys))) - {channel for _, channel in chosen})]
    if missing and not by_assay:
        hint = f"for '{missing[0]}', {suggest(missing[0], [e.name for e in unused])}" if unused else "add them"
        raise InputError(f"the model needs tracks that the tracks file lacks, by name: {abridge(missing)}; {hint}")
    if keys:
        log.info(
            "using %d track(s): %s", len(chosen), abridge((entry.name for entry, _ in chosen), 40) or "sequence alone"
        )
    if by_assay and keys:
        for entry in unused:
            hint = suggest(entry.assay, [channel.assay for channel in inputs.channels])
            log.warning("not using track '%s': the model knows no assay '%s'; %s", entry.name, entry.assay, hint)
    elif unused:
        log.warning("not using tracks that the model does not take: %s", abridge(entry.name for entry in unused))
    return chosen


@dataclass(frozen=True)
class Rows:
    """The recipe for a model's track rows."""

    inputs: TrackInputs
    size: int
    channels: tuple[int, ...]
    levels: tuple[Levels, ...]

    def read(self, tracks: Sequence[Track], pieces: Intervals) -> np.ndarray:
        """[rows, bins] for the pieces, end to end."""
        joined, bins = _join_near(pieces, self.size)
        rows = np.zeros((self.inputs.rows, len(bins)), np.float32)
        width = len(self.inputs.channels)
        counts = np.zeros((width, len(pieces)), np.float32)
        contigs, repeats = locate(pieces.starts)[0], pieces.lengths // self.size
        keep = bins if joined.bases != pieces.bases else slice(None)
        for track, index, levels in zip(tracks, self.channels, self.levels, strict=True):
            present = track.has_contig[contigs]
            logs = track.read_log(joined, self.size, levels)[keep]
            if self.inputs.by == "assay":
                values = strength(logs, levels.floor, levels.height)
            else:
                channel = self.inputs.channels[index]
                values = ((logs - channel.low) / (channel.high - channel.low)).clip(0, 1)
            rows[index] += values if present.all() else values * present.repeat(repeats)
            counts[index] += present
        if self.inputs.by == "assay":
            rows[:width] /= counts.clip(1).repeat(repeats, axis=1)
            rows[width:] = counts.clip(0, 1).repeat(repeats, axis=1)
        return rows

    def each_track(self) -> "Rows":
        """A recipe with one channel for each track, as training and explanation need."""
        inputs = TrackInputs(self.inputs.by, tuple(self.inputs.channels[index] for index in self.channels))
        return replace(self, inputs=inputs, channels=tuple(range(len(self.channels))))


def _join_near(pieces: Intervals, size: int) -> tuple[Intervals, np.ndarray]:
    """Longer pieces that cover these, and where each bin of these lies in them."""
    gaps = pieces.starts[1:] - pieces.ends[:-1]
    apart = (gaps < 0) | (gaps > NEAR) | (gaps % size != 0) | (np.arange(len(gaps)) % 64 == 63)
    joined = Intervals(pieces.starts[np.r_[True, apart]], pieces.ends[np.r_[apart, True]])
    group = np.cumsum(np.r_[0, apart])
    firsts = (pieces.starts + (np.cumsum(joined.lengths) - joined.ends)[group]) // size
    piece, rank = expand(pieces.lengths // size)
    return joined, firsts[piece] + rank
