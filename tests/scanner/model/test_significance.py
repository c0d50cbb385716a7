"""A window's p-value and call depend on its own bases and tracks, and on nothing else."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import dna, fasta

from cisscan.models.data.labels import Truth
from cisscan.models.training.backgrounds import CPG_EDGES, GC_EDGES, quantiles_by_class
from cisscan.scanner import Choice, Inputs, Options, load_model, open_source, scan_fasta, scan_genome, scan_region
from cisscan.scanner.core.card import Strata
from cisscan.scanner.core.dna import decode
from cisscan.scanner.core.shuffle import shuffle_dinucleotides
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.windows import WindowInputs, tile
from cisscan.scanner.formats.regions import read_regions
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.model.significance import classes_of


@pytest.fixture(scope="module")
def eve(examples):
    genome = Genome(examples / "dm6_eve.fa.gz")
    return genome.read(genome.sequenced)


def calls_in(tmp_path, model, contigs, **options):
    (tmp_path / "g.fa").write_text(fasta(contigs))
    return scan_genome(Inputs(tmp_path / "g.fa"), Options(model), **options).calls


@pytest.mark.parametrize("model", ["fly-crm", "fly-tf"])
@pytest.mark.parametrize("choice", [Choice(), Choice(fpr=0.01)])
def test_other_contigs_and_the_interface_change_nothing(tmp_path, eve, model, choice):
    locus = decode(eve[60_000:100_032])
    alone = calls_in(tmp_path, model, {"c": locus}, choice=choice)
    assert alone and scan_fasta(tmp_path / "g.fa", Options(model), choice=choice).calls is not None
    assert calls_in(tmp_path, model, {"c": locus, "u": "AATAT" * 1_010_000}, choice=choice, regions="c") == alone
    loaded = load_model(model)
    with open_source(loaded, tmp_path / "g.fa") as source:
        assert scan_region(loaded, source, "c", choice=choice).calls == alone


@pytest.mark.parametrize("model", ["fly-crm", "fly-tf", "human-tf"])
def test_tandem_repeats_are_never_called(tmp_path, model):
    rng, units = (
        np.random.default_rng(0),
        ["A", "C", "AG", "CG", "CA", "AAC", "CAG", "AATAT", "AAGAG", "TTAGGG", "AATAACATAG"],
    )
    repeats = {unit: unit * (3000 // len(unit)) for unit in units}
    worn = {
        f"worn{unit}": "".join(np.where(rng.random(len(s)) < 0.03, list(dna(rng, len(s))), list(s)))
        for unit, s in repeats.items()
    }
    assert not calls_in(tmp_path, model, repeats | worn)
    assert {call.p_value for call in calls_in(tmp_path, model, repeats, choice=Choice(threshold=0))} <= {1.0}


@pytest.mark.parametrize("kept", [1, 2])
def test_shuffled_dna_gets_few_crm_calls(tmp_path, eve, kept):
    rng, blocks = np.random.default_rng(0), eve.reshape(-1, 1000)
    shuffled = shuffle_dinucleotides(blocks, rng) if kept == 2 else rng.permuted(blocks, axis=1)
    real, null = (len(calls_in(tmp_path, "fly-crm", {"c": decode(codes.ravel())})) for codes in (eve, shuffled))
    assert real > 20 and null <= 0.3 * real


@given(st.integers(0, 999), st.integers(1, 60))
def test_shuffling_keeps_every_dinucleotide(seed, length):
    codes = np.random.default_rng(seed).integers(5, size=(3, length), dtype=np.uint8)
    for before, after in zip(codes, shuffle_dinucleotides(codes, np.random.default_rng(0)), strict=True):
        assert Counter(pairwise(before)) == Counter(pairwise(after)) and before[0] == after[0]


def passing_share(model, source, region, fpr):
    scan = Scan(model, choice=Choice(fpr=fpr))
    inputs = WindowInputs.read(model.card, source, tile(region, 32)[0].middles)
    scores = inputs.score(model)[:, 0]
    _, passing, p_values = scan.judge(inputs, np.zeros(len(scores), int), scores)
    assert p_values[passing].max() <= fpr * 1.001 and p_values[~passing].min() >= fpr * 0.999
    return passing.mean()


def test_false_positive_rate_holds_on_new_sequence(trained, tmp_path):
    (tmp_path / "g.fa").write_text(fasta({"new": dna(np.random.default_rng(4), 200_000)}))
    model = load_model(trained("tf"))
    with open_source(model, tmp_path / "g.fa") as source:
        assert 0.05 / 1.5 < passing_share(model, source, source.allowed, 0.05) < 0.05 * 1.5


@pytest.mark.parametrize("kept", [0, 1, 3])
def test_false_positive_rate_holds_for_any_tracks(world, trained, tmp_path, kept):
    (tmp_path / "t.yaml").write_text("".join(world.yaml.read_text().splitlines(True)[: 2 + kept]))
    model = load_model(trained("crm"))
    with open_source(model, tracks=tmp_path / "t.yaml") as source:
        background = Truth.of_crms(read_regions(world.crms, source.contigs).spans, source.contigs).negative
        assert 0.05 / 1.5 < passing_share(model, source, background.widened(-16), 0.05) < 0.05 * 1.5


def test_each_class_gets_its_own_quantiles_however_rare_it_is():
    rng, strata = np.random.default_rng(0), Strata(((),), GC_EDGES, CPG_EDGES)

    def windows(gc):
        classes = classes_of(strata, np.c_[gc, np.full(len(gc), 0.2)])
        return rng.normal(classes / 6 - 10), classes

    table = quantiles_by_class(*windows(rng.normal(0.42, 0.07, 400_000)), strata)
    for gc in (0.3, 0.43, 0.58, 0.62):
        logits, classes = windows(np.full(200_000, gc))
        assert 1 / 1.5 < np.mean(logits >= table[classes, 9]) * 2**9 < 1.5


def test_top_gives_as_many_as_asked(tmp_path, eve, chunk_size):
    found = []
    for size in (9000, 500_000):
        chunk_size(size)
        found.append(calls_in(tmp_path, "fly-crm", {"c": decode(eve)}, choice=Choice(top=150)))
    assert len(found[0]) == 150 and found[0] == found[1] and all(a.end < b.start for a, b in pairwise(found[0]))
