"""The site network's scan graph.

Its first layer is built from each target's matrix when the graph is loaded, so a scan can exchange the targets.
"""

import numpy as np
from onnx import TensorProto, helper
from torch import nn

from cisscan.export.graphs.builder import CHANNEL_BLOCK, END, Graph
from cisscan.models.networks.compact import BIN
from cisscan.models.networks.sites import STEP, TRACK_MEANS, TRACK_PEAK, WINDOW, Sites
from cisscan.scanner.core.matrices import LENGTH


def _best_by_bin(graph: Graph, matrices: str, length: int) -> str:
    """Return each matrix's best score [bins, matrices] on either strand, from uint8 [matrices, length, 4]."""
    one, zero = graph.constant(1, np.float32), graph.constant(0, np.uint8)
    both = graph.op("Concat", matrices, graph.op("Slice", matrices, [-1, -1], [-END, -END], [1, 2], [-1, -1]), axis=0)
    count = graph.op("Shape", both, end=1)
    spare = graph.op("Mod", graph.op("Neg", count), [CHANNEL_BLOCK])
    both = graph.op("Pad", both, graph.op("Concat", [0, 0, 0], spare, [0, 0], axis=0))
    kind = np.float32 if graph.mode == "gpu" else np.int8
    kernel = graph.op(
        "Cast",
        graph.op("Unsqueeze", graph.op("Transpose", both, perm=[0, 2, 1]), [2]),
        to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)),
    )
    codes = graph.op("Cast", graph.reshape("bases", 1, 1, -1), to=TensorProto.INT32)
    image = graph.op(
        "Transpose",
        graph.op("Gather", graph.constant(np.eye(5, 4), np.float32 if graph.mode == "gpu" else np.uint8), codes),
        perm=[0, 3, 1, 2],
    )
    if graph.mode == "gpu":
        scores = graph.op("Conv", image, kernel, pads=[0, length // 2] * 2)
    else:
        inputs = image, one, zero, kernel, one, graph.constant(0, np.int8), one, zero
        scores = graph.op("QLinearConv", *inputs, pads=[0, length // 2] * 2)
    pooled = graph.op(
        "Transpose", graph.op("MaxPool", scores, kernel_shape=[1, BIN], strides=[1, BIN]), perm=[0, 2, 3, 1]
    )
    rows = graph.op(
        "Cast", graph.op("Slice", graph.op("Squeeze", pooled, [0, 1]), [0], count, [1]), to=TensorProto.FLOAT
    )
    return graph.op("Max", *graph.halves(rows, 1))


def _by_step(graph: Graph, kind: str, rows: str) -> str:
    """Combine rows [bins, channels] over a window at every step. Row `i` of the result starts at bin `2 i`."""
    rows = graph.op(kind, graph.slice(rows, 0, 0, -1, 2), graph.slice(rows, 0, 1, END, 2))
    rows = graph.op(kind, graph.slice(rows, 0, 0, -1), graph.slice(rows, 0, 1))
    assert WINDOW == 6 * STEP == 12 * BIN
    return graph.op(
        kind, graph.op(kind, graph.slice(rows, 0, 0, -4), graph.slice(rows, 0, 2, -2)), graph.slice(rows, 0, 4)
    )


def _context(graph: Graph, network: Sites, firsts: str) -> str:
    levels, scales, offsets = network.rounded_filters()
    best = _best_by_bin(graph, graph.constant(levels.mT.round(), np.uint8), levels.shape[2])
    hits = graph.op("Relu", graph.op("Add", graph.op("Mul", graph.slice(best, 0, 1, -1), scales), offsets))
    state = graph.op("Relu", graph.linear(hits, network.mix.weight, network.mix.bias))
    for step, layer in zip(network.dilations, network.trunk, strict=True):
        assert isinstance(layer, nn.Linear)
        sides = graph.op("Add", graph.slice(state, 0, 0, -2 * step), graph.slice(state, 0, 2 * step))
        state, hits = graph.slice(state, 0, step, -step), graph.slice(hits, 0, step, -step)
        change = graph.linear(graph.op("Concat", state, sides, axis=1), layer.weight, layer.bias)
        state = graph.op("Add", state, graph.op("Relu", change))
    pooled = graph.op(
        "Concat", _by_step(graph, "Add", state), *(_by_step(graph, "Max", each) for each in (state, hits)), axis=1
    )
    weight = network.hidden.weight.clone()
    weight[:, : network.mix.out_features] /= WINDOW // BIN
    hidden = graph.op("Relu", graph.linear(pooled, weight, network.hidden.bias))
    return _mean_of_shifts(graph, network, hidden, firsts)


def _mean_of_shifts(graph: Graph, network: Sites, rows: str, firsts: str) -> str:
    own = (graph.op("Gather", rows, graph.op("Add", firsts, max(network.shifts) + at), axis=0) for at in network.shifts)
    return graph.op("Mul", graph.op("Sum", *own), 1 / len(network.shifts))


def _sample_terms(graph: Graph, network: Sites, firsts: str) -> str:
    assert network.sample and isinstance(network.sample[0], nn.Linear) and isinstance(network.sample[2], nn.Linear)
    tracks, centre, reach = graph.optional_tracks(), network.geometry.span // STEP // 2, max(TRACK_MEANS) // 2
    values = graph.gather(graph.op("Gather", tracks, 0, axis=0), firsts, range(centre - reach, centre + reach))
    means = np.array([np.pad(np.full(size, 1 / size), reach - size // 2) for size in TRACK_MEANS]).T
    peak = graph.op("ReduceMax", graph.slice(values, 1, reach - TRACK_PEAK // 2, reach + TRACK_PEAK // 2), [1])
    terms = graph.op("Concat", graph.op("MatMul", values, means), peak, axis=1)
    terms = graph.op("Relu", graph.linear(terms, network.sample[0].weight, network.sample[0].bias))
    terms = graph.linear(terms, network.sample[2].weight, network.sample[2].bias)
    return graph.op("Mul", terms, graph.gather(graph.op("Gather", tracks, 1, axis=0), firsts, [centre]))


def scan_graph(graph: Graph, network: Sites) -> str:
    firsts, size = graph.op("Div", "starts", STEP), network.features + 1
    matrices, site, head = (
        graph.named(f"target.{name}", values)
        for name, values in (("matrix", network.matrices), ("site", network.site_table()), ("head", network.head))
    )
    best = _by_step(graph, "Max", graph.slice(_best_by_bin(graph, matrices, LENGTH), 0, 1 + sum(network.dilations)))
    logits = graph.op(
        "GatherElements", graph.op("Transpose", site), graph.op("Cast", best, to=TensorProto.INT32), axis=0
    )
    logits = _mean_of_shifts(graph, network, logits, firsts)
    features = graph.op("Pad", _context(graph, network, firsts), [0, 0, 0, 1], 1.0)
    if not network.sample:
        return graph.op(
            "Add", logits, graph.op("MatMul", features, graph.op("Transpose", graph.slice(head, 1, 0, size)))
        )
    terms = _sample_terms(graph, network, firsts)
    scales = graph.op("Add", graph.slice(terms, 1, 0, 1), 1.0), graph.slice(terms, 1, 1, 2)
    mixed = graph.op("Concat", *(graph.op("Mul", features, each) for each in scales), graph.slice(terms, 1, 3), axis=1)
    context = graph.op("Add", graph.op("MatMul", mixed, graph.op("Transpose", head)), graph.slice(terms, 1, 2, 3))
    return graph.op("Add", logits, context)
