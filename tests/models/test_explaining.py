"""Learned motifs and attributions."""

import json

import pytest
from toys import MOTIF, revcomp, table

from cisscan.models.interpret.explanation import CLOSE_UP, Explainer
from cisscan.models.training.checkpoint import network_of
from cisscan.scanner import load_model, open_source
from cisscan.scanner.formats.motifs import read_motifs


def test_the_planted_motif_comes_first_and_is_named(ok, world, trained, tmp_path):
    planted = "".join(f"{base} [{' '.join('20' if each == base else '1' for each in MOTIF)}]\n" for base in "ACGT")
    (tmp_path / "db").write_text(world.motifs.read_text() + ">P =planted\n" + planted)
    ok(
        "tfscan",
        "motifs",
        "--model",
        trained("tf"),
        "--peaks",
        world.peaks,
        "--genome",
        world.fasta,
        "--database",
        tmp_path / "db",
        "-o",
        tmp_path,
    )
    found = table(tmp_path / "matches.tsv")
    assert found[0]["match"] == "'=planted" and float(found[0]["p_value"]) <= float(found[0]["q_value"]) < 0.05
    assert MOTIF[3:10] in found[0]["consensus"] + " " + revcomp(found[0]["consensus"])
    assert [float(row["effect"]) for row in found] == sorted((float(row["effect"]) for row in found), reverse=True)
    assert [motif.id for motif in read_motifs(tmp_path / "motifs.meme")] == [row["motif"] for row in found]
    assert (tmp_path / "motif_1.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["crm", "regcnn", "mlp"])
def test_attributions_add_up(world, trained, name):
    model, (contig, at) = load_model(trained(name)), world.sites[5]
    with open_source(model, tracks=world.yaml) as source:
        result = Explainer(network_of(model.file), model.card, source).explain(
            source.contigs.parse(f"{contig}:{at - 120}-{at + 120}"), CLOSE_UP
        )
    rise = result.logit - result.baseline
    assert rise > 0.3
    assert result.tracks.sum() + result.motifs.sum() == pytest.approx(rise, rel=0.02)
    assert result.tracks.sum() + result.bases.sum() == pytest.approx(rise, rel=0.02)


@pytest.mark.parametrize("name", ["crm", "regcnn"])
def test_the_informative_track_comes_first(ok, world, trained, tmp_path, name):
    explain = "crmscan", "explain", "--tracks", world.yaml, "--model", trained(name), "-o", tmp_path
    ok(*explain, world.crms, "--sample", 8)
    assert next(row["feature"] for row in table(tmp_path / "importance.tsv") if row["kind"] == "track") == "open"
    assert json.loads((tmp_path / "summary.json").read_text())["regions"] == 8
