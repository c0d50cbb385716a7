"""What is known about each place: the truth that training fits and that evaluation judges by."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cisscan.scanner.core.contigs import Contigs, locate
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.regions import Regions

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

    @classmethod
    def of_peaks(cls, name: str, peaks: Sequence[Regions], contigs: Contigs) -> "Truth":
        summits = np.unique(np.concatenate([np.zeros(0, np.int64), *(bed.summits for bed in peaks)]))
        sites = Intervals(summits, summits + 1)
        unsure = Intervals.join(*(bed.spans for bed in peaks), sites.widened(PEAK_MARGIN))
        return cls.of_sites(name, sites, _contigs_with(sites, contigs).without(unsure))

    @classmethod
    def of_sites(cls, name: str, sites: Intervals, negative: Intervals) -> "Truth":
        return cls(name, sites, sites.widened(SUMMIT_REACH).merged(), negative)

    @classmethod
    def of_crms(cls, crms: Intervals, contigs: Contigs) -> "Truth":
        starts, ends = np.unique(np.c_[crms.starts, crms.ends][crms.lengths > 0], axis=0).T
        sites = Intervals(starts, ends)
        return cls("CRM", sites, sites.merged(), _contigs_with(sites, contigs).without(sites.widened(CRM_MARGIN)))

    def judge(
        self, calls: Intervals, scanned: Intervals, bases: float, shares: np.ndarray | None = None
    ) -> dict[str, float]:
        """Measure calls: precision counts those that touch a site, and recall the scanned sites that a call touches.

        Each call may stand for `shares` calls among `bases`.
        """
        shares = np.ones(len(calls)) if shares is None else shares
        sites = self.sites[scanned.index_of(self.sites.middles) >= 0]
        reach = SUMMIT_REACH * (sites.lengths == 1)
        return {
            "call_precision": float(shares @ calls.overlaps(self.positive) / max(shares.sum(), 1e-9)),
            "site_recall": float(sites.widened(reach).overlaps(calls.merged()).sum() / max(len(sites), 1)),
            "calls_per_mb": float(shares.sum() / max(bases, 1) * 1e6),
            "sites": float(len(sites)),
        }


def _contigs_with(sites: Intervals, contigs: Contigs) -> Intervals:
    """Return the contigs that hold a site. Any other was probably never assayed, so it gives no negatives."""
    return contigs.spans[np.unique(locate(sites.starts)[0])]


def label(truths: Sequence[Truth], middles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each window is positive, and whether that is known, both [windows, targets]."""
    positive = np.stack([truth.positive.index_of(middles) >= 0 for truth in truths], 1)
    negative = np.stack([truth.negative.index_of(middles) >= 0 for truth in truths], 1)
    return positive.astype(np.float32), (positive | negative).astype(np.float32)
