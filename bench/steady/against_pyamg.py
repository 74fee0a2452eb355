"""Poisson's equation on 512^2 cells and one thread, against pyamg. Both times hold the set-up, and no compiling."""

import os
import time
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pyamg
from scipy import sparse

from bench.common import sim as common
from bench.common.fields import Array, first_and_last, require_same
from bench.common.timing import best_of, record_speed
from bench.steady.scaling import POISSON

CELLS = 512
TOLERANCE = 1e-8


def equations() -> tuple[Any, Array]:
    """The matrix and the right-hand side of `poisson.toml`."""
    diagonal = np.full(CELLS, 2.0)
    diagonal[[0, -1]] = 3.0
    line = sparse.diags([-1.0, diagonal, -1.0], [-1, 0, 1], shape=(CELLS, CELLS)) * CELLS**2
    y, x = (np.indices((CELLS, CELLS)) + 0.5) / CELLS
    return sparse.kronsum(line, line, format="csr"), np.where((x < 0.3) & (y > 0.4), 5.0, 1.0).ravel()


def solve(matrix: Any, source: Array, iterations: int) -> Array:
    """Ruge-Stüben multigrid within conjugate gradients."""
    solution: Array = pyamg.ruge_stuben_solver(matrix).solve(source, tol=1e-30, maxiter=iterations, accel="cg")
    return solution


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--rounds", type=common.count, default=3)
    options = parser.parse_args()

    sim, (matrix, source) = options.sim.using("--backend=cpu", "--threads=1"), equations()
    case, exact = f"Poisson, {CELLS}x{CELLS}, cpu x1", solve(matrix, source, 14)
    allowed = TOLERANCE * exact.max()
    require_same(case, first_and_last(sim, str(POISSON), {}, ["u"])[1].ravel(), exact, allowed)
    # The peer is told how few iterations will do, and spends nothing on finding that out.
    iterations = next(n for n in range(3, 15) if np.abs(solve(matrix, source, n) - exact).max() <= allowed)

    def peer() -> float:
        started = time.perf_counter()
        solve(matrix, source, iterations)
        return time.perf_counter() - started

    seconds = best_of(options.rounds, {"sim": lambda: float(sim.step_seconds(POISSON, {})), "pyamg": peer})
    record_speed(case, f"pyamg {pyamg.__version__}, {iterations} iterations", seconds["sim"], seconds["pyamg"])


if __name__ == "__main__":
    main()
