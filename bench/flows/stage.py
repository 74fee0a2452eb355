"""A stage of the viscous Taylor-Green vortex, as a share of an inviscid WENO stage on as many cells.

The state is the vortex on 32^3 cells at the peak of its dissipation, mirrored to fill the grid. That is rougher than a
resolved one, so WENO runs on more faces.
"""

import math
import tempfile
from pathlib import Path

import numpy as np

from bench.common import sim as common
from bench.common.fields import first_and_last
from bench.common.timing import Figure, best_of, duration
from bench.flows.vortex import CONFIG, mirrored

STATE = ["density", "momentum_x", "momentum_y", "momentum_z", "energy"]
COARSE = 32


def stage_seconds(sim: common.Sim, config: str, settings: common.Settings) -> float:
    return float(sum(kernel["ms"] for kernel in sim.using("--rounds=3").bench(config, settings)["kernels"])) / 1e3


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--cells", type=common.count, default=256, help="a multiple of 32")
    parser.add_argument("--rounds", type=common.count, default=2)
    parser.add_argument("--inviscid", type=common.existing_binary, help="another sim for the inviscid stage")
    options = parser.parse_args()
    if options.cells % COARSE:
        parser.error("--cells must be a multiple of 32")
    sim, inviscid = (
        binary.using(f"--backend={options.backend}") for binary in (options.sim, options.inviscid or options.sim)
    )

    _, developed = first_and_last(sim, CONFIG, {"time.end": 9, "output": {"fields": STATE}}, STATE)
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder) / f"{name}.npy" for name in STATE}
        for name, field in zip(STATE, developed, strict=True):
            np.save(files[name], mirrored(field, name, options.cells))
        size = {"define.cells": options.cells}
        viscous = {
            **size,
            "grid.upper": [math.pi * options.cells / COARSE] * 3,
            "initial": {name: {"file": path} for name, path in files.items()},
        }
        seconds = best_of(
            options.rounds,
            {
                "inviscid": lambda: stage_seconds(inviscid, "euler_benchmark.toml", size),
                "hybrid": lambda: stage_seconds(sim, CONFIG, viscous),
                "weno": lambda: stage_seconds(sim, CONFIG, {**viscous, "euler.flux": "weno"}),
            },
        )
    for flux in ("hybrid", "weno"):
        case, share = (
            f"viscous stage, {flux}, {options.cells}^3, {options.backend}",
            seconds[flux] / seconds["inviscid"],
        )
        Figure(
            case, "inviscid WENO", duration(seconds[flux]), duration(seconds["inviscid"]), f"{share:.2f}x the time"
        ).record()


if __name__ == "__main__":
    main()
