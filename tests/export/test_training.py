import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from msgspec import structs
from sklearn import metrics
from toys import dna, fasta, plant, rows

from cisscan.export.checks import Probes
from cisscan.export.graphs import derive
from cisscan.models.evaluation.metrics import Ranking
from cisscan.models.training import loop as training
from cisscan.models.training.checkpoint import Checkpoint, network_of
from cisscan.models.training.distillation import Distiller
from cisscan.models.training.job import Job
from cisscan.models.training.request import Request
from cisscan.scanner import load_model, score_sequences
from cisscan.scanner.core.card import Card, Channel, Geometry, Target, TrackInputs
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.model.file import read_model
from cisscan.scanner.tasks.inputs import Inputs

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def train(world):
    return "tfscan", "train", "--genome", world.fasta, "--peaks", world.peaks, "--epoch-size", 100, "--threads", 1


@pytest.fixture
def records(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "p.fa").write_text(fasta([("p", plant(dna(rng, 101), 50)) for _ in range(100)]))
    (tmp_path / "n.fa").write_text(fasta([("n", dna(rng, 101)) for _ in range(100)]))
    return "--positives", tmp_path / "p.fa", "--negatives", tmp_path / "n.fa"


def interrupt_after(monkeypatch, epochs):
    original, seen = training.validate, []

    def validate(*given):
        seen.append(1)
        if len(seen) == epochs + 1:
            raise KeyboardInterrupt
        return original(*given)

    monkeypatch.setattr(training, "validate", validate)


def test_a_seed_and_a_resumed_run_give_the_same_file(ok, cli, train, tmp_path, monkeypatch):
    ok(*train, "--epochs", 3, "-o", tmp_path / "a.onnx")
    interrupt_after(monkeypatch, 2)
    assert cli(*train, "--epochs", 3, "-o", tmp_path / "b.onnx").status == 130
    assert "after epoch 2" in ok(*train, "--epochs", 3, "-o", tmp_path / "b.onnx").err
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()
    assert "resuming" not in ok(*train, "--epochs", 3, "--seed", 1, "-o", tmp_path / "b.onnx").err
    assert (tmp_path / "a.onnx").read_bytes() != (tmp_path / "b.onnx").read_bytes()
    ok("tfscan", "export", tmp_path / "a.ckpt", "-o", tmp_path / "again.onnx")
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "again.onnx").read_bytes()


@pytest.mark.parametrize("epochs_done", [3, 7])
def test_distillation_resumes_among_teachers_and_in_the_student(ok, cli, world, tmp_path, monkeypatch, epochs_done):
    train = "crmscan", "train", "--tracks", world.yaml, "--crms", world.crms, "--region", "chr10", "--motifs", "none"
    train += "--epochs", 2, "--epoch-size", 32, "--threads", 1, "-o"
    assert "teacher 3 of 3, epoch 2 of 2" in ok(*train, tmp_path / "a.onnx").err
    interrupt_after(monkeypatch, epochs_done)
    assert cli(*train, tmp_path / "b.onnx").status == 130
    if epochs_done < 6:
        cli("crmscan", "export", tmp_path / "b.ckpt", "-o", tmp_path / "b.onnx").refused("only teachers")
    assert ok(*train, tmp_path / "b.onnx").err.count(": loss") == 8 - epochs_done
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


def test_the_student_is_taught_each_windows_own_label(world, trained):
    network = network_of(read_model(trained("crm")))
    with Job(Request("crm", Inputs(tracks=world.yaml), crms=str(world.crms))) as job:
        distiller, held_out = Distiller([network], job.loader, job.parts[0]), job.parts[1].region
        middles = distiller.draw(np.random.default_rng(0)).starts[:50] // 16 * 16 + 8
        taught = distiller.run(network, Intervals(middles, middles + 1), None)
        unseen = job.parts[1].sites.middles
        unseen = unseen[held_out.widened(-400).merged().index_of(unseen) >= 0]
        assert len(unseen) and not distiller.run(network, Intervals(unseen, unseen + 1), None).weights.any()
    known = taught.weights > 0
    assert known.float().mean() > 0.9 and taught.labels[known].std() > 0.1
    torch.testing.assert_close(taught.logits.sigmoid()[known], taught.labels[known], atol=1e-4, rtol=0)


def test_short_records_train_a_model_that_scans(ok, world, records, tmp_path):
    ok("tfscan", "train", *records, "--epochs", 2, "--epoch-size", 600, "-o", tmp_path / "m.onnx")
    result = json.loads(
        ok(
            "tfscan",
            "evaluate",
            "--model",
            tmp_path / "m.onnx",
            "--peaks",
            world.peaks,
            "--genome",
            world.fasta,
            "--json",
        ).out
    )
    assert result["metrics"]["auroc"]["value"] > 0.95


def test_search_and_cross_validation(ok, records, tmp_path):
    said = ok(
        "tfscan",
        "train",
        *records,
        "--epochs",
        1,
        "--epoch-size",
        16,
        "--search",
        "--folds",
        5,
        "-o",
        tmp_path / "m.onnx",
    ).err
    assert said.count("trying dropout") == 8 and said.count("fold 3 of 3") == 8
    assert len(read_model(tmp_path / "m.onnx").card.training.options["cross_validation"]) == 5


def test_several_targets_with_tracks(ok, world, tmp_path):
    (tmp_path / "B.bed").write_text("".join(f"{name}\t{at + 700}\t{at + 800}\n" for name, at in world.sites))
    peaks = "--peaks", world.peaks, "--peaks", tmp_path / "B.bed"
    ok(
        "tfscan",
        "train",
        "--tracks",
        world.yaml,
        *peaks,
        "--epochs",
        1,
        "--epoch-size",
        1500,
        "-o",
        tmp_path / "m.onnx",
    )
    card = read_model(tmp_path / "m.onnx").card
    assert card.names == ["peaks", "B"] and card.tracks.rows == 4 and card.targets[0].held_out["auroc"] > 0.9
    assert score_sequences(load_model(tmp_path / "m.onnx"), ["ACGT" * 50]).shape == (1, 2)


def test_fine_tuning_starts_from_the_parent(ok, train, trained, tmp_path):
    ok(
        *train,
        "--from",
        trained("tf"),
        "--name",
        "toy",
        "--epochs",
        1,
        "--learning-rate",
        1e-9,
        "-o",
        tmp_path / "m.onnx",
    )
    parent, child = (network_of(read_model(path)).state_dict() for path in (trained("tf"), tmp_path / "m.onnx"))
    torch.testing.assert_close(parent, child)


def test_too_little_data_is_refused_with_counts(cli, world, tmp_path):
    (tmp_path / "few.bed").write_text("".join(world.crms.read_text().splitlines(True)[3:10]))
    (tmp_path / "all.bed").write_text("".join(f"chr2\t{at}\t{at + 500}\n" for at in range(0, 199_600, 500)))
    train = "tfscan", "train", "--genome", world.fasta, "-o", tmp_path / "m.onnx", "--peaks"
    cli(*train, tmp_path / "few.bed").refused("7 of its 7", "at least 20")
    cli(*train, tmp_path / "all.bed").refused("no room for negatives", " 0 free")
    cli(*train, world.peaks, "--arch", "regcnn").refused("no network 'regcnn'", status=2)
    assert sorted(os.listdir(tmp_path)) == ["all.bed", "few.bed"]


def test_export_refuses_a_graph_that_disagrees(cli, trained, tmp_path, monkeypatch):
    right, checkpoint = derive.GRAPHS["regcnn"], trained("regcnn").with_suffix(".ckpt")
    monkeypatch.setitem(derive.GRAPHS, "regcnn", derive.Graphs(lambda *given: right.scan(*given, edges=False)))
    cli("crmscan", "export", checkpoint, "-o", tmp_path / "m.onnx").refused("differs")
    assert not os.listdir(tmp_path)


def test_a_fast_variant_is_offered_only_within_its_limit(ok, world, trained, tmp_path):
    def scans(steepness):
        """The toy's own error lies near the limit. A flatter or steeper calibration puts it clearly on one side."""
        checkpoint = Checkpoint.load(trained("regcnn").with_suffix(".ckpt"))
        (target,) = checkpoint.card.targets
        target = structs.replace(target, slope=target.slope * steepness, offset=target.offset * steepness)
        checkpoint.card = structs.replace(checkpoint.card, targets=(target,))
        checkpoint.save(tmp_path / "m.ckpt")
        said = ok("crmscan", "export", tmp_path / "m.ckpt", "-o", tmp_path / "m.onnx").err
        error = read_model(tmp_path / "m.onnx").card.errors["int8"]
        assert ("withholding the int8" in said) == (error > 0.02)
        scan = "crmscan", "genome", "--tracks", world.yaml, "--region", "chr10", "--format", "bedGraph"
        return error, *(ok(*scan, "--model", tmp_path / "m.onnx", "--precision", each) for each in ("exact", "fast"))

    error, exact, fast = scans(0.25)
    moves = [abs(float(a[3]) - float(b[3])) for a, b in zip(rows(exact.out), rows(fast.out), strict=True)]
    assert error <= 0.02 and "(int8)" in fast.err and 0 < np.percentile(moves, 99) <= 0.02
    error, exact, withheld = scans(10)
    assert error > 0.02 and "running exact" in withheld.err and withheld.out == exact.out


@pytest.mark.parametrize("as_product", [False, True])
def test_the_int8_convolution_is_near_the_float_one(as_product):
    torch.manual_seed(0)
    weight, bias = torch.randn(8, 5, 7) * torch.rand(8, 1, 1), torch.randn(8) * 3
    inputs = TrackInputs("name", (Channel("a"),) * 5)
    geometry, targets = Geometry(1, 0, 1, 1, 500), (Target("t", 0.1),) * 8
    card = Card(task="crm", arch="toy", network={}, geometry=geometry, targets=targets, tracks=inputs)

    def builder(graph, _):
        rows = graph.op("Unsqueeze", graph.op("Transpose", graph.tracks()), [0])
        coding = graph.coding(rows, 2)
        if not as_product:
            return graph.op("Squeeze", graph.conv_rows(rows, weight, bias, coding), [0])
        padded = graph.encode(graph.op("Pad", rows, [0, 3, 0, 0, 3, 0]), coding)
        return graph.op("Squeeze", graph.op("Add", graph.conv_as_product(padded, weight, coding), bias), [0])

    tracks = torch.randn(1, 5, 300)
    probes = Probes(card, np.zeros((1, 300), np.uint8), tracks.numpy())
    ranges = probes.ranges(derive.derive(builder, None, card, "ranges"))
    expected = (0.1 * torch.nn.functional.conv1d(tracks, weight, bias, padding=3)).sigmoid().transpose(1, 2)
    for mode, limit in (("exact", 1e-6), ("int8", 0.01)):
        scores = probes.scan(derive.derive(builder, None, card, mode, ranges), 1)
        assert scores == pytest.approx(expected.numpy(), abs=limit)


@pytest.mark.parametrize("seed", range(3))
def test_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = rng.random(300) < 0.3
    scores = (rng.random(300) * 0.7 + labels * 0.3).round(1)
    found, calls = Ranking(labels, scores).measure(0.5), scores >= 0.5
    expected = [
        *(
            function(labels, calls)
            for function in (metrics.precision_score, metrics.recall_score, metrics.f1_score, metrics.accuracy_score)
        ),
        metrics.recall_score(~labels, ~calls),
        metrics.matthews_corrcoef(labels, calls),
        metrics.roc_auc_score(labels, scores),
        metrics.average_precision_score(labels, scores),
    ]
    area = sum(expected[at] * expected[at - 1] * np.sin(np.pi / 4) / 2 for at in range(8))
    assert list(found.values()) == pytest.approx([*expected, area])
    assert all(
        low <= found[name] <= high
        for name, (low, high) in Ranking(labels, scores).intervals(0.5, np.arange(300), 200).items()
    )


@pytest.mark.parametrize("name", ["tf", "crm", "regcnn", "mlp"])
@pytest.mark.parametrize("mode", [[], ["--scan"]])
def test_evaluation_finds_what_was_planted(ok, world, trained, tmp_path, name, mode):
    program, labels = ("tfscan", ["--peaks", world.peaks]) if name == "tf" else ("crmscan", ["--crms", world.crms])
    text = ok(
        program,
        "evaluate",
        "--model",
        trained(name),
        "--tracks",
        world.yaml,
        *labels,
        *mode,
        "--region",
        "chr10",
        "--json",
        tmp_path / "e.json",
    ).out
    result = json.loads((tmp_path / "e.json").read_text())
    assert result["metrics"]["auroc"]["value"] > 0.85 and f"{result['metrics']['aemr']['value']:.4f}" in text
    assert bool(result["scan"]) == bool(mode)


def test_format_1_still_opens(ok, tmp_path):
    """These files were saved by the first release. Never make them again."""
    expected = json.loads((FIXTURES / "format1.json").read_text())
    ok("tfscan", "export", shutil.copy(FIXTURES / "format1.ckpt", tmp_path), "-o", tmp_path / "m.onnx")
    for path in (FIXTURES / "format1.onnx", tmp_path / "m.onnx"):
        assert score_sequences(load_model(path), expected)[:, 0] == pytest.approx(list(expected.values()), abs=1e-5)
    saved = Checkpoint.load(FIXTURES / "format1.ckpt")
    torch.testing.assert_close(
        network_of(read_model(FIXTURES / "format1.onnx")).state_dict(), saved.network().state_dict()
    )
    assert saved.progress.optimizer and saved.card.targets == read_model(FIXTURES / "format1.onnx").card.targets
