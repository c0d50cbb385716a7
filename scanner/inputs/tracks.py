"""Turn a user's tracks, on whatever scale they come, into the rows that a model takes."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cisscan.scanner.core.card import Scaling, TrackInputs
from cisscan.scanner.core.contigs import Contigs, locate
from cisscan.scanner.core.errors import InputError, abridge, suggest
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.files import shown
from cisscan.scanner.inputs.coverage import Style
from cisscan.scanner.inputs.manifest import TrackEntry, assay_key
from cisscan.scanner.inputs.scale import Scale, scale_of, strength
from cisscan.scanner.inputs.signals import Exclusion, Signal

log = logging.getLogger("cisscan")

CUTTING_ASSAYS = ("atac", "dnase")


class Track:
    """A signal file and its control, each with the scale of its whole file."""

    def __init__(self, entry: TrackEntry, contigs: Contigs, excluded: Exclusion, scaling: Scaling) -> None:
        self.entry, self._scaling, assay = entry, scaling, assay_key(entry.assay)

        def measured(path: str, style: Style) -> tuple[Signal, Scale]:
            signal = Signal(path, contigs, style)
            histogram = signal.histogram(excluded, scaling)
            if histogram.values[-1] <= 0:
                repair = "negate it if it is a minus strand" if histogram.values[0] < 0 else "remove it from the list"
                raise InputError(f"{shown(path)}: the track has no positive signal; {repair}")
            return signal, scale_of(histogram, scaling, assay == "conservation")

        self.signal, self.scale = measured(entry.path, "cut sites" if assay in CUTTING_ASSAYS else "fragments")
        self.control = measured(entry.control, "control") if entry.control else None
        self.has_contig = self.signal.has_contig & (self.control[0].has_contig if self.control else True)

    @property
    def log_range(self) -> tuple[float, float]:
        """The least and greatest value of `log_ratios`, pile-ups apart."""
        low, high = (self.control[1].low, self.control[1].high) if self.control else (0, 0)
        return self.scale.low - high, self.scale.high - low

    def log_ratios(self, pieces: Intervals, size: int) -> np.ndarray:
        """Return log coverage relative to the track's mean, less the same for its control."""
        logs = self.scale.log(self.signal.means(pieces, size))
        return logs - self.control[1].log(self.control[0].means(pieces, size)) if self.control else logs

    def strengths(self, pieces: Intervals, size: int) -> np.ndarray:
        """Return 0 for background and about 1 in a strong peak. A control's rise over its background is subtracted."""
        logs = self.scale.log(self.signal.means(pieces, size))
        if self.control:
            signal, scale = self.control
            logs -= (scale.log(signal.means(pieces, size)) - scale.floor).clip(0)
        return strength(logs, self.scale, self._scaling)


def by_assay(values: Any, present: Any, members: Any) -> tuple[Any, Any]:
    """Average the tracks of each assay. It takes NumPy arrays or tensors, so that training and scans share it.

    `values` is [..., bins, tracks], `present` [..., 1 or bins, tracks], and `members` one-hot [tracks, assays]. It
    returns each assay's mean, and whether it has any track.
    """
    counts = present @ members
    return (values * present) @ members / counts.clip(1, None), counts.clip(None, 1)


def choose(entries: Sequence[TrackEntry], inputs: TrackInputs) -> list[tuple[TrackEntry, int]]:
    """Return the tracks that a model can use, each with its channel, in an order that the user's cannot change."""
    is_by_assay = inputs.by == "assay"
    keys = [assay_key(channel.assay) if is_by_assay else channel.name.casefold() for channel in inputs.channels]
    others = {
        assay_key(other): key for key, channel in zip(keys, inputs.channels, strict=True) for other in channel.also
    }
    chosen, unused = [], []
    for entry in sorted(entries, key=lambda entry: entry.name.casefold()):
        key = others.get(assay_key(entry.assay), assay_key(entry.assay)) if is_by_assay else entry.name.casefold()
        if key in keys:
            chosen.append((entry, keys.index(key)))
        else:
            unused.append(entry)
    missing = [inputs.channels[i].name for i in sorted(set(range(len(keys))) - {channel for _, channel in chosen})]
    if missing and not is_by_assay:
        hint = f"for '{missing[0]}', {suggest(missing[0], [e.name for e in unused])}" if unused else "add them"
        raise InputError(f"the model needs tracks that the tracks file lacks, by name: {abridge(missing)}; {hint}")
    if keys and entries:
        log.info("using %d track(s): %s", len(chosen), abridge((entry.name for entry, _ in chosen), 40) or "none")
    if is_by_assay and keys:
        for entry in unused:
            hint = suggest(
                entry.assay, [each for channel in inputs.channels for each in (channel.assay, *channel.also)]
            )
            log.warning("not using track '%s': the model knows no assay '%s'; %s", entry.name, entry.assay, hint)
    elif unused:
        log.warning("not using tracks that the model does not take: %s", abridge(entry.name for entry in unused))
    return chosen


@dataclass(frozen=True)
class TrackSet:
    """Tracks, each assigned to one of a model's channels."""

    inputs: TrackInputs
    size: int
    """The bases in a bin."""
    tracks: tuple[Track, ...] = ()
    channels: tuple[int, ...] = ()

    @property
    def members(self) -> np.ndarray:
        """One-hot [tracks, channels]."""
        return np.eye(len(self.inputs.channels), dtype=np.float32)[list(self.channels)]

    def values(self, index: int, pieces: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """Return one track's scaled values and whether it is present, each [bins], for the pieces end to end."""
        track, channel = self.tracks[index], self.inputs.channels[self.channels[index]]
        if self.inputs.by == "assay":
            values = track.strengths(pieces, self.size)
        else:
            values = ((track.log_ratios(pieces, self.size) - channel.low) / (channel.high - channel.low)).clip(0, 1)
        present = track.has_contig[locate(pieces.starts)[0]]
        return values, present.astype(np.float32).repeat(pieces.lengths // self.size)

    def read_each(self, pieces: Intervals) -> np.ndarray:
        """Return [2, tracks, bins]: each track's values, and whether it is present."""
        both = np.empty((2, len(self.tracks), pieces.bases // self.size), np.float32)
        for index in range(len(self.tracks)):
            both[:, index] = self.values(index, pieces)
        return both

    def read(self, pieces: Intervals) -> np.ndarray:
        """Return the model's rows [rows, bins] for the pieces, end to end."""
        rows, width = np.zeros((self.inputs.rows, pieces.bases // self.size), np.float32), len(self.inputs.channels)
        for channel in set(self.channels):
            own = [self.values(index, pieces) for index, each in enumerate(self.channels) if each == channel]
            values, present = (np.stack(each).T for each in zip(*own, strict=True))
            means, flags = by_assay(values, present, np.ones(len(own), np.float32))
            rows[channel] = means
            if self.inputs.by == "assay":
                rows[width + channel] = flags
        return rows

    def only(self, channels: Iterable[int]) -> "TrackSet":
        """Keep the tracks of some channels."""
        kept = [index for index, channel in enumerate(self.channels) if channel in set(channels)]
        return replace(self, tracks=tuple(self.tracks[i] for i in kept), channels=tuple(self.channels[i] for i in kept))
