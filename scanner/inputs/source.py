"""A genome with its tracks, opened and checked for one model: all that a scan or a training run reads."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from cisscan.scanner.core.card import Card, TrackInputs
from cisscan.scanner.core.errors import InputError, abridge
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import Workers, ordered_map, usable_cores
from cisscan.scanner.formats.bed import read_bed, read_each_region
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.manifest import Manifest
from cisscan.scanner.inputs.tracks import Levels, Rows, Track, choose

SAMPLE = (128, 8192)
"""Stretches, and their length, from which each track's scale is measured."""
WORTH_PROCESSES = 100_000_000
"""Track values in the genome, beyond which reader processes repay their start."""

log = logging.getLogger("cisscan")


class Source:
    """Use it in a `with` block, which ends its reader processes."""

    def __init__(self, manifest: Manifest, inputs: TrackInputs, bin_size: int, threads: int | None = None) -> None:
        self.manifest, self.inputs, self.bin_size = manifest, inputs, bin_size
        self.threads = threads or usable_cores()
        chosen = choose(manifest.tracks, inputs)
        self.genome = Genome(manifest.genome)
        self.contigs = self.genome.contigs
        self.allowed = self.genome.sequenced
        """What may be called or sampled: neither gaps nor excluded."""
        if manifest.exclude:
            self.allowed = self.allowed.without(read_bed(manifest.exclude, self.contigs).spans)
        self.tracks = [Track.open(entry, self.contigs) for entry, _ in chosen]
        self._channels = tuple(channel for _, channel in chosen)
        if lacking := [track for track in self.tracks if not track.has_contig.all()]:
            contigs = np.flatnonzero(~np.all([track.has_contig for track in lacking], axis=0))
            names = abridge(self.contigs.names[index] for index in contigs)
            log.warning(
                "%d track(s) lack some of %d contig(s), and count as absent there: %s",
                len(lacking),
                len(contigs),
                names,
            )
        self._rows: Rows | None = None
        self.fitted_cards: dict[str, Card] = {}
        """For each model that has scanned this source, its card as fitted to it."""
        is_large = self.threads > 1 and len(self.tracks) * self.allowed.bases > WORTH_PROCESSES
        killed = InputError("a track reader was killed, perhaps for lack of memory; try fewer --threads")
        self._readers = Workers(self.tracks, self.threads if is_large else 0, killed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._readers.close()

    def select(self, regions: Sequence[StrPath]) -> Intervals:
        """The allowed bases of some regions, or of the whole genome if there are none."""
        return self.allowed.within(read_each_region(regions, self.contigs).merged()) if regions else self.allowed

    def measure(self) -> Rows:
        """The tracks' scales come from the whole genome, so that no region or shard can change a score."""
        if self._rows is None:
            sample, indices = self.genome.sequenced.spread(*SAMPLE), range(len(self.tracks))
            levels = ordered_map(lambda index: self._readers.call(_measure, index, sample), indices, self.threads)
            self._rows = Rows(self.inputs, self.bin_size, self._channels, tuple(levels))
        return self._rows

    def rescale(self, inputs: TrackInputs) -> None:
        """Take the same channels with other ranges, as training does once it has measured them."""
        self.inputs, self._rows = inputs, replace(self.measure(), inputs=inputs)

    def read_tracks(self, pieces: Intervals, rows: Rows | None = None) -> np.ndarray:
        """[rows, bins] for the pieces, end to end."""
        rows = rows or self.measure()
        if not self.tracks:
            return np.zeros((rows.inputs.rows, pieces.bases // self.bin_size), np.float32)
        return self._readers.call(_read, rows, pieces)

    def read(self, pieces: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """Base codes [bases] and tracks [rows, bins] for the pieces, end to end."""
        return self.genome.read(pieces), self.read_tracks(pieces)


def _measure(tracks: Sequence[Track], index: int, sample: Intervals) -> Levels:
    return tracks[index].measure(sample)


def _read(tracks: Sequence[Track], rows: Rows, pieces: Intervals) -> np.ndarray:
    return rows.read(tracks, pieces)
