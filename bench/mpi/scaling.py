"""Measures what MPI costs on one machine, from the `loop_seconds` of a `sim` that was built with the feature mpi.

split: two ranks of one thread, over one process with two threads, on the same grid.
weak:  N ranks with a block each, over N independent runs of one such block at the same time. Those share the
       machine's memory bandwidth and clock as the ranks do, so what remains is the cost of the messages.
"""

import json
import math
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from bench.common import sim as common
from bench.common.sim import CORES, Sim
from bench.common.timing import Figure, best_of, duration

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
# Cuts along x and y only: in directional solidification every column then has the same share of the front.
CUTS = {f"{x}x{y}": (x, y) for x, y in [(1, 2), (2, 1), (2, 2), (2, 4), (4, 4), (1, 16), (4, 8), (8, 8)]}


class Bench:
    def __init__(self, sim: Sim, scratch: Path) -> None:
        self.sim, self.scratch = sim, scratch

    def command(self, columns: tuple[int, int], size: int, steps: int, threads: int) -> list[str]:
        """The ternary eutectic on a grid of `columns` blocks, each with grains of the same size."""
        grains = round(columns[0] * columns[1] * (size / 16) ** 2)
        settings = {
            "grid.cells": [columns[0] * size, columns[1] * size, size],
            "time.steps": steps,
            "output": {"fields": []},
            "phasefield.window.trigger_height": 0.75 * size,
            "initial.shapes": [{"shape": "voronoi", "count": grains, "height": size / 4}],
        }
        return self.sim.using("--force", f"--threads={threads}").command("run", "phasefield_42.toml", settings)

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

    def weak(self, cut: str, size: int, steps: int) -> list[list[list[str]]]:
        ranks = math.prod(CUTS[cut])
        shared = [*MPIRUN, "-n", str(ranks), *self.command(CUTS[cut], size, steps, 1), f"--ranks={cut}"]
        return [[self.command((1, 1), size, steps, 1)] * ranks, [shared]]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--backend", default="cpu")
    fitting = [cut for cut, columns in CUTS.items() if math.prod(columns) <= CORES]
    parser.add_argument("--ranks", nargs="*", choices=CUTS, default=fitting)
    parser.add_argument("--size", type=int, default=128, help="the cells along each side of a block")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.sim.using(f"--backend={options.backend}"), Path(scratch))
        cases = [("split", "2", bench.split(options.size, options.steps))]
        cases += [("weak", ranks, bench.weak(ranks, options.size, options.steps)) for ranks in options.ranks]
        for name, ranks, sides in cases:
            best = best_of(options.rounds, {index: partial(bench.seconds, side) for index, side in enumerate(sides)})
            alone, shared = (seconds / options.steps for seconds in best.values())
            case = f"MPI {name}, {ranks} ranks, blocks of {options.size}^3"
            Figure(case, "without MPI", duration(shared), duration(alone), f"{alone / shared:.0%} as fast").record()


if __name__ == "__main__":
    main()
