import gzip

import numpy as np
import pyBigWig
import pytest
from toys import MOTIF, dna, fasta, plant, rows, table, window_scores

from cisscan.models.training.checkpoint import network_of
from cisscan.scanner import Inputs, Options, score_variants
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.tasks.inputs import load_model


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
    assert found[3][6:] == ["NA"] * 4

    def best(sequence, middle):
        return window_scores(network_of(model.file), model.card, sequence, [middle - 32, middle, middle + 32]).max()

    snv = [best(bases, at), best(bases[:at] + other + bases[at + 1 :], at)]
    assert list(map(float, found[0][6:9])) == pytest.approx([*snv, snv[1] - snv[0]], abs=1e-4)
    assert float(found[2][7]) < float(found[2][6]) / 3
    ok(*command, "-o", tmp_path / "out.vcf")
    annotated = rows((tmp_path / "out.vcf").read_text())
    scores = "TFSCAN_REF={:.6g},.;TFSCAN_ALT={:.6g},.;TFSCAN_DIFF={:.6g},.".format(*map(float, found[0][6:9]))
    assert annotated[0][7].startswith(f"DP=3;TFSCAN_STATUS=ok,unsupported;{scores}")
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


@pytest.fixture
def effects(tmp_path, trained):
    def score(sequence, text):
        (tmp_path / "g.fa").write_text(fasta({"c": sequence}))
        (tmp_path / "v.vcf").write_text(text)
        return score_variants(tmp_path / "v.vcf", Inputs(tmp_path / "g.fa"), Options(trained("tf"))).to_pandas()

    return score


@pytest.fixture(scope="module")
def site():
    return plant(dna(np.random.default_rng(0), 3000), 1500)


def test_all_spellings_of_an_indel_score_alike(effects, site):
    sequence = site[:1510] + "G" + "CA" * 12 + "G" + site[1510:]
    rows = [(1511, "GCA", "G"), (1533, "ACA", "A"), (1520, "CACA", "CA"), (1511, "G", "GCA"), (1535, "A", "ACA")]
    found = effects(sequence, "".join(f"c\t{at}\t.\t{ref}\t{alt}\n" for at, ref, alt in rows))
    assert set(found.status) == {"ok"} and found.TOY_diff[:3].nunique() == found.TOY_diff[3:].nunique() == 1


@pytest.mark.parametrize("start", [1110, 1300, 1480])
def test_a_long_deletion_loses_its_site_wherever_that_lies(effects, site, start):
    found = effects(
        site,
        f"c\t{start}\t.\t{site[start - 1 : start + 400]}\t{site[start - 1]}\n"
        f"c\t1481\t.\t{site[1480:1520]}\t{site[1480]}\n",
    )
    assert found.TOY_diff[0] == pytest.approx(found.TOY_diff[1], rel=0.2) and found.TOY_alt[0] < found.TOY_ref[0] / 3


def test_another_assembly_is_refused(effects, site):
    with pytest.raises(InputError, match="another assembly"):
        effects(site, "".join(f"c\t{at}\t.\t{site[at + 500]}\tN\n" for at in range(100, 2000, 20)))
    with pytest.raises(InputError, match="assembly mismatch"):
        effects(site, f"##fileformat=VCFv4.2\n##contig=<ID=c,length=2999>\nc\t1\t.\t{site[0]}\tN\n")


def test_lists_that_are_not_vcf_are_read_at_the_right_base_or_refused(effects, site):
    ref, alt = site[1500], "ACGT"["ACGT".index(site[1500]) - 1]
    expected = effects(site, f"c\t1501\tv\t{ref}\t{alt}\n")
    for text in (
        f"c\t1500\t1501\t{ref}\t{alt}\tv\n",
        f"rsid,alt,ref,chr,pos\nv,{alt},{ref},c,1501\n",
        f"chr;start;end;ref;alt;id\nc;1501;1501;{ref};{alt};v\n",
    ):
        assert effects(site, text).equals(expected)
    for text in (f"c\t1501\t{ref}\t{alt}\tv\n", "CHR_ID\tCHR_POS\tSNPS\nc\t1501\trs1\n"):
        with pytest.raises(InputError, match=r"names them|need the columns"):
            effects(site, text)


def test_a_vcf_keeps_its_quotes_and_samples(ok, site, trained, tmp_path):
    (tmp_path / "g.fa").write_text(fasta({"c": site}))
    row = f'c\t9\t.\t{site[8]}\tN\t.\t.\tNOTE="a b"\tGT\t0/1\t1/1\n'
    (tmp_path / "v.vcf").write_text("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tA\tB\n" + row * 300)
    ok(
        "tfscan",
        "variants",
        tmp_path / "v.vcf",
        "--genome",
        tmp_path / "g.fa",
        "--model",
        trained("tf"),
        "-o",
        tmp_path / "o.vcf.bgz",
    )
    text = gzip.decompress((tmp_path / "o.vcf.bgz").read_bytes()).decode()
    assert "INFO\tFORMAT\tA\tB\n" in text and len(rows(text)) == 300
    assert all(row[7].startswith('NOTE="a b";TFSCAN') and row[8:] == ["GT", "0/1", "1/1"] for row in rows(text))


def test_mutagenesis_takes_a_record_among_repeated_others(ok, trained, site, tmp_path):
    (tmp_path / "p.fa").write_text(fasta([("a", "ACGT"), ("a", "ACGT"), ("b", site[1480:1520])]))
    ok("tfscan", "mutagenesis", tmp_path / "p.fa", "--record", "b", "--model", trained("tf"), "-o", tmp_path)
    assert "".join(row["ref"] for row in table(tmp_path / "mutagenesis.tsv")) == site[1480:1520]
