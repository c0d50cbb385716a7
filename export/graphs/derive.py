"""Which graphs each network has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from cisscan.export.graphs import cacpred as cacpred_graph
from cisscan.export.graphs import compact as compact_graph
from cisscan.export.graphs import regcnn as regcnn_graph
from cisscan.export.graphs import sites
from cisscan.export.graphs.builder import Graph, Mode
from cisscan.models.networks.network import Network
from cisscan.scanner.core.card import Card

Builder = Callable[[Graph, Any], str]
"""Adds a network to a graph, and returns its logits [windows, targets]."""


@dataclass(frozen=True)
class Graphs:
    scan: Builder
    region: Builder | None = None
    int8: tuple[Builder, ...] = ()
    """Candidates, the fastest first. A network needs matrix products with many channels to have any."""
    is_integer: bool = False
    """Whether the exact graph uses integer operators. A GPU then gets a float32 twin of it, and no fp16."""


GRAPHS = {
    "sites": Graphs(sites.scan_graph, is_integer=True),
    "compact": Graphs(compact_graph.scan_graph),
    "cacpred": Graphs(cacpred_graph.scan_graph, int8=(cacpred_graph.scan_graph,)),
    "mlp": Graphs(regcnn_graph.scan_graph, regcnn_graph.region_graph),
    "regcnn": Graphs(
        regcnn_graph.scan_graph,
        regcnn_graph.region_graph,
        (partial(regcnn_graph.scan_graph, edges=False), partial(regcnn_graph.scan_graph, products=True)),
    ),
}


@torch.no_grad()
def derive(
    builder: Builder, network: Network, card: Card, mode: Mode = "exact", ranges: Sequence[np.ndarray] = ()
) -> bytes:
    graph = Graph(card, mode, ranges)
    serialized: bytes = graph.finish(builder(graph, network)).SerializeToString()
    return serialized
