import numpy as np
import pyBigWig
import pytest
from toys import rows, write_bigwig

from cisscan.scanner import InputError
from cisscan.scanner.core.card import Channel, TrackInputs
from cisscan.scanner.inputs.manifest import read_manifest
from cisscan.scanner.inputs.source import Source


@pytest.fixture
def listing(world, tmp_path):
    def write(*entries, extra=""):
        lines = "".join(f"  - {{name: {name}, path: {path}, assay: {rest}}}\n" for name, path, rest in entries)
        (tmp_path / "t.yaml").write_text(f"genome: {world.fasta}\n{extra}tracks:\n{lines}")
        return tmp_path / "t.yaml"

    return write


@pytest.fixture
def scores(ok, trained, listing):
    def scan(*entries, region="chr10:1-20000"):
        result = ok(
            "crmscan",
            "genome",
            "--tracks",
            listing(*entries),
            "--model",
            trained("crm"),
            "--region",
            region,
            "--format",
            "bedGraph",
        )
        scan.said = result.err
        return np.array([float(row[3]) for row in rows(result.out)])

    return scan


def test_scale_order_case_and_contig_style_do_not_matter(world, tmp_path, scores):
    a, b = world.folder / "open.bw", world.folder / "mark.bw"
    expected = scores(("a", a, "atac"), ("b", b, "H3K27ac"))
    assert np.array_equal(scores(("b", b, "h3k27AC"), ("a", a, "ATAC-seq")), expected)
    other = write_bigwig(
        tmp_path / "x.bw",
        {c.replace("chrM", "MT").removeprefix("chr"): 100 * v for c, v in world.tracks["open"].items()},
    )
    assert scores(("a", other, "atac"), ("b", b, "H3K27ac")) == pytest.approx(expected, abs=1e-5)
    assert scores.said.count("is taken as") == 1
    assert np.abs(scores(("b", b, "H3K27ac")) - expected).max() > 0.05


def test_peaks_and_bedgraph_equal_their_bigwig(world, tmp_path, scores):
    values = {name: np.zeros(len(bases)) for name, bases in world.genome.items()}
    for name, at in world.sites:
        values[name][at - 80 : at + 120] = 5
    (tmp_path / "p.bg").write_text("".join(f"{name}\t{at - 80}\t{at + 120}\t5\n" for name, at in world.sites))
    expected = scores(("a", write_bigwig(tmp_path / "p.bw", values), "atac"))
    for path in (world.peaks, tmp_path / "p.bg"):
        assert scores(("a", path, "atac")) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, -7.0, 3e38, "zeros", "gaps"])
def test_odd_values_give_finite_scores(world, tmp_path, scores, odd):
    values = {name: each * (odd != "zeros") for name, each in world.tracks["open"].items()}
    if odd == "gaps":
        with pyBigWig.open(str(tmp_path / "x.bw"), "w") as file:
            file.addHeader([("chr10", 60_001)])
            file.addEntries(["chr10"], [500], ends=[900], values=[2.0])
    else:
        values["chr10"][1000:3000] = 0 if odd == "zeros" else odd
        write_bigwig(tmp_path / "x.bw", values)
    assert np.isfinite(scores(("a", tmp_path / "x.bw", "atac"))).all()


def test_a_track_is_absent_from_contigs_that_it_lacks(world, tmp_path, scores):
    partial = write_bigwig(tmp_path / "x.bw", {"chr2": world.tracks["open"]["chr2"], "other": np.ones(10)})
    mark = ("b", world.folder / "mark.bw", "H3K27ac")
    expected = scores(mark)
    assert np.array_equal(scores(("a", partial, "atac"), mark), expected)
    assert "1 track(s) lack some of 3 contig(s)" in scores.said


def test_unknown_assays_are_reported(world, scores):
    scores(("a", world.folder / "open.bw", "atacc"))
    assert "not using track 'a'" in scores.said and "did you mean 'atac'" in scores.said


def test_named_channels_are_log_ratios_scaled_to_their_range(world, listing):
    path = listing(("a", world.folder / "open.bw", f"x, control: {world.folder / 'noise.bw'}"))
    with Source(read_manifest(path), TrackInputs("name", (Channel("x", "a", -1.0, 2.0),)), 1) as source:
        found = source.read_tracks(source.contigs.parse("chr10"))[0]
    chip, control = (
        np.log1p(world.tracks[n]["chr10"] / np.concatenate([*world.tracks[n].values()]).mean())
        for n in ("open", "noise")
    )
    assert found == pytest.approx(((chip - control + 1) / 3).clip(0, 1), abs=0.002)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"chr10": np.ones(500)}, ["assembly mismatch", "500", "60,001"]),
        ({"x": np.ones(5)}, ["no contig in common"]),
        (b"BAM\1....", ["BAM", "bamCoverage"]),
        (100, ["truncated"]),
        (-10, ["truncated"]),
        (b"<html>", ["HTML"]),
    ],
)
def test_bad_tracks_are_refused(cli, world, tmp_path, listing, capfd, content, words):
    path = tmp_path / "x.bw"
    if isinstance(content, dict):
        write_bigwig(path, content)
    else:
        path.write_bytes(content if isinstance(content, bytes) else (world.folder / "open.bw").read_bytes()[:content])
    cli("crmscan", "genome", "--tracks", listing(("a", path, "atac")), "-o", tmp_path / "o.bed").refused("x.bw", *words)
    assert not capfd.readouterr().err
    assert not list(tmp_path.glob("*o.bed*"))


def test_a_model_by_name_needs_its_tracks(cli, world, trained, listing):
    path = listing(("opn", world.folder / "open.bw", "atac"))
    cli("crmscan", "genome", "--tracks", path, "--model", trained("mlp")).refused("mark, noise, open")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("genome: g.fa\ntrack: []", "unknown key 'track'; did you mean 'tracks'"),
        ("genome: g.fa\ntracks: [{name: a, pth: a.bw, assay: x}]", r"track 1 \('a'\).*did you mean 'path'"),
        ("genome: g.fa\ntracks: [{name: a, path: aa.bw, assay: x}]", "no such file.*did you mean 'a.bw'"),
        ("genome: g.fa\ntracks: [{name: a, path: a.bw}]", "add the key `assay`"),
        (
            "genome: g.fa\ntracks: [{name: a, path: a.bw, assay: x}, {name: A, path: a.bw, assay: x}]",
            "track 2.*earlier",
        ),
        ("genome: g.fa\ngenome: g.fa", "twice"),
        ("genome: g.fa\ntracks:\n\t- a", "line 3.*spaces"),
        ("genome: https://example.org/g.fa", "download"),
        ("genome: " + "[" * 5000, "nested"),
        ("#" * 2_000_000, "limit"),
        ("genome: g.fa\ntracks: [" + "a," * 1001 + "]", "at most"),
        ("", "key: value"),
    ],
    ids=lambda text: text[-16:],
)
def test_manifest_errors(tmp_path, text, words):
    for name, content in {"g.fa": "", "a.bw": "", "t.yaml": text}.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=words):
        read_manifest(tmp_path / "t.yaml")


def test_manifest_paths_and_names(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "sub").mkdir()
    (tmp_path / "g.fa").touch()
    (tmp_path / "sub/a.bw").touch()
    text = "genome: ~/g.fa\r\nmodel: fly-crm\r\nexclude:\r\ntracks:\r\n- {name: 007, path: a.bw, assay: no}\r\n"
    (tmp_path / "sub/t.yaml").write_bytes(text.encode("utf-8-sig"))
    manifest = read_manifest(tmp_path / "sub/t.yaml")
    assert manifest.files == [str(tmp_path / "g.fa"), str(tmp_path / "sub/a.bw")]
    assert (manifest.model, manifest.tracks[0].name, manifest.tracks[0].assay) == ("fly-crm", "007", "no")
