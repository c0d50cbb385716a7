"""Training site models."""

import json

import numpy as np
import pytest
from toys import dna, fasta, plant

from cisscan.export import Request, Tuning, train
from cisscan.models.panel import fitting
from cisscan.scanner import Inputs, Options, scan_genome
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.model.significance import Choice

OTHER = "GGATCCAATTC"


@pytest.fixture
def tables(world, tmp_path):
    """A second TF that only labelled sequences show, and a protein without a motif."""
    rng, lines = np.random.default_rng(0), ["sequence\tbound\topen\n"]
    for number in range(600):
        sequence, is_bound = dna(rng, 200), number % 2
        sequence = plant(sequence, int(rng.integers(70, 130)), OTHER) if is_bound else sequence
        lines.append(f"{sequence}\t{'NEW_B|helper_B' * is_bound}\tB\n")
    (tmp_path / "sequences.tsv").write_text("".join(lines))
    (tmp_path / "sets.tsv").write_text(
        f"tf\tcell\tpeaks\tmotif\tfamily\nhelper\tB\t\tnone\nTOY\tA\t{world.peaks}\t\tToys\nNEW\tB\n"
    )
    return Request(
        "tf",
        Inputs(world.fasta),
        sets=str(tmp_path / "sets.tsv"),
        sequences=str(tmp_path / "sequences.tsv"),
        threads=1,
        tuning=Tuning(width=16, epochs=2, epoch_size=8000, batch_size=64),
    )


def test_sets_and_labelled_sequences_train_one_model_that_resumes(tables, tmp_path, monkeypatch):
    original, seen = fitting._validate, []

    def validate(*given):
        seen.append(1)
        if len(seen) == 2:
            raise KeyboardInterrupt
        return original(*given)

    monkeypatch.setattr(fitting, "_validate", validate)
    with pytest.raises(KeyboardInterrupt):
        train(tables, tmp_path / "m.onnx")
    card = train(tables, tmp_path / "m.onnx")
    assert len(seen) == 3 and card.names == ["TOY", "NEW"] and card.targets[0].family == "Toys"
    (tmp_path / "g.fa").write_text(fasta({"c": plant(plant(dna(np.random.default_rng(1), 20_000), 5000), 9000, OTHER)}))
    calls = scan_genome(Inputs(tmp_path / "g.fa"), Options(tmp_path / "m.onnx"), choice=Choice(top=1)).calls
    assert [(call.target, round(call.summit, -2)) for call in calls] == [("TOY", 5000), ("NEW", 9000)]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("sets.tsv", "tf\tpeeks\nA\tx\n", "did you mean 'peaks'"),
        ("sets.tsv", "tf\tpeaks\nA\tmissing.bed\n", "line 2: no such file"),
        ("sets.tsv", "tf\tcell\nA\tx\nA\tx\n", "line 3"),
        ("sequences.tsv", "sequence\tbound\nACGT\tnobody\n", r"line 2, column 2 \(bound\)"),
    ],
)
def test_bad_tables_are_named(tables, tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=words):
        train(tables, tmp_path / "m.onnx")


def test_a_bundled_panel_is_fine_tuned_on_records(ok, examples, tmp_path):
    records = "--positives", examples / "peaks.fa", "--negatives", examples / "background.fa"
    ok(
        "tfscan",
        "train",
        *records,
        "--from",
        "human-tf",
        "--name",
        "CTCF",
        "--epochs",
        1,
        "--epoch-size",
        256,
        "-o",
        tmp_path / "m.onnx",
    )
    summary = json.loads(ok("tfscan", "evaluate", "--model", tmp_path / "m.onnx", *records, "--json").out)
    assert summary["metrics"]["auroc"]["value"] > 0.95
