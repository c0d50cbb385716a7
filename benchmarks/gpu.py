"""Check a GPU against the CPU, and time each architecture beside its PyTorch window loop on the same card.

    python benchmarks/gpu.py [--device cuda] [--seconds 5]

It needs no data: sequence, tracks and the paper networks' weights are random, which does not change the speed.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from harness import print_table

from cisscan.export.graphs.derive import GRAPHS, derive
from cisscan.models.networks.architectures import ARCHITECTURES
from cisscan.models.networks.network import Network
from cisscan.models.training.checkpoint import network_of
from cisscan.scanner import Model
from cisscan.scanner.core.card import Card, Channel, Target, TrackInputs
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.model import runtime
from cisscan.scanner.model.devices import find_gpus
from cisscan.scanner.model.file import ModelFile, read_model

HEAVY = {"Conv", "FusedConv", "MatMul", "FusedMatMul", "Gemm", "MaxPool", "AveragePool", "ReduceSum", "GatherElements"}


def random_model(arch: str, rows: int, **settings: object) -> tuple[Network, Card]:
    kind = ARCHITECTURES[arch]
    network = kind(kind.defaults(kind.tasks[0], 1)[0] | settings, rows, 1).eval()
    tracks = TrackInputs("name", (Channel("random"),) * rows)
    return network, Card(
        task=kind.tasks[0], arch=arch, network={}, geometry=network.geometry, targets=(Target("random"),), tracks=tracks
    )


def rate(work: Callable[[], object], seconds: float) -> float:
    work()
    start, count = time.perf_counter(), 0
    while not count or time.perf_counter() - start < seconds:
        work()
        count += 1
    return count / (time.perf_counter() - start)


def heavy_on_cpu(graph: bytes, feed: dict[str, np.ndarray]) -> str:
    """The heavy nodes that the runtime's profile shows on the CPU."""
    with tempfile.TemporaryDirectory() as folder:
        options = runtime.onnxruntime().SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        session = runtime.onnxruntime().InferenceSession(
            graph, options, providers=[runtime.CUDA, "CPUExecutionProvider"]
        )
        session.run(None, {each.name: feed[each.name] for each in session.get_inputs()})
        nodes = [
            event["args"] for event in json.loads(Path(session.end_profiling()).read_text()) if event["cat"] == "Node"
        ]
    found = Counter(
        node["op_name"] for node in nodes if node.get("provider") != runtime.CUDA and node["op_name"] in HEAVY
    )
    return str(dict(found) or "none")


@torch.inference_mode()
def measure(name: str, network: Network, card: Card, device: str, seconds: float) -> list[list[object]]:
    geometry, rng, on_gpu = card.geometry, np.random.default_rng(0), device != "cpu"
    kinds = GRAPHS[card.arch]
    graphs = {
        mode: derive(kinds.scan, network, card, mode) for mode in ("exact", "gpu" if kinds.is_integer else "fp16")
    }
    cpu = Model(ModelFile(Path(name), "", card, graphs["exact"], {}), "cpu")
    graphs = {mode: graph for mode, graph in graphs.items() if not (kinds.is_integer and mode == "exact")}
    span = cpu.chunk_bases if on_gpu else 1024
    bases = rng.integers(4, size=span + geometry.span, dtype=np.uint8)
    tracks, starts = rng.random((card.tracks.rows, len(bases) // geometry.bin), np.float32), np.arange(0, span, 32)
    expected, batch = cpu.run(bases, tracks, starts[:256]), 1024 if on_gpu else 4
    codes = torch.randint(4, (batch, geometry.span), device=device.split(",")[0])
    signal = torch.rand(batch, geometry.span // geometry.bin, card.tracks.rows, device=codes.device)
    network.to(codes.device)
    loop = rate(lambda: network(codes, signal).cpu(), seconds) * batch * 32
    rows: list[list[object]] = []
    for mode, graph in graphs.items():
        model = Model(ModelFile(Path(name), "", card, graph, {}), device)
        error = np.abs(model.run(bases, tracks, starts)[:256] - expected).max()
        ours = (
            rate(lambda m=model: list(ordered_map(lambda _: m.run(bases, tracks, starts), range(4), 4)), seconds)
            * 4
            * span
        )
        fallen = heavy_on_cpu(graph, {"bases": bases, "tracks": tracks, "starts": starts[:8]}) if on_gpu else ""
        verdict = "ok" if error <= (0.02 if mode == "fp16" else 1e-4) else "TOO FAR"
        rows.append([name, mode, f"{error:.1e} {verdict}", ours / 1e6, f"{ours / loop:.1f}", fallen])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda, cuda:0,1, or cpu to try the script")
    parser.add_argument("--seconds", type=float, default=5)
    given = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    models = {name: (network_of(read_model(name)), read_model(name).card) for name in ("human-tf", "fly-crm")}
    motifs = {"motif_names": [""] * 158, "motif_length": 21}
    models |= {
        "regcnn": random_model("regcnn", 32, **motifs),
        "mlp": random_model("mlp", 32, **motifs),
        "cacpred": random_model("cacpred", 0),
    }
    rows = [row for name, model in models.items() for row in measure(name, *model, given.device, given.seconds)]
    print(find_gpus())
    print_table(["model", "graph", "from the CPU", "Mb/s", "times the loop", "heavy nodes on the CPU"], rows)


if __name__ == "__main__":
    main()
