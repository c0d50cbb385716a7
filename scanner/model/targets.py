"""Find targets by name, and give a site model targets that rest on a motif alone."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from cisscan.scanner.core.card import Card, Target
from cisscan.scanner.core.errors import InputError, OptionError, suggest
from cisscan.scanner.core.matrices import log_odds, ramps, rarities, to_matrix, traits
from cisscan.scanner.formats.motifs import Motif, jaspar
from cisscan.scanner.model.file import BY_TAXON, PER_TARGET, ModelFile, read_model

LEAST_RARITY = 4.0
"""A motif target's direct sites match at a p-value of 1e-4, or as well as its motif can."""


def name_key(name: str) -> str:
    """Return one spelling for `PU.1` and `pu1`."""
    return re.sub(r"[-._ /]", "", name.casefold())


def find_column(card: Card, name: str) -> int | None:
    """Return the target with this name or, failing that, with it in another spelling or as an alias."""
    keys = [[each.name] for each in card.targets], [[name_key(each.name)] for each in card.targets]
    aliases = [[name_key(alias) for alias in each.aliases] for each in card.targets]
    for key, spellings in zip((name, name_key(name), name_key(name)), (*keys, aliases), strict=True):
        if (column := next((at for at, own in enumerate(spellings) if key in own), None)) is not None:
            return column
    return None


def find_motif(motifs: Sequence[Motif], name: str) -> Motif | None:
    """Return the motif with this name or id. Of several, prefer the first that matches in case too."""
    key = name_key(name)
    found = [
        each for each in motifs if key in (name_key(each.name), name_key(each.id), name_key(each.id.partition(".")[0]))
    ]
    return next((each for each in found if name in (each.name, each.id)), found[0] if found else None)


def known_motifs(card: Card) -> Sequence[Motif]:
    return jaspar(card.taxon) if card.motif_model and card.taxon else ()


def knows(card: Card, name: str) -> bool:
    return find_column(card, name) is not None or find_motif(known_motifs(card), name) is not None


def unknown_target(card: Card, name: str, motifs: Sequence[Motif] = ()) -> OptionError:
    for other in BY_TAXON[card.task].values():
        if not motifs and knows(read_model(other).card, name):
            return OptionError(f"the model has no target '{name}', but {other} has; add --model {other}")
    names = [*card.names, *(each.name for each in (*motifs, *known_motifs(card)))]
    return OptionError(f"the model has no target '{name}'; {suggest(name, names)}")


def columns_of(card: Card, names: Sequence[str]) -> list[int]:
    """Return the outputs with these names. With no names, return all."""
    columns = []
    for name in names:
        if (column := find_column(card, name)) is None:
            raise unknown_target(card, name)
        columns.append(column)
    return list(dict.fromkeys(columns)) or list(range(len(card.targets)))


def select_sites(file: ModelFile, names: Sequence[str], motifs: Sequence[Motif] = ()) -> ModelFile:
    """Return a site model with only the named targets: each one of `motifs`, else a trained target, else JASPAR's.

    With motifs and no names, every motif is a target.
    """
    card, chosen = file.card, list[int | Motif](motifs if not names else ())
    for name in names:
        column = find_column(card, name)
        found = find_motif(motifs, name) or (column if column is not None else find_motif(known_motifs(card), name))
        if found is None:
            raise unknown_target(card, name, motifs)
        chosen += [] if any(found is each for each in chosen) else [found]
    if not chosen or (not motifs and chosen == list(range(len(card.targets)))):
        return file
    copies, targets, rows = Counter(each.name for each in chosen if isinstance(each, Motif)), [], []
    for each in chosen:
        if isinstance(each, Motif):
            target, own = motif_target(
                card, replace(each, name=f"{each.name}_{each.id}") if copies[each.name] > 1 else each
            )
        else:
            target, own = card.targets[each], {key: values[each] for key, values in file.per_target.items()}
        targets.append(target)
        rows.append(own)
    if len({target.name for target in targets}) < len(targets):
        raise InputError("two motifs have the same name and id; give each its own")
    return file.with_targets(targets, {key: np.stack([own[key] for own in rows]) for key in PER_TARGET})


def motif_target(card: Card, motif: Motif) -> tuple[Target, dict[str, np.ndarray]]:
    """Return a motif's target and its parameters."""
    if not (model := card.motif_model):
        raise OptionError("this model takes no motifs; use --motifs with human-tf, fly-tf or a model trained by --sets")
    matrix, own = to_matrix(log_odds(motif.shares)), traits(motif.shares)
    rarity = rarities(matrix)
    rows = {
        "matrix": matrix,
        "site": ramps(rarity) @ np.logaddexp(0, own @ np.array(model.slopes)),
        "head": own @ np.array(model.head),
    }
    _, like = min(model.examples, key=lambda each: np.square(each[0] - own).sum(), default=(None, Target("")))

    return structs.replace(
        like, name=motif.name, family=family_of(motif), least_match=least_match_of(rarity), is_trained=False
    ), rows


def family_of(motif: Motif) -> str:
    """Return a motif's family. JASPAR groups zinc fingers by structure and not by site, so each is its own."""
    is_vague = not motif.family or re.search("zinc finger|unclassified|^other", motif.family, re.IGNORECASE)
    return motif.name if is_vague else re.sub(r"[- ]related| factors?\b", "", motif.family.partition(";")[0])


def least_match_of(rarity: np.ndarray, wanted: float = LEAST_RARITY) -> int:
    """Return the lowest score that is as rare as wanted, or within five times the best match's chance."""
    return max(int(np.searchsorted(rarity, min(wanted, rarity[-1] - 0.7))), 1)
