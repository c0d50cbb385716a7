"""Calls as BED and narrowPeak, and window scores as bedGraph."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cisscan.scanner.core.card import Target
from cisscan.scanner.core.contigs import Contigs, locate
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.genes import Genes
from cisscan.scanner.formats.text import word
from cisscan.scanner.model.significance import p_values

Format = Literal["bed", "narrowPeak", "bedGraph", "bigWig"]

SIGNALS = ("bedGraph", "bigWig")
_BY_EXTENSION: dict[str, Format] = {
    "bed": "bed",
    "narrowpeak": "narrowPeak",
    **dict.fromkeys(("bedgraph", "bg", "bdg"), "bedGraph"),
    **dict.fromkeys(("bw", "bigwig"), "bigWig"),
}


def format_of(path: StrPath) -> Format | None:
    """The format that a name's extension asks for."""
    bare, packed = re.subn(r"\.b?gz$", "", os.fspath(path).lower())
    extension = os.path.splitext(bare)[1][1:]
    found = _BY_EXTENSION.get(extension)
    if extension in ("bb", "bigbed", "gff", "gff3", "gtf", "wig", "bam", "csv", "xlsx") or (
        packed and found == "bigWig"
    ):
        raise OptionError(
            f"{path}: cannot write that format; use .bed, .narrowPeak, .bedGraph (each also as .gz) or .bw"
        )
    return found


def track_line(kind: Format, name: str, description: str) -> str:
    """What UCSC needs to show an uploaded file, shaded by score."""
    name, description = (re.sub(r"[^\w .,:;()/+-]", "_", text) for text in (name, description))
    settings = {
        "bed": "type=bedDetail useScore=1",
        "narrowPeak": "type=narrowPeak useScore=1",
        "bedGraph": "type=bedGraph viewLimits=0:1 autoScale=off",
    }
    return f'track name="{name[:60]}" description="{description[:80]}" {settings[kind]} visibility=2\n'


@dataclass(frozen=True)
class CallLines:
    kind: Format
    contigs: Contigs
    targets: Sequence[Target]
    genes: Genes | None = None
    for_upload: bool = False
    """UCSC takes only two columns beyond BED's own, so the second holds all that remain."""

    def __call__(self, calls: np.ndarray) -> str:
        indices, starts = locate(calls["start"])
        origins, names = calls["start"] - starts, [word(target.name) for target in self.targets]
        tails = p_values(self.targets, calls["target"], calls["score"])
        notes = [""] * len(calls)
        if self.genes:
            gap = " " if self.for_upload else "\t"
            nearest = zip(*self.genes.nearest(Intervals(calls["start"], calls["end"])), strict=True)
            notes = [f"{gap}{word(name)}{gap}{distance}" for name, distance in nearest]
        columns = (
            indices,
            starts,
            calls["end"] - origins,
            calls["summit"] - origins,
            calls["target"],
            calls["score"],
            tails,
        )
        lines = []
        for index, start, end, summit, target, score, tail, note in zip(
            *(each.tolist() for each in columns), notes, strict=True
        ):
            common = f"{self.contigs.names[index]}\t{start}\t{end}\t{names[target]}\t{round(score * 1000)}\t."
            if self.kind == "bed":
                lines.append(f"{common}\t{summit}\t{summit + 1}\t0\t{score:.6g}\t{tail:.3g}{note}\n")
            else:
                lines.append(f"{common}\t{score:.6g}\t{abs(np.log10(tail)):.3f}\t-1\t{summit - start}{note}\n")
        return "".join(lines)


def bedgraph_lines(contigs: Contigs, bins: Intervals, values: np.ndarray) -> str:
    indices, starts = locate(bins.starts)
    names = contigs.names
    rows = zip(indices.tolist(), starts.tolist(), (starts + bins.lengths).tolist(), values.tolist(), strict=True)
    return "".join([f"{names[index]}\t{start}\t{end}\t{value:.6g}\n" for index, start, end, value in rows])
