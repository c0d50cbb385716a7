"""One training job, from a request to a checkpoint."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from cisscan.models.data.batches import BatchLoader
from cisscan.models.data.datasets import Dataset, GenomeData, Part, RecordData
from cisscan.models.data.labels import Truth
from cisscan.models.networks.architectures import ARCHITECTURES, build
from cisscan.models.networks.network import Network, Recipe
from cisscan.models.training import blueprint
from cisscan.models.training.backgrounds import strata_for
from cisscan.models.training.base import PROBE_WINDOWS, PROBES, BaseJob
from cisscan.models.training.blueprint import Blueprint
from cisscan.models.training.calibration import calibrate
from cisscan.models.training.checkpoint import Checkpoint, restore
from cisscan.models.training.distillation import Distiller, student_recipe
from cisscan.models.training.loop import Progress, fit
from cisscan.models.training.request import Request
from cisscan.scanner.core.card import STRIDE, Card
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.genes import read_genes
from cisscan.scanner.formats.regions import Regions, read_regions
from cisscan.scanner.inputs.regions import select
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.inputs.species import taxon_of_genome
from cisscan.scanner.model.file import ModelFile
from cisscan.scanner.model.model import Model

SEARCH_FOLDS = 3

log = logging.getLogger("cisscan")


class Job(BaseJob):
    """Trains a window network on examples that are drawn afresh in each epoch."""

    def __init__(self, request: Request, plan: Blueprint | None = None) -> None:
        super().__init__(request, plan or blueprint.blueprint_for(request))
        self.source: Source | None = None
        self.data = self._read_genome() if request.manifest else self._record_data()
        self.parts = self.data.parts(0, self.recipe.folds)
        tracks = self.source.track_set if self.source else None
        self.loader = BatchLoader(
            self.data.store, self.data.truths, tracks, self.card.tracks.rows, self.recipe, request.seed
        )

    def _read_genome(self) -> Dataset:
        request, card = self.request, self.card
        assert request.manifest
        self.source = source = self.enter_context(
            Source(request.manifest, card.tracks, card.geometry.bin, self.threads)
        )
        if card.tracks.by == "name" and not request.start_from:
            self.card = structs.replace(card, tracks=blueprint.with_ranges(source.track_set))
            self.source = source = source.using(replace(source.track_set, inputs=self.card.tracks))
        if request.crms:
            truths = [Truth.of_crms(read_regions(request.crms, source.contigs).spans, source.contigs)]
        else:
            peaks: dict[str, list[Regions]] = defaultdict(list)
            for name, path in zip(request.target_names, request.peaks, strict=True):
                peaks[name].append(read_regions(path, source.contigs))
            truths = [Truth.of_peaks(name, beds, source.contigs) for name, beds in peaks.items()]
        genes = read_genes(request.genes, source.contigs) if request.genes else None
        return GenomeData(
            request.task, source, truths, select(source, request.regions),
            geometry=card.geometry, recipe=self.recipe, split=request.split, genes=genes, seed=request.seed,
        )  # fmt: skip

    def _fresh(self, card: Card, recipe: Recipe, training: Part, seed: int) -> Network:
        torch.manual_seed(seed)
        network = build(card, recipe.dropout)
        if self.plan.parent:
            blueprint.inherit(network, card, self.plan.parent)
        else:
            span, truths = card.geometry.span, training.truths
            examples = training.sample(np.random.default_rng(seed)).middles
            groups = [examples[truth.positive.index_of(examples) >= 0] for truth in truths]
            groups.append(np.setdiff1d(examples, np.concatenate(groups)))
            *positives, negatives = (training.store.read_bases(middles - span // 2, span) for middles in groups)
            network.prepare(positives, negatives, self.plan.motifs)
        return network.to(self.device)

    def _fit(
        self, recipe: Recipe, parts: tuple[Part, Part], progress: Progress, after_epoch: Callable[[Progress], None]
    ) -> None:
        """Train the recipe's teachers, if it has any, and then the network that is kept."""
        loader, seed, card, distiller = self.loader.using(recipe), self.request.seed, self.card, None
        if recipe.teachers:
            if not self.plan.parent:
                card = structs.replace(card, network=ARCHITECTURES[card.arch].for_teachers(card.network))
            seeds = np.random.default_rng(seed).integers(1 << 32, size=recipe.teachers).tolist()
            for own in seeds[len(progress.teachers) :]:
                fit(self._fresh(card, recipe, parts[0], own), loader, parts, own, progress, after_epoch)
                progress.keep_as_teacher()
            teachers = [restore(card, weights, "the checkpoint").to(self.device) for weights in progress.teachers]
            loader = loader.using(student_recipe(recipe))
            distiller = Distiller(teachers, loader, parts[0])
        fit(self._fresh(self.card, recipe, parts[0], seed), loader, parts, seed, progress, after_epoch, distiller)

    def cross_validate(self, recipe: Recipe, folds: int) -> list[dict[str, float]]:
        """Return each fold's best figures. The folds divide the training part, and never see the held-out one."""
        figures = []
        for fold in range(folds):
            parts, progress = self.data.parts(fold, folds, self.parts[0]), Progress()
            self._fit(recipe, parts, progress, lambda _: None)
            figures.append(max(progress.history, key=lambda epoch: epoch["auroc"]))
            log.info(
                "fold %d of %d: auROC %.4f, auPRC %.4f", fold + 1, folds, figures[-1]["auroc"], figures[-1]["auprc"]
            )
        return figures

    def _search(self) -> Recipe:
        """Run the CacPred paper's search, over a grid around the recipe."""
        recipe, means = self.recipe, {}
        sizes, rates = (
            (recipe.batch_size, max(recipe.batch_size // 2, 1)),
            (recipe.learning_rate, recipe.learning_rate / 3),
        )
        for dropout, size, rate in product((recipe.dropout, (1 + 2 * recipe.dropout) / 3), sizes, rates):
            log.info("trying dropout %.2g, batch size %d, learning rate %.2g", dropout, size, rate)
            tried = replace(recipe, dropout=dropout, batch_size=size, learning_rate=rate)
            means[tried] = np.mean([fold["auroc"] for fold in self.cross_validate(tried, SEARCH_FOLDS)])
        return max(means, key=means.__getitem__)

    def _begin(self, fingerprint: str) -> Checkpoint:
        request = self.request
        recipe = self._search() if request.search else self.recipe
        options = {**asdict(recipe), "seed": request.seed}
        if request.cross_validate:
            options["cross_validation"] = self.cross_validate(recipe, request.cross_validate)
        training, held_out = self.parts
        kind = request.split if self.source else "records"
        split = f"{len(training.sites):,} positives for training and {len(held_out.sites):,} held out, by {kind}"
        card = structs.replace(self.card, training=structs.replace(self.card.training, split=split, options=options))
        return Checkpoint(
            card, Progress(), fingerprint, self._probes("training", training) | self._probes("held_out", held_out)
        )

    def _probes(self, name: str, part: Part) -> dict[str, Tensor]:
        """Return stretches around examples, half of them positive, since scores move most where they are not near 0."""
        rng, geometry = np.random.default_rng(self.request.seed), self.card.geometry
        examples = part.sample(rng).middles
        middles = np.r_[
            rng.choice(part.sites.middles, PROBES // 2), rng.choice(examples[len(examples) // 2 :], PROBES // 2)
        ]
        length = geometry.span + STRIDE * (PROBE_WINDOWS - 1)
        starts = middles - length // 2
        if self.source:
            reads = [self.source.read(Intervals.of(start, start + length)) for start in starts]
            bases, tracks = np.stack([codes for codes, _ in reads]), np.stack([rows for _, rows in reads])
        else:
            assert isinstance(self.data, RecordData)
            bases = self.data.records.read(Intervals(starts, starts + length)).reshape(len(starts), length)
            tracks = np.zeros((len(starts), self.card.tracks.rows, length // geometry.bin))
        return {f"{name}_bases": torch.from_numpy(bases), f"{name}_tracks": torch.from_numpy(tracks).half()}

    def run(self, path: StrPath) -> Checkpoint:
        """Train, saving to the path after each epoch. The same job goes on from what it finds there."""
        checkpoint = self._resume(path, self._begin)
        about = checkpoint.card.training
        log.info("training %s on the %s: %s", self.card.arch, self.where, about.split)
        recipe = Recipe(**{name: about.options[name] for name in asdict(self.recipe)})
        self._fit(recipe, self.parts, checkpoint.progress, partial(self._keep, checkpoint, path))
        taxon = taxon_of_genome(self.source.genome) if self.source else self.card.taxon
        checkpoint.card = structs.replace(self._finished_card(checkpoint), strata=strata_for(self.card), taxon=taxon)
        return checkpoint

    def calibrated(self, raw: ModelFile) -> Card:
        return calibrate(Model(raw, "cpu"), self.source, self.parts, self.recipe.calibration_bases)


def checkpoint_path(output: StrPath) -> Path:
    return Path(output).with_suffix(".ckpt")
