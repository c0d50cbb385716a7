"""regCNN's graphs: convolutions shared over a chunk, with only each window's two edges computed for that window."""

from torch import nn

from cisscan.export.graphs.builder import END, Coding, Graph
from cisscan.models.networks.regcnn import FAINTEST, RegCnn

BLOCK = 8


def _channels(graph: Graph, network: RegCnn) -> str:
    """Return [1, length, channels] without the context, so that a window's start is the index of its first row."""
    parts, context = [], network.geometry.context
    if network.motifs:
        filters, biases = network.motifs.filters()
        bases, count = graph.corners(), len(filters) // 2
        strands = [graph.conv(bases, *half) for half in zip(filters.chunk(2), biases.chunk(2), strict=True)]
        logs = graph.op("Max", *(graph.to_rows(strand, count) for strand in strands))
        parts.append(graph.op("Exp", graph.op("Clip", logs, FAINTEST, 0.0)))
    if graph.card.tracks.rows:
        parts.append(graph.slice(graph.op("Transpose", graph.tracks()), 0, context, -context or END))
    return graph.op("Unsqueeze", graph.op("Concat", *parts, axis=1), [0])


def _layer(
    graph: Graph, network: RegCnn, index: int, rows: str, pads: tuple[int, int] | None, coding: Coding | None
) -> str:
    """Add a layer: with pads as a matrix product, and without as a convolution of one long stretch."""
    layer, activation = network.convolutions[index], network.activations[index]
    assert isinstance(layer, nn.Conv1d) and isinstance(activation, nn.PReLU)
    if pads:
        padded = graph.encode(graph.op("Pad", rows, [0, pads[0], 0, 0, pads[1], 0]), coding)
        summed = graph.op("Add", graph.conv_as_product(padded, layer.weight, coding), layer.bias)
    else:
        summed = graph.conv_rows(rows, layer.weight, layer.bias, coding)
    return graph.op("LeakyRelu", summed, alpha=activation.weight.item())


def _sums(graph: Graph, rows: str, first: int, count: int) -> str:
    """Return [windows, channels]: the sum of `count` rows, from `first` rows after each start, mostly by blocks."""
    blocks, size = rows, 1
    while size < BLOCK:
        blocks, size = graph.op("Add", graph.slice(blocks, 0, 0, -size), graph.slice(blocks, 0, size)), 2 * size
    whole = first + count // BLOCK * BLOCK
    parts = [graph.gather(blocks, "starts", range(first, whole, BLOCK))]
    if whole < first + count:
        parts.append(graph.gather(rows, "starts", range(whole, first + count)))
    return graph.op("Sum", *(graph.op("ReduceSum", part, [1], keepdims=0) for part in parts))


def _head(graph: Graph, network: RegCnn, means: str) -> str:
    *hidden, last = network.head
    for layer in hidden:
        if isinstance(layer, nn.Linear):
            means = graph.linear(means, layer.weight, layer.bias)
        elif isinstance(layer, nn.PReLU):
            means = graph.op("LeakyRelu", means, alpha=layer.weight.item())
    assert isinstance(last, nn.Linear)
    return graph.linear(means, last.weight[1:] - last.weight[:1], last.bias[1:] - last.bias[:1])


def scan_graph(graph: Graph, network: RegCnn, edges: bool = True, products: bool = False) -> str:
    """Build the scan graph. Without `edges` it is approximate.

    A window's zero padding reaches 3, 6, 8 and then 10 positions in from each end. Those are recomputed, layer by
    layer, from the window's own edge and the shared rows beside it.

    In int8, `products` are slower than convolutions, but do not round their sums to bytes.
    """
    window, shared = network.geometry.window, _channels(graph, network)
    left: list[str] = []
    right: list[str] = []
    depth = 0
    for index, kernel in enumerate(network.kernels):
        pad, coding = kernel // 2, graph.coding(shared, 2)
        if edges:
            rows = graph.op("Squeeze", shared, [0])
            after = graph.gather(rows, "starts", range(depth, depth + 2 * pad))
            before = graph.gather(rows, "starts", range(window - depth - 2 * pad, window - depth))
            left = [_layer(graph, network, index, graph.op("Concat", *left, after, axis=1), (pad, 0), coding)]
            right = [_layer(graph, network, index, graph.op("Concat", before, *right, axis=1), (0, pad), coding)]
            depth += pad
        shared = _layer(graph, network, index, shared, (pad, pad) if products else None, coding)
    if not edges:
        # Rows this near a window's ends depend on bases outside it, and so on where the chunk was cut.
        depth = sum(kernel // 2 for kernel in network.kernels)
    count = window if edges else window - 2 * depth
    # In fp16 the sum could overflow, so the division comes first.
    early, late = (1 / count, 1.0) if graph.mode == "fp16" else (1.0, 1 / count)
    shared, *ends = (graph.op("Mul", each, early) if early != 1 else each for each in (shared, *left, *right))
    sums = [_sums(graph, graph.op("Squeeze", shared, [0]), depth, window - 2 * depth)]
    sums += [graph.op("ReduceSum", edge, [1], keepdims=0) for edge in ends]
    return _head(graph, network, graph.op("Mul", graph.op("Sum", *sums), late))


def region_graph(graph: Graph, network: RegCnn) -> str:
    """Build the graph of the paper's three stages on one region of any length."""
    rows, window = _channels(graph, network), network.geometry.window
    if network.kernels:
        shape = graph.op("Shape", rows)
        spare = graph.op("Max", graph.op("Sub", [0, window, 0], shape), 0)
        rows = graph.op("Pad", rows, graph.op("Concat", [0, 0, 0], spare, axis=0))
        sizes = graph.op("Concat", [window], graph.slice(shape, 0, 2), axis=0)
        rows = graph.op("Resize", graph.op("Squeeze", rows, [0]), "", "", sizes, mode="linear")
        rows = graph.op("Unsqueeze", rows, [0])
    for index in range(len(network.kernels)):
        rows = _layer(graph, network, index, rows, None, None)
    return _head(graph, network, graph.op("ReduceMean", rows, [1], keepdims=0))
