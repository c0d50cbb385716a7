"""Take regions in any form that Python users hold them: files, strings, tuples and data frames."""

import os
from collections.abc import Iterable
from itertools import groupby
from numbers import Real
from typing import TYPE_CHECKING, Any, Union

import numpy as np

from cisscan.scanner.core.contigs import SPACING, Contigs
from cisscan.scanner.core.errors import OptionError, suggest
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.files import StrPath, is_url
from cisscan.scanner.formats.layouts import END, START
from cisscan.scanner.formats.regions import Regions, read_regions
from cisscan.scanner.formats.table import CONTIG, column_key
from cisscan.scanner.inputs.source import Source

if TYPE_CHECKING:
    import pandas as pd

Region = StrPath | tuple[Any, ...]
"""A file, a contig, a `contig:first-last` counted from 1, or a `(contig, start, end[, name])` counted from 0."""
RegionsLike = Union[Region, Iterable[Region], "pd.DataFrame"]


def _items(regions: RegionsLike) -> list[Region]:
    regions = getattr(regions, "df", regions) if type(regions).__name__ == "PyRanges" else regions
    if hasattr(regions, "columns"):
        frame: Any = regions
        keys = {column_key(str(column)): column for column in frame.columns}
        columns = [next((keys[key] for key in names if key in keys), None) for names in (CONTIG, START, END, ("name",))]
        if None in columns[:3]:
            raise OptionError(
                "a data frame of regions needs the columns chrom, start and end, or Chromosome, Start and End"
            )
        return list(zip(*(frame[column].to_list() for column in columns if column is not None), strict=True))
    is_tuple = isinstance(regions, tuple) and len(regions) > 2 and isinstance(regions[1], Real)
    return [regions] if is_tuple or isinstance(regions, str | os.PathLike) else list(regions)  # type: ignore[list-item]


def files_among(regions: RegionsLike) -> list[StrPath]:
    items = (
        [regions] if isinstance(regions, str | os.PathLike) else regions if isinstance(regions, list | tuple) else []
    )
    return [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]


def regions_of(regions: RegionsLike, contigs: Contigs) -> Regions:
    """Place regions on a genome, in the order given. Only a file may name contigs that the genome lacks."""
    parts = []
    for is_text, group in groupby(_items(regions), lambda item: isinstance(item, str | os.PathLike)):
        items: list[Any] = list(group)
        parts += [_from_text(item, contigs) for item in items] if is_text else [_from_tuples(items, contigs)]
    if len(parts) == 1:
        return parts[0]
    summits = np.concatenate([np.zeros(0, np.int64), *(part.summits for part in parts)])
    names, scores = ([each for part in parts for each in getattr(part, key)] for key in ("names", "scores"))
    return Regions("regions", Intervals.join(*(part.spans for part in parts)), summits, names, scores)


def select(source: Source, regions: RegionsLike) -> Intervals:
    """Return the allowed bases of some regions. An empty tuple, the default, means the whole genome."""
    if isinstance(regions, tuple) and not regions:
        return source.allowed
    return source.allowed.within(regions_of(regions, source.contigs).spans.merged())


def _from_text(region: StrPath, contigs: Contigs) -> Regions:
    text = os.fspath(region)
    if not isinstance(region, str) or (contigs.find(text) < 0 and (os.path.exists(text) or is_url(text))):
        return read_regions(text, contigs)
    span = contigs.parse(text)
    return Regions(text, span, span.middles, ["."], ["."])


def _from_tuples(rows: list[Any], contigs: Contigs) -> Regions:
    lengths, places = contigs.lengths.tolist(), []
    for row in rows:
        try:
            name, start, end = str(row[0]), int(row[1]), int(row[2])
            if (start, end) != (row[1], row[2]):
                raise ValueError(row)
        except (TypeError, ValueError, LookupError, OverflowError):
            raise OptionError(f"region {row!r}: expected (contig, start, end) with whole numbers") from None
        if (index := contigs.find(name)) < 0:
            raise OptionError(f"region {row!r}: the genome has no contig '{name}'; {suggest(name, contigs.names)}")
        if not 0 <= start <= end or start >= lengths[index]:
            raise OptionError(f"region {row!r} lies outside {name}, which has {lengths[index]:,} bases")
        places.append((index * SPACING + start, index * SPACING + min(end, lengths[index])))
    spans = Intervals.of(*np.array(places).T)
    return Regions(
        "regions", spans, spans.middles, [str(row[3]) if len(row) > 3 else "." for row in rows], ["."] * len(rows)
    )
