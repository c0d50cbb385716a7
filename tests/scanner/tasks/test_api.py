"""The Python API, as a notebook uses it."""

import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from toys import rows

from cisscan.scanner import (
    Choice,
    Inputs,
    Options,
    load_model,
    open_source,
    scan_genome,
    scan_region,
    scan_regions,
    score_regions,
    score_sequences,
)
from cisscan.scanner.core.errors import InputError

SPANS = [("chr10", 5000, 5700), ("chr2", 10, 33), ("chr10", 5100, 9000)]


def test_regions_in_every_form(world, trained, tmp_path):
    model, frame = load_model(trained("tf")), pd.DataFrame(SPANS, columns=["chrom", "start", "end"])
    frame.to_csv(tmp_path / "r.csv")
    forms = [frame, frame.set_axis(["Chromosome", "Start", "End"], axis=1), tmp_path / "r.csv", str(tmp_path / "r.csv")]
    with open_source(model, world.fasta) as source:
        scores = score_regions(model, source, SPANS)
        for form in (*forms, [f"{contig}:{start + 1}-{end}" for contig, start, end in SPANS]):
            assert score_regions(model, source, form).to_pandas().equals(scores.to_pandas())
        assert scores[:, 0].tolist() == [scan_region(model, source, span).scores.max() for span in SPANS]
        for bad in (("chr3", 1, 2), ("chr2", 1.5, 9), ("chr10", 70_000, 70_001), frame[["start", "end"]]):
            with pytest.raises(InputError):
                score_regions(model, source, bad)
    assert scores.to_pandas()[["chrom", "start", "end"]].equals(frame) and type(scores * 2) is np.ndarray
    data = scores.to_anndata()
    assert data.var_names.tolist() == ["TOY"] and data.obs.start.tolist() == frame.start.tolist()
    assert scan_regions(frame, Inputs(world.fasta), Options(model)).to_pandas().equals(scores.to_pandas())


def test_tables_in_each_format(ok, cli, world, trained, tmp_path):
    command = "tfscan", "regions", world.crms, "--genome", world.fasta, "--model", trained("tf"), "-o"
    for name in ("r.tsv", "r.csv", "r.h5ad"):
        ok(*command, tmp_path / name)
    expected = anndata.read_h5ad(tmp_path / "r.h5ad").X[:, 0]
    for name, separator in (("r.tsv", "\t"), ("r.csv", ",")):
        assert pd.read_csv(tmp_path / name, sep=separator).TOY.to_numpy() == pytest.approx(expected)
    for name in ("r.bw", "r.xlsx", "r.vcf", "{target}.tsv"):
        cli(*command, tmp_path / name).refused(name, status=2)


def test_the_function_returns_what_the_command_prints(ok, world, trained, tmp_path):
    (tmp_path / "t.yaml").write_text(f"model: {trained('crm')}\n" + world.yaml.read_text())
    calls = scan_genome(Inputs(tracks=tmp_path / "t.yaml"), choice=Choice(top=20)).to_pandas()
    printed = rows(ok("crmscan", "genome", "--tracks", tmp_path / "t.yaml", "--top", 20).out)
    assert [(row[0], int(row[1]), int(row[2])) for row in printed] == list(
        zip(calls.chrom, calls.start, calls.end, strict=True)
    )
    assert load_model(tmp_path / "t.yaml").file.path == trained("crm")


def test_the_api_runs_in_a_process_pool(world, trained):
    script = (
        "import multiprocessing, sys\nfrom cisscan.scanner import *\n"
        "def work(model):\n"
        "    return score_regions(model, open_source(model, tracks=sys.argv[2], threads=2), 'chr10')\n"
        "model = load_model(sys.argv[1])\nwith multiprocessing.get_context('fork').Pool(2) as pool:\n"
        "    assert all(each.to_pandas().equals(work(model).to_pandas()) for each in pool.map(work, [model] * 2))"
    )
    assert subprocess.run([sys.executable, "-c", script, trained("crm"), world.yaml], timeout=120).returncode == 0


def test_sequence_scores_have_a_table():
    assert score_sequences(load_model("fly-tf"), ["ACGT" * 30], targets="zld").to_pandas().columns.tolist() == [
        "name",
        "zld",
    ]
