"""Simulated read coverage, so that a model trained on peak-derived tracks also knows what real coverage is like."""

import cv2
import numpy as np

from cisscan.scanner.inputs.tracks import Levels, floor_and_height, strength


def simulate(strengths: np.ndarray, levels: Levels, bin_size: int, rng: np.random.Generator) -> np.ndarray:
    """A peak-derived track's strengths as they might be if measured from reads, at a random depth and enrichment."""
    heights = np.expm1(strengths.astype(np.float32) * levels.height)
    typical = np.median(heights[heights > 0]) if heights.any() else 1.0
    enrichment = 1 + rng.uniform(3, 9) * (heights / typical) ** rng.uniform(0.4, 0.9)
    knots = rng.normal(0, rng.uniform(0.15, 0.4), (1, max(len(heights) * bin_size // 2000, 2))).astype(np.float32)
    unevenness = np.exp(cv2.resize(knots, (len(heights), 1))[0])
    fragment = max(int(rng.uniform(120, 300)) // bin_size, 1)
    reads = rng.poisson(rng.uniform(5, 40) / fragment * enrichment * unevenness).astype(np.float32)
    depth = cv2.blur(reads[None], (fragment, 1))[0]
    logs = np.log1p(depth / max(float(depth.mean()), 1e-9))
    return strength(logs, *floor_and_height(logs[:: len(logs) // 100_000 + 1]))
