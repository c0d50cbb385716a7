"""Random access to a genome's bases, whatever file they came in."""

import os
import weakref
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from cisscan.scanner.core.contigs import Contigs, locate
from cisscan.scanner.core.dna import LETTERS, UNKNOWN
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.files import StrPath
from cisscan.scanner.formats.packed import index_2bit, index_packed, pack_fasta
from cisscan.scanner.formats.ranges import sniff
from cisscan.scanner.inputs.cache import checksum, derived

MIN_GAP = 10
"""Unknown bases in a row that make a gap. Windows are scored across shorter runs."""


class Genome:
    """A FASTA (plain, gzip or bgzip) or 2bit genome. Nothing is written beside the file, and no index is trusted."""

    def __init__(self, path: StrPath, record: str | None = None) -> None:
        """If only one `record` will be read, the names of the others may repeat."""
        self.path = path
        is_2bit = sniff(path) == "2bit"
        self._file = open(path, "rb") if is_2bit else derived("genome", path, (), partial(pack_fasta, path))  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        index = index_2bit(self._file, path) if is_2bit else index_packed(self._file)
        if not index.spans.bases:
            raise InputError(f"{path}: the genome holds no bases")
        if record in index.names and len(set(index.names)) < len(index.names):
            own = np.flatnonzero(np.array(index.names) == record)
            index = replace(index, names=[record] * len(own), spans=index.spans[own])
        name, copies = Counter(index.names).most_common(1)[0]
        if copies > 1 or "" in index.names:
            fault = f"{copies} contigs are named '{name}'" if copies > 1 else "a contig has no name"
            raise InputError(f"{path}: {fault}; give each its own, or score records with `tfscan fasta`")
        self.contigs = Contigs(dict(zip(index.names, index.spans.lengths.tolist(), strict=True)))
        self._spans = self.contigs.spans
        stored = index.spans[np.array(sorted(range(len(index.names)), key=index.names.__getitem__))]
        self._to_file = stored.starts - self._spans.starts
        runs, contig, _ = stored.cut_by(index.unknown)
        self._unknown = runs.shifted(-self._to_file[contig]).merged()
        letters = np.array([LETTERS.index(letter) for letter in index.alphabet], np.uint8)
        self._unpacked = letters[np.arange(256)[:, None] >> np.array([6, 4, 2, 0]) & 3].copy().view(np.uint32).ravel()

    @property
    def sequenced(self) -> Intervals:
        """Everything but the gaps."""
        return self._spans.without(self._unknown[self._unknown.lengths >= MIN_GAP])

    def checksum(self) -> int:
        """Return the CRC-32 of the packed bases."""
        return checksum(self._file)

    def read(self, pieces: Intervals) -> np.ndarray:
        """Return the codes of the pieces, end to end. Positions beyond a contig are unknown bases."""
        codes = np.full(pieces.bases, UNKNOWN, np.uint8)
        to_codes = np.cumsum(pieces.lengths) - pieces.ends
        inside, piece, _ = pieces.cut_by(self._spans)
        in_file = inside.shifted(self._to_file[locate(inside.starts)[0]])
        for (start, end), at in zip(in_file, (inside.starts + to_codes[piece]).tolist(), strict=True):
            packed = os.pread(self._file.fileno(), (end + 3) // 4 - start // 4, start // 4)
            unpacked = self._unpacked.take(np.frombuffer(packed, np.uint8)).view(np.uint8)
            codes[at : at + end - start] = unpacked[start % 4 :][: end - start]
        runs, piece, _ = pieces.cut_by(self._unknown)
        for start, end in runs.shifted(to_codes[piece]):
            codes[start:end] = UNKNOWN
        return codes
