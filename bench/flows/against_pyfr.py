"""The time to an equal error in a viscous Taylor-Green vortex, against PyFR on one thread.

Both solve the whole periodic box at Mach 0.5 and Re = 200 up to t = 2. The error is the root mean square of that in the
velocity along x, at each program's own points. The truth is a fine run of `sim`, to which PyFR must converge too. Each
side refines until it is below the error, and its time is interpolated. PyFR's best order counts.
"""

import functools
import math
import os
import tempfile
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bench.common import sim as common
from bench.common.fields import Array, first_and_last
from bench.common.timing import duration, record_speed
from bench.flows import pyfr_case
from bench.flows.vortex import CONFIG, mirrored

#: The cells of the truth along an edge of an eighth of the box.
FINE = 48
PROBLEM = {
    "define.p0": pyfr_case.PRESSURE,
    "euler.viscosity": 1 / pyfr_case.REYNOLDS,
    "time.end": pyfr_case.END,
    "output": {"fields": ["velocity_x"]},
}


class Truth:
    """The velocity along x anywhere, by its Fourier series."""

    def __init__(self, sim: common.Sim) -> None:
        _, [eighth] = first_and_last(sim, CONFIG, {**PROBLEM, "define.cells": FINE}, ["velocity_x"])
        self.modes = np.fft.fftn(mirrored(eighth, "velocity_x", 2 * FINE), norm="forward")

    def error(self, positions: Array, velocity: Array) -> float:
        """The points lie on lines along the axes, so the sum goes one axis at a time."""
        values, places = self.modes, []
        for coordinate in positions[::-1]:
            distinct, place = np.unique(coordinate.round(10), return_inverse=True)
            waves = np.exp(1j * np.outer(np.fft.fftfreq(2 * FINE, 0.5 / FINE), distinct - 0.5 * math.pi / FINE))
            values = np.tensordot(values, waves, (0, 0))
            places.append(place)
        return float(np.sqrt(np.mean((values.real[tuple(places)] - velocity) ** 2)))


def seconds_to(error: float, name: str, sizes: Iterable[int], trial: Callable[[int], tuple[float, float]]) -> float:
    """`trial` gives the error and the seconds of a size."""
    results = []
    for size in sizes:
        results.append(trial(size))
        print(f"  {name}, {size}^3: error {results[-1][0]:.2e} in {duration(results[-1][1])}", flush=True)
        if results[0][0] <= error:
            raise SystemExit(f"{name} is below an error of {error} from the start; ask for a smaller one")
        if results[-1][0] <= error:
            errors, seconds = np.log(results[::-1]).T
            return math.exp(np.interp(math.log(error), errors[:2], seconds[:2]))
    raise SystemExit(f"{name} does not reach an error of {error}")


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--error", type=float, default=3e-4, help="from 1e-5 to 3e-4")
    parser.add_argument("--orders", type=common.count, nargs="+", default=[4, 5, 6])
    parser.add_argument("--rounds", type=common.count, default=3)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    truth, sim = Truth(options.sim), options.sim.using("--backend=cpu", "--threads=1")

    def ours(cells: int) -> tuple[float, float]:
        box = {"define.cells": cells, "grid.upper": [math.tau] * 3, "boundary": dict.fromkeys("xyz", "periodic")}
        _, [velocity] = first_and_last(sim, CONFIG, {**PROBLEM, **box}, ["velocity_x"])
        positions = (np.indices(velocity.shape)[::-1].reshape(3, -1) + 0.5) * math.tau / cells
        seconds = min(sim.loop_seconds(CONFIG, {**PROBLEM, **box}) for _ in range(options.rounds))
        return truth.error(positions, velocity.ravel()), seconds

    def theirs(folder: Path, order: int, elements: int) -> tuple[float, float]:
        """Equal steps spare PyFR its estimate of the error, and count if they do as well."""
        mesh = pyfr_case.write_mesh(folder, elements)
        runs = [pyfr_case.solve(mesh, order, None)]
        runs.append(pyfr_case.solve(mesh, order, runs[0].steps, options.rounds))
        results = [(truth.error(run.positions, run.velocity), run.seconds) for run in runs]
        return min((result for result in results if result[0] <= 1.05 * results[0][0]), key=lambda result: result[1])

    with tempfile.TemporaryDirectory() as folder:
        # PyFR starts MPI in this process, after which `sim` would take itself for one of its ranks.
        seconds = seconds_to(options.error, "sim", range(32, 81, 8), ours)
        by_order = {
            order: seconds_to(
                options.error,
                f"PyFR of order {order}",
                range(max(3, 30 // (order + 1)), 80 // (order + 1)),
                functools.partial(theirs, Path(folder), order),
            )
            for order in options.orders
        }
    best = min(by_order, key=by_order.__getitem__)
    case = f"viscous Taylor-Green to an error of {options.error:g}, cpu x1"
    record_speed(case, f"PyFR {version('pyfr')}, order {best}", seconds, by_order[best])


if __name__ == "__main__":
    main()
