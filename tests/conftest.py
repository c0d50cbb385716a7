import contextlib
import io
import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings
from toys import dna, fasta, plant, write_bigwig

from cisscan.cli import boundary
from cisscan.cli.main import program
from cisscan.scanner.model import model as model_module

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@dataclass
class Result:
    status: int
    out: str
    err: str

    def refused(self, *words, status=1):
        errors = [line for line in self.err.splitlines() if ": error: " in line]
        assert (self.status, len(errors), self.out) == (status, 1, ""), self.err
        assert self.err.splitlines()[-1] == errors[0]
        for word in words:
            assert str(word) in errors[0], self.err


def invoke(name, *arguments):
    """Run a command in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = boundary.run(program(name.removesuffix("scan")), [str(word) for word in arguments])
    logger = logging.getLogger("cisscan")
    logger.handlers, logger.propagate = [], True
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())


def succeed(name, *arguments):
    result = invoke(name, *arguments)
    assert result.status == 0, result.err
    return result


@pytest.fixture(scope="session")
def cli():
    return invoke


@pytest.fixture(scope="session")
def ok():
    return succeed


@pytest.fixture(scope="session")
def spawn():
    def start(*arguments, before=(), **options):
        words = [*before, sys.executable, "-m", "cisscan.cli", *map(str, arguments)]
        return subprocess.Popen(words, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options)

    return start


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["CISSCAN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def chunk_size(monkeypatch):
    return lambda bases: monkeypatch.setattr(model_module, "chunk_bases", lambda card: bases)


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """A simulated genome with a motif at every site, one track that marks the sites and two of noise."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("world")
    genome = {"chr2": dna(rng, 200_000), "chr10": dna(rng, 60_001), "chrM": dna(rng, 4000), "tiny": dna(rng, 40)}
    genome["chrM"] = genome["chrM"][:1500] + "N" * 333 + genome["chrM"][1833:2500] + "NNN" + genome["chrM"][2503:]
    sites = [
        (name, at + int(rng.integers(300)))
        for name in ("chr2", "chr10")
        for at in range(1000, len(genome[name]) - 1500, 1700)
    ]
    tracks = {
        name: {c: rng.poisson(2, len(s) // 20 + 1).repeat(20)[: len(s)] + 0.0 for c, s in genome.items()}
        for name in ("open", "noise", "mark")
    }
    for name, at in sites:
        genome[name] = plant(genome[name], at)
        tracks["open"][name][at - 150 : at + 150] += 15
    for name, values in tracks.items():
        write_bigwig(folder / f"{name}.bw", values)
    (folder / "genome.fa").write_text(fasta(genome))
    (folder / "peaks.narrowPeak").write_text(
        "".join(f"{c}\t{at - 80}\t{at + 120}\t.\t0\t.\t5\t-1\t-1\t80\n" for c, at in sites)
    )
    (folder / "crms.bed").write_text(
        "".join(f"{c}\t{at - 150 - at % 7 * 30}\t{at + 150 + at % 7 * 30}\n" for c, at in sites)
    )
    assays = {"open": "atac", "noise": "atac", "mark": "H3K27ac"}
    lines = [f"  - {{name: {name}, path: {folder / name}.bw, assay: {assay}}}\n" for name, assay in assays.items()]
    (folder / "tracks.yaml").write_text(f"genome: {folder / 'genome.fa'}\ntracks:\n" + "".join(lines))
    (folder / "motifs.jaspar").write_text(
        ">M1 one\nA [9 0 0 1 0]\nC [0 9 0 1 0]\nG [0 0 9 1 0]\nT [0 0 0 6 9]\n"
        ">M2 two\nA [0 0 8 0]\nC [0 0 0 8]\nG [0 8 0 0]\nT [8 0 0 0]\n"
    )
    (folder / "sets.csv").write_text("tf,cell,peaks,accessibility,aliases\nTOY,A,peaks.narrowPeak,open.bw,T-1\n")
    paths = {
        name: folder / file
        for name, file in {
            "fasta": "genome.fa",
            "peaks": "peaks.narrowPeak",
            "crms": "crms.bed",
            "sets": "sets.csv",
            "yaml": "tracks.yaml",
            "motifs": "motifs.jaspar",
        }.items()
    }
    return SimpleNamespace(folder=folder, genome=genome, sites=sites, tracks=tracks, **paths)


@pytest.fixture(scope="session")
def trained(world):
    """Models of every architecture, trained briefly on the simulated genome when first asked for."""
    crm = ["--tracks", world.yaml, "--crms", world.crms]
    tf = ["--genome", world.fasta, "--peaks", world.peaks, "--name", "TOY"]
    paper = ["--motifs", world.motifs, "--width", 8, "--epochs", 3, "--batch-size", 16, "--learning-rate", 0.02]
    recipes = {
        "tf": ["tfscan", *tf, "--epochs", 2, "--epoch-size", 1200],
        "sites": [
            "tfscan",
            "--genome",
            world.fasta,
            "--sets",
            world.sets,
            "--epochs",
            2,
            "--epoch-size",
            6000,
            "--batch-size",
            64,
        ],
        "cacpred": ["tfscan", *tf, "--arch", "cacpred", "--epochs", 1, "--epoch-size", 48],
        "crm": ["crmscan", *crm, "--epochs", 2, "--epoch-size", 600],
        "regcnn": ["crmscan", *crm, "--arch", "regcnn", *paper],
        "mlp": ["crmscan", *crm, "--arch", "mlp", *paper],
    }

    def get(name):
        path = world.folder / f"{name}.onnx"
        if not path.exists():
            succeed(recipes[name][0], "train", *recipes[name][1:], "--threads", 1, "-o", path)
        return path

    return get
