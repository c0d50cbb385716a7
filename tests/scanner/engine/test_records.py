import csv
import io

import numpy as np
import pytest
from toys import MOTIF, dna, fasta, plant, revcomp, rows, window_scores

from cisscan.models.training.checkpoint import network_of
from cisscan.scanner import load_model, score_sequences


@pytest.fixture
def table(ok, trained, tmp_path):
    def score(records, *options):
        (tmp_path / "in.fa").write_text(fasta(records))
        return ok("tfscan", "fasta", tmp_path / "in.fa", "--model", trained("tf"), *options).out

    return score


@pytest.mark.parametrize("size", [500, 1_000_000])
def test_a_row_for_each_record_and_a_site_counts_anywhere(table, chunk_size, size):
    chunk_size(size)
    plain = dna(np.random.default_rng(5), 200)
    sites = [(50, 25), (200, 6), (200, 193), (1001, 900), (30_000, 29_000)]
    records = [("same", plant((plain * 150)[:length], at)) for length, at in sites] + [
        ("empty", ""),
        ("gap", "N" * 99),
        ("plain", plain),
    ]
    header, *found = rows(table(records, "--offsets"))
    assert header == ["name", "TOY_offset", "TOY"]
    assert [row[0] for row in found] == [name for name, _ in records]
    assert found[5][1:] == found[6][1:] == ["-1", "0"]
    for row, (_, at) in zip(found, sites, strict=False):
        assert abs(int(row[1]) - at) <= 32 and float(row[2]) > 5 * float(found[-1][2])


@pytest.mark.parametrize("centered", [False, True])
def test_neighbours_in_a_batch_change_nothing(trained, centered):
    rng, model = np.random.default_rng(0), load_model(trained("tf"))
    parts = ([dna(rng, rng.integers(1, 400)), "N" * rng.integers(1500)][rng.integers(2)] for _ in range(120))
    sequences = ["".join(each) for each in zip(parts, parts, parts, strict=True)]
    alone = [score_sequences(model, [sequence], centered=centered, threads=1)[0] for sequence in sequences]
    assert np.array_equal(score_sequences(model, sequences, centered=centered), alone)


def test_centered_is_the_window_network_at_the_middle(trained):
    model, sequence = load_model(trained("cacpred")), dna(np.random.default_rng(6), 1001)
    expected = window_scores(network_of(model.file), model.card, sequence, [500])
    assert score_sequences(model, [sequence, "ACGT"], centered=True)[:1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "flip"),
    [
        ("chr1:100-1101", False),
        ("chr1:101-1101", False),
        ("n::chr1:100-1101(-)", True),
        ("chr1:101-1101/rc", True),
        ("hg38_dna range=chr1:101-1101 5'pad=0 3'pad=0 strand=- repeatMasking=none", True),
        ("chr1 dna:chromosome chromosome:GRCh38:chr1:101:1101:1", False),
        ("mm9_chr1_100_1101_+", False),
    ],
)
def test_calls_land_on_the_genome(table, name, flip):
    sequence = plant(dna(np.random.default_rng(7), 1001), 200, MOTIF)
    (call,) = rows(table([(name, revcomp(sequence) if flip else sequence)], "--format", "bed", "--top", 1))
    (plain,) = rows(table([("x", sequence)], "--format", "bed", "--top", 1))
    assert (call[0], plain[0]) == ("chr1", "x")
    assert [int(call[1]), int(call[2])] == [int(plain[1]) + 100, int(plain[2]) + 100]
    assert int(call[1]) <= 300 < int(call[2])


def test_names_stay_text(table):
    names = ["=1+1", '"quoted', "<script>", "a'b"]
    read = [row[0] for row in csv.reader(io.StringIO(table([(name, "ACGT") for name in names])), delimiter="\t")]
    assert read[1:] == ["'=1+1", *names[1:]]


def test_standard_input(spawn):
    out, _ = spawn("tfscan", "fasta", "-", "--tf", "CTCF", stdin=-1).communicate(">a\nACGT\n>b\nGGCC\n")
    assert [row[0] for row in rows(out)] == ["name", "a", "b"]


def test_repeated_and_overlapping_records_give_a_site_once(table):
    sequence = plant(dna(np.random.default_rng(7), 1001), 500, MOTIF)
    records = [("c:0-1001", sequence), ("c:0-1001", sequence), ("c:207-900", sequence[207:900])]
    found = rows(table(records, "--format", "bed", "--top", 3))
    assert sum(int(row[1]) <= 500 < int(row[2]) for row in found) == 1


def test_record_names_stay_text_in_bed(table):
    sequence = plant(dna(np.random.default_rng(7), 300), 150, MOTIF)
    text = table([(name, sequence) for name in ("=1+1", "#7", "track")], "--format", "bed", "--top", 3)
    assert [row[0] for row in rows(text)] == ["'#7", "'=1+1", "'track"]
