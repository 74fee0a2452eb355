"""The Taylor-Green vortex in a periodic box, for PyFR."""

import functools
import itertools
import math
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pyfr.backends import BaseBackend, get_backend
from pyfr.inifile import Inifile
from pyfr.readers.native import NativeReader
from pyfr.solvers import get_solver

from bench.common.fields import Array
from bench.common.timing import median_seconds

MACH, REYNOLDS, END = 0.5, 200, 2.0
PRESSURE = 1 / (1.4 * MACH**2)
START = f"{PRESSURE} + (cos(2*x) + cos(2*y)) * (cos(2*z) + 2) / 16"

SETTINGS: dict[str, dict[str, object]] = {
    "constants": {"gamma": 1.4, "mu": 1 / REYNOLDS, "Pr": 0.71},
    "solver-interfaces": {"riemann-solver": "roem", "ldg-beta": 0.5, "ldg-tau": 0.1},
    "solver-interfaces-quad": {"flux-pts": "gauss-legendre"},
    "solver-elements-hex": {"soln-pts": "gauss-legendre"},
    "soln-ics": {
        "rho": f"({START}) / {PRESSURE}",
        "u": "sin(x) * cos(y) * cos(z)",
        "v": "-cos(x) * sin(y) * cos(z)",
        "w": 0,
        "p": START,
    },
}


def write_mesh(folder: Path, elements: int) -> Path:
    """A cube of hexahedra, by way of Gmsh's format 2.2."""
    points = range(elements + 1)
    number = {point: n for n, point in enumerate(itertools.product(points, repeat=3), 1)}
    square = [(0, 0), (1, 0), (1, 1), (0, 1)]
    names, cells = ['3 1 "fluid"'], []
    for i, j, k in itertools.product(points[:-1], repeat=3):
        cells.append([5, 2, 1, 1, *(number[i + a, j + b, k + c] for c in (0, 1) for a, b in square)])
    for tag, (axis, (end, layer)) in enumerate(itertools.product(range(3), [("l", 0), ("r", elements)]), 2):
        names.append(f'2 {tag} "periodic_{axis}_{end}"')
        for i, j in itertools.product(points[:-1], repeat=2):
            corners = [(i + a, j + b) for a, b in square]
            cells.append([3, 2, tag, tag, *(number[(*at[:axis], layer, *at[axis:])] for at in corners)])
    sections = {
        "PhysicalNames": names,
        "Nodes": [f"{n} " + " ".join(repr(math.tau * i / elements) for i in point) for point, n in number.items()],
        "Elements": [" ".join(map(str, [n, *cell])) for n, cell in enumerate(cells, 1)],
    }
    text = "".join(
        f"${name}\n{len(lines)}\n" + "\n".join(lines) + f"\n$End{name}\n" for name, lines in sections.items()
    )
    source, mesh = folder / f"{elements}.msh", folder / f"{elements}.pyfrm"
    if not mesh.exists():
        source.write_text("$MeshFormat\n2.2 0 8\n$EndMeshFormat\n" + text)
        # This environment lacks what MPI has added to that of the process.
        subprocess.run([sys.executable, "-m", "pyfr", "import", source, mesh], check=True, env=os.environ)
    return mesh


@functools.cache
def backend() -> BaseBackend:
    """All solvers share one, since a backend that is collected shuts libxsmm down for the others too."""
    return get_backend("openmp", Inifile("[backend]\nprecision = double"))


@dataclass
class Outcome:
    seconds: float
    steps: int
    #: The position and the velocity along x of each solution point, as `[axis, point]` and `[point]`.
    positions: Array
    velocity: Array


def solve(mesh: Path, order: int, steps: int | None, rounds: int = 1) -> Outcome:
    """With so many equal steps, or else with those that PyFR chooses. Its first step compiles, and is not timed.

    Setting PyFR up takes far longer than solving, so further rounds time as many equal steps beyond the end.
    """
    stepping = {"controller": "none", "dt": END / steps} if steps else {"controller": "pi", "dt": 1e-3}
    tables = {
        **SETTINGS,
        "solver": {"system": "navier-stokes", "order": order},
        "solver-time-integrator": {"scheme": "rk45", "tstart": 0, "tend": END, "atol": 1e-5, "rtol": 1e-5, **stepping},
    }
    config = Inifile()
    for section, table in tables.items():
        for key, value in table.items():
            config.set(section, key, value)
    solver = get_solver(backend(), NativeReader(mesh).mesh, None, config)
    solver.advance_to(stepping["dt"])
    seconds = [median_seconds(lambda: solver.advance_to(END), 1)]
    [state], [positions], taken = solver.soln, solver.system.ele_ploc_upts, solver.nacptsteps
    velocity = (state[:, 1] / state[:, 0]).ravel()
    seconds += [median_seconds(lambda: solver.advance_to(solver.tcurr + END), 1) for _ in range(rounds - 1)]
    return Outcome(min(seconds), taken, np.moveaxis(positions, 1, 0).reshape(3, -1), velocity)
