"""CacPred's scan graph.

Everything between the first ReLU and the next is linear and splits by strand. Each transposed convolution is folded
into the fourth and fifth layers' kernels, which then run once over the chunk, and into the dense layer. Left for each
window are the sum of its two strands, its edges (a fixed matrix) and the fifth layer's share of the fourth's output.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cisscan.export.graph import END, Graph
from cisscan.models.cacpred import CASCADE, CASCADE_LENGTH, FILTERS, MOTIF_LENGTH, WINDOW, CacPred
from cisscan.models.network import corner_filters

PAD = CASCADE_LENGTH // 2
HITS = WINDOW - MOTIF_LENGTH + 1
EDGE = MOTIF_LENGTH - 1 + PAD
"""Positions at each end of a window where the shared result would draw on hits outside it."""
EDGE_HITS = EDGE + PAD


def _product(graph: Graph, values: str, weight: Tensor) -> str:
    """[windows, targets] from values [windows, ...] and weights [targets, ...]."""
    return graph.op("MatMul", graph.op("Flatten", values), weight.flatten(1).T)


def scan_graph(graph: Graph, network: CacPred) -> str:
    cascade = torch.cat([network.fourth.weight, network.fifth.weight[:, : 2 * FILTERS]]).double()
    dense = network.dense.weight.double().view(network.dense.out_features, WINDOW, -1)
    assert network.fourth.bias is not None and network.fifth.bias is not None
    fixed = torch.cat([network.fourth.bias, network.fifth.bias]).double().expand(WINDOW, -1)
    bias = network.dense.bias.double()
    forward = graph.corners()
    # Complementing keeps the third coordinate of a base and negates the others.
    reverse = graph.op("Mul", graph.slice(forward, 3, -1, -END, -1), torch.tensor([-1.0, -1, 1]).view(1, 3, 1, 1))
    mirrored_starts = graph.op("Sub", graph.op("Sub", graph.op("Shape", "bases"), WINDOW), "starts")
    terms: list[str] = []
    inner: list[list[str]] = [[], []]
    ends: list[list[str]] = [[], []]
    matrices: list[list[Tensor]] = [[], []]
    for strand, (bases, starts) in enumerate(((forward, "starts"), (reverse, mirrored_starts))):
        detector, spreader = network.detectors[strand], network.spreaders[strand]
        assert isinstance(detector, nn.Conv1d) and isinstance(spreader, nn.ConvTranspose1d)
        assert detector.bias is not None and spreader.bias is not None
        own, spread = slice(strand * FILTERS, (strand + 1) * FILTERS), spreader.weight.double()
        hits = graph.op(
            "Relu", graph.conv(bases, corner_filters(detector.weight), detector.bias + detector.weight.mean(1).sum(1))
        )
        rows = graph.to_rows(hits, FILTERS)
        through = F.conv1d(dense[:, :, own].transpose(1, 2), spread).transpose(1, 2)
        terms.append(_product(graph, graph.gather(rows, starts, range(HITS)), through))
        flat = spreader.bias.double()[None, :, None].expand(1, -1, WINDOW)
        fixed = fixed + F.conv1d(flat, cascade[:, own], padding=PAD)[0].T
        bias = bias + dense[:, :, own].sum(1) @ spreader.bias.double()
        folded = F.conv1d(cascade[:, own], spread, padding=MOTIF_LENGTH - 1)
        for part, kernel in enumerate(folded.split(CASCADE)):
            shared = graph.to_rows(graph.conv(hits, kernel), len(kernel))
            inner[part].append(graph.gather(shared, starts, range(WINDOW - 2 * EDGE)))
        # The edges' matrices are the layers' own answers to one unit hit at a time.
        units = torch.eye(EDGE_HITS * FILTERS, dtype=torch.float64).view(-1, EDGE_HITS, FILTERS).transpose(1, 2)
        answers = F.conv1d(F.conv_transpose1d(units, spread), cascade[:, own], padding=PAD).transpose(1, 2)
        for side, (first, kept) in enumerate(((0, answers[:, :EDGE]), (HITS - EDGE_HITS, answers[:, -EDGE:]))):
            ends[side].append(graph.op("Flatten", graph.gather(rows, starts, range(first, first + EDGE_HITS))))
            matrices[side].append(kept)
    edge_hits = [graph.op("Concat", *both, axis=1) for both in ends]
    carried: list[str] = []
    first = 0
    for part, width in enumerate(CASCADE):
        own = slice(first, first + width)
        left, right = (
            graph.reshape(graph.op("MatMul", values, torch.cat(both)[:, :, own].flatten(1)), -1, EDGE, width)
            for values, both in zip(edge_hits, matrices, strict=True)
        )
        summed = graph.op("Add", graph.op("Concat", left, graph.op("Add", *inner[part]), right, axis=1), fixed[:, own])
        output = graph.op("Relu", graph.op("Add", summed, *carried) if carried else summed)
        terms.append(_product(graph, output, dense[:, :, 2 * FILTERS :][:, :, own]))
        if not carried:
            image = graph.op("Transpose", graph.op("Unsqueeze", output, [1]), perm=[0, 3, 1, 2])
            mixed = graph.conv(image, network.fifth.weight[:, 2 * FILTERS :], pad=PAD)
            carried = [graph.reshape(graph.op("Transpose", mixed, perm=[0, 2, 3, 1]), -1, WINDOW, CASCADE[1])]
        first += width
    return graph.op("Add", graph.op("Sum", *terms), bias)
