"""The sink that writes variant effects into the VCF that they came from."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from cisscan.scanner.core.card import Card
from cisscan.scanner.engine.sinks import Add, Batch, FileSink, Run
from cisscan.scanner.formats.text import open_text
from cisscan.scanner.formats.variants import Variant

EFFECTS = {
    "ref": "Probability with the reference allele",
    "alt": "Probability with the alternative allele",
    "diff": "Alternative less reference",
}
"""The columns that each target has in a table of effects."""


def notes_of(card: Card) -> dict[str, tuple[Any, str]]:
    """Return the columns that follow all targets' scores, each with its value when unscored, and its meaning."""
    notes: dict[str, tuple[Any, str]] = {"logodds": (math.nan, "Change in natural log odds")}
    if card.has_sites:
        notes["p"] = math.nan, "Share of random substitutions that change the probability as much"
        notes["site"] = ".", "Best site of the stronger allele, as allele:first base:strand:bases"
    return notes


@dataclass(frozen=True)
class VcfFile(FileSink):
    """Each INFO field gained has a value for each alternative. Several targets are parted by `|`."""

    @contextmanager
    def open(self, run: Run) -> Iterator[Add]:
        prefix, names = f"{run.card.task.upper()}SCAN_", run.card.names
        targets, kind = (
            "|".join(re.sub(r"[^\w.-]", "_", name) for name in names),
            "Float" if len(names) == 1 else "String",
        )
        definitions = [("STATUS", "String", "ok, or why the allele was not scored")]
        definitions += [(key.upper(), kind, meaning) for key, meaning in EFFECTS.items()]
        notes = notes_of(run.card)
        definitions += [
            (key.upper(), "String" if missing == "." else kind, text) for key, (missing, text) in notes.items()
        ]

        def header(lines: Sequence[str]) -> str:
            *meta, columns = (line for line in lines if not line.startswith(f"##INFO=<ID={prefix}"))
            first = [] if meta and meta[0].startswith("##fileformat") else ["##fileformat=VCFv4.2"]
            added = [
                f'##INFO=<ID={prefix}{key},Number=A,Type={kind},Description="{text}: {targets}">'
                for key, kind, text in definitions
            ]
            return "\n".join([*first, *meta, *added, columns, ""])

        def add(batch: Batch) -> None:
            assert batch.scores is not None
            if lines := [line for line in batch.lines if isinstance(line, str)]:
                write(header(lines))
            table = (
                dict(zip(batch.scores.targets, np.asarray(batch.scores).T.tolist(), strict=True)) | batch.scores.notes
            )
            texts = (
                zip(*(map(_text, table[f"{name}_{key}"]) for name in names), strict=True) for key in (*EFFECTS, *notes)
            )
            alleles = zip(batch.scores.rows["status"], *(map("|".join, own) for own in texts), strict=True)
            for variant in (line for line in batch.lines if isinstance(line, Variant)):
                own, fields = zip(*islice(alleles, len(variant.alternatives)), strict=True), variant.fields
                kept = [entry for entry in fields[7].split(";") if entry != "." and not entry.startswith(prefix)]
                added = [f"{prefix}{key}={','.join(each)}" for (key, *_), each in zip(definitions, own, strict=True)]
                write("\t".join([*fields[:7], ";".join(kept + added), *fields[8:]]) + "\n")

        with open_text(self.path) as write:
            yield add


def _text(value: float | str) -> str:
    return value if isinstance(value, str) else "." if math.isnan(value) else f"{value:.6g}"
