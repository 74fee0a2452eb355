"""Timing contenders in turn, and reporting the outcome."""

import json
import os
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import TypeVar

#: Names a file to which each figure is added as a line of JSON. `bench/run` makes its table from that.
FIGURES_VARIABLE = "SIM_BENCH_FIGURES"

Key = TypeVar("Key")


def best_of(rounds: int, contenders: Mapping[Key, Callable[[], float]]) -> dict[Key, float]:
    """Each contender's least result. They take turns, so that a noisy spell on the machine hits them all."""
    results = [{name: contender() for name, contender in contenders.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in results) for name in contenders}


def median_seconds(call: Callable[[], object], samples: int, calls: int = 1) -> float:
    """The wall time of one call: the median of `samples` batches of `calls`."""

    def batch() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    return statistics.median(batch() for _ in range(samples))


@dataclass
class Figure:
    """A row of the table: `ratio` relates `ours` to `other`, which was measured on `against`."""

    case: str
    against: str
    ours: str
    other: str
    ratio: str

    def record(self) -> None:
        print(f"{self.case}: {self.ratio} ({self.ours}; {self.against}: {self.other})", flush=True)
        if path := os.environ.get(FIGURES_VARIABLE):
            with open(path, "a") as file:
                print(json.dumps(asdict(self)), file=file)


def record_speed(case: str, peer: str, our_seconds: float, peer_seconds: float) -> None:
    ratio = f"{peer_seconds / our_seconds:.2f}x as fast"
    Figure(case, peer, duration(our_seconds), duration(peer_seconds), ratio).record()


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.4g} {unit}"
