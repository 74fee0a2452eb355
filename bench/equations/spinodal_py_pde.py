"""PFHub 1b against py-pde with numba: the same grid, stencil and forward Euler steps, without compile times."""

import time

import pde

from bench.common import sim as common
from bench.common.fields import Array, first_and_last, require_same
from bench.common.timing import best_of, duration, record_speed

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
    parser = common.parser(__doc__)
    parser.add_argument("--rounds", type=common.count, default=5)
    options = parser.parse_args()

    sim, settings = (
        options.sim.using("--backend=cpu"),
        {"time.steps": STEPS, "time.dt": DT, "output.every_steps": STEPS},
    )

    def ours(threads: int) -> float:
        return float(sim.using(f"--threads={threads}").loop_seconds("spinodal.toml", settings))

    [first], [last] = first_and_last(sim, "spinodal.toml", settings, ["c"])
    serial, threaded = (Peer(first, threaded) for threaded in (False, True))
    seconds = best_of(
        options.rounds,
        {
            "sim, 1 thread": lambda: ours(1),
            "sim, all threads": lambda: ours(common.CORES),
            "py-pde, 1 thread": serial.run,
            "py-pde, all threads": threaded.run,
        },
    )
    case = f"PFHub 1b, 200x200, cpu x1 or x{common.CORES}"
    # The separation of the phases amplifies rounding errors about a thousandfold by t = 20.
    require_same(case, last, serial.state.data.T, 1e-10)
    for name, best in seconds.items():
        print(f"  {name:20} {duration(best / STEPS)} a step")
    our_best, peer_best = (min(s for name, s in seconds.items() if name.startswith(side)) for side in ("sim", "py-pde"))
    record_speed(case, f"py-pde {pde.__version__}", our_best / STEPS, peer_best / STEPS)


if __name__ == "__main__":
    main()
