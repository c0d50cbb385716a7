"""Everything that a site model is trained on, as examples of one length with labels for every set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from cisscan.models.data.labels import Truth
from cisscan.models.data.negatives import uniform
from cisscan.models.data.sets import BOUND, NO_MOTIF, UNKNOWN_LABEL, Examples, PeakSet
from cisscan.models.networks.sites import STEP, WINDOW
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.records import Records
from cisscan.scanner.inputs.tracks import TrackSet

EXAMPLE = 256
"""The bases kept of each example. Training crops a window from them at a random shift."""
MAX_PEAK_EXAMPLES = 600_000
MAX_BACKGROUND = 400_000
BACKGROUND_STEP = 96
OPEN = 0.3
"""A track's mean strength over a window's middle, above which it is open."""


@dataclass(frozen=True)
class Panel:
    """Peak sets on a genome, or on records, with a training and a held-out part."""

    sets: list[PeakSet]
    truths: Sequence[Truth]
    """One for each set."""
    sequence: Genome | Records
    regions: tuple[Intervals, Intervals]
    tracks: dict[str, list[TrackSet]]
    """For each cell that has any, its accessibility tracks."""

    @cached_property
    def proteins(self) -> list[str]:
        """The targets, and then the proteins without a motif."""
        return list(dict.fromkeys(each.tf for each in sorted(self.sets, key=lambda each: each.motif == NO_MOTIF)))

    @cached_property
    def cells(self) -> list[str]:
        return list(dict.fromkeys(each.cell for each in self.sets))

    @cached_property
    def protein_of_set(self) -> np.ndarray:
        return np.array([self.proteins.index(each.tf) for each in self.sets])

    @cached_property
    def cell_of_set(self) -> np.ndarray:
        return np.array([self.cells.index(each.cell) for each in self.sets])

    @cached_property
    def summits(self) -> Intervals:
        summits = np.unique(np.concatenate([truth.sites.starts for truth in self.truths]))
        return Intervals(summits, summits + 1)

    def allowed(self, part: int) -> Intervals:
        """Return where a window's middle may lie in the training part (0) or the held-out one (1)."""
        known = Intervals.join(
            *(truth.negative.merged() for truth in self.truths[:20]), self.summits.widened(WINDOW)
        ).merged()
        margin = EXAMPLE // 2 if isinstance(self.sequence, Genome) else 0
        return self.regions[part].widened(-margin).merged().within(known)

    def bases(self, middles: np.ndarray, length: int) -> np.ndarray:
        """Return the codes [middles, length] around sorted positions."""
        parts = [np.zeros((0, length), np.uint8)]
        for starts in np.array_split(middles - length // 2, len(middles) // 20_000 + 1) if len(middles) else ():
            pieces = Intervals(starts, starts + length).merged()
            parts.append(sliding_window_view(self.sequence.read(pieces), length)[pieces.bases_before(starts)])
        return np.concatenate(parts)

    def labels(self, middles: np.ndarray, reach: int) -> sparse.csr_array:
        """Label sorted windows: bound with a summit within `reach`, and unknown near any other part of a peak.

        A set without peaks is unknown wherever another set has one.
        """
        points, columns = Intervals(middles, middles + 1), []
        crowded = points.overlaps(self.summits.widened(WINDOW).merged())
        for truth in self.truths:
            labels = (~covered(points, truth.negative) if len(truth.sites) else crowded) * np.uint8(UNKNOWN_LABEL)
            labels[covered(points, truth.sites.widened(reach))] = BOUND
            columns.append(sparse.csr_array(labels[None]))
        return sparse.vstack(columns).T.tocsr()

    def openness(self, middles: np.ndarray) -> np.ndarray:
        """Return [middles, cells] by each cell's first track."""
        is_open = np.full((len(middles), len(self.cells)), UNKNOWN_LABEL, np.uint8)
        for cell, (tracks, *_) in self.tracks.items():
            values, present = track_rows(tracks, middles, 4 * STEP).mean(2).T
            is_open[:, self.cells.index(cell)] = np.where(present, values > OPEN, UNKNOWN_LABEL)
        return is_open

    def examples(self, middles: np.ndarray) -> Examples:
        return Examples(self.bases(middles, EXAMPLE), self.labels(middles, WINDOW // 2), self.openness(middles))

    def peak_middles(self, part: int, rng: np.random.Generator, most: int = MAX_PEAK_EXAMPLES) -> np.ndarray:
        """Return summits of any set, at most one in each half window."""
        summits = self.summits.starts[self.allowed(part).index_of(self.summits.starts) >= 0]
        summits = rng.permutation(summits)
        return np.sort(rng.permutation(summits[np.unique(summits // (WINDOW // 2), return_index=True)[1]])[:most])

    def background_middles(self, part: int, rng: np.random.Generator, most: int = MAX_BACKGROUND) -> np.ndarray:
        """Return random places away from every summit."""
        allowed = self.allowed(part).without(self.summits.widened(WINDOW // 2))
        if not allowed.bases:
            raise InputError("no room for negatives: the peaks cover the whole region; widen --region")
        return np.sort(uniform(allowed, min(allowed.bases // BACKGROUND_STEP + 1, most), rng))


def covered(points: Intervals, spans: Intervals) -> np.ndarray:
    """Tell which of many sorted points lie in some intervals."""
    first, last = spans.merged().range_in(points)
    runs = np.diff(np.r_[0, np.c_[first, last].ravel(), len(points)])
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs)


def track_rows(tracks: TrackSet, middles: np.ndarray, length: int) -> np.ndarray:
    """Return a track's values and flags [middles, 2, bins] around some positions."""
    parts = np.array_split(middles - length // 2, len(middles) // 20_000 + 1)
    rows = [tracks.read(Intervals(starts, starts + length)).reshape(2, -1, length // STEP) for starts in parts]
    return np.concatenate(rows, 1).transpose(1, 0, 2)
