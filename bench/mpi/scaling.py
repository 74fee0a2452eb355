#!/usr/bin/env python3
"""Measures what MPI costs on one machine, from the `loop_seconds` that `sim run --json` reports.

split: two ranks of one thread, over one process with two threads, on the same grid.
weak:  N ranks with a block each, over N independent runs of one such block at the same time. Those share the
       machine's memory bandwidth and clock as the ranks do, so what remains is the cost of the messages.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

CONFIGS = Path(__file__).resolve().parents[2] / "configs"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
# Cuts along x and y only: in directional solidification every column then has the same share of the front.
COLUMNS = {1: (1, 1), 2: (1, 2), 4: (2, 2), 8: (2, 4), 16: (4, 4), 32: (4, 8), 64: (8, 8)}


class Bench:
    def __init__(self, binary: str, backend: str, scratch: Path) -> None:
        self.binary, self.backend, self.scratch = binary, backend, scratch

    def command(self, columns: tuple[int, int], size: int, steps: int, threads: int) -> list[str]:
        """The ternary eutectic on a grid of `columns` blocks, each with grains of the same size."""
        grains = round(columns[0] * columns[1] * (size / 16) ** 2)
        settings = {
            "grid.cells": [columns[0] * size, columns[1] * size, size],
            "time.steps": steps,
            "output": "{fields = []}",
            "phasefield.window.trigger_height": 0.75 * size,
            "initial.shapes": f'[{{shape = "voronoi", count = {grains}, height = {size / 4}}}]',
        }
        command = [self.binary, "run", str(CONFIGS / "phasefield_42.toml"), "--json", "--quiet", "--force"]
        command += ["--backend", self.backend, "--threads", str(threads)]
        return command + [f"--set={key}={value}" for key, value in settings.items()]

    def seconds(self, commands: list[list[str]]) -> float:
        """The mean time loop of commands that run at the same time."""
        runs = [
            subprocess.Popen([*command, "--out", str(self.scratch / str(index))], stdout=subprocess.PIPE)
            for index, command in enumerate(commands)
        ]
        outputs = [run.communicate()[0] for run in runs]
        if any(run.returncode for run in runs):
            raise SystemExit("a run has failed")
        return sum(float(json.loads(output)["loop_seconds"]) for output in outputs) / len(runs)

    def split(self, size: int, steps: int) -> list[list[list[str]]]:
        return [[self.command((1, 1), size, steps, 2)], [[*MPIRUN, "-n", "2", *self.command((1, 1), size, steps, 1)]]]

    def weak(self, ranks: int, size: int, steps: int) -> list[list[list[str]]]:
        columns = COLUMNS[ranks]
        shared = [*MPIRUN, "-n", str(ranks), *self.command(columns, size, steps, 1), "--ranks={}x{}".format(*columns)]
        return [[self.command((1, 1), size, steps, 1)] * ranks, [shared]]


def best_of(rounds: int, measure: Callable[[list[list[str]]], float], sides: list[list[list[str]]]) -> list[float]:
    """Each side's best time, with the sides taking turns."""
    return [min(times) for times in zip(*([measure(side) for side in sides] for _ in range(rounds)), strict=True)]


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", help="a sim built with the feature mpi")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument(
        "--ranks", type=int, nargs="*", choices=COLUMNS, default=[n for n in (2, 4, 8, 16) if n <= cores]
    )
    parser.add_argument("--size", type=int, default=128, help="the cells along each side of a block")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.binary, options.backend, Path(scratch))
        cases = [("split", 2, bench.split(options.size, options.steps))]
        cases += [("weak", ranks, bench.weak(ranks, options.size, options.steps)) for ranks in options.ranks]
        print(f"{options.size}^3 cells in a block, {options.steps} steps, best of {options.rounds}, {cores} cores")
        print("test   ranks  without MPI  with MPI  efficiency")
        for name, ranks, sides in cases:
            alone, shared = (1e3 * time / options.steps for time in best_of(options.rounds, bench.seconds, sides))
            print(f"{name:5}  {ranks:5}  {alone:8.2f} ms  {shared:5.2f} ms  {alone / shared:10.0%}", flush=True)


if __name__ == "__main__":
    main()
