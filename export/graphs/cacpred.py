"""CacPred's scan graph.

Everything between the first ReLU and the next is linear and splits by strand. Each transposed convolution is folded
into the fourth and fifth layers' kernels, which then run once over the chunk, and into the dense layer. Left for each
window are the sum of its two strands, its edges (a fixed matrix) and the fifth layer's share of the fourth's output.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cisscan.export.graphs.builder import END, Graph
from cisscan.models.networks.cacpred import CASCADE, CASCADE_LENGTH, FILTERS, MOTIF_LENGTH, WINDOW, CacPred
from cisscan.models.networks.network import corner_filters

PAD = CASCADE_LENGTH // 2
HITS = WINDOW - MOTIF_LENGTH + 1
EDGE = MOTIF_LENGTH - 1 + PAD
"""Positions at each end of a window where the shared result would draw on hits outside it."""
EDGE_HITS = EDGE + PAD
LAYERS = ((0, CASCADE[0]), (CASCADE[0], sum(CASCADE)))
"""The fourth and fifth layers' channels, among both layers' together."""


@dataclass(frozen=True)
class Share:
    """One strand's share of the logits, and of the cascade's sums [windows, places, channels], for each layer."""

    logits: str
    inner: list[str]
    ends: list[list[str]]
    """The left edge's, then the right's."""
    fixed: Tensor
    """[window, channels]: what the transposed convolution's bias adds."""


def _strand(graph: Graph, network: CacPred, index: int, bases: str, starts: str) -> Share:
    detector, spreader = network.detectors[index], network.spreaders[index]
    assert isinstance(detector, nn.Conv1d) and isinstance(spreader, nn.ConvTranspose1d)
    assert detector.bias is not None and spreader.bias is not None
    own, spread, bias = slice(index * FILTERS, (index + 1) * FILTERS), spreader.weight.double(), spreader.bias.double()
    cascade = torch.cat([network.fourth.weight[:, own], network.fifth.weight[:, own]]).double()
    dense = _dense(network)[:, :, own]
    offsets = detector.bias + detector.weight.mean(1).sum(1)
    hits = graph.op("Relu", graph.conv(bases, corner_filters(detector.weight), offsets))
    rows = graph.to_rows(hits, FILTERS)
    coding = graph.coding(rows, 1)
    rows = graph.encode(rows, coding)

    def span(first: int, count: int) -> str:
        return graph.op("Flatten", graph.gather(rows, starts, range(first, first + count)))

    through = F.conv1d(dense.transpose(1, 2), spread).permute(2, 1, 0)
    logits = graph.op("Add", graph.product(span(0, HITS), through, coding), dense.sum(1) @ bias)
    folded = F.conv1d(cascade, spread, padding=MOTIF_LENGTH - 1)
    shared = (
        graph.conv_as_product(rows, folded, coding) if coding else graph.to_rows(graph.conv(hits, folded), len(folded))
    )
    inner = [graph.gather(graph.slice(shared, 1, *part), starts, range(WINDOW - 2 * EDGE)) for part in LAYERS]
    # The edges' matrices are the layers' own answers to one unit hit at a time.
    units = torch.eye(EDGE_HITS * FILTERS, dtype=torch.float64).view(-1, EDGE_HITS, FILTERS).transpose(1, 2)
    answers = F.conv1d(F.conv_transpose1d(units, spread), cascade, padding=PAD).transpose(1, 2)
    ends = []
    for first, kept in ((0, answers[:, :EDGE]), (HITS - EDGE_HITS, answers[:, -EDGE:])):
        edge = graph.product(span(first, EDGE_HITS), kept.reshape(EDGE_HITS, FILTERS, -1), coding)
        ends.append([graph.slice(graph.reshape(edge, -1, EDGE, len(folded)), 2, *part) for part in LAYERS])
    return Share(logits, inner, ends, F.conv1d(bias[None, :, None].expand(1, -1, WINDOW), cascade, padding=PAD)[0].T)


def _dense(network: CacPred) -> Tensor:
    """Return [targets, window, channels]"""
    return network.dense.weight.double().view(network.dense.out_features, WINDOW, -1)


def scan_graph(graph: Graph, network: CacPred) -> str:
    forward = graph.corners()
    # Complementing keeps the third coordinate of a base and negates the others.
    reverse = graph.op("Mul", graph.slice(forward, 3, -1, -END, -1), torch.tensor([-1.0, -1, 1]).view(1, 3, 1, 1))
    mirrored_starts = graph.op("Sub", graph.op("Sub", graph.op("Shape", "bases"), WINDOW), "starts")
    one, two = _strand(graph, network, 0, forward, "starts"), _strand(graph, network, 1, reverse, mirrored_starts)

    def summed(index: int, layer: nn.Conv1d) -> str:
        left, right = (graph.op("Add", one.ends[side][index], two.ends[side][index]) for side in (0, 1))
        whole = graph.op("Concat", left, graph.op("Add", one.inner[index], two.inner[index]), right, axis=1)
        assert layer.bias is not None
        return graph.op("Add", whole, (one.fixed + two.fixed)[:, slice(*LAYERS[index])] + layer.bias)

    fourth = graph.op("Relu", summed(0, network.fourth))
    image = graph.op("Transpose", graph.op("Unsqueeze", fourth, [1]), perm=[0, 3, 1, 2])
    carried = graph.op(
        "Transpose", graph.conv(image, network.fifth.weight[:, 2 * FILTERS :], pad=PAD), perm=[0, 2, 3, 1]
    )
    fifth = graph.op("Relu", graph.op("Add", summed(1, network.fifth), graph.reshape(carried, -1, WINDOW, CASCADE[1])))
    weights = _dense(network)[:, :, 2 * FILTERS :].permute(1, 2, 0).split(CASCADE, 1)
    terms = [
        graph.product(graph.op("Flatten", each), own, None) for each, own in zip((fourth, fifth), weights, strict=True)
    ]
    return graph.op("Add", graph.op("Sum", one.logits, two.logits, *terms), network.dense.bias)
