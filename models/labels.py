"""What is known about each place: the truth that training fits and that evaluation judges by."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cisscan.scanner.bed import Bed
from cisscan.scanner.contigs import Contigs, locate
from cisscan.scanner.intervals import Intervals

SUMMIT_REACH = 32
"""A window is bound if its middle lies this near a summit."""
PEAK_MARGIN = 100
CRM_MARGIN = 128


@dataclass(frozen=True)
class Truth:
    """One target. A window is positive if its middle is in `positive`, negative if in `negative`, or else unknown."""

    name: str
    sites: Intervals
    """The examples, as given: CRMs, or summits one base long."""
    positive: Intervals
    negative: Intervals
    weights: np.ndarray
    """For each positive interval, the weight of each of its windows, so that long ones do not drown the rest."""

    @classmethod
    def of_peaks(cls, name: str, peaks: Sequence[Bed], contigs: Contigs) -> "Truth":
        summits = np.unique(np.concatenate([bed.summits for bed in peaks]))
        sites = Intervals(summits, summits + 1)
        unsure = Intervals.join(*(bed.spans for bed in peaks), sites.widened(PEAK_MARGIN))
        return cls.of_sites(name, sites, _contigs_with(sites, contigs).without(unsure))

    @classmethod
    def of_sites(cls, name: str, sites: Intervals, negative: Intervals) -> "Truth":
        positive = sites.widened(SUMMIT_REACH).merged()
        return cls(name, sites, positive, negative, np.ones(len(positive)))

    @classmethod
    def of_crms(cls, crms: Intervals, contigs: Contigs) -> "Truth":
        starts, ends = np.unique(np.c_[crms.starts, crms.ends][crms.lengths > 0], axis=0).T
        sites = Intervals(starts, ends)
        edges = np.unique(np.r_[starts, ends])
        # Each CRM spreads one unit of weight over its bases; where CRMs overlap, the shortest decides.
        _, site, piece = sites.cut_by(Intervals(edges[:-1], edges[1:]))
        shortest = np.full(len(edges), np.inf)
        np.minimum.at(shortest, piece, sites.lengths[site])
        covered = np.unique(piece)
        positive = Intervals(edges[covered], edges[covered + 1])
        weights = np.minimum(np.median(sites.lengths) / shortest[covered], 1.0) if len(sites) else np.zeros(0)
        negative = _contigs_with(sites, contigs).without(sites.widened(CRM_MARGIN))
        return cls("CRM", sites, positive, negative, weights)


def _contigs_with(sites: Intervals, contigs: Contigs) -> Intervals:
    """A contig without a single site was probably never assayed, so it says nothing about where sites are not."""
    return contigs.spans[np.unique(locate(sites.starts)[0])]


def label(truths: Sequence[Truth], middles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels and weights [*middles.shape, targets] for windows with these middles. Unknown ones weigh nothing."""
    flat = middles.ravel()
    labels, weights = np.zeros((2, len(flat), len(truths)), np.float32)
    for column, truth in enumerate(truths):
        index = truth.positive.index_of(flat)
        labels[:, column] = index >= 0
        weights[:, column] = np.where(index >= 0, np.r_[truth.weights, 0][index], truth.negative.index_of(flat) >= 0)
    return labels.reshape(*middles.shape, -1), weights.reshape(*middles.shape, -1)
