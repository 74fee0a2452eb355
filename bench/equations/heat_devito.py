"""3D heat conduction against Devito: the same seven-point stencil and forward Euler steps in f64, all cores each."""

import devito
import numpy as np

from bench.common import sim as common
from bench.common.fields import Array, first_and_last, require_same
from bench.common.timing import best_of, record_speed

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
    parser = common.parser(__doc__)
    parser.add_argument("--cells", type=common.count, default=256, help=f"along each axis; more than {2 * STEPS}")
    parser.add_argument("--rounds", type=common.count, default=5)
    options = parser.parse_args()

    sim, settings = options.sim.using("--backend=cpu"), {"define.cells": options.cells, "time.steps": STEPS}
    [first], [last] = first_and_last(sim, "heat.toml", settings, ["temperature"])
    peer = Peer(first)
    seconds = best_of(options.rounds, {"ours": lambda: sim.loop_seconds("heat.toml", settings), "peer": peer.run})
    # The boundaries differ, and each step carries that one cell further in.
    core = (slice(STEPS, -STEPS),) * 3
    case = f"heat, {options.cells}^3, cpu x{common.CORES}"
    require_same(case, last[core], np.asarray(peer.u.data[STEPS % 2])[core], 1e-12)
    record_speed(case, f"Devito {devito.__version__}", seconds["ours"] / STEPS, seconds["peer"] / STEPS)


if __name__ == "__main__":
    main()
