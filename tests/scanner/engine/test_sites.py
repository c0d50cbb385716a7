"""Site models: calls to the base, targets from motifs, families, species and indels."""

from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from toys import MOTIF, codes, dna, fasta, plant, revcomp, rows, window_scores

from cisscan.models.training.checkpoint import network_of
from cisscan.scanner import (
    Choice,
    Inputs,
    Options,
    load_model,
    open_source,
    scan_fasta,
    scan_genome,
    scan_region,
    scan_regions,
    score_sequences,
    score_variants,
)
from cisscan.scanner.core.dna import decode, reverse_complement
from cisscan.scanner.core.matrices import Matcher, log_odds, rarities, to_matrix, words_of
from cisscan.scanner.formats.fasta import read_records
from cisscan.scanner.inputs.genome import Genome

MEME = "MOTIF planted\nletter-probability matrix:\n" + "".join(
    " ".join("0.97" if b == each else "0.01" for b in "ACGT") + "\n" for each in MOTIF
)


@pytest.fixture(scope="module")
def human(examples):
    """Real sequence with many sites: the example's peaks, end to end."""
    return "".join(decode(codes) for _, codes in islice(read_records(examples / "peaks.fa"), 40))


def calls_of(tmp_path, sequence, options=Options("human-tf"), **choice):
    (tmp_path / "g.fa").write_text(fasta({"c": sequence}))
    return scan_genome(Inputs(tmp_path / "g.fa"), options, choice=Choice(**{"each_target": True} | choice)).calls


def test_matches_and_their_rarity_equal_brute_force():
    rng = np.random.default_rng(0)
    matrices = np.array([to_matrix(log_odds(rng.dirichlet([0.3] * 4, length))) for length in (5, 12, 30)])
    bases = rng.integers(5, size=300, dtype=np.uint8)
    found = Matcher(matrices).scores(words_of(bases), np.full(3, 9), np.arange(3), 282)
    for matrix, scores in zip(np.pad(matrices, ((0, 0), (0, 0), (0, 1))), found, strict=True):
        strands = [[site, reverse_complement(site)] for site in sliding_window_view(bases, 19)]
        assert scores.tolist() == matrix[np.arange(19), strands].sum(2).tolist()
    every = matrices[0][7:12][np.arange(5), list(product(range(4), repeat=5))].sum(1)
    assert 10 ** -rarities(matrices[0])[every] == pytest.approx([np.mean(every >= score) for score in every], rel=1e-4)


@pytest.mark.parametrize("stride", [5, 32, 300])
def test_calls_equal_scoring_every_match_in_its_own_window(trained, world, chunk_size, stride):
    chunk_size(700)
    model, sequence = load_model(trained("sites")), world.genome["chr10"][:9000]
    (target,), matrix = model.card.targets, model.file.per_target["matrix"][0]
    best = {
        at: max(int(matrix[np.arange(19), codes(strand)].sum()) for strand in (site, revcomp(site)))
        for at in range(9, 8990)
        for site in [sequence[at - 9 : at + 10]]
    }
    centres = [
        at
        for at in range(200, 8700)
        if best[at] >= max(target.least_match, *(best[each] for each in range(at - 96, at + 96)))
    ]
    scores = window_scores(network_of(model.file), model.card, sequence, centres)[:, 0]
    with open_source(model, world.fasta) as source:
        calls = [
            call
            for call in scan_region(model, source, "chr10:1-9000", stride=stride).calls
            if 200 <= call.summit < 8700
        ]
    assert [call.summit for call in calls] == np.array(centres)[scores >= target.threshold].tolist() != []
    assert [call.probability for call in calls] == pytest.approx(scores[scores >= target.threshold], abs=1e-4)
    assert all(call.match == (str, revcomp)[call.strand == "-"](sequence[call.start : call.end]) for call in calls)
    planted = [at for name, at in world.sites if name == "chr10" and 200 <= at < 8700]
    assert [call.summit for call in calls if call.probability > 0.99] == pytest.approx(planted, abs=6)


def test_calls_survive_a_shift_and_the_other_strand(tmp_path, human):
    def places(calls, shift=0):
        return {(call.start + shift, call.end + shift, call.target) for call in calls if call.start + shift > 300}

    expected = calls_of(tmp_path, human)
    assert len(expected) > 50
    for shift in (1, 7, 16):
        assert len(places(expected) & places(calls_of(tmp_path, human[shift:]), shift)) >= 0.98 * len(places(expected))
    mirrored = [call for call in calls_of(tmp_path, revcomp(human)) if call.target == "CTCF"]
    forward = {(len(human) - call.end, call.match) for call in mirrored}
    assert np.mean([(call.start, call.match) in forward for call in expected if call.target == "CTCF"]) > 0.9


def test_scrambling_a_calls_match_halves_its_odds(tmp_path, human):
    model, rng, drops = load_model("human-tf"), np.random.default_rng(0), []
    doubtful = {each.name for each in model.card.targets if each.held_out["direct"] < 0.8}
    for call in calls_of(tmp_path, human, threshold=0.02):
        if call.target in doubtful and 300 < call.summit < len(human) - 300 and len(drops) < 60:
            left, right = human[call.summit - 300 : call.start], human[call.end : call.summit + 300]
            match = human[call.start : call.end]
            pair = [left + each + right for each in (match, "".join(rng.permutation(list(match))))]
            scores = np.asarray(score_sequences(model, pair, centered=True))[:, model.card.names.index(call.target)]
            drops.append(np.divide(*(scores / (1 - scores))))
    assert len(drops) > 20 and np.mean(np.array(drops) >= 2) >= 0.8


def test_genome_fasta_and_regions_give_the_same_sites(tmp_path, human):
    expected, options, choice = calls_of(tmp_path, human), Options("human-tf"), Choice(each_target=True)
    for result in (
        scan_fasta(tmp_path / "g.fa", options, choice=choice),
        scan_regions([("c", 0, len(human), "c")], Inputs(tmp_path / "g.fa"), options, choice=choice),
    ):
        assert {call.source for call in result.calls} == {"c"}
        assert [replace(call, source="") for call in result.calls] == expected


def test_a_family_shares_a_row_unless_asked(tmp_path, human):
    each, shared = calls_of(tmp_path, human), calls_of(tmp_path, human, each_target=False)
    assert len(shared) < len(each) == sum(1 + len(call.related) for call in shared)
    assert any("CTCFL" in call.related for call in shared if call.target == "CTCF")
    named = calls_of(tmp_path, human, Options("human-tf", targets=["ctcf", "BORIS"]), each_target=False)
    assert [call.start for call in named] == [call.start for call in each if call.target.startswith("CTCF")]


def test_binding_without_a_site_comes_only_on_request(tmp_path, human):
    direct, stretches = (
        calls_of(tmp_path, human, Options("human-tf", targets="CTCF"), indirect=each) for each in (False, True)
    )
    assert {call.strand for call in direct} == {"+", "-"} and {call.strand for call in stretches} == {"."}
    assert all(
        any(each.start <= call.summit < each.end for each in stretches) for call in direct if call.probability > 0.6
    )


def test_any_motif_becomes_a_target(ok, cli, tmp_path, human):
    (tmp_path / "m.meme").write_text(MEME)
    (tmp_path / "g.fa").write_text(fasta({"c": plant(plant(human, 5100), 9100, revcomp(MOTIF))}))
    result = ok("tfscan", "genome", tmp_path / "g.fa", "--motifs", tmp_path / "m.meme", "--top", 2, "--details")
    assert [(row[1], row[3], row[5], row[12]) for row in rows(result.out)] == [
        ("5094", "planted", "+", MOTIF),
        ("9094", "planted", "-", MOTIF),
    ]
    assert "from a motif alone: planted" in result.err
    assert rows(ok("tfscan", "fasta", tmp_path / "g.fa", "--tf", "pdx1", "--tf", "PU.1").out)[0] == [
        "name",
        "PDX1",
        "SPI1",
    ]
    cli(
        "tfscan",
        "genome",
        tmp_path / "g.fa",
        "--motifs",
        tmp_path / "m.meme",
        "--model",
        Path(__file__).parents[2] / "fixtures/format1.onnx",
    ).refused("takes no --motifs", status=2)


def test_chosen_targets_score_as_in_the_whole_panel(human):
    model = load_model("human-tf")
    columns = [model.card.names.index(name) for name in ("MAX", "CTCF")]
    assert score_sequences(model, human, targets=["MAX", "CTCF"])[0] == pytest.approx(
        score_sequences(model, human)[0, columns], rel=1e-4
    )


def test_the_species_picks_the_model(ok, examples, tmp_path):
    genome = Genome(examples / "dm6_eve.fa.gz")
    (tmp_path / "fly.fa").write_text(fasta({"x": decode(genome.read(genome.sequenced))[:20_000]}))
    (tmp_path / "random.fa").write_text(fasta({"x": dna(np.random.default_rng(0), 20_000)}))
    for words, model in (
        (["fasta", tmp_path / "fly.fa"], "fly-tf"),
        (["genome", examples / "dm6_eve.fa.gz", "--region", "chr2R:1-9"], "fly-tf"),
        (["fasta", examples / "peaks.fa", "--tf", "CTCF"], "human-tf"),
        (["fasta", tmp_path / "random.fa"], "human-tf"),
        (["fasta", tmp_path / "random.fa", "--tf", "zld"], "fly-tf"),
    ):
        assert f"model {model} (" in ok("tfscan", *words).err
    assert "trained on insects" in ok("crmscan", "genome", examples / "background.fa").err


@pytest.mark.parametrize("assay", ["ATAC-seq", "dnase"])
def test_open_chromatin_raises_a_site_and_closed_lowers_it(tmp_path, human, assay):
    sites = calls_of(tmp_path, human, Options("human-tf", targets="CTCF"))
    (tmp_path / "open.bed").write_text("".join(f"c\t{call.summit - 99}\t{call.summit + 99}\n" for call in sites[::2]))
    regions, options = [("c", call.start, call.end) for call in sites], Options("human-tf", targets="CTCF")
    plain, tracked = (
        scan_regions(regions, Inputs(tmp_path / "g.fa", track_files=files), options).scores[:, 0]
        for files in ([], [(assay, tmp_path / "open.bed")])
    )
    assert np.mean((tracked - plain)[::2]) > 0 > np.mean((tracked - plain)[1::2])


def test_an_indel_counts_on_a_site_and_not_beside_it(tmp_path, human):
    sites, rng = (
        [call for call in calls_of(tmp_path, human, Options("human-tf", targets="CTCF")) if call.probability > 0.5],
        np.random.default_rng(0),
    )

    def effects(alleles):
        (tmp_path / "v.vcf").write_text("".join(f"c\t{at + 1}\t.\t{ref}\t{alt}\n" for at, ref, alt in alleles))
        return score_variants(
            tmp_path / "v.vcf", Inputs(tmp_path / "g.fa"), Options("human-tf", targets="CTCF")
        ).to_pandas()

    beside = effects(
        (at, human[at], human[at] + dna(rng, 20)) for call in sites for at in (call.end + 60, call.start - 40)
    )
    assert len(sites) > 10 and np.mean(beside.CTCF_diff.abs() < 0.05) >= 0.99
    lost = effects(
        (call.summit - 5, human[call.summit - 5 : call.summit + 5], human[call.summit - 5]) for call in sites
    )
    assert lost.CTCF_logodds.median() < -2 and lost.CTCF_p.median() < 0.01
    assert np.mean(lost.CTCF_site == [f"ref:{call.start + 1}:{call.strand}:{call.match}" for call in sites]) > 0.9
