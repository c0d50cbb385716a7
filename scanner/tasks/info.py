"""Describe models."""

import os
from collections.abc import Mapping

from cisscan.scanner.core.card import FAST_LIMIT, Card
from cisscan.scanner.core.errors import abridge
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.text import aligned
from cisscan.scanner.model.file import DEFAULTS, bundled, read_model

SHOWN = ("auroc", "auprc", "chance", "fpr", "call_precision", "site_recall", "calls_per_mb", "sites")


def read_cards(*models: StrPath) -> dict[str, Card]:
    """Return the card of each model given by path or name. With none, return those of the bundled models."""
    return {os.fspath(model): read_model(model).card for model in models or bundled()}


def list_models(cards: Mapping[str, Card]) -> str:
    rows = [
        [name, f"{card.task}scan" + (" (default)" if name in DEFAULTS.values() else ""), abridge(card.names, 24)]
        for name, card in cards.items()
    ]
    return aligned([["model", "program", "targets"], *rows])


def describe_targets(card: Card) -> str:
    names = [name for name in SHOWN if any(name in target.held_out for target in card.targets)]
    rows = [
        [target.name, f"{target.threshold:.3g}", *(f"{target.held_out.get(name, float('nan')):.4g}" for name in names)]
        for target in card.targets
    ]
    return aligned([["target", "threshold", *names], *rows])


def describe(card: Card) -> str:
    geometry, training, channels = card.geometry, card.training, card.tracks.channels
    errors = [f"{name} {error:.2g}" + " (withheld)" * (error > FAST_LIMIT) for name, error in card.errors.items()]
    rows = {
        "program": f"{card.task}scan",
        "network": f"{card.arch}, format {card.format}",
        "window": f"{geometry.window} bases, with {geometry.context} more read on each side",
        "tracks": channels
        and f"by {card.tracks.by}: " + ", ".join(channel.name or channel.assay for channel in channels),
        "data": training.data,
        "split": training.split,
        "credit": training.credit,
        "limits": training.limits,
        "graph errors": ", ".join(errors),
    }
    return (
        aligned([[name, text] for name, text in rows.items() if text])
        + "\n\nOn held-out data:\n"
        + describe_targets(card)
    )
