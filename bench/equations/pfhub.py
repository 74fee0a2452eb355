"""The PFHub benchmarks at full length, against the results uploaded there.

Published values: PFHub (NIST and CHiMaD, public domain), from the uploads memphis_1a, moose_1a_mpf, memphis_1b,
moose_1b_mpf, moose_2a_ia, fenics_2a_ivan, inl_moose_3a and fipy_7a_explicitDW, and from LLNL/AMPE's
benchmarks/PFHub3. They are not exact solutions and part as coarsening goes on, so the tolerances widen with time.
"""

from dataclasses import dataclass

import numpy as np

from bench.common import sim as common
from bench.common.fields import output_of
from bench.common.sim import Settings


@dataclass
class Check:
    """A series at some time must lie within a relative tolerance of the range of the published values."""

    series: str
    time: float
    published: tuple[float, ...]
    tolerance: float

    def accepts(self, value: float) -> bool:
        return min(self.published) * (1 - self.tolerance) <= value <= max(self.published) * (1 + self.tolerance)


@dataclass
class Problem:
    name: str
    config: str
    settings: Settings
    checks: list[Check]


def energies(*rows: tuple[float, tuple[float, ...], float]) -> list[Check]:
    return [Check("free_energy", *row) for row in rows]


def manufactured(spacing: float, error: float) -> Problem:
    return Problem("7a", "pfhub_7a.toml", {"define.spacing": spacing}, [Check("error", 8, (error,), 0.01)])


LONG = {"time.end": 1000, "output.every_time": 1000, "output.diagnostics_every_time": 1}
PROBLEMS = [
    Problem(
        "1a",
        "pfhub_1a.toml",
        LONG,
        energies(
            (1, (318.86,), 1.5e-4),
            (5, (316.42, 316.14), 1.5e-4),
            (10, (297.76, 295.74), 0.003),
            (20, (209.2, 215.6), 0.02),
            (100, (135.2, 140.6), 0.05),
            (1000, (82.0, 83.0), 0.1),
        ),
    ),
    Problem(
        "1b",
        "spinodal.toml",
        LONG,
        energies(
            (1, (318.84,), 1.5e-4),
            (5, (317.02, 316.86), 1.5e-4),
            (10, (304.08, 301.58), 0.003),
            (20, (206.0, 211.0), 0.02),
            (100, (128.1, 130.8), 0.05),
            (1000, (72.8, 74.4), 0.1),
        ),
    ),
    Problem(
        "2a",
        "pfhub_2a.toml",
        {},
        energies((1, (3486, 3479), 0.008), (10, (2068, 2069), 0.05), (100, (916, 991), 0.015)),
    ),
    Problem(
        "3a",
        "pfhub_3a.toml",
        {},
        [
            Check("solid_fraction", 300, (0.002763, 0.002765), 0.03),
            Check("solid_fraction", 900, (0.01006, 0.00990), 0.03),
            Check("solid_fraction", 1500, (0.01878, 0.01874), 0.03),
            Check("tip", 300, (86.4, 84.0), 0.04),
            Check("tip", 900, (192.1, 191.5), 0.04),
            Check("tip", 1500, (280.9, 285.2), 0.04),
            *energies((1500, (1.9762e6, 1.9766e6), 0.003)),
        ],
    ),
    manufactured(0.01, 6.752e-3),
    manufactured(0.005, 1.389e-3),
    manufactured(0.0025, 3.367e-4),
    manufactured(0.00125, 8.33e-5),
]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=sorted({problem.name for problem in PROBLEMS}))
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()

    misses = 0
    for problem in PROBLEMS:
        if arguments.only and problem.name not in arguments.only:
            continue
        print(f"PFHub {problem.name} {common.as_toml(problem.settings)}")
        with output_of(arguments.sim.using(f"--backend={arguments.backend}"), problem.config, problem.settings) as run:
            series = {name: values[:] for name, values in run["diagnostics"].items()}
        for check in problem.checks:
            value = float(np.interp(check.time, series["time"], series[check.series]))
            verdict = "ok" if check.accepts(value) else "OUTSIDE"
            misses += not check.accepts(value)
            print(f"  {check.series}({check.time}) = {value:.6g}, published {check.published}: {verdict}", flush=True)
    if misses:
        raise SystemExit(f"{misses} values lie outside their bands")


if __name__ == "__main__":
    main()
