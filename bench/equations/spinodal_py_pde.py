"""PFHub 1b against py-pde with numba: the same grid, stencil and forward Euler steps, without compile times."""

import argparse
import os
import time
from pathlib import Path

import pde
from compare import Array, best_of, require_same, run_sim

DT = 0.0025
STEPS = 8000


class Peer:
    """py-pde's compiled stepper, which takes all its steps inside numba."""

    def __init__(self, start: Array, threaded: bool) -> None:
        pde.config["backend.numba.multithreading"] = "always" if threaded else "never"
        pde.config["backend.numba.multithreading_threshold"] = 1
        grid = pde.CartesianGrid([[0, 200], [0, 200]], [200, 200])
        # py-pde indexes x first.
        self.start = pde.ScalarField(grid, start.T)
        self.state = self.start.copy()
        rate = "5 * laplace(20 * (c - 0.3) * (c - 0.5) * (c - 0.7) - 2 * laplace(c))"
        equation = pde.PDE({"c": rate}, bc={"derivative": 0})
        self.stepper = pde.EulerSolver(equation, backend="numba", adaptive=False).make_stepper(self.state, dt=DT)
        self.stepper(self.state, 0.0, DT)

    def run(self) -> float:
        self.state = self.start.copy()
        started = time.perf_counter()
        self.stepper(self.state, 0.0, STEPS * DT)
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sim", type=Path, help="the sim binary")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    settings = [f"time.steps={STEPS}", f"time.dt={DT}", f"output.every_steps={STEPS}"]

    def ours(threads: int) -> float:
        return run_sim(arguments.sim, "spinodal.toml", settings, ["--backend=cpu", f"--threads={threads}"]).seconds

    result = run_sim(arguments.sim, "spinodal.toml", settings, ["--backend=cpu"], ["c"])
    serial, threaded = (Peer(result.first["c"], threaded) for threaded in (False, True))
    cores = len(os.sched_getaffinity(0))
    seconds = best_of(
        arguments.rounds,
        {
            "sim, 1 thread": lambda: ours(1),
            "sim, all threads": lambda: ours(cores),
            "py-pde, 1 thread": serial.run,
            "py-pde, all threads": threaded.run,
        },
    )
    # The separation of the phases amplifies rounding errors about a thousandfold by t = 20.
    require_same(result.last["c"], serial.state.data.T, 1e-10)
    for name, best in seconds.items():
        print(f"{name:20} {best / STEPS * 1e6:7.1f} us a step")
    best = {side: min(s for name, s in seconds.items() if name.startswith(side)) for side in ("sim", "py-pde")}
    print(f"PFHub 1b, 200x200, {cores} cores: sim is {best['py-pde'] / best['sim']:.2f}x py-pde {pde.__version__}")


if __name__ == "__main__":
    main()
