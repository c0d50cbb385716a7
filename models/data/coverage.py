"""Simulated read coverage, so that a model trained on peak-derived tracks also knows what real coverage is like."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from cisscan.scanner.core.card import Scaling
from cisscan.scanner.inputs.scale import Histogram, Scale, scale_of, strength

STRETCH = 1 << 16
"""Bins that are simulated at one depth and enrichment."""


def simulate(
    strengths: np.ndarray, scale: Scale, scaling: Scaling, bin_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Return a peak-derived track's strengths as reads might give them, from very shallow to deep."""
    heights = np.expm1(strengths.astype(np.float32) * scale.height)
    heights /= np.median(heights[heights > 0]) if heights.any() else 1.0
    parts = [_one_library(heights[at : at + STRETCH], bin_size, rng) for at in range(0, len(heights), STRETCH)]
    return np.concatenate([strength_of(depth, scaling) for depth in parts])


def _one_library(heights: np.ndarray, bin_size: int, rng: np.random.Generator) -> np.ndarray:
    enrichment = 1 + np.exp(rng.uniform(np.log(3), np.log(25))) * heights ** rng.uniform(0.4, 0.9)
    knots = np.arange(0, len(heights) + 1, max(2000 // bin_size, 1))
    unevenness = np.exp(np.interp(np.arange(len(heights)), knots, rng.normal(0, rng.uniform(0.15, 0.4), len(knots))))
    fragment, depth = max(int(rng.uniform(80, 300)) // bin_size, 1), np.exp(rng.uniform(np.log(0.1), np.log(50)))
    reads = rng.poisson(depth / fragment * enrichment * unevenness).astype(float)
    return np.rint(uniform_filter1d(reads, fragment) * fragment)


def strength_of(depths: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Scale coverage as a scan would."""
    if not depths.any():
        return depths
    scale = scale_of(Histogram(*np.unique(depths, return_counts=True)), scaling)
    return strength(scale.log(depths), scale, scaling)
