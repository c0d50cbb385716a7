"""The values that scans return. pandas and AnnData are imported only when a conversion asks for them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from cisscan.scanner.core.card import Target
from cisscan.scanner.core.contigs import Contigs, locate
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.calls import leaders, spans_of
from cisscan.scanner.engine.sites import unpacked_matches
from cisscan.scanner.model.model import Model

if TYPE_CHECKING:
    import anndata
    import pandas as pd


@dataclass(frozen=True)
class Call:
    """A reported interval, counted from 0. The last four fields are filled for motif sites."""

    contig: str
    start: int
    end: int
    summit: int
    target: str
    probability: float
    p_value: float
    strand: str = "."
    match: str = ""
    """The site's bases, on its own strand."""
    related: tuple[str, ...] = ()
    """Other targets of the family that were also called on this site."""
    source: str = ""
    """The record or region that the site was found in."""


class Calls(list[Call]):
    """A list of calls in order of position."""

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each call, with bioframe's `chrom`, `start` and `end`."""
        import pandas as pd

        table = pd.DataFrame([vars(call) for call in self], columns=[each.name for each in fields(Call)])
        return table.rename(columns={"contig": "chrom"})


def name_calls(
    calls: np.ndarray,
    contigs: Contigs,
    targets: Sequence[Target],
    each_target: bool = True,
    sources: Sequence[str] = (),
) -> Calls:
    """Turn an array of calls on the number line into calls with names.

    Unless `each_target` is set, sites of one family that overlap become one call, of the most probable target.
    """
    names, related = [target.name for target in targets], defaultdict(list)
    shown_as = np.arange(len(calls))
    if not each_target and calls["strand"].any():
        families = np.unique([target.family or target.name for target in targets], return_inverse=True)[1][
            calls["target"]
        ]
        ranked = np.argsort(-calls["score"], kind="stable")
        for own in (ranked[families[ranked] == family] for family in np.flatnonzero(np.bincount(families) > 1)):
            shown_as[own] = own[leaders(spans_of(calls[own]))]
        for at in ranked[shown_as[ranked] != ranked].tolist():
            related[int(shown_as[at])].append(names[calls["target"][at]])
    kept = np.flatnonzero(shown_as == np.arange(len(calls)))
    calls, (indices, starts) = calls[kept], locate(calls["start"][kept])
    origins, lengths = calls["start"] - starts, calls["end"] - calls["start"]
    columns = (
        [contigs.names[at] for at in indices.tolist()],
        *(each.tolist() for each in (starts, starts + lengths, calls["summit"] - origins)),
        [names[at] for at in calls["target"].tolist()],
        calls["score"].tolist(),
        calls["p_value"].tolist(),
        [".+-"[strand] for strand in calls["strand"].tolist()],
        unpacked_matches(calls["match"], lengths * (calls["strand"] != 0)),
        [tuple(related.get(at, ())) for at in kept.tolist()],
        [sources[at] if sources else "" for at in calls["source"].tolist()],
    )
    return Calls(Call(*row) for row in zip(*columns, strict=True))


class Scores(np.ndarray):
    """A float32 array [rows, targets] that knows what its rows and columns are. Parts of it are plain arrays."""

    rows: dict[str, Sequence[Any]]
    """Columns that describe the rows."""
    targets: list[str]
    notes: dict[str, Sequence[Any]]
    """Further columns, which tables put after the scores."""

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        rows: dict[str, Sequence[Any]],
        targets: list[str],
        notes: dict[str, Sequence[Any]] | None = None,
    ) -> "Scores":
        scores = values.view(cls)
        scores.rows, scores.targets, scores.notes = rows, targets, notes or {}
        return scores

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __array_wrap__(self, values: np.ndarray, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(values)[()] if return_scalar else np.asarray(values)

    def __reduce__(self) -> Any:
        return (
            (Scores.of, (np.asarray(self), self.rows, self.targets, self.notes))
            if vars(self)
            else np.asarray(self).__reduce__()
        )

    def to_pandas(self) -> "pd.DataFrame":
        """Return the columns that describe the rows, and then a column for each target."""
        import pandas as pd

        return pd.concat(
            [pd.DataFrame(self.rows), pd.DataFrame(np.asarray(self), columns=self.targets), pd.DataFrame(self.notes)],
            axis=1,
        )

    def to_anndata(self) -> "anndata.AnnData":
        """Return the rows as observations and the targets as variables."""
        import anndata
        import pandas as pd

        rows = pd.DataFrame(self.rows, index=[str(number) for number in range(len(self))])
        return anndata.AnnData(np.asarray(self), obs=rows, var=pd.DataFrame(index=self.targets))


def region_columns(contigs: Contigs, spans: Intervals, names: list[str]) -> dict[str, Sequence[Any]]:
    indices, starts = locate(spans.starts)
    chroms = [contigs.names[index] for index in indices.tolist()]
    return {"chrom": chroms, "start": starts.tolist(), "end": (starts + spans.lengths).tolist(), "name": names}


@dataclass(frozen=True)
class RegionScan:
    """A scan of one region. Window `i` is centred on the bin from `starts[i]` to `ends[i]`. Gaps have no bins."""

    contig: str
    targets: list[str]
    starts: np.ndarray
    ends: np.ndarray
    scores: np.ndarray
    """[bins, targets]"""
    calls: Calls

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each bin. The calls have a `to_pandas` of their own."""
        rows: Any = {"chrom": [self.contig] * len(self.starts), "start": self.starts, "end": self.ends}
        return Scores.of(self.scores, rows, self.targets).to_pandas()


@dataclass(frozen=True)
class Result:
    """What a job did. Whatever it wrote to a file is not also kept in memory, and is None here."""

    model: Model | None
    counts: dict[str, int]
    calls: Calls | None = None
    scores: Scores | None = None

    def to_pandas(self) -> "pd.DataFrame":
        """Return the scores if there are any, and otherwise the calls."""
        return (self.calls if self.scores is None and self.calls is not None else self._scores).to_pandas()

    def to_anndata(self) -> "anndata.AnnData":
        return self._scores.to_anndata()

    @property
    def _scores(self) -> Scores:
        if self.scores is None:
            raise OptionError("this result holds no table; leave out `outputs` to keep it in memory")
        return self.scores
