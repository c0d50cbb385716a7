"""The compact network's scan graph. Its convolutions are unpadded, so sharing them over a chunk changes nothing."""

import torch
from torch.nn import functional as F

from cisscan.export.graphs.builder import CHANNEL_BLOCK, Graph
from cisscan.models.networks.compact import BIN, Compact, MirroredConv


def scan_graph(graph: Graph, network: Compact) -> str:
    # Padding here only keeps the bins in step without slicing, which would break the runtime's blocked layout.
    # No window reads a value that the padding touched.
    filters, biases = network.motif_filters()
    scores = graph.conv(graph.corners(), filters, biases, pad=filters.shape[2] // 2)
    hits = graph.op("Relu", graph.op("MaxPool", scores, kernel_shape=[1, BIN], strides=[1, BIN]))
    state = graph.conv(hits, *network.mix.tied())
    if network.tracks:
        weight, bias = (torch.cat([each, each.flip(0)]) for each in (network.tracks.weight, network.tracks.bias))
        spare = -weight.shape[1] % CHANNEL_BLOCK
        signal = graph.op("Pad", graph.reshape(graph.tracks(), 1, weight.shape[1], 1, -1), [0, 0, 0, 0, 0, spare, 0, 0])
        state = graph.op("Add", state, graph.conv(signal, F.pad(weight, (0, spare))[:, :, None], bias))
    state = graph.op("Relu", state)
    for layer in network.trunk:
        assert isinstance(layer, MirroredConv)
        step = layer.dilation[0]
        state = graph.op("Add", state, graph.op("Relu", graph.conv(state, *layer.tied(), pad=step, dilation=step)))
    half = torch.eye(network.mix.out_channels // 2)
    state = graph.conv(state, torch.cat([half, half.flip(1)], 1)[:, :, None])
    firsts, bins = graph.op("Div", "starts", BIN), network.geometry.span // BIN

    def pool(kind: str, image: str, channels: int, size: int) -> str:
        rows = graph.to_rows(graph.op(kind, image, kernel_shape=[1, size]), channels)
        return graph.reshape(graph.gather(rows, firsts, [(bins - size) // 2]), -1, channels)

    features = [pool("AveragePool", state, len(half), size) for size in network.pools]
    features.append(pool("MaxPool", state, len(half), network.best_pool))
    best, motifs = pool("MaxPool", hits, len(filters), network.best_pool), len(filters) // 2
    mirrored = graph.op("MatMul", graph.slice(best, 1, motifs), torch.eye(motifs).flip(1))
    features.append(graph.op("Max", graph.slice(best, 1, 0, motifs), mirrored))
    hidden = graph.linear(graph.op("Concat", *features, axis=1), network.hidden.weight, network.hidden.bias)
    return graph.linear(graph.op("Relu", hidden), network.out.weight, network.out.bias)
