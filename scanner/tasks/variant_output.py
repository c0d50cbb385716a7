"""Write variant effects: as a table, or into the VCF that they came from."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from cisscan.scanner.formats.text import cell
from cisscan.scanner.formats.vcf import Row
from cisscan.scanner.tasks.variants import Effect

Results = Iterable[tuple[str | Row, list[Effect]]]

KINDS = ("ref", "alt", "diff")
_COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"
_MEANINGS = {
    "TFSCAN_STATUS": "ok, or why the allele was not scored",
    "TFSCAN_REF": "Probability of binding with the reference allele",
    "TFSCAN_ALT": "Probability of binding with the alternative allele",
    "TFSCAN_DIFF": "Alternative less reference",
}


def _numbers(effect: Effect, targets: int, missing: str) -> np.ndarray:
    """Text [3, targets]"""
    if effect.reference is None or effect.alternative is None:
        return np.full((3, targets), missing)
    values = (effect.reference, effect.alternative, effect.alternative - effect.reference)
    return np.array([[f"{value:.6g}" for value in row.tolist()] for row in values], object)


def table_lines(names: list[str], results: Results) -> Iterator[str]:
    columns = (cell(f"{name}_{kind}") for name in names for kind in KINDS)
    yield "\t".join(["contig", "position", "id", "ref", "alt", "status", *columns]) + "\n"
    for row, effects in results:
        if isinstance(row, Row):
            for alternative, effect in zip(row.alternatives, effects, strict=True):
                labels = map(cell, [*row.fields[:4], alternative])
                yield "\t".join([*labels, effect.status, *_numbers(effect, len(names), "NA").T.ravel()]) + "\n"


def vcf_lines(names: list[str], results: Results) -> Iterator[str]:
    """The input with four INFO fields, each with a value for each alternative. Several targets are parted by `|`."""
    targets, kind = "|".join(re.sub(r"[^\w.-]", "_", name) for name in names), "Float" if len(names) == 1 else "String"
    definitions = "".join(
        f'##INFO=<ID={key},Number=A,Type={kind if index else "String"},Description="{meaning}: {targets}">\n'
        for index, (key, meaning) in enumerate(_MEANINGS.items())
    )
    for number, (row, effects) in enumerate(results):
        if number == 0 and not str(row).startswith("##fileformat"):
            yield "##fileformat=VCFv4.2\n"
        if isinstance(row, str):
            if row.lstrip("#").startswith("CHROM"):
                yield definitions + "#" + "\t".join(row.lstrip("#").split("\t" if "\t" in row else None)) + "\n"
                definitions = ""
            elif not row.startswith("##INFO=<ID=TFSCAN_"):
                yield row + "\n"
            continue
        if definitions:
            yield definitions + _COLUMNS + "\n"
            definitions = ""
        numbers = [_numbers(effect, len(names), ".") for effect in effects]
        values = [
            [effect.status for effect in effects],
            *(["|".join(each[index]) for each in numbers] for index in range(3)),
        ]
        kept = [entry for entry in row.fields[7].split(";") if entry != "." and not entry.startswith("TFSCAN_")]
        added = [f"{key}={','.join(each)}" for key, each in zip(_MEANINGS, values, strict=True)]
        yield "\t".join([*row.fields[:7], ";".join(kept + added), *row.fields[8:]]) + "\n"
