"""3D heat conduction against Devito: the same seven-point stencil and forward Euler steps in f64, all cores each."""

import argparse
import os
from pathlib import Path

import devito
import numpy as np
from compare import Array, best_of, require_same, run_sim

STEPS = 60


class Peer:
    """Devito with OpenMP and tuned blocking. It leaves its halo at zero, so it does no work at the boundaries."""

    def __init__(self, start: Array) -> None:
        devito.configuration["language"] = "openmp"
        devito.configuration["log-level"] = "ERROR"
        cells = start.shape[0]
        grid = devito.Grid(shape=start.shape, extent=[(cells - 1) / cells] * 3, dtype=np.float64)
        self.start = start
        self.u = devito.TimeFunction(name="u", grid=grid, space_order=2)
        update = devito.Eq(self.u.forward, self.u + 0.125 / cells**2 * self.u.laplace)
        self.operator = devito.Operator(update, subs=grid.spacing_map)

    def run(self) -> float:
        self.u.data[0] = self.start
        summary = self.operator.apply(time_M=STEPS - 1, autotune=("aggressive", "preemptive"))
        return float(sum(section.time for section in summary.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sim", type=Path, help="the sim binary")
    parser.add_argument("--cells", type=int, default=256, help=f"along each axis; more than {2 * STEPS}")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    settings = [f"define.cells={arguments.cells}", f"time.steps={STEPS}"]
    result = run_sim(arguments.sim, "heat.toml", settings, ["--backend=cpu"], ["temperature"])
    peer = Peer(result.first["temperature"])
    seconds = best_of(
        arguments.rounds,
        {"sim": lambda: run_sim(arguments.sim, "heat.toml", settings, ["--backend=cpu"]).seconds, "Devito": peer.run},
    )
    # The boundaries differ, and each step carries that one cell further in.
    core = (slice(STEPS, -STEPS),) * 3
    require_same(result.last["temperature"][core], np.asarray(peer.u.data[STEPS % 2])[core], 1e-12)
    for name, best in seconds.items():
        print(f"{name:7} {arguments.cells**3 * STEPS / best / 1e6:7.0f} million cells a second")
    cores = len(os.sched_getaffinity(0))
    ratio = seconds["Devito"] / seconds["sim"]
    print(f"heat, {arguments.cells}^3, {cores} cores: sim is {ratio:.2f}x Devito {devito.__version__}")


if __name__ == "__main__":
    main()
