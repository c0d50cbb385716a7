"""Whether calls can be trusted: false-positive rates, shuffled DNA, shifts, scrambled matches and nearby indels."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, print_table
from panels import FLY_PEAKS

from cisscan.scanner import Choice, Inputs, Options, load_model, scan_genome, score_sequences, score_variants
from cisscan.scanner.core.dna import decode
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.core.probability import logit
from cisscan.scanner.core.shuffle import shuffle_dinucleotides
from cisscan.scanner.engine.windows import WindowInputs, tile
from cisscan.scanner.formats.regions import read_regions
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.manifest import read_manifest
from cisscan.scanner.inputs.regions import select
from cisscan.scanner.tasks.inputs import open_scan

FLY_TEST = "chr2R:4,200,001-16,000,000"


def rates(
    bench: Bench, inputs: Inputs, model: str, region: str, peaks: Callable[[str], list[Path]], fpr: float
) -> dict[str, list[float]]:
    """Return each target's rate of passing background windows over the rate asked: in all, GC-poor and GC-rich ones.

    GC-poor and GC-rich are the lowest and highest third of the windows.
    """
    with open_scan(inputs, Options(model), Choice(fpr=fpr)) as (scan, source):

        def work(pieces: Intervals) -> tuple[np.ndarray, ...]:
            middles = tile(pieces, 32)[0].middles
            windows = WindowInputs.read(scan.card, source, middles)
            passing = (
                windows.score(scan.model) >= scan.significance.thresholds[windows.strata()]
            ) & ~windows.are_repeats()[:, None]
            return middles, windows.composition()[:, 0], passing

        parts = zip(*ordered_map(work, scan.plan(select(source, region)), source.threads), strict=True)
        (middles, gc, passing), figures = map(np.concatenate, parts), {}
        low, high = np.quantile(gc, [1 / 3, 2 / 3])
        for column, name in enumerate(scan.card.names):
            if paths := peaks(name):
                bound = Intervals.join(*(read_regions(path, source.contigs).spans for path in paths))
                free = bound.widened(128).merged().index_of(middles) < 0
                figures[name] = [
                    float(passing[free & own, column].mean() / fpr) for own in (True, gc <= low, gc > high)
                ]
    return figures


def crm_rates(bench: Bench, names: tuple[str, ...] | None, dense: bool = False) -> list[float]:
    path = bench.dense_tracks(10, names or ()) if dense else bench.fly_tracks
    files = [(each.assay, each.path) for each in read_manifest(path).tracks if names is None or each.name in names]
    return rates(
        bench,
        Inputs(bench.fly, track_files=files),
        "fly-crm",
        FLY_TEST,
        lambda _: [bench.data / "fly/crms/redfly2020.bed.gz"],
        0.01,
    )["CRM"]


def sequence_of(genome: Path, region: str) -> np.ndarray:
    opened = Genome(genome)
    return opened.read(opened.contigs.parse(region).within(opened.sequenced))


def calls_on(bench: Bench, model: str, codes: np.ndarray) -> Any:
    (bench.work / "locus.fa").write_text(f">c\n{decode(codes)}\n")
    return scan_genome(Inputs(bench.work / "locus.fa"), Options(model), choice=Choice(each_target=True)).calls


def shuffled(bench: Bench) -> list[int]:
    blocks, rng = (
        sequence_of(bench.fly, "chr2R:6,000,001-12,100,000")[:6_000_000].reshape(-1, 1000),
        np.random.default_rng(0),
    )
    return [
        len(calls_on(bench, "fly-crm", each.ravel()))
        for each in (blocks, rng.permuted(blocks, axis=1), shuffle_dinucleotides(blocks, rng))
    ]


def sites(bench: Bench, model: str, genome: Path, region: str) -> dict[str, Any]:
    """Measure default calls: how many survive a shift, and for each TF how many need their own match."""
    codes, rng, loaded = sequence_of(genome, region), np.random.default_rng(0), load_model(model)
    calls, kept, direct = calls_on(bench, model, codes), [], {}
    early = {(call.start, call.target, call.strand) for call in calls if 1000 < call.start < 3_000_000}
    for shift in (1, 7, 16):
        moved = calls_on(bench, model, codes[shift:3_001_000])
        kept.append(len(early & {(call.start + shift, call.target, call.strand) for call in moved}) / len(early))
    for name, group in groupby(sorted(calls, key=lambda call: call.target), lambda call: call.target):
        own = [call for call in group if 300 < call.start < len(codes) - 300][:200]
        both = np.array([[codes[call.summit - 300 : call.summit + 300]] * 2 for call in own])
        for call, pair in zip(own, both, strict=True):
            rng.shuffle(pair[1, call.start - call.summit + 300 : call.end - call.summit + 300])
        if len(own) >= 20:
            logits = logit(
                np.asarray(score_sequences(loaded, map(decode, both.reshape(-1, 600)), targets=name, centered=True))
            )
            direct[name] = float(np.mean(logits[::2] - logits[1::2] >= np.log(2)))
    return {
        "calls per Mb": len(calls) / len(codes) * 1e6,
        "kept": min(kept),
        "direct": direct,
        "indels": indels(bench, model, codes, calls),
    }


def indels(bench: Bench, model: str, codes: np.ndarray, calls: Any) -> list[float]:
    """Return the share of indels of up to 20 bases, 30 to 80 from a call, that move its TF's score by under 0.05.

    The second share is of those that also keep 30 bases from the TF's other calls.
    """
    (bench.work / "locus.fa").write_text(f">c\n{decode(codes)}\n")
    rng, rows, apart = np.random.default_rng(0), [], []
    starts, ends, names = (np.array([getattr(call, key) for call in calls]) for key in ("start", "end", "target"))
    chosen = [calls[at] for at in rng.choice(len(calls), 2000) if 300 < calls[at].start < len(codes) - 300]
    for call in chosen:
        size, gap = int(rng.integers(1, 21)), int(rng.integers(30, 81))
        at = call.end + gap if rng.random() < 0.5 else call.start - gap - size
        alleles = (
            (codes[at - 1 : at + size], codes[at - 1 : at])
            if rng.random() < 0.5
            else (codes[at - 1 : at], np.r_[codes[at - 1], rng.integers(4, size=size)])
        )
        rows.append(f"c\t{at}\t.\t{decode(alleles[0])}\t{decode(alleles[1])}\n")
        near = (starts < at + len(alleles[0]) - 1 + 30) & (ends > at - 30)
        apart.append(call.target not in names[near])
    (bench.work / "indels.vcf").write_text("".join(rows))
    table = score_variants(bench.work / "indels.vcf", Inputs(bench.work / "locus.fa"), Options(model)).to_pandas()
    steady = np.array([abs(table[f"{call.target}_diff"][at]) < 0.05 for at, call in enumerate(chosen)])
    return [float(steady.mean()), float(steady[apart].mean())]


def main() -> None:
    bench = Bench.from_arguments(__doc__)
    panels = {
        "human-tf": (
            bench.human,
            "chrX:1-70,000,000",
            lambda name: sorted((bench.data / "human").glob(f"*_peaks/{name}_*Peak.gz")),
            "chrX:3,000,001-58,000,000",
        ),
        "fly-tf": (
            bench.fly,
            "chr2R",
            lambda name: sorted((bench.data / "fly/tf_peaks").glob(FLY_PEAKS[name])),
            FLY_TEST,
        ),
    }
    for model, (genome, region, peaks, part) in panels.items():
        if figures := bench.result(f"fpr-{model}", partial(rates, bench, Inputs(genome), model, region, peaks, 1e-3)):
            ratios = np.array(list(figures.values()))
            rows = [
                ["median", *np.median(ratios, axis=0)],
                ["within 1.5 times", *np.mean(np.abs(np.log(ratios + 1e-9)) <= np.log(1.5), axis=0)],
            ]
            print_table([f"{model}, {len(ratios)} targets at --fpr 0.001", "all", "GC-poor", "GC-rich"], rows)
        if figures := bench.result(f"sites-{model}", partial(sites, bench, model, genome, part)):
            direct = np.array(list(figures["direct"].values()))
            header = [
                model,
                "calls per Mb",
                "survive a shift",
                "TFs judged",
                "median direct",
                "TFs at 80%",
                "indels under 0.05",
                "away from other calls",
            ]
            print_table(
                header,
                [
                    [
                        "",
                        figures["calls per Mb"],
                        figures["kept"],
                        len(direct),
                        np.median(direct),
                        np.mean(direct >= 0.8),
                        *figures["indels"],
                    ]
                ],
            )
    two = "S2_ATAC", "S2_H3K27ac"
    choices = {
        "all": (None,),
        "none": ((),),
        "one": (two[:1],),
        "embryo": (("embryo_2-4h_ATAC",),),
        "two": (two,),
        "two-dense": (two, True),
        "all-dense": (None, True),
    }
    rows = [
        [name, *(bench.result(f"fpr-crm-{name}", partial(crm_rates, bench, *given)) or ())]
        for name, given in choices.items()
    ]
    print_table(["fly-crm at --fpr 0.01, tracks", "all", "GC-poor", "GC-rich"], rows)
    print_table(
        ["CRM calls in 6 Mb: real", "shuffled", "by dinucleotides"],
        [bench.result("shuffled", partial(shuffled, bench)) or []],
    )


if __name__ == "__main__":
    main()
