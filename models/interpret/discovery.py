"""The motifs that a TF network has learned, by the CacPred paper's method, ranked by what they do to its scores."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import false_discovery_control
from torch import Tensor

from cisscan.models.motifs.seeding import similarity
from cisscan.models.networks.convolution import convolve
from cisscan.models.networks.network import Network, one_hot
from cisscan.scanner.core.dna import UNKNOWN, reverse_complement
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.fasta import read_records
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.motifs import Motif
from cisscan.scanner.formats.regions import read_regions
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.records import Records

MAX_EXAMPLES = 1000
EFFECT_EXAMPLES = 200
SEARCHED = 200
"""Sites are looked for in so many bases at the middle of each positive."""
STRONG = 0.5
"""A site counts if its activation is at least this share of the filter's highest."""
MIN_SITES = 10
DUPLICATE = 0.8
FAINT_BITS = 0.15
MATCHES = 5


@dataclass(frozen=True)
class Found:
    motif: Motif
    sites: int
    effect: float
    """The mean fall in the positives' logit when these sites are made unknown bases."""


@dataclass(frozen=True)
class Match:
    known: Motif
    p_value: float
    q_value: float
    reverse: bool


def bits(shares: np.ndarray) -> np.ndarray:
    """Return the information in each column of [length, 4]."""
    return 2 + (shares * np.log2(shares.clip(1e-9))).sum(1)


def positive_windows(peaks: StrPath | None, genome: StrPath | None, records: StrPath | None, span: int) -> np.ndarray:
    """Return [examples, span] around the summits of peaks, or the middles of records; a random sample of many."""
    source: Genome | Records
    if peaks and genome:
        source = Genome(genome)
        middles = read_regions(peaks, source.contigs).summits
    else:
        source = Records(list(read_records(records or "")))
        middles = source.spans.middles
    if len(middles) < MIN_SITES:
        raise InputError(f"{peaks or records}: holds {len(middles)} positives, and motifs need at least {MIN_SITES}")
    starts = np.random.default_rng(0).permutation(middles)[:MAX_EXAMPLES] - span // 2
    return source.read(Intervals(starts, starts + span)).reshape(-1, span)


def _best_sites(network: Network, bases: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each filter's strongest activation, its place and its strand, each [examples, filters]."""
    filters, biases = network.learned_filters()
    first = max((bases.shape[1] - SEARCHED) // 2, 0)
    both = torch.cat([filters, filters.flip(1, 2)]), biases.repeat(2)
    parts = [
        convolve(one_hot(part), *both).max(1) for part in torch.from_numpy(bases[:, first : first + SEARCHED]).split(64)
    ]
    values, places = (torch.cat([part[side] for part in parts]).view(len(bases), 2, -1) for side in (0, 1))
    strongest, strands = values.max(1)
    return strongest.numpy(), places.gather(1, strands[:, None])[:, 0].numpy() + first, strands.numpy().astype(bool)


def _logits(network: Network, bases: np.ndarray, rows: int, column: int) -> Tensor:
    tracks = torch.zeros(1, bases.shape[1] // network.geometry.bin, rows)
    return torch.cat(
        [network(part, tracks.expand(len(part), -1, -1))[:, column] for part in torch.from_numpy(bases).split(16)]
    )


@torch.no_grad()
def discover(network: Network, bases: np.ndarray, rows: int, column: int) -> list[Found]:
    """Return motifs from positive windows [examples, span], the most important first."""
    strengths, places, reverse = _best_sites(network, bases)
    length = network.learned_filters()[0].shape[2]
    patches, judged = sliding_window_view(bases, length, axis=1), bases[:EFFECT_EXAMPLES]
    before = _logits(network, judged, rows, column)
    found = []
    for index in range(strengths.shape[1]):
        own = np.flatnonzero(strengths[:, index] > max(STRONG * strengths[:, index].max(), 0))
        if len(own) < MIN_SITES:
            continue
        sites = patches[own, places[own, index]]
        sites = np.where(reverse[own, index, None], reverse_complement(sites), sites)
        counts = (sites[:, :, None] == np.arange(4)).sum(0) + 0.25
        shares = counts / counts.sum(1, keepdims=True)
        clear = np.flatnonzero(bits(shares) > FAINT_BITS + 4 / len(own))
        hit = own[own < len(judged)]
        if len(clear) < 4 or not len(hit):
            continue
        erased = judged[hit]
        erased[np.arange(len(hit))[:, None], places[hit, index, None] + np.arange(length)] = UNKNOWN
        effect = float((before[hit] - _logits(network, erased, rows, column)).sum()) / len(judged)
        found.append(Found(Motif("", "", shares[clear[0] : clear[-1] + 1]), len(own), effect))
    if not found:
        raise InputError(
            f"no filter has {MIN_SITES} strong sites in the {len(bases)} positives; give more, for this target"
        )
    return _merged(found)


def _merged(found: list[Found]) -> list[Found]:
    """Near-duplicates share their sites, so the one with the largest effect stands for them all."""
    kept: list[Found] = []
    for each in sorted(found, key=lambda each: -each.effect):
        if all(similarity(each.motif.shares.T, other.motif.shares.T) < DUPLICATE for other in kept):
            consensus = "".join("ACGT"[row.argmax()] if row.max() > 0.4 else "N" for row in each.motif.shares)
            kept.append(Found(Motif(f"motif_{len(kept) + 1}", consensus, each.motif.shares), each.sites, each.effect))
    return kept


def match(found: list[Found], database: list[Motif]) -> list[list[Match]]:
    """Return each motif's closest known ones by Tomtom, with Benjamini-Hochberg q-values over the database."""
    from memelite import tomtom

    p_values, *_, strands = tomtom(
        [each.motif.shares.T.copy() for each in found], [known.shares.T.copy() for known in database]
    )
    p_values = np.nan_to_num(np.asarray(p_values), nan=1).clip(0, 1)
    q_values = false_discovery_control(p_values, axis=1)
    return [
        [
            Match(database[index], float(p[index]), float(q[index]), bool(strand[index]))
            for index in np.argsort(p, kind="stable")[:MATCHES]
        ]
        for p, q, strand in zip(p_values, q_values, strands, strict=True)
    ]
