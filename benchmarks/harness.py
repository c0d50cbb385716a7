"""What the benchmarks share: their arguments, running and timing commands, and printing tables."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

Word = str | Path | int | float


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    """The peak resident memory of all processes together."""


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    tools: Path
    only: list[str]
    threads: list[Word]

    @classmethod
    def from_arguments(cls, description: str | None) -> "Bench":
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path, help="the data folder; docs/benchmarks.md lists its contents")
        parser.add_argument("work", type=Path, help="a folder for models, made inputs and results, reused between runs")
        parser.add_argument("only", nargs="*", help="measure only what starts with these names")
        parser.add_argument("--tools", type=Path, help="the folder of yardstick.py and judge.py [DATA/../tools]")
        parser.add_argument("--threads", help="for training")
        given = parser.parse_args()
        given.work.mkdir(parents=True, exist_ok=True)
        data = given.data.resolve()
        threads = ["--threads", given.threads] if given.threads else []
        return cls(data, given.work.resolve(), given.tools or data.parent / "tools", given.only, threads)

    @property
    def human(self) -> Path:
        return self.data / "human/hg19.chr20_chrX.fa.gz"

    @property
    def fly(self) -> Path:
        return self.data / "fly/dm6.chr2.fa.gz"

    @property
    def fly_tracks(self) -> Path:
        return self.data / "fly/tracks.yaml"

    def wants(self, name: str) -> bool:
        return not self.only or name.startswith(tuple(self.only))

    def result(self, name: str, measure: Callable[[], Any]) -> Any:
        """A stored result; else a new one, if it was asked for; else None."""
        path = self.work / f"{name}.json"
        if not path.exists() and self.wants(name):
            path.write_text(json.dumps(measure()))
        return json.loads(path.read_text()) if path.exists() else None

    def tool(self, name: str, *arguments: Word) -> Any:
        return json.loads(output_of(sys.executable, self.tools / f"{name}.py", *arguments) or "null")

    def train(self, program: str, name: str, *arguments: Word) -> Path:
        model = self.work / f"{name}.onnx"
        if not model.exists():
            start = time.perf_counter()
            output_of(*command(program, "train", *arguments, *self.threads, "-o", model))
            model.with_suffix(".seconds").write_text(f"{time.perf_counter() - start:.0f}")
        return model

    def evaluate(self, program: str, model: Word, *arguments: Word) -> Any:
        return json.loads(
            output_of(*command(program, "evaluate", "--model", model, *arguments, *self.threads, "--json"))
        )

    def dense_tracks(self, bin_size: int = 10, names: Sequence[str] = ()) -> Path:
        """A tracks file of simulated coverage, made from the fly tracks or from some of them."""
        folder, lines = self.work / f"coverage{bin_size}", self.fly_tracks.read_text().splitlines()
        tracks = sorted((self.data / "fly/tracks").glob("*.bw"))
        tracks = [track for track in tracks if bin_size == 10 or track.stem in names]
        if not all((folder / track.name).exists() for track in tracks):
            self.tool("simulate_coverage", *tracks, "--out", folder, "--bin", bin_size)
        kept = [line.replace("tracks/", "") for line in lines[2:] if not names or any(f" {n}," in line for n in names)]
        path = folder / f"tracks{len(kept)}.yaml"
        path.write_text("\n".join([f"genome: {self.fly}", "tracks:", *kept]))
        return path


def command(program: str, *arguments: Word) -> list[Word]:
    return [sys.executable, "-m", "cisscan.cli", program, *arguments]


def output_of(*words: Word) -> str:
    return subprocess.run([str(word) for word in words], check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(words: Sequence[Word], repeats: int = 1) -> Timing:
    """The whole process with an empty cache: the best time of the repeats."""
    timings = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            start, peak = time.perf_counter(), 0
            env = os.environ | {"CISSCAN_CACHE": cache}
            process = psutil.Popen([str(word) for word in words], stdout=subprocess.DEVNULL, env=env)
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
                    process.wait(0.25 if time.perf_counter() - start > 5 else 0.02)
            if process.returncode:
                raise SystemExit(f"failed: {' '.join(map(str, words))}")
            timings.append(Timing(time.perf_counter() - start, peak / 1e6))
    return min(timings, key=lambda timing: timing.seconds)


def read_table(path: Any) -> list[dict[str, str]]:
    with open(path) as file:
        return list(csv.DictReader(file, delimiter="\t"))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        cells = ("" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def figure(summary: Any, metric: str = "auroc") -> float | None:
    return summary and summary["metrics"][metric]["value"]
