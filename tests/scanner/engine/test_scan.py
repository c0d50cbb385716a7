"""Scans against the window network, and calls against a brute-force version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import dna, fasta, revcomp, rows, window_scores

from cisscan.models.training.checkpoint import network_of
from cisscan.scanner import (
    Choice,
    InputError,
    load_model,
    open_source,
    scan_region,
    score_regions,
    score_sequences,
)
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine import calls


@pytest.mark.parametrize("stride", [7, 32, 100])
@pytest.mark.parametrize("name", ["tf", "sites", "cacpred", "crm", "regcnn", "mlp"])
def test_scan_equals_the_window_network(world, trained, chunk_size, name, stride):
    chunk_size(300)
    model = load_model(trained(name))
    network = network_of(model.file)
    regions = ["chr10:59800-60001", "tiny"] + (["chrM:1-2600"] if stride > 7 else ["chrM:1400-1900"])
    with open_source(model, tracks=world.yaml) as source:
        for region in regions:
            result = scan_region(model, source, region, stride=stride)
            origin = source.contigs.parse(result.contig).starts[0]

            def tracks(start, end, origin=origin):
                return source.track_set.read(Intervals.of(start, end).shifted(origin))

            middles = result.starts // stride * stride + stride // 2
            expected = window_scores(network, model.card, world.genome[result.contig], middles, tracks)
            assert np.abs(result.scores - expected).max() < 1e-4


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("tf", "exact"),
        ("sites", "exact"),
        ("cacpred", "exact"),
        ("crm", "exact"),
        ("regcnn", "exact"),
        ("regcnn", "fast"),
        ("cacpred", "fast"),
    ],
)
def test_scores_do_not_depend_on_chunks_or_threads(world, trained, chunk_size, name, precision):
    results = []
    for size, threads in ((100_000, 1), (1, 2), (999, 3), (2048, 1)):
        chunk_size(size)
        model = load_model(trained(name), precision=precision)
        with open_source(model, tracks=world.yaml, threads=threads) as source:
            results.append(scan_region(model, source, "chr10:1-5000", choice=Choice(fpr=0.2)))
    assert results[0].calls
    for result in results[1:]:
        assert np.array_equal(result.scores, results[0].scores)
        assert result.calls == results[0].calls


@given(st.data(), st.integers(1, 9), st.integers(1, 40))
def test_calls_equal_brute_force(data, stride, footprint):
    count = data.draw(st.integers(1, 50))
    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    scores = rng.choice(np.float32([0.1, 0.2, 0.3, 0.6, 0.9]), (count, 2))
    middles, cuts = np.arange(count) * stride + stride // 2, sorted({0, count, *rng.integers(count, size=4)})

    def chunk(first, last):
        limits = Intervals.of([0] * (last - first), [count * stride] * (last - first))
        windows = calls.Windows(middles[first:last], limits, *[scores[first:last]] * 3, stride)
        own = windows.footprints(*np.nonzero(windows.scores >= [0.5, 0.8]), footprint)
        return merger.add(own, last * stride - footprint - stride)

    merger = calls.CallMerger()
    found = np.concatenate([*map(chunk, cuts, cuts[1:]), merger.finish()])
    expected, width = [], max(footprint, stride)
    for target, threshold in enumerate((0.5, 0.8)):
        passing = [index for index in range(count) if scores[index, target] >= threshold]
        covered = {middles[index] - width // 2 + at for index in passing for at in range(width)} & set(
            range(count * stride)
        )
        for start in (at for at in covered if at - 1 not in covered):
            end = next(at for at in range(start, 9999) if at not in covered)
            top = max(
                (index for index in passing if start <= middles[index] < end), key=lambda index: scores[index, target]
            )
            expected.append((start, end, target, middles[top], scores[top, target]))
    assert found[["start", "end", "target", "summit", "score"]].tolist() == sorted(expected)


def test_planted_sites_are_found_at_their_summits(ok, world, trained):
    found = rows(ok("tfscan", "genome", world.fasta, "--model", trained("tf"), "--top", len(world.sites)).out)
    distances = [min(abs(int(row[6]) - at) for row in found if row[0] == name) for name, at in world.sites]
    assert len(found) == len(world.sites)
    assert np.mean(np.array(distances) <= 32) > 0.95


def test_gaps_and_excluded_bases_are_never_called(ok, world, tmp_path):
    (tmp_path / "x.bed").write_text("chrM\t3000\t3105\n")
    (tmp_path / "t.yaml").write_text(f"genome: {world.fasta}\nexclude: x.bed\n")
    result = ok(
        "crmscan", "genome", "--tracks", tmp_path / "t.yaml", "--region", "MT", "--region", "tiny", "--threshold", 0
    )
    assert [row[:3] for row in rows(result.out)] == [
        ["chrM", "0", "1500"],
        ["chrM", "1833", "3000"],
        ["chrM", "3105", "4000"],
        ["tiny", "0", "40"],
    ]
    assert "3,602 bases, 4 calls, on cpu" in result.err


def test_scaffolds_that_share_a_chunk_score_as_alone(ok, tmp_path):
    rng = np.random.default_rng(2)
    scaffolds = {f"s{number}": dna(rng, int(rng.integers(1, 900))) for number in range(300)}
    (tmp_path / "g.fa").write_text(fasta(scaffolds))
    scan = ("tfscan", "genome", tmp_path / "g.fa", "--tf", "ctcf", "--format", "bedGraph")
    together = rows(ok(*scan).out)
    assert sum(int(row[2]) - int(row[1]) for row in together) == sum(map(len, scaffolds.values()))
    assert rows(ok(*scan, "--region", "s77").out) == [row for row in together if row[0] == "s77"]


@pytest.mark.parametrize("centered", [False, True])
def test_both_strands_get_one_score(centered):
    rng, model = np.random.default_rng(3), load_model("human-tf")
    sequences = [dna(rng, length) for length in (1, 30, 101, 200, 1001, 1024, 3333)]
    forward, reverse = (
        score_sequences(model, each, centered=centered) for each in (sequences, map(revcomp, sequences))
    )
    assert forward == pytest.approx(reverse, rel=1e-4)


def test_regions_score_the_mean_of_the_signal(ok, world, trained, tmp_path):
    spans = [(5000, 5700), (10, 33), (5100, 9000)]
    (tmp_path / "r.bed").write_text("".join(f"chr10\t{start}\t{end}\tr{start}\n" for start, end in spans))
    table = rows(ok("crmscan", "regions", tmp_path / "r.bed", "--tracks", world.yaml, "--model", trained("crm")).out)
    model = load_model(trained("crm"))
    with open_source(model, tracks=world.yaml) as source:
        scan = scan_region(model, source, "chr10")
        direct = score_regions(model, source, [f"chr10:{start + 1}-{end}" for start, end in spans])
    signal = scan.scores[:, 0].repeat(scan.ends - scan.starts)
    assert [row[3] for row in table] == ["r5000", "r10", "r5100"]
    assert [float(row[4]) for row in table] == pytest.approx(
        [signal[start:end].mean() for start, end in spans], rel=1e-5
    )
    assert direct[:, 0] == pytest.approx([float(row[4]) for row in table])


def test_api_refusals(world):
    model = load_model("human-tf")
    with pytest.raises(InputError, match=r"sequence 2.*protein"):
        score_sequences(model, ["ACGT", "MEEP"])
    with pytest.raises(InputError, match="did you mean 'CTCF'"):
        score_sequences(model, ["ACGT"], targets=["CTFC"])
    with open_source(model, world.fasta) as source, pytest.raises(InputError, match="other inputs"):
        scan_region(load_model("fly-crm"), source, "chr2")
