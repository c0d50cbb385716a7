"""One training job of a site model, from a request to a calibrated checkpoint."""

import logging
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import torch
from msgspec import structs
from torch import Tensor
from tqdm import tqdm

from cisscan.models.data import splits
from cisscan.models.data.datasets import require_sites
from cisscan.models.data.labels import Truth
from cisscan.models.data.sets import BOUND, Examples, read_sequences
from cisscan.models.motifs.seeding import enriched_motifs
from cisscan.models.networks.architectures import build
from cisscan.models.networks.sites import WINDOW, Sites
from cisscan.models.panel.calibration import calibrate_panel
from cisscan.models.panel.data import EXAMPLE, Panel, track_rows
from cisscan.models.panel.fitting import Bank, Learner, fit_sequences
from cisscan.models.panel.heads import fit_heads
from cisscan.models.panel.motifs import contrast, middle_of, refined, starting_motif, window_matches
from cisscan.models.training import blueprint
from cisscan.models.training.backgrounds import CPG_EDGES, GC_EDGES, variants_of
from cisscan.models.training.base import PROBE_WINDOWS, PROBES, BaseJob
from cisscan.models.training.blueprint import Blueprint
from cisscan.models.training.checkpoint import Checkpoint
from cisscan.models.training.loop import Progress
from cisscan.models.training.request import Request
from cisscan.scanner.core.card import STRIDE, Card, Strata, Training
from cisscan.scanner.core.errors import abridge
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.matrices import to_matrix
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.genes import read_genes
from cisscan.scanner.formats.motifs import Motif, jaspar
from cisscan.scanner.formats.regions import read_regions
from cisscan.scanner.inputs.genome import Genome
from cisscan.scanner.inputs.manifest import TrackEntry
from cisscan.scanner.inputs.regions import select
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.inputs.species import taxon_of_genome
from cisscan.scanner.model.file import ModelFile
from cisscan.scanner.model.targets import family_of, find_motif

log = logging.getLogger("cisscan")


class PanelJob(BaseJob):
    def __init__(self, request: Request, plan: Blueprint) -> None:
        super().__init__(request, plan)
        self.panel = self._read_genome() if request.manifest else self._read_records()

    def _read_records(self) -> Panel:
        data = self._record_data()
        training, held_out = data.parts(0, self.recipe.folds)
        return Panel(self.plan.sets, data.truths, data.records, (training.region, held_out.region), {})

    def _read_genome(self) -> Panel:
        request, inputs, sets = self.request, self.card.tracks, self.plan.sets
        assert request.manifest
        opened = partial(Source, inputs=inputs, bin_size=self.card.geometry.bin, threads=self.threads)
        source = self.enter_context(opened(request.manifest))
        tracks = {each.cell: [source.track_set] for each in sets if source.tracks and not each.accessibility}
        for each in sets:
            if each.accessibility and each.cell not in tracks and inputs.channels:
                entries = (
                    TrackEntry(f"{each.cell} {at}", path, "dnase") for at, path in enumerate(each.accessibility, 1)
                )
                own = opened(structs.replace(request.manifest, tracks=tuple(entries)), genome=source.genome).track_set
                tracks[each.cell] = variants_of(own, (0,))
        truths = [
            Truth.of_peaks(each.name, [read_regions(path, source.contigs) for path in each.peaks], source.contigs)
            for each in sets
        ]
        sites, region = Intervals.join(*(truth.sites for truth in truths)), select(source, request.regions)
        sites = sites[region.index_of(sites.starts) >= 0]
        require_sites(len(sites), abridge(self.card.names), "lie in the region")
        genes = read_genes(request.genes, source.contigs).spans if request.genes else None
        cuts = splits.borders(request.split, region, sites, genes, self.card.geometry.span)
        # With labelled sequences to learn from, more of the genome can be spared for judging.
        held_out = splits.held_out(region, cuts, sites, 0, 3 if request.sequences else self.recipe.folds, request.seed)
        return Panel(sets, truths, source.genome, (region.without(held_out), held_out), tracks)

    def _examples(self, rng: np.random.Generator) -> tuple[Examples, int, int]:
        """Return the training examples, how many are foreground, and how many of those are labelled sequences."""
        panel, path = self.panel, self.request.sequences
        given = [read_sequences(path, panel.sets, panel.cells, EXAMPLE, WINDOW)] if path else []
        peaks, background = panel.examples(panel.peak_middles(0, rng)), panel.examples(panel.background_middles(0, rng))
        sequences = sum(len(each.codes) for each in given)
        return Examples.join(*given, peaks, background), sequences + len(peaks.codes), sequences

    def _start(self, examples: Examples, rng: np.random.Generator) -> tuple[Sites, list[Motif]]:
        """Return a fresh or inherited network with each target's matrix, and the plain motifs that those came from."""
        torch.manual_seed(self.request.seed)
        network, parent, panel = build(self.card, self.recipe.dropout), self.plan.parent, self.panel
        assert isinstance(network, Sites)
        if parent:
            blueprint.inherit(network, self.card, parent)
        taxon, labels = self.card.taxon, replace(examples, labels=examples.labels.tocsc())
        public = jaspar(taxon) if taxon and self.request.motifs != "none" else []
        activity, matrices, started, plain, sizes = (examples.labels == BOUND).sum(1), [], [], [], []
        for index, name in enumerate(tqdm(self.card.names, "motifs", leave=False, disable=None)):
            own = np.flatnonzero(panel.protein_of_set == index)
            bound, unbound = contrast(labels, own, activity, rng)
            require_sites(len(bound), name, "in the training part")
            started.append(starting_motif(panel.sets[own[0]], [*self.plan.motifs, *public], bound, unbound))
            is_inherited = parent and blueprint.parent_column(parent.card, name) is not None
            matrices.append(
                network.matrices[index].numpy().copy()
                if is_inherited
                else to_matrix(refined(started[-1], bound, unbound))
            )
            plain.append(find_motif(public, name) or started[-1])
            sizes.append((labels.labels[:, own] == BOUND).sum())
        network.set_matrices(np.array(matrices))
        if not parent:
            words = [] if len(started) > 20 else enriched_motifs(middle_of(bound, 100), middle_of(unbound, 100), 8, 15)
            others = [Motif("", "", np.exp(odds.T) / np.exp(odds).sum(0)[:, None]) for odds in words]
            network.prepare([], unbound, [*(started[at] for at in np.argsort(sizes)[::-1]), *others, *public])
        return network, plain

    def run(self, path: StrPath) -> Checkpoint:
        """Train and fit the last layers, saving after each epoch. The same job goes on from what it finds there."""
        request, panel, rng = self.request, self.panel, np.random.default_rng(self.request.seed)
        if isinstance(panel.sequence, Genome) and not self.card.taxon:
            self.card = structs.replace(self.card, taxon=taxon_of_genome(panel.sequence))
        examples, foreground, sequences = self._examples(rng)
        network, self.motifs = self._start(examples, rng)
        bank = Bank(examples, foreground, window_matches(examples.codes, network.matrices), sequences)
        judged = panel.examples(np.union1d(panel.peak_middles(1, rng, 10_000), panel.background_middles(1, rng, 5000)))
        held_out = Bank(judged, 0, window_matches(judged.codes, network.matrices))
        split = f"{foreground:,} bound or open examples for training, and {panel.regions[1].bases:,} bases held out"
        checkpoint = self._resume(path, lambda fingerprint: self._begin(fingerprint, split))
        log.info("training sites for %d target(s) on the %s: %s", len(self.motifs), self.where, split)
        learner = Learner(network, panel, bank).to(self.device)
        fit_sequences(
            learner,
            bank,
            held_out,
            self.recipe,
            request.seed,
            checkpoint.progress,
            partial(self._keep, checkpoint, path),
        )
        del bank, examples
        log.info("fitting the last layers")
        targets = [
            structs.replace(target, family=target.family or family_of(motif))
            for target, motif in zip(self.card.targets, self.motifs, strict=True)
        ]
        network = learner.finished()
        model = fit_heads(
            network, panel, self.motifs, [target.family for target in targets], np.random.default_rng(request.seed)
        )
        checkpoint.progress.best = network.state_dict()
        card = structs.replace(self._finished_card(checkpoint), targets=tuple(targets), motif_model=model)
        strata = Strata(((), (0,)) if panel.tracks else ((),), GC_EDGES, CPG_EDGES)
        checkpoint.card = structs.replace(card, strata=strata, taxon=self.card.taxon)
        return checkpoint

    def _begin(self, fingerprint: str, split: str) -> Checkpoint:
        training = Training(split=split, options={**asdict(self.recipe), "seed": self.request.seed})
        rng, probes = np.random.default_rng(self.request.seed), dict[str, Tensor]()
        length, panel = self.card.geometry.span + STRIDE * (PROBE_WINDOWS - 1), self.panel
        for part, name in enumerate(("training", "held_out")):
            middles = np.union1d(
                panel.peak_middles(part, rng, PROBES // 2), panel.background_middles(part, rng, PROBES // 2)
            )
            rows = np.zeros((len(middles), self.card.tracks.rows, length // self.card.geometry.bin))
            rows = track_rows(next(iter(panel.tracks.values()))[0], middles, length) if panel.tracks else rows
            probes |= {
                f"{name}_bases": torch.from_numpy(panel.bases(middles, length)),
                f"{name}_tracks": torch.from_numpy(rows).half(),
            }
        return Checkpoint(structs.replace(self.card, training=training), Progress(), fingerprint, probes)

    def calibrated(self, raw: ModelFile) -> Card:
        return calibrate_panel(raw, self.panel, self.motifs, self.recipe.calibration_bases, self.threads)
