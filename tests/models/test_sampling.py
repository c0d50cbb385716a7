import numpy as np
import pytest

from cisscan.models.data import negatives
from cisscan.models.training.checkpoint import network_of
from cisscan.models.training.job import Job
from cisscan.models.training.mining import mine
from cisscan.models.training.request import Request
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.genes import Genes
from cisscan.scanner.inputs.regions import select
from cisscan.scanner.model.file import read_model
from cisscan.scanner.tasks.inputs import Inputs

NONE = np.zeros(0, np.int64)


@pytest.mark.parametrize("split", ["blocks", "chromosome", "random", "gene"])
@pytest.mark.parametrize("task", ["tf", "crm"])
def test_no_training_example_touches_held_out_or_excluded_bases(world, tmp_path, split, task):
    (tmp_path / "x.bed").write_text("chr2\t50000\t60000\n")
    (tmp_path / "genes.bed").write_text("".join(f"chr2\t{at}\t{at + 6000}\tg\n" for at in range(0, 190_000, 9000)))
    labels = {"peaks": (str(world.peaks),)} if task == "tf" else {"crms": str(world.crms)}
    (tmp_path / "t.yaml").write_text(f"genome: {world.fasta}\nexclude: x.bed\n")
    request = Request(
        task,
        Inputs(tracks=tmp_path / "t.yaml"),
        split=split,
        genes=str(tmp_path / "genes.bed") if task == "crm" or split == "gene" else None,
        regions=("chr2:1-180000", "chr10"),
        **labels,
    )
    with Job(request) as job:
        rng, half = np.random.default_rng(0), job.card.geometry.span // 2 + 16
        training, held_out = (part.draw(rng, NONE).widened(half).merged() for part in job.parts)
        assert len(held_out) and not training.overlaps(held_out).any()
        assert not Intervals.join(training, held_out).without(select(job.source, request.regions)).bases


def test_cacpred_negatives_match_gc_and_overlap_no_peak(world):
    with Job(Request("tf", Inputs(world.fasta), arch="cacpred", peaks=(str(world.peaks),))) as job:
        part, truth = job.parts[0], job.data.truths[0]
        middles = part.draw(np.random.default_rng(0), NONE).middles
        bound = truth.positive.index_of(middles) >= 0
        windows = Intervals(middles - 500, middles + 501)[~bound]
        assert bound.mean() == 0.5 and not windows.overlaps(truth.sites.widened(80)).any()
        positives, others = (np.sort(part.store.gc(each, 1001)) for each in (middles[bound], middles[~bound]))
        assert np.median(np.abs(positives - others)) < 0.01


def test_hard_negatives_are_the_unbound_motifs_of_the_training_part(world, trained, tmp_path):
    rows = world.peaks.read_text().splitlines(True)
    (tmp_path / "half.narrowPeak").write_text("".join(rows[::2]))
    with Job(Request("tf", Inputs(world.fasta), peaks=(str(tmp_path / "half.narrowPeak"),))) as job:
        part, rng = job.parts[0], np.random.default_rng(0)
        network = network_of(read_model(trained("tf")))
        hard = mine(network, job.loader, part.allowed, rng)
        unbound = Intervals.join(*(job.source.contigs.parse(f"{c}:{at}-{at}") for c, at in world.sites[1::2]))
        decoys = unbound.widened(100).merged().within(part.allowed)
        assert (part.allowed.index_of(hard) >= 0).all()
        assert np.mean(decoys.index_of(hard) >= 0) > 5 * decoys.bases / part.allowed.bases
        assert decoys.overlaps(Intervals(hard, hard + 1)).mean() > 0.7
        assert np.isin(hard, part.draw(rng, hard).middles).all()


def test_gc_matching_follows_a_skewed_target():
    rng = np.random.default_rng(0)
    offered, wanted = rng.normal(0.4, 0.08, 20_000), rng.normal(0.55, 0.02, 200)
    assert np.abs(offered[negatives.gc_matched(wanted, offered, rng)] - wanted).max() < 0.02


def test_the_five_rules():
    genes = Genes(
        ["g"],
        Intervals.of(3000, 4080),
        Intervals.of([3000, 3080 + 400], [3080, 4080]),
        Intervals.of(3080, 3480),
        np.array([3000]),
    )
    allowed = negatives.away_from_gene_signals(genes, Intervals.of(0, 9000))
    assert list(allowed) == [(0, 2000), (3006, 3074), (3230, 3330), (3630, 3930), (5080, 9000)]
    lengths = np.arange(50, 3000, 20)
    drawn = negatives.length_matched(allowed, lengths, np.random.default_rng(0))
    assert np.array_equal(drawn.lengths, lengths) and drawn.within(allowed).bases == drawn.bases
