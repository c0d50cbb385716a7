"""Tell a vertebrate's genome or sequences from an insect's."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from cisscan.scanner.core.card import Taxon
from cisscan.scanner.core.contigs import contig_key
from cisscan.scanner.core.dna import UNKNOWN, gc_share
from cisscan.scanner.inputs.genome import Genome

_LENGTHS: dict[Taxon, dict[str, tuple[int, ...]]] = {
    "vertebrates": {
        "1": (248_956_422, 249_250_621, 248_387_328, 197_195_432, 195_471_971, 195_154_279),
        "19": (58_617_616, 59_128_983, 61_342_430, 61_431_566, 61_420_004),
        "20": (64_444_167, 63_025_520),
        "21": (46_709_983, 48_129_895),
        "22": (50_818_468, 51_304_566),
        "x": (156_040_895, 155_270_560, 171_031_299),
    },
    "insects": {
        "2l": (23_513_712, 23_011_544),
        "2r": (25_286_936, 21_146_708),
        "3l": (28_110_227, 24_543_557),
        "3r": (32_079_331, 27_905_053),
        "x": (23_542_271, 22_422_827),
    },
}
"""Chromosome lengths in hg38, hg19, T2T-CHM13, mm9, mm10 and mm39, and in dm6 and dm3."""
PIECE = 100
SAMPLE = 200_000
LEAST = 3000
"""Fewer bases outside GC-rich stretches decide nothing."""


def taxon_of_genome(genome: Genome) -> Taxon | None:
    """Recognise a common assembly by its contig lengths, or else judge a sample of its sequence."""
    contigs = genome.contigs
    for index in np.flatnonzero(contigs.lengths > 20_000_000).tolist():
        for taxon, lengths in _LENGTHS.items():
            if contigs.lengths[index] in lengths.get(contig_key(contigs.names[index]), ()):
                return taxon
    return taxon_of_sequence(genome.read(genome.sequenced.spread(100, SAMPLE // 100)))


def taxon_of_sequence(codes: np.ndarray) -> Taxon | None:
    """Judge sequence by its dinucleotides. Outside CpG islands, vertebrates lack CpG and insects do not.

    Random DNA has no lack of CpG either, but real DNA is also rich in AA and TT.
    """
    pieces = codes[: len(codes) // PIECE * PIECE].reshape(-1, PIECE)
    pieces = pieces[(gc_share(pieces) <= 0.55) & (pieces != UNKNOWN).all(1)]
    if pieces.size < LEAST:
        return None
    pairs = np.bincount((pieces[:, :-1] * 4 + pieces[:, 1:]).ravel(), minlength=16).reshape(4, 4) + 1
    ratios = pairs * pairs.sum() / np.outer(pairs.sum(1), pairs.sum(0))
    if ratios[1, 2] < 0.6:
        return "vertebrates"
    return "insects" if ratios[1, 2] > 0.7 and ratios[0, 0] + ratios[3, 3] > 2.16 else None


def taxon_of_records(
    records: Iterator[tuple[str, np.ndarray]],
) -> tuple[Taxon | None, Iterator[tuple[str, np.ndarray]]]:
    """Judge the first records, and return all of them again."""
    first, bases = [], 0
    while bases < SAMPLE and (record := next(records, None)):
        first.append(record)
        bases += int(np.count_nonzero(record[1] != UNKNOWN)) + 1
    codes = np.concatenate([np.zeros(0, np.uint8), *(codes[codes != UNKNOWN][:SAMPLE] for _, codes in first)])
    return taxon_of_sequence(codes), chain(first, records)
