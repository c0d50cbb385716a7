"""Our bigWig reader and writer against two libraries that share no code with them."""

import numpy as np
import pybigtools
import pyBigWig
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cisscan.scanner.core.contigs import SPACING, Contigs
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.steps import Steps
from cisscan.scanner.formats import bigwig_writer
from cisscan.scanner.formats.regions import read_regions
from cisscan.scanner.formats.signal import open_bigwig
from cisscan.scanner.inputs.signals import Signal


def random_steps(rng, count):
    widths, gaps = rng.integers(1, 90, count), rng.integers(0, 60, count) * (rng.random(count) < 0.3)
    ends = np.cumsum(widths + gaps)
    return Intervals(ends - widths, ends), rng.normal(3, 2, count).astype(np.float32)


@given(st.integers(0, 999), st.sampled_from([1, 7, 16]))
def test_overlapping_steps_and_their_means_equal_brute_force(seed, size):
    rng, per_base = np.random.default_rng(seed), np.full(1400, -np.inf)
    starts = rng.integers(100, 900, rng.integers(30))
    spans, values = Intervals(starts, starts + rng.integers(0, 200, len(starts))), rng.normal(size=len(starts))
    for (start, end), value in zip(spans, values, strict=True):
        per_base[start:end] = np.maximum(per_base[start:end], value)
    firsts = rng.integers(1000, size=rng.integers(1, 4))
    pieces, per_base = (
        Intervals(firsts, firsts + size * rng.integers(1, 20, len(firsts))),
        np.nan_to_num(per_base, neginf=0),
    )
    expected = np.concatenate([per_base[start:end].reshape(-1, size).mean(1) for start, end in pieces])
    assert Steps.highest(spans, values.astype(np.float32)).means(pieces, size) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("kind", ["bedGraph", "variableStep", "fixedStep", "pybigtools"])
def test_reading_equals_pybigwig(tmp_path, kind):
    (spans, values), path = random_steps(np.random.default_rng(0), 30_000), str(tmp_path / "x.bw")
    starts, ends, values, length = spans.starts.tolist(), spans.ends.tolist(), values.tolist(), 2_000_000
    if kind == "pybigtools":
        pybigtools.open(path, "w").write({"b": length}, zip(["b"] * len(starts), starts, ends, values, strict=True))
    else:
        with pyBigWig.open(path, "w") as file:
            file.addHeader([("z", 50), ("b", length)])
            if kind == "bedGraph":
                file.addEntries(["b"] * len(starts), starts, ends=ends, values=values)
            else:
                file.addEntries(
                    "b",
                    *([starts] if kind == "variableStep" else [7]),
                    values=values,
                    span=1,
                    **({} if kind == "variableStep" else {"step": 3}),
                )
    signal = Signal(path, Contigs({"a": 5, "b": length}))
    expected = np.nan_to_num(pyBigWig.open(path).values("b", 5, 1_600_005, numpy=True)).reshape(-1, 16).mean(1)
    np.testing.assert_allclose(signal.means(Intervals.of(5, 1_600_005).shifted(SPACING), 16), expected, atol=1e-5)
    assert signal.has_contig.tolist() == [False, True]


def test_both_libraries_read_what_is_written(tmp_path, monkeypatch):
    for name, value in {"FAN": 4, "ITEMS": 32, "BATCH": 256}.items():
        monkeypatch.setattr(bigwig_writer, name, value)
    rng, path = np.random.default_rng(1), str(tmp_path / "x.bw")
    contigs = Contigs({f"c{number}": 200_000 for number in range(30)})
    written = {name: random_steps(rng, rng.integers(1, 2000)) for name in contigs.names[::2]}
    written["c0"] = Intervals.of(0, 32).shifted(np.arange(999) * 32), rng.random(999, np.float32)
    with open_bigwig(path, contigs) as add:
        for name, (spans, values) in written.items():
            add(spans.shifted(contigs.find(name) * SPACING), values)
    first, second = pyBigWig.open(path), pybigtools.open(path)
    assert first.chroms() == second.chroms() == dict.fromkeys(contigs.names, 200_000)
    for name, (spans, values) in written.items():
        expected = [(*span, value) for span, value in zip(spans, values.tolist(), strict=True)]
        assert list(first.intervals(name)) == list(second.records(name)) == expected
        assert first.stats(name, type="max") == pytest.approx([values.max()])
        for level in second.zooms():
            total = sum(summary["sum"] for _, _, summary in second.zoom_records(level, name))
            assert total == pytest.approx(values @ spans.lengths, rel=1e-4)
    assert first.header()["nBasesCovered"] == sum(spans.bases for spans, _ in written.values())


def test_bigbed_and_wig_read_as_the_bed_they_hold(tmp_path):
    contigs, rows = Contigs({"c": 5000}), [("c", 100 * at, 100 * at + 50, f"p{at}\t{at}\t+") for at in range(1, 9)]
    pybigtools.open(str(tmp_path / "x.bb"), "w").write({"c": 5000}, iter(rows))
    (tmp_path / "x.wig").write_text(
        "track type=wiggle_0\nfixedStep chrom=c start=101 step=100 span=50\n1\n2\n3\n"
        "variableStep chrom=c span=50\n401 4\n501 5\n601 6\nc 700 750 7\nc 800 850 8\n"
    )
    assert read_regions(tmp_path / "x.bb", contigs).names == [f"p{at}" for at in range(1, 9)]
    for name in ("x.bb", "x.wig"):
        found = Signal(tmp_path / name, contigs).means(Intervals.of(0, 900), 50)
        assert found.tolist() == [value for at in range(9) for value in (at, 0)]
