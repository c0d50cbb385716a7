"""What a scan's report says, gathered while the scan runs and in bounded memory."""

import time
from typing import Any

import numpy as np

from cisscan.scanner.core.card import STRIDE
from cisscan.scanner.core.contigs import locate
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.calls import NO_CALLS
from cisscan.scanner.engine.outputs import Tally
from cisscan.scanner.engine.scan import Scan
from cisscan.scanner.inputs.signals import read_bins
from cisscan.scanner.inputs.source import Source
from cisscan.scanner.model.significance import p_values

BANDS = 50
TOP = 20
DRAWN = 6
DRAWN_TRACKS = 6
DRAWN_CONTIGS = 12
DENSITY_BINS = 200

Facts = dict[str, Any]


class ScoreFacts:
    """The run, the distribution of its scores and its best rows."""

    def __init__(self, scan: Scan, inputs: dict[str, str], noun: str) -> None:
        self.scan, self.inputs, self.noun = scan, inputs, noun
        self._started = time.monotonic()
        self._counts = np.zeros((len(scan.targets), BANDS), np.int64)
        self._best: list[Facts] = []

    def count(self, scores: np.ndarray) -> None:
        for counts, column in zip(self._counts, scores.T, strict=True):
            counts += np.bincount((column * BANDS).astype(int).clip(0, BANDS - 1), minlength=BANDS)

    def add(self, names: list[str], scores: np.ndarray) -> None:
        self.count(scores)
        for row in np.argsort(-scores.max(1), kind="stable")[:TOP]:
            target = self.scan.targets[scores[row].argmax()].name
            self._best.append({"name": names[row], "target": target, "probability": float(scores[row].max())})
        self._best = sorted(self._best, key=lambda row: -row["probability"])[:TOP]

    def facts(self) -> Facts:
        scan, model = self.scan, self.scan.model
        names = [target.name for target in scan.targets]
        return {
            "title": f"{model.card.task}scan report",
            "inputs": self.inputs,
            "run": {
                "model": f"{model.file.path.name} ({model.card.arch})",
                "device": f"{model.device} ({model.variant})",
                "stride": scan.stride,
                "seconds": round(time.monotonic() - self._started, 1),
            },
            "totals": {self.noun: int(self._counts[0].sum())},
            "limits": model.card.training.limits,
            "distribution": {
                "of": self.noun,
                "edges": np.linspace(0, 1, BANDS + 1).round(4).tolist(),
                "counts": dict(zip(names, self._counts.tolist(), strict=True)),
                "thresholds": scan.thresholds.tolist(),
            },
            "top": self._best,
        }


def inputs_of(source: Source) -> dict[str, str]:
    manifest = source.manifest
    tracks = {f"track {track.entry.name} ({track.entry.assay})": track.entry.path for track in source.tracks}
    return {"genome": manifest.genome, **({"exclude": manifest.exclude} if manifest.exclude else {}), **tracks}


class GenomeFacts(ScoreFacts):
    """The same for a genome, with where its calls lie."""

    def __init__(self, scan: Scan, source: Source, stretches: Intervals, tally: Tally) -> None:
        super().__init__(scan, inputs_of(source), "windows")
        self._source, self._tally, self._top = source, tally, NO_CALLS
        contigs = locate(stretches.starts)[0]
        present, firsts = np.unique(contigs, return_index=True)
        extents = Intervals(stretches.starts[firsts], stretches.ends[np.searchsorted(contigs, present, "right") - 1])
        self._extents = extents[np.sort(np.argsort(-extents.lengths, kind="stable")[:DRAWN_CONTIGS])]
        self._density = np.zeros((len(self._extents), DENSITY_BINS), np.int64)
        tally.on_chunk.append(lambda chunk: self.count(chunk.scores))
        tally.on_calls.append(self._add_calls)

    def _add_calls(self, calls: np.ndarray) -> None:
        both = np.concatenate([self._top, calls])
        self._top = both[np.argsort(-both["score"], kind="stable")[:TOP]]
        index = self._extents.index_of(calls["summit"])
        summits, index = calls["summit"][index >= 0], index[index >= 0]
        np.add.at(
            self._density,
            (index, (summits - self._extents.starts[index]) * DENSITY_BINS // self._extents.lengths[index]),
            1,
        )

    def _placed(self, start: int, end: int) -> Facts:
        (contig,), (offset,) = locate(np.array([start]))
        return {"contig": self._source.contigs.names[contig], "start": int(offset), "end": int(offset) + end - start}

    def _view(self, start: int, end: int, column: int) -> Facts:
        """Scores around a call, and the tracks that stand highest in it."""
        source, step = self._source, STRIDE * (1 + (end - start) // 4000)
        half = (max(end - start, 8 * self.scan.model.card.geometry.footprint) // step + 1) * step
        around = Intervals.of((start + end) // 2, (start + end) // 2).widened(half)
        scores = self.scan.score(source, np.arange(around.starts[0], around.ends[0], step) + step // 2)[:, column]
        values = [read_bins(track.signal, track.lengths, around, step) for track in source.tracks]
        rises = [
            each[len(each) // 4 : -len(each) // 4].mean() / (track.signal.typical or 1)
            for each, track in zip(values, source.tracks, strict=True)
        ]
        tracks = {
            source.tracks[index].entry.name: values[index].tolist() for index in np.argsort(rises)[::-1][:DRAWN_TRACKS]
        }
        return {
            **self._placed(*next(iter(around))),
            "scores": scores.tolist(),
            "tracks": tracks,
            "typical": {
                track.entry.name: track.signal.typical for track in source.tracks if track.entry.name in tracks
            },
        }

    def facts(self) -> Facts:
        facts, top = super().facts(), self._top
        facts["totals"] |= {"bases": self._tally.bases, "calls": self._tally.calls}
        tails = p_values(self.scan.targets, top["target"], top["score"]).tolist()
        for rank, ((start, end, _, column, score), tail) in enumerate(zip(top.tolist(), tails, strict=True)):
            call = self._placed(start, end)
            call |= {
                "name": self._source.contigs.describe(Intervals.of(start, end))[0],
                "probability": score,
                "p_value": tail,
            }
            call |= {"target": self.scan.targets[column].name} | (
                {"view": self._view(start, end, column)} if rank < DRAWN else {}
            )
            facts["top"].append(call)
        places = [self._placed(*extent) for extent in self._extents]
        facts["density"] = [
            {"name": place.pop("contig"), **place, "calls": calls}
            for place, calls in zip(places, self._density.tolist(), strict=True)
        ]
        return facts
