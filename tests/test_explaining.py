"""Motifs, attributions, variants and reports."""

import csv
import json
import re

import numpy as np
import pyBigWig
import pytest
from toys import MOTIF, revcomp, rows, window_scores

from cisscan.models.interpret.explanation import CLOSE_UP, Explainer
from cisscan.models.motifs.files import read_motifs
from cisscan.models.training.checkpoint import network_of
from cisscan.scanner import load_model, open_source


def table(path):
    with open(path) as file:
        return list(csv.DictReader(file, delimiter="\t"))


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


def test_variants_equal_scoring_the_edited_genome(ok, world, trained, tmp_path):
    contig, at = world.sites[3]
    bases, model = world.genome[contig], load_model(trained("tf"))
    other = "A" if bases[at] != "A" else "C"
    lines = [
        f"{contig}\t{at + 1}\tsnv\t{bases[at]}\t{other},<DEL>",
        f"{contig}\t{at - 3}\tdeletion\t{bases[at - 4 : at + 5]}\t{bases[at - 4]}",
        f"{contig}\t{at + 1}\twrong\t{other}\tG",
        "chrUn\t5\tlost\tA\tG",
        f"{contig}\t1\tedge\t{bases[0]}\t{bases[0]}GG",
    ]
    (tmp_path / "in.vcf").write_text(
        "##fileformat=VCFv4.2\r\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\r\n"
        + "".join(f"{line}\t.\t.\tDP=3\r\n" for line in lines)
    )
    command = "tfscan", "variants", tmp_path / "in.vcf", "--genome", world.fasta, "--model", trained("tf")
    _, *found = rows(ok(*command).out)
    assert [row[5] for row in found] == ["ok", "unsupported", "ok", "ref_mismatch", "no_contig", "ok"]
    assert found[3][6:] == ["NA"] * 3

    def best(sequence, middle):
        return window_scores(network_of(model.file), model.card, sequence, [middle - 32, middle, middle + 32]).max()

    snv = [best(bases, at), best(bases[:at] + other + bases[at + 1 :], at)]
    assert list(map(float, found[0][6:])) == pytest.approx([*snv, snv[1] - snv[0]], abs=1e-4)
    assert float(found[2][7]) < float(found[2][6]) / 3
    ok(*command, "-o", tmp_path / "out.vcf")
    annotated = rows((tmp_path / "out.vcf").read_text())
    assert annotated[0][
        7
    ] == "DP=3;TFSCAN_STATUS=ok,unsupported;TFSCAN_REF={},.;TFSCAN_ALT={},.;TFSCAN_DIFF={},.".format(*found[0][6:])
    assert (
        ok(*command[:2], tmp_path / "out.vcf", *command[3:], "--format", "vcf").out
        == (tmp_path / "out.vcf").read_text()
    )


def test_mutagenesis_points_at_the_motif(ok, world, trained, tmp_path):
    contig, at = world.sites[3]
    ok(
        "tfscan",
        "mutagenesis",
        world.fasta,
        "--region",
        f"{contig}:{at - 39}-{at + 40}",
        "--model",
        trained("tf"),
        "-o",
        tmp_path,
    )
    values = pyBigWig.open(str(tmp_path / "importance.bw")).values(contig, at - 40, at + 40)
    assert abs(np.argmax(values) - 40) <= len(MOTIF) // 2
    assert "".join(row["ref"] for row in table(tmp_path / "mutagenesis.tsv")) == world.genome[contig][at - 40 : at + 40]


def test_scan_reports_hold_the_facts_and_keep_names_as_text(ok, world, trained, tmp_path):
    (tmp_path / "t.yaml").write_text(world.yaml.read_text().replace("name: open", "name: '<script>$\\x$'"))
    scan = (
        "crmscan",
        "genome",
        "--tracks",
        tmp_path / "t.yaml",
        "--model",
        trained("crm"),
        "--region",
        "chr10",
        "--report",
    )
    calls = rows(ok(*scan, tmp_path / "r.json").out)
    facts = json.loads((tmp_path / "r.json").read_text())
    assert facts["totals"] == {"windows": 1876, "bases": 60_001, "calls": len(calls)}
    assert sum(facts["density"][0]["calls"]) == len(calls)
    assert facts["top"][0]["probability"] == pytest.approx(max(float(row[9]) for row in calls), rel=1e-5)
    ok(*scan, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_model_reports(ok, world, trained, tmp_path):
    ok(
        "tfscan",
        "evaluate",
        "--model",
        trained("tf"),
        "--peaks",
        world.peaks,
        "--genome",
        world.fasta,
        "--report",
        tmp_path / "r.html",
    )
    assert (tmp_path / "r.html").read_text().count("<img") == 6
