"""A genome with its tracks, opened and checked for one model: all that a scan or a training run reads."""

import copy
import logging
from typing import Self

import numpy as np

from cisscan.scanner.core.card import TrackInputs
from cisscan.scanner.core.errors import abridge
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map, usable_cores
from cisscan.scanner.formats.files import shown
from cisscan.scanner.formats.regions import place
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.manifest import Manifest
from cisscan.scanner.inputs.signals import Exclusion
from cisscan.scanner.inputs.tracks import Track, TrackSet, choose

log = logging.getLogger("cisscan")


class Source:
    """A genome and its scaled tracks. Make one with `open_source`. Any number of threads may read it."""

    def __init__(
        self,
        manifest: Manifest,
        inputs: TrackInputs,
        bin_size: int,
        threads: int | None = None,
        genome: Genome | None = None,
    ) -> None:
        self.manifest, self.threads = manifest, threads or usable_cores()
        chosen = choose(manifest.tracks, inputs)
        self.genome = genome or Genome(manifest.genome)
        self.contigs = self.genome.contigs
        excluded = Exclusion(manifest.exclude)
        self.allowed = self.genome.sequenced.without(
            place(excluded.spans, excluded.names, self.contigs, shown(manifest.exclude or ""))[0]
        )
        """What may be called or sampled: neither gaps nor excluded."""
        tracks = ordered_map(lambda each: Track(each[0], self.contigs, excluded, inputs.scaling), chosen, self.threads)
        self.track_set = TrackSet(inputs, bin_size, tuple(tracks), tuple(channel for _, channel in chosen))
        if lacking := [track for track in self.tracks if not track.has_contig.all()]:
            contigs = np.flatnonzero(~np.all([track.has_contig for track in lacking], axis=0))
            names = abridge(self.contigs.names[index] for index in contigs)
            log.warning(
                "%d track(s) lack some of %d contig(s), and count as absent there: %s",
                len(lacking),
                len(contigs),
                names,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.genome.close()

    @property
    def tracks(self) -> tuple[Track, ...]:
        return self.track_set.tracks

    def using(self, track_set: TrackSet) -> "Source":
        """Return the same genome with other tracks."""
        source = copy.copy(self)
        source.track_set = track_set
        return source

    def read(self, pieces: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """Return base codes [bases] and tracks [rows, bins] for the pieces, end to end."""
        return self.genome.read(pieces), self.track_set.read(pieces)
