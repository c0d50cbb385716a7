"""Give a site model's targets their thresholds, backgrounds, least matches and held-out figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs

from cisscan.models.data.negatives import uniform
from cisscan.models.evaluation.metrics import Ranking
from cisscan.models.panel.data import Panel, covered
from cisscan.models.panel.heads import REACH
from cisscan.models.training.backgrounds import quantiles_by_class, score_with_classes
from cisscan.models.training.calibration import MAX_FPR, background_of, corrected
from cisscan.scanner.core.card import STRIDE, Card, Strata
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.matrices import rarities, traits, words_of
from cisscan.scanner.core.parallel import ordered_map
from cisscan.scanner.core.probability import logit, sigmoid
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.engine.sites import find_matches, match_spans
from cisscan.scanner.engine.variants import Alleles, Edit, score_alleles
from cisscan.scanner.engine.windows import WindowInputs, WithoutTracks, tile
from cisscan.scanner.formats.motifs import Motif
from cisscan.scanner.inputs.tracks import TrackSet
from cisscan.scanner.model.file import ModelFile
from cisscan.scanner.model.model import Model
from cisscan.scanner.model.targets import least_match_of, motif_target

EXAMPLES = 16
"""The motif targets that are calibrated, for all others to borrow from."""
SCRAMBLED = 120
"""The calls of each target on which its match is scrambled."""

DIRECT_SHARE = 0.88
"""A target's least match is raised if that makes so many of its calls halve their odds when it is scrambled."""
SUBSTITUTIONS = 8192
STRETCH = 8192


@dataclass(frozen=True)
class _View:
    """A panel's sequence, with one track or none."""

    panel: Panel
    card: Card
    tracks: TrackSet | None = None

    def read(self, pieces: Intervals) -> tuple[np.ndarray, np.ndarray]:
        bases, absent = WithoutTracks(self.panel.sequence, self.card).read(pieces)
        return bases, self.tracks.read(pieces) if self.tracks else absent


def calibrate_panel(file: ModelFile, panel: Panel, motifs: Sequence[Motif], bases: int, threads: int) -> Card:
    """Return the card of an uncalibrated site model, completed. Both parts of the genome give the backgrounds."""
    card, count, rng = file.card, len(file.card.targets), np.random.default_rng(0)
    assert card.motif_model
    examples = _varied(motifs)
    made = [motif_target(card, replace(motifs[at], name=f"motif {at}")) for at in examples]
    rows = {key: np.concatenate([own, [each[key] for _, each in made]]) for key, own in file.per_target.items()}
    floors = [least_match_of(rarities(matrix), 3.0) for matrix in rows["matrix"][:count]]
    targets = [structs.replace(target, least_match=least) for target, least in zip(card.targets, floors, strict=True)]
    scan = Scan(Model(file.with_targets([*targets, *(target for target, _ in made)], rows), "cpu"))
    allowed = Intervals.join(panel.allowed(0), panel.allowed(1)).merged()
    middles = tile(allowed.spread(max(4 * bases // STRETCH, 1), STRETCH), STRIDE)[0].middles
    middles = middles[allowed.index_of(middles) >= 0][:: 2 if len(middles) > 500_000 else 1]
    is_held_out, proteins = panel.regions[1].index_of(middles) >= 0, [*range(count), *examples]
    targets, proposals = list(scan.targets), []
    for cell in [None, *list(panel.tracks)[:1]]:
        view = _View(panel, scan.card, None if cell is None else panel.tracks[cell][0])
        logits, classes = score_with_classes(scan, view, middles, threads)
        work = partial(_background, panel, scan.card.strata, middles, is_held_out, classes, cell)
        found = list(ordered_map(work, zip(proteins, logits.T, strict=True), threads))
        usual = float(np.median([threshold for _, threshold, _ in found if threshold] or 0.5))
        for at, (table, threshold, figures) in enumerate(found):
            background = background_of(targets[at], threshold or usual, table)
            targets[at] = structs.replace(targets[at], backgrounds=(*targets[at].backgrounds, background))
            if cell is None:
                targets[at] = structs.replace(
                    targets[at], threshold=background.threshold, held_out=figures if at < count else {}
                )
                proposals.append(np.flatnonzero(logits[:, at] >= logit([background.threshold])[0]))

    view, changes = (
        _View(panel, scan.card),
        _changes(scan, _View(panel, scan.card), uniform(allowed, SUBSTITUTIONS, rng), rng),
    )
    single = [
        file.with_targets([targets[at]], {key: own[at : at + 1] for key, own in rows.items()}) for at in range(count)
    ]
    places = [np.sort(rng.permutation(middles[own])[: 6 * SCRAMBLED]) for own in proposals]
    direct = ordered_map(lambda at: _least_match(Model(single[at], "cpu"), view, places[at]), range(count), threads)
    for at, (least, share) in enumerate(direct):
        targets[at] = structs.replace(targets[at], least_match=least, held_out=targets[at].held_out | {"direct": share})
    targets = [structs.replace(target, changes=own) for target, own in zip(targets, changes, strict=True)]
    described = tuple(
        (tuple(traits(motifs[at].shares).astype(float).round(3).tolist()), target)
        for at, target in zip(examples, targets[count:], strict=True)
    )
    return structs.replace(
        card, targets=tuple(targets[:count]), motif_model=structs.replace(card.motif_model, examples=described)
    )


def _varied(motifs: Sequence[Motif]) -> list[int]:
    """Choose motifs whose traits stand for all the others'."""
    from sklearn.cluster import KMeans

    points = np.array([traits(motif.shares) for motif in motifs])
    centres = KMeans(min(EXAMPLES, len(np.unique(points, axis=0))), random_state=0).fit(points).cluster_centers_
    return sorted({int(np.square(points - centre).sum(1).argmin()) for centre in centres})


def _background(
    panel: Panel,
    strata: Strata,
    middles: np.ndarray,
    is_held_out: np.ndarray,
    classes: np.ndarray,
    cell: str | None,
    output: tuple[int, np.ndarray],
) -> tuple[np.ndarray, float | None, dict[str, float]]:
    """Return a protein's quantiles and, by its first set with peaks in that cell, its threshold and figures."""
    protein, logits = output
    own = [
        (panel.sets[at], panel.truths[at])
        for at in np.flatnonzero(panel.protein_of_set == protein).tolist()
        if len(panel.truths[at].sites)
    ]
    points, logits = Intervals(middles, middles + 1), logits.astype(np.float32)
    unbound = np.all([covered(points, truth.negative) for _, truth in own] or [middles >= 0], axis=0)
    table, unseen = quantiles_by_class(logits[unbound], classes[unbound], strata), unbound & is_held_out
    table = corrected(table, logits[unseen], classes[unseen], np.ones(unseen.sum())) if unseen.any() else table
    if not (truth := next((truth for each, truth in own if cell in (None, each.cell)), None)):
        return table, None, {}
    bound = covered(points, truth.sites.widened(REACH))
    known = bound | covered(points, truth.negative)
    if bound.sum() < 10:
        return table, None, {}
    # The threshold of a calibrated probability with the best F1 is half that F1.
    true, false = Ranking(bound[known], logits[known]).counts()
    threshold = max(
        float((true / (true + false + true[-1])).max()), float(sigmoid(np.quantile(logits[unbound], 1 - MAX_FPR)))
    )
    judged = known & is_held_out
    if not bound[judged].any() or bound[judged].all():
        return table, threshold, {}
    figures = Ranking(bound[judged], sigmoid(logits[judged])).measure(threshold)
    figures |= {
        "fpr": 1 - figures["specificity"],
        "chance": bound[judged].mean(),
        "sites": truth.sites.overlaps(panel.regions[1]).sum(),
    }
    return table, threshold, {name: float(f"{value:.4g}") for name, value in figures.items()}


def _scores_of(scan: Scan, codes: np.ndarray) -> np.ndarray:
    """Score whole spans [windows, span] without tracks."""
    tracks = np.zeros((scan.card.tracks.rows, codes.size // scan.card.geometry.bin), np.float32)
    return scan.model.run(codes.ravel(), tracks, np.arange(len(codes)) * codes.shape[1])


def _least_match(model: Model, view: "_View", middles: np.ndarray) -> tuple[int, float]:
    """Return the lowest match score above which enough calls are direct, and the share that then are.

    If no score does that, the share is the highest that any score gives.
    """
    scan, (target,), rng = Scan(model), model.card.targets, np.random.default_rng(0)
    rows, span = np.arange(len(middles)), model.card.geometry.span
    found = find_matches(model, WindowInputs.read(model.card, view, middles), rows, np.zeros_like(rows), 2 * STRIDE)
    centres, firsts = np.unique(middles[found.rows] + found.offsets, return_index=True)
    codes = view.panel.bases(centres, span)
    before = _scores_of(scan, codes)[:, 0] if len(codes) else np.zeros(0)
    called = rng.permutation(np.flatnonzero(before >= target.threshold))[: 2 * SCRAMBLED]
    if len(called) < 5:
        return least_match_of(rarities(model.file.per_target["matrix"][0])), 0.0
    codes, zeros = codes[called], np.zeros(len(called), int)
    scores = np.array([model.matcher.scores(words_of(row), np.array([span // 2]), zeros[:1], 1).max() for row in codes])
    for row, (start, end) in zip(
        codes, match_spans(model, zeros + span // 2, zeros, found.reverse[firsts][called]), strict=True
    ):
        rng.shuffle(row[start:end])
    is_direct = logit(before[called]) - logit(_scores_of(scan, codes)[:, 0]) >= np.log(2)
    cuts = np.unique(scores[scores <= np.quantile(scores, 0.9)])
    shares = np.array([is_direct[scores >= cut].mean() for cut in cuts])
    best = int(np.argmax(np.minimum(shares, DIRECT_SHARE)))
    is_raised = best and shares[best] >= DIRECT_SHARE
    return int(cuts[best]) if is_raised else target.least_match, round(float(shares[best]), 3)


def _changes(scan: Scan, view: "_View", places: np.ndarray, rng: np.random.Generator) -> list[tuple[float, ...]]:
    """Return each target's quantiles of the change in probability from random substitutions."""
    places = np.sort(places)
    bases = (view.panel.bases(places, 1) + rng.integers(1, 4, (len(places), 1), np.uint8)) % 4
    edits = [Edit(place, 1, base) for place, base in zip(places.tolist(), bases, strict=True)]
    groups = (
        Alleles.of(view.panel.sequence, None, edits[at : at + 256], scan.card) for at in range(0, len(edits), 256)
    )
    changes = np.concatenate([np.abs(np.diff(score_alleles(scan, group).scores, axis=1))[:, 0] for group in groups])
    quantiles = np.quantile(changes, 1 - 0.5 ** np.arange(SUBSTITUTIONS.bit_length() - 1), axis=0)
    return [tuple(float(f"{value:.3g}") for value in column) for column in quantiles.T]
