"""Coverage from reads, against counting them one by one."""

import numpy as np
import pysam
import pytest
from toys import fasta

from cisscan.scanner.core.contigs import Contigs
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.formats import reads
from cisscan.scanner.inputs import coverage
from cisscan.scanner.inputs.signals import Signal

LENGTHS = {"z": 9600, "a": 20_000}


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(coverage, "TILE", 4096)
    monkeypatch.setattr(reads, "BATCH", 100)


def fragments(seed):
    rng = np.random.default_rng(seed)
    starts = {name: rng.choice(length - 800, 150, replace=False).tolist() for name, length in LENGTHS.items()}
    return [(name, start, start + int(rng.integers(60, 800))) for name in starts for start in starts[name]]


def write_alignments(path, rows, reference=None):
    header = {"HD": {"VN": "1.6"}, "SQ": [{"SN": name, "LN": length} for name, length in LENGTHS.items()]}
    mode = {".bam": "wb", ".cram": "wc", ".sam": "w"}[path.suffix]
    with pysam.AlignmentFile(path, mode, header=header, reference_filename=reference) as file:
        for number, (name, start, flag, quality, size) in enumerate(rows):
            mate = start + 1 + size - 50 * np.sign(size)
            line = f"r{number}\t{flag}\t{name}\t{start + 1}\t{quality}\t50M\t=\t{mate}\t{size}\t{'A' * 50}\t*"
            file.write(pysam.AlignedSegment.fromstring(line, file.header))
    return path


def found(path, style):
    contigs = Contigs(LENGTHS)
    signal = Signal(path, contigs, style)
    return {name: signal.means(contigs.parse(name), 16).tolist() for name in LENGTHS}


def counted(intervals):
    return {
        name: [sum(c == name and a < at + 16 and b > at for c, a, b in intervals) for at in range(0, length, 16)]
        for name, length in LENGTHS.items()
    }


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["x.bam", "x.cram", "x.sam", "x.bedpe"])
def test_pairs_give_cut_sites_or_fragments_without_duplicates_or_poor_reads(tmp_path, name, seed):
    pairs, path = fragments(seed), tmp_path / name
    if name == "x.bedpe":
        path.write_text("".join(f"{c}\t{a}\t{a + 50}\t{c}\t{b - 50}\t{b}\n" for c, a, b in pairs * 2))
    else:
        rows = [row for c, a, b in pairs * 2 for row in ((c, a, 99, 60, b - a), (c, b - 50, 147, 60, a - b))]
        rows += [
            ("a", 5000, flag, quality, 90) for flag, quality in ((99, 3), (99 + 1024, 60), (99 + 256, 60), (97, 60))
        ]
        (tmp_path / "g.fa").write_text(fasta({contig: "C" * length for contig, length in LENGTHS.items()}))
        write_alignments(path, rows, str(tmp_path / "g.fa"))
        # Coverage needs no bases, so a CRAM is read without its reference.
        (tmp_path / "g.fa").unlink()
    assert found(path, "fragments") == counted(pairs)
    assert found(path, "cut sites") == counted([(c, at - 50, at + 50) for c, a, b in pairs for at in (a, b - 1)])


def test_single_reads_and_tagalign_are_extended(tmp_path):
    tags = [(name, start, end % 2) for name, start, end in fragments(2)]
    bam = write_alignments(tmp_path / "x.bam", [(name, start, 16 * minus, 60, 0) for name, start, minus in tags])
    (tmp_path / "tags").write_text("".join(f"{c}\t{a}\t{a + 50}\tN\t1000\t{'+-'[minus]}\n" for c, a, minus in tags))
    expected = counted([(c, a - 150, a + 50) if minus else (c, a, a + 200) for c, a, minus in tags])
    assert found(bam, "fragments") == found(tmp_path / "tags", "fragments") == expected


def test_each_cells_fragment_counts(tmp_path):
    rows = [("a", 1000, 1300), ("a", 1000, 1300), ("a", 19_000, 20_000), ("z", 9000, 9600)]
    (tmp_path / "f").write_text(
        "".join(f"{c}\t{a}\t{b}\tAAACGAAAGACTCGG{'ACGT'[at]}-1\t7\n" for at, (c, a, b) in enumerate(rows))
    )
    assert found(tmp_path / "f", "fragments") == counted(rows)


def test_a_cut_bam_is_refused(tmp_path):
    path = write_alignments(tmp_path / "x.bam", [(name, start, 0, 60, 0) for name, start, _ in fragments(3)])
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        found(path, "fragments")
