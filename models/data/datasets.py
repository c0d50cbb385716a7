"""Labelled data for training: each epoch's examples, and the held-out ones that judge them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from cisscan.models.data import negatives, splits
from cisscan.models.data.labels import Truth
from cisscan.models.data.store import Store
from cisscan.models.networks.network import Recipe
from cisscan.scanner.core.card import Geometry, Task
from cisscan.scanner.core.dna import UNKNOWN
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.fasta import place_of
from cisscan.scanner.formats.genes import Genes
from cisscan.scanner.inputs.records import Records
from cisscan.scanner.inputs.source import Source

MIN_SITES = 20
MAX_BACKGROUND = 64_000_000
MAX_TRACK_VALUES = 1 << 30
SHIFT = 16
"""How far an example may be moved, each way, from where it was drawn."""


class Part(Protocol):
    """The training or the held-out side of a data set."""

    store: Store
    truths: Sequence[Truth]
    region: Intervals
    sites: Intervals
    allowed: Intervals
    """Where in a genome the middle of a negative may lie. It is empty for records."""

    def draw(self, rng: np.random.Generator, hard: np.ndarray) -> Intervals:
        """Return one epoch's examples in random order. Some of the negatives are centred on the `hard` positions."""

    def sample(self, rng: np.random.Generator) -> Intervals:
        """Return a fixed set of examples to measure by: every positive once, and negatives."""


class Dataset(Protocol):
    store: Store
    truths: Sequence[Truth]

    def parts(self, fold: int, folds: int, within: Part | None = None) -> tuple[Part, Part]:
        """Return the training and held-out parts, with one fold of the data, or of a part, held out."""


def reach_of(geometry: Geometry) -> int:
    """Return the bases that one example can touch."""
    return geometry.span + 2 * SHIFT


def _cycle(count: int, wanted: int, rng: np.random.Generator) -> np.ndarray:
    """Return random indices, each drawn as often as the others."""
    return np.concatenate([rng.permutation(count) for _ in range(-(-wanted // count))])[:wanted]


def _around(middles: np.ndarray) -> Intervals:
    return Intervals(middles, middles + 1)


def _mixed(rng: np.random.Generator, *groups: Intervals) -> Intervals:
    examples = Intervals.join(*groups)
    return examples[rng.permutation(len(examples))]


def require_sites(count: int, name: str, where: str) -> None:
    if count < MIN_SITES:
        raise InputError(f"too few examples for {name}: {count} {where}, and training needs at least {MIN_SITES}")


@dataclass
class GenomePart:
    data: "GenomeData"
    store: Store
    truths: Sequence[Truth]
    region: Intervals
    sites: Intervals
    allowed: Intervals

    @cached_property
    def _fixed(self) -> Intervals:
        return self._negatives(self.sites, np.random.default_rng(self.data.seed), 1.0)

    @cached_property
    def _pool(self) -> tuple[np.ndarray, np.ndarray]:
        middles = negatives.uniform(self.allowed, 100_000, np.random.default_rng(self.data.seed))
        return middles, self.store.gc(middles, self.data.geometry.window)

    def _negatives(self, positives: Intervals, rng: np.random.Generator, matched_share: float) -> Intervals:
        if self.data.task == "crm":
            if self.data.recipe.fresh_negatives:
                return _around(negatives.uniform(self.allowed, len(positives), rng))
            return negatives.length_matched(self.allowed, positives.lengths, rng)
        matched = positives.middles[: round(len(positives) * matched_share)]
        pool, offered = self._pool
        chosen = pool[negatives.gc_matched(self.store.gc(matched, self.data.geometry.window), offered, rng)]
        return _around(np.r_[chosen, negatives.uniform(self.allowed, len(positives) - len(matched), rng)])

    def draw(self, rng: np.random.Generator, hard: np.ndarray) -> Intervals:
        recipe = self.data.recipe
        count = recipe.positives(len(self.sites))
        if not recipe.fresh_negatives:
            return _mixed(rng, *(each[_cycle(len(each), count, rng)] for each in (self.sites, self._fixed)))
        # The active part of a long CRM is unknown, so a window from it is a less certain example.
        chances = np.minimum(self.data.geometry.window / self.sites.lengths, 1)
        if chances.min() == 1:
            positives = self.sites[_cycle(len(chances), count, rng)]
        else:
            positives = self.sites[rng.choice(len(chances), count, p=chances / chances.sum())]
        wanted = round(count * recipe.negative_ratio)
        hard = rng.permutation(hard)[: round(wanted * recipe.hard_share)]
        like = positives[np.arange(wanted - len(hard)) % count]
        return _mixed(rng, positives, _around(hard), self._negatives(like, rng, recipe.matched_share))

    def sample(self, rng: np.random.Generator) -> Intervals:
        sites = self.sites[rng.permutation(len(self.sites))[:4000]]
        if not self.data.recipe.fresh_negatives or self.data.task == "crm":
            return Intervals.join(sites, self._negatives(sites, rng, 1.0))
        like = sites[np.arange(min(10 * len(sites), 8000)) % len(sites)]
        return Intervals.join(sites, self._negatives(like, rng, 0.5))


class GenomeData:
    """Peaks or CRMs on a genome. No example reads a base outside the region, in a gap or in an excluded stretch."""

    def __init__(
        self,
        task: Task,
        source: Source,
        truths: Sequence[Truth],
        region: Intervals,
        *,
        geometry: Geometry,
        recipe: Recipe,
        split: splits.Split,
        genes: Genes | None,
        seed: int,
    ) -> None:
        self.task, self.truths, self.geometry, self.recipe, self.seed = task, truths, geometry, recipe, seed
        self.reach = reach_of(geometry)
        self.region = region
        for truth in truths:
            require_sites(
                len(self._inside(truth.sites, region)), truth.name, f"of its {len(truth.sites):,} lie in the region"
            )
        self.sites = self._inside(Intervals.join(*(truth.sites for truth in truths)), region)
        self._cuts = splits.borders(split, region, self.sites, genes.spans if genes else None, self.reach)
        allowed = Intervals.join(*(truth.negative for truth in truths)).merged().within(region)
        if len(truths) == 1 and not recipe.fresh_negatives and task == "tf":
            allowed = allowed.widened(-(geometry.window // 2)).merged()
        if genes and task == "crm":
            allowed = allowed.within(negatives.away_from_gene_signals(genes, region))
        most = min(MAX_BACKGROUND, MAX_TRACK_VALUES * geometry.bin // max(2 * len(source.tracks), 1))
        self._room = allowed.spread(most // 50_000, 50_000)
        self.store = Store.load(source, Intervals.join(self.sites, self._room).widened(self.reach))

    def _core(self, region: Intervals) -> Intervals:
        return region.widened(-(self.reach // 2)).merged()

    def _inside(self, sites: Intervals, region: Intervals) -> Intervals:
        core = self._core(region)
        first = core.index_of(sites.starts)
        return sites[(first >= 0) & (first == core.index_of(sites.ends - 1))]

    def parts(self, fold: int, folds: int, within: Part | None = None) -> tuple[Part, Part]:
        region, sites = (within.region, within.sites) if within else (self.region, self.sites)
        held_out = splits.held_out(region, self._cuts, sites, fold, folds, self.seed)
        return self.part(region.without(held_out)), self.part(held_out)

    def part(self, region: Intervals) -> Part:
        sites, allowed = self._inside(self.sites, region), self._room.within(self._core(region))
        if not len(sites) or allowed.bases < 10 * len(sites):
            raise InputError(
                f"no room for negatives: a part of the data has {len(sites):,} positives and {allowed.bases:,} free "
                f"bases of {region.bases:,}; widen --region or use a stricter set of positives"
            )
        return GenomePart(self, self.store, self.truths, region, sites, allowed)


@dataclass
class RecordPart:
    data: "RecordData"
    store: Store
    truths: Sequence[Truth]
    region: Intervals
    sites: Intervals
    others: Intervals
    allowed: Intervals = field(default_factory=Intervals.of)

    def draw(self, rng: np.random.Generator, hard: np.ndarray) -> Intervals:
        recipe = self.data.recipe
        if recipe.fresh_negatives:
            self.data.renew(self.region, self.others, rng)
        count = recipe.positives(len(self.sites))
        wanted = round(
            count * (recipe.negative_ratio if recipe.fresh_negatives else len(self.others) / len(self.sites))
        )
        return _mixed(
            rng, self.sites[_cycle(len(self.sites), count, rng)], self.others[_cycle(len(self.others), wanted, rng)]
        )

    def sample(self, rng: np.random.Generator) -> Intervals:
        return Intervals.join(self.sites, self.others)


class RecordData:
    """Positive and negative sequences, each with its site, if it has one, at its middle."""

    def __init__(
        self, name: str, records: Records, positives: int, geometry: Geometry, recipe: Recipe, seed: int
    ) -> None:
        self.records, self.recipe, self.seed = records, recipe, seed
        self._is_positive = np.arange(len(records.names)) < positives
        require_sites(positives, name, "positive records")
        require_sites(len(records.names) - positives, name, "negative records")
        middles = _around(records.spans.middles)
        self.truths: Sequence[Truth] = [
            Truth.of_sites(name, middles[self._is_positive], records.spans[~self._is_positive])
        ]
        pieces = middles.widened(reach_of(geometry) // 2)
        self.store = Store(pieces, records.read(pieces), np.zeros((pieces.bases, 0), np.float16), geometry.bin)

    def parts(self, fold: int, folds: int, within: Part | None = None) -> tuple[Part, Part]:
        """Records stay together if they are equal, or if their names place them in one 100-kb block."""

        def unit(name: str, codes: np.ndarray) -> int:
            place = place_of(name, len(codes))
            return zlib.crc32(f"{place.contig} {place.start // 100_000}".encode() if place else codes.tobytes())

        _, units = np.unique(list(map(unit, self.records.headers, self.records.codes)), return_inverse=True)
        usable = self.records.spans.overlaps(within.region if within else self.records.spans)
        sizes = np.bincount(units, self._is_positive & usable)
        held_out = splits.deal(sizes, folds, np.random.default_rng(self.seed))[units] == fold
        return self.part(usable & ~held_out), self.part(usable & held_out)

    def part(self, chosen: np.ndarray) -> Part:
        middles = _around(self.records.spans.middles)
        sites, others = middles[chosen & self._is_positive], middles[chosen & ~self._is_positive]
        if not len(sites) or not len(others):
            raise InputError("the records are too alike, or from too short a stretch, to hold some out; give more")
        return RecordPart(self, self.store, self.truths, self.records.spans[chosen], sites, others)

    def renew(self, region: Intervals, others: Intervals, rng: np.random.Generator) -> None:
        """Rotate each negative, so that it shows a new middle, and set half of all records in negative flanks.

        The flanks teach a network trained on short records what lies around a site in a genome.
        """
        records = self.records
        chosen, negative = records.spans.index_of(region.starts), records.spans.index_of(others.starts)
        codes = list(records.codes)
        for index in negative:
            codes[index] = np.roll(codes[index], rng.integers(len(codes[index])))
        rows = self.store.bases.reshape(len(codes), -1)
        rotated = Records([("", each) for each in codes]).read(self.store.pieces[chosen]).reshape(len(chosen), -1)
        filler = np.resize(np.concatenate([codes[index] for index in rng.permutation(negative)]), rotated.shape)
        rows[chosen] = np.where((rotated == UNKNOWN) & (rng.random((len(chosen), 1)) < 0.5), filler, rotated)
