"""Call a site model's direct sites, to the base.

The scan's windows only propose places. Each motif match near them is scored again in a window centred on the match, so
a call does not depend on where the sequence starts.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from cisscan.scanner.core.dna import UNKNOWN, decode, reverse_complement
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.core.matrices import LENGTH, words_of
from cisscan.scanner.core.probability import logit
from cisscan.scanner.engine.windows import WindowInputs
from cisscan.scanner.model.model import Model

MARGIN = 1.2
"""A window proposes its matches if its logit is at most this far below the threshold."""
GROUP = 8192
TRUSTED_SHARE = 0.96
"""If scrambling the match halved the odds in this share of a target's calls in training, scans do not test them."""
SCRAMBLES = 3


@dataclass(frozen=True)
class Matches:
    """Motif matches in some windows' bases."""

    rows: np.ndarray
    """The window that proposed each."""
    columns: np.ndarray
    offsets: np.ndarray
    """From that window's middle to the match's centre."""
    reverse: np.ndarray


def find_matches(model: Model, inputs: WindowInputs, rows: np.ndarray, columns: np.ndarray, width: int) -> Matches:
    """Find the matches within `width` bases around the proposing windows' middles that can be direct sites.

    Such a match is good enough for its target, and no other in the window centred on it is better.
    """
    geometry, words = model.card.geometry, words_of(np.pad(inputs.bases, width, constant_values=UNKNOWN))
    least = np.array([target.least_match for target in model.card.targets], np.uint8)
    middles, parts = inputs.starts + geometry.span // 2 + width, [np.zeros((4, 0), np.int64)]
    for at in range(0, len(rows), GROUP):
        own, targets = rows[at : at + GROUP], columns[at : at + GROUP]
        scores = model.matcher.scores(words, middles[own] - width // 2, targets, width)
        higher = np.maximum(scores[:, :, 0], scores[:, :, 1])
        pair, place = np.nonzero(higher >= least[targets, None])
        own, targets, offsets = own[pair], targets[pair], place - width // 2
        around = model.matcher.scores(words, middles[own] + offsets - geometry.window // 2, targets, geometry.window)
        # Of equal matches that overlap, as in a run of one base, only the leftmost is kept.
        earlier = around[:, geometry.window // 2 - LENGTH // 4 : geometry.window // 2].max((1, 2), initial=0)
        kept = (around.max((1, 2), initial=0) == higher[pair, place]) & (earlier < higher[pair, place])
        parts.append(np.array([own, targets, offsets, scores[pair, place, 1] > scores[pair, place, 0]])[:, kept])
    own, targets, offsets, reverse = np.concatenate(parts, 1)
    return Matches(own, targets, offsets, reverse > 0)


def match_spans(model: Model, centres: np.ndarray, columns: np.ndarray, reverse: np.ndarray) -> Intervals:
    """Return the bases that matches cover."""
    first, last = model.extents[columns].T - LENGTH // 2
    return Intervals(centres + np.where(reverse, 1 - last, first), centres + np.where(reverse, 1 - first, last))


def are_direct(
    model: Model, inputs: WindowInputs, columns: np.ndarray, reverse: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Tell which matches, each centred in its window, lose half their odds in each of a few fixed scramblings."""
    is_direct = np.array([each.held_out.get("direct", 0) >= TRUSTED_SHARE for each in model.card.targets])[columns]
    geometry, doubtful = model.card.geometry, np.flatnonzero(~is_direct)
    for rows in np.array_split(doubtful, len(doubtful) // 1024 + 1) if len(doubtful) else ():
        spans = match_spans(model, np.full(len(rows), geometry.span // 2), columns[rows], reverse[rows])
        codes = inputs[rows].around(geometry.span)[:, None].repeat(SCRAMBLES, 1)
        for copies, (start, end), is_reverse in zip(codes, spans, reverse[rows], strict=True):
            match = copies[:, start:end][:, :: -1 if is_reverse else 1]
            match[:] = match[0, _scramblings(end - start)]
        bins = (inputs.starts[rows] // geometry.bin).repeat(SCRAMBLES)[:, None] + np.arange(
            geometry.span // geometry.bin
        )
        after = model.run(codes.ravel(), inputs.tracks[:, bins.ravel()], np.arange(len(bins)) * geometry.span)
        highest = after.reshape(len(rows), SCRAMBLES, -1)[np.arange(len(rows)), :, columns[rows]].max(1)
        is_direct[rows] = logit(scores[rows]) - logit(highest) >= np.log(2)
    return is_direct


@cache
def _scramblings(length: int) -> np.ndarray:
    """Return permutations [SCRAMBLES, length] that move every base. The legacy generator's stream never changes."""
    rng = np.random.RandomState(length)
    drawn = np.array([rng.permutation(length) for _ in range(100)])
    return drawn[np.argsort((drawn == np.arange(length)).sum(1), kind="stable")[:SCRAMBLES]]


def packed_matches(model: Model, around: np.ndarray, columns: np.ndarray, reverse: np.ndarray) -> np.ndarray:
    """Pack each match from the codes [matches, LENGTH] around its centre: three bits a base, the first lowest."""
    codes = np.where(reverse[:, None], reverse_complement(around), around).astype(np.uint64)
    packed = (codes << np.arange(0, 3 * LENGTH, 3, dtype=np.uint64)).sum(1, dtype=np.uint64)
    return packed >> (3 * model.extents[columns, 0]).astype(np.uint64)


def unpacked_matches(packed: np.ndarray, lengths: np.ndarray) -> list[str]:
    text = decode((packed[:, None] >> np.arange(0, 3 * LENGTH, 3, dtype=np.uint64) & np.uint64(7)).ravel())
    return [text[at * LENGTH : at * LENGTH + length] for at, length in enumerate(lengths.tolist())]
