"""Write a model file, but only one whose scan graph agrees with its window network."""

import base64
import logging
from collections.abc import Iterable

import msgspec
import numpy as np
import onnx

from cisscan.export.checks import Probes
from cisscan.export.graphs.derive import GRAPHS, Builder, derive
from cisscan.models.training.checkpoint import Checkpoint, pack_weights
from cisscan.scanner.core.card import FAST_LIMIT, STRIDE, Card
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats.atomic import atomic
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.model.file import PREFIX

EXACT_LIMIT = 1e-4
FAST_PERCENTILE = 99.9

log = logging.getLogger("cisscan")


def export(checkpoint: Checkpoint, path: StrPath) -> Card:
    network, card = checkpoint.network(), checkpoint.card
    graphs = GRAPHS[card.arch]
    training, held_out = (
        Probes(card, checkpoint.probes[f"{part}_bases"].numpy(), checkpoint.probes[f"{part}_tracks"].float().numpy())
        for part in ("training", "held_out")
    )
    scan = derive(graphs.scan, network, card)
    errors = {"exact": held_out[::8].window_error(scan, network, 7 * STRIDE + card.geometry.bin)}
    parts = {"weights": pack_weights(network)}
    if graphs.is_integer:
        parts["gpu"] = derive(graphs.scan, network, card, "gpu")
        errors["gpu"] = held_out[::8].window_error(parts["gpu"], network, 7 * STRIDE)
    if graphs.region:
        parts["region"] = derive(graphs.region, network, card)
        errors["region"] = held_out.region_error(parts["region"], network)
    if not all(error <= EXACT_LIMIT for error in errors.values()):
        raise InputError(
            f"{path} was not written: its graph differs from the network by {np.max([*errors.values()]):.2g}"
        )
    reference = held_out.scan(scan)

    def error_of(*forms: bytes) -> float:
        moves = np.nan_to_num([np.abs(held_out.scan(form) - reference) for form in forms], nan=1)
        return float(np.percentile(moves, FAST_PERCENTILE, axis=(1, 2)).max())

    def offer(name: str, candidates: Iterable[tuple[bytes, ...]]) -> None:
        for forms in candidates:
            errors[name] = error_of(*forms)
            if errors[name] <= FAST_LIMIT:
                parts[name] = forms[0]
                return
        log.warning(
            "withholding the %s variant: it moves probabilities by %.3f, over %s", name, errors[name], FAST_LIMIT
        )

    def in_bytes(builder: Builder) -> tuple[bytes]:
        return (derive(builder, network, card, "int8", training.ranges(derive(builder, network, card, "ranges"))),)

    if not graphs.is_integer:
        offer("fp16", [(derive(graphs.scan, network, card, "fp16"), derive(graphs.scan, network, card, "rounded"))])
    if graphs.int8:
        offer("int8", map(in_bytes, graphs.int8))
    card = msgspec.structs.replace(card, errors={name: float(f"{error:.2g}") for name, error in errors.items()})
    write(scan, card, parts, path)
    return card


def write(graph: bytes, card: Card, parts: dict[str, bytes], path: StrPath) -> None:
    model = onnx.load_from_string(graph)
    # The card goes last, so that a file cut short anywhere has none.
    for name, value in parts.items():
        model.metadata_props.add(key=PREFIX + name, value=base64.b64encode(value).decode())
    model.metadata_props.add(key=PREFIX + "card", value=msgspec.json.encode(card).decode())
    with atomic(path) as file:
        file.write(model.SerializeToString())
