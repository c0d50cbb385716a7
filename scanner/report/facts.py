"""Gather what a scan's report says, while the scan runs and in bounded memory."""

import time
from collections import Counter
from heapq import nlargest
from typing import Any

import numpy as np

from cisscan.scanner.core.card import STRIDE
from cisscan.scanner.core.contigs import SPACING, locate
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.results import Call, Calls, Scores
from cisscan.scanner.engine.sinks import Batch, Run

BANDS = 50
TOP = 20
DRAWN = 6
DRAWN_TRACKS = 6
DRAWN_CONTIGS = 12
DENSITY_BINS = 200

Facts = dict[str, Any]


class ScanFacts:
    """The distribution of a run's scores, its best rows or calls, and where along the genome its calls lie."""

    def __init__(self, run: Run) -> None:
        self._run, self._started = run, time.monotonic()
        self._counts = np.zeros((len(run.card.targets), BANDS), np.int64)
        self._totals: Counter[str] = Counter()
        self._rows: list[Facts] = []
        self._calls: list[Call] = []
        stretches, contigs = run.stretches, locate(run.stretches.starts)[0]
        present, firsts = np.unique(contigs, return_index=True)
        extents = Intervals(stretches.starts[firsts], stretches.ends[np.searchsorted(contigs, present, "right") - 1])
        self._extents = extents[np.sort(np.argsort(-extents.lengths, kind="stable")[:DRAWN_CONTIGS])]
        self._density = np.zeros((len(self._extents), DENSITY_BINS), np.int64)

    def add(self, batch: Batch) -> None:
        if batch.chunk:
            self._count(batch.chunk.scores)
            self._totals.update(bases=batch.chunk.pieces.bases, calls=0)
        if batch.scores is not None:
            self._add_rows(batch.scores)
        if batch.calls and len(self._extents):
            self._add_calls(batch.calls)

    def _count(self, scores: np.ndarray) -> None:
        bands = (scores * BANDS).astype(np.intp).clip(0, BANDS - 1) + np.arange(scores.shape[1]) * BANDS
        self._counts += np.bincount(bands.ravel(), minlength=self._counts.size).reshape(-1, BANDS)

    def _add_rows(self, scores: Scores) -> None:
        values, rows = np.asarray(scores), scores.rows
        self._count(values)
        for at in np.argsort(-values.max(1), kind="stable")[:TOP].tolist():
            name = (
                _where(rows["chrom"][at], rows["start"][at], rows["end"][at]) if "chrom" in rows else rows["name"][at]
            )
            self._rows.append(
                {"name": name, "target": scores.targets[values[at].argmax()], "probability": float(values[at].max())}
            )
        self._rows = nlargest(TOP, self._rows, key=lambda row: row["probability"])

    def _origin(self, call: Call) -> int:
        return self._run.contigs.find(call.contig) * SPACING

    def _add_calls(self, calls: Calls) -> None:
        self._calls = nlargest(TOP, self._calls + calls, key=lambda call: call.probability)
        self._totals.update(calls=len(calls))
        summits = np.array([self._origin(call) + call.summit for call in calls])
        index = self._extents.index_of(summits)
        summits, own = summits[index >= 0], self._extents[index[index >= 0]]
        np.add.at(self._density, (index[index >= 0], (summits - own.starts) * DENSITY_BINS // own.lengths), 1)

    def _placed(self, start: int, end: int) -> Facts:
        (contig,), (offset,) = locate(np.array([start]))
        return {"contig": self._run.contigs.names[contig], "start": int(offset), "end": int(offset) + end - start}

    def _view(self, call: Call) -> Facts:
        """Return the scores around a call, and the tracks that stand highest in it."""
        scan, source, length = self._run.scan, self._run.source, call.end - call.start
        assert scan and source
        step, middle = STRIDE * (1 + length // 4000), self._origin(call) + (call.start + call.end) // 2
        around = Intervals.of(middle, middle).widened(
            (max(length, 8 * scan.card.geometry.footprint) // step + 1) * step
        )
        scores = scan.score(source, np.arange(around.starts[0], around.ends[0], step) + step // 2)
        values = {track: track.signal.means(around, step) for track in source.tracks}
        drawn = nlargest(
            DRAWN_TRACKS, values, key=lambda track: np.array_split(values[track], 3)[1].mean() / track.scale.peak
        )
        return {
            **self._placed(*next(iter(around))),
            "scores": scores[:, scan.card.names.index(call.target)].tolist(),
            "tracks": {track.entry.name: values[track].tolist() for track in drawn},
            "typical": {track.entry.name: track.scale.peak for track in drawn},
        }

    def _call(self, call: Call, is_drawn: bool) -> Facts:
        facts = {key: getattr(call, key) for key in ("contig", "start", "end", "target", "probability", "p_value")}
        return (
            facts
            | {"name": _where(call.contig, call.start, call.end)}
            | ({"view": self._view(call)} if is_drawn else {})
        )

    def facts(self) -> Facts:
        run, card, scan = self._run, self._run.card, self._run.scan
        assert scan
        noun = "records" if "sequences" in run.inputs else "regions" if "regions" in run.inputs else "windows"
        places = [self._placed(*extent) for extent in self._extents]
        density = [
            {"name": place.pop("contig"), **place, "calls": calls}
            for place, calls in zip(places, self._density.tolist(), strict=True)
        ]
        return {
            "title": f"{card.task}scan report",
            "inputs": run.inputs,
            "run": {
                "model": f"{run.model} ({card.arch})",
                "device": f"{scan.model.device} ({scan.model.variant})",
                "stride": run.stride,
                "seconds": round(time.monotonic() - self._started, 1),
            },
            "totals": {noun: int(self._counts[0].sum()), **self._totals},
            "limits": card.training.limits,
            "distribution": {
                "of": noun,
                "edges": np.linspace(0, 1, BANDS + 1).round(4).tolist(),
                "counts": dict(zip(card.names, self._counts.tolist(), strict=True)),
                "thresholds": np.median(scan.significance.thresholds, axis=0).tolist(),
            },
            "top": self._rows or [self._call(call, rank < DRAWN) for rank, call in enumerate(self._calls)],
        } | ({"density": density} if noun == "windows" else {})


def _where(contig: str, start: int, end: int) -> str:
    return f"{contig}:{start + 1:,}-{end:,}"
