import resource
from functools import partial

import numpy as np
import pyBigWig
import pytest
from toys import fasta, rows, write_bigwig

from cisscan.scanner import InputError
from cisscan.scanner.core.card import Channel, Scaling, TrackInputs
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


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, -7.0, 3e38, "gaps"])
def test_odd_values_give_finite_scores(world, tmp_path, scores, odd):
    values = {name: each.copy() for name, each in world.tracks["open"].items()}
    if odd == "gaps":
        with pyBigWig.open(str(tmp_path / "x.bw"), "w") as file:
            file.addHeader([("chr10", 60_001)])
            file.addEntries(["chr10"], [500], ends=[900], values=[2.0])
    else:
        values["chr10"][1000:3000] = odd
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
    with Source(
        read_manifest(path), TrackInputs("name", (Channel("x", "a", -1.0, 2.0),), Scaling(unit_share=0)), 1
    ) as source:
        found = source.track_set.read(source.contigs.parse("chr10"))[0]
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
        (b"BAM\1....", ["BAM"]),
        ({"chr10": np.zeros(60_001)}, ["no positive signal"]),
        ({"chr10": -np.ones(60_001)}, ["no positive signal", "minus strand"]),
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


def scaled(tmp_path, genome, values, extra=""):
    """A one-track model's row on contig `c`, from values in 100-base steps."""
    (tmp_path / "g.fa").write_text(fasta({name: "ACGT" * (length // 4) for name, length in genome.items()}))
    with pyBigWig.open(str(tmp_path / "x.bw"), "w") as file:
        file.addHeader([(name, 100 * len(each)) for name, each in values.items()])
        for name, each in values.items():
            file.addEntries(name, 0, values=np.asarray(each, float), span=100, step=100)
    (tmp_path / "t.yaml").write_text(f"genome: g.fa\n{extra}tracks: [{{name: a, path: x.bw, assay: atac}}]")
    with Source(read_manifest(tmp_path / "t.yaml"), TrackInputs("assay", (Channel("atac"),)), 100) as source:
        return source.track_set.read(source.contigs.parse("c"))[0]


@pytest.fixture
def depths():
    rng = np.random.default_rng(0)
    return rng.gamma(8, 1, 10_000) * np.where(np.arange(10_000) % 100 < 5, 8, 1)


def test_a_scale_comes_from_the_track_and_not_from_the_genome(tmp_path, depths):
    values = {"c": depths[:2000], "d": 2 * depths}
    assert np.array_equal(
        scaled(tmp_path, {"c": 200_000}, values), scaled(tmp_path, {"c": 200_000, "d": 1_000_000, "e": 9000}, values)
    )


@pytest.mark.parametrize("factor", [0.01, 100])
def test_one_lone_peak_is_scaled_too(tmp_path, factor):
    values = np.zeros(30_000)
    values[12_345:12_350] = 7 * factor
    assert scaled(tmp_path, {"c": 3_000_000}, {"c": values}) == pytest.approx(np.sign(values), abs=1e-5)


@pytest.mark.parametrize(("extra", "tolerance"), [("exclude: x.bed\n", 0.01), ("", 0.03)])
def test_a_pile_up_does_not_flatten_the_track(tmp_path, depths, extra, tolerance):
    (tmp_path / "x.bed").write_text("c\t895000\t925000\n")
    expected = scaled(tmp_path, {"c": 1_000_000}, {"c": depths}, extra)[:8000]
    depths[9000:9190] = 2400
    assert scaled(tmp_path, {"c": 1_000_000}, {"c": depths}, extra)[:8000] == pytest.approx(expected, abs=tolerance)


def test_an_excluded_stretch_counts_on_a_contig_that_the_genome_lacks(tmp_path, depths):
    (tmp_path / "x.bed").write_text("c\t0\t1\nchrMT\t0\t100000\n")
    expected = scaled(tmp_path, {"c": 1_000_000}, {"c": depths})
    found = scaled(tmp_path, {"c": 1_000_000}, {"c": depths, "M": np.full(1000, 300)}, "exclude: x.bed\n")
    assert found == pytest.approx(expected, abs=1e-3)


def test_the_scale_moves_smoothly_as_zeros_grow(tmp_path, depths):
    is_peak, order = depths > 40, np.random.default_rng(1).random(len(depths))
    rows = [
        scaled(tmp_path, {"c": 1_000_000}, {"c": depths * (is_peak | (order > share))})
        for share in (0.2, 0.24, 0.28, 0.32)
    ]
    assert np.abs(np.diff(rows, axis=0))[:, is_peak].max() < 0.02


def test_a_peak_file_is_absent_where_its_bigwig_is_and_summits_count_as_peaks(world, tmp_path, scores):
    for name, reach in (("peaks", 150), ("summits", 0)):
        own = [at for contig, at in world.sites if contig == "chr2"]
        (tmp_path / name).write_text("".join(f"chr2\t{at - reach}\t{at + reach + 1}\tp\t5\n" for at in own))
    assert np.array_equal(scores(("a", tmp_path / "peaks", "atac")), scores())
    peaks, summits = (scores(("a", tmp_path / name, "atac"), region="chr2:1-9000") for name in ("peaks", "summits"))
    assert np.array_equal(peaks, summits)


def test_another_mitochondrion_and_an_overhang_are_near_misses(world, tmp_path, scores):
    values = world.tracks["open"] | {"chrM": np.ones(3998)}
    assert len(scores(("a", write_bigwig(tmp_path / "x.bw", values), "atac"))) and "3,998" in scores.said
    (tmp_path / "x.bg").write_text("chr10\t0\t500\t2\nchr10\t59990\t60040\t3\nchr10\t60040\t60070\t1\n")
    assert len(scores(("a", tmp_path / "x.bg", "atac")))


def test_tracks_hold_no_file_handles(spawn, world, listing):
    path = listing(
        *((f"t{at}", world.folder / "open.bw", f"atac, control: {world.folder}/noise.bw") for at in range(40))
    )
    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (40, 40))
    process = spawn("crmscan", "genome", "--tracks", path, "--region", "chrM", preexec_fn=limit)
    assert "using 40" in process.communicate()[1] and process.returncode == 0
