"""Bring the cards of earlier formats up to date, as parsed JSON."""

from typing import Any

import numpy as np

from cisscan.scanner.core.probability import logit


def from_format_1(card: dict[str, Any]) -> dict[str, Any]:
    """Convert each target's table of tail probabilities into logits by GC class, and record how tracks were scaled."""
    tables = [target.pop("background", None) for target in card["targets"]]
    edges: list[float] = next((table.get("gc_edges", []) for table in tables if table), [])
    # Targets had slightly different edges, so each class is looked up by a point just under its upper edge.
    for target, table in zip(card["targets"], tables, strict=True):
        if table:
            least = table["tails"][-1]
            levels = np.arange(max(int(-np.log2(least)), 1) + 1)
            by_class = table.get("gc_tails") or [table["tails"]]
            rows = (by_class[at] for at in np.searchsorted(table.get("gc_edges", []), np.r_[edges, 1] - 0.01))
            logits = [np.interp(levels, -np.log2(np.maximum(row, least / 2)), logit(table["scores"])) for row in rows]
            target["backgrounds"] = [
                {"threshold": target.get("threshold", 0.5), "logits": np.round(logits, 3).tolist()}
            ]
    tracks = card.get("tracks", {}) | {"scaling": {"unit_share": 0.001}}
    regions = "whole" if card["arch"] in ("regcnn", "mlp") else "best" if card["task"] == "tf" else "mean"
    return card | {"format": 2, "regions": regions, "strata": {"gc_edges": edges}, "tracks": tracks}
