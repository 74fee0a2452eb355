"""Measures on one GPU what a rank loses to its halos, with a `sim` that was built with the feature mpi.

Ranks that share a GPU would take turns on it. So one process runs as the first of 2x2 ranks, and loopback.c sends its
halos back to it: the packing, both copies and the borders are real, and a copy in host memory stands for the network.
The time is set against that of the same block as a whole grid. Most of it is melt, so where quiet cells are spared,
little work is left to hide the messages.
"""

import subprocess
import tempfile
from pathlib import Path

from bench.common import sim as common
from bench.common.sim import Settings, Sim
from bench.common.timing import Figure, duration
from bench.mpi.scaling import MPIRUN

CONFIG = "phasefield_42_benchmark.toml"
#: The middle of the steps that loopback.c times.
MIDDLE_STEP = 120
PHI_BYTES, MU_BYTES = 4 * 8, 2 * 8


def settings(block: tuple[int, ...], columns: int, spares: bool) -> Settings:
    nx, ny, nz = block
    return {
        "grid.cells": [columns * nx, columns * ny, nz],
        "output": {"fields": []},
        "schedule.quiet_cells": spares,
        "phasefield.window.trigger_height": nz - 1,
        "initial.shapes": [{"shape": "voronoi", "count": max(1, columns**2 * nx * ny // 256), "height": 8}],
    }


def step_of_a_rank(sim: Sim, block: tuple[int, ...], spares: bool, scratch: Path) -> float:
    nx, ny, nz = block
    library = scratch / "loopback.so"
    subprocess.run(["mpicc", "-shared", "-fPIC", Path(__file__).with_suffix(".c"), "-o", library], check=True)
    step_bytes = 2 * (nx + ny) * nz * (PHI_BYTES + MU_BYTES) + 4 * nz * PHI_BYTES
    variables = [f"LD_PRELOAD={library}", "OMPI_COMM_WORLD_SIZE=4", f"LOOPBACK_STEP_BYTES={step_bytes}"]
    command = sim.using("--ranks=2x2", f"--out={scratch / 'out'}").command("run", CONFIG, settings(block, 2, spares))
    # The process leaves in the middle of its run, which mpirun calls a failure.
    run = subprocess.run([*MPIRUN, "-n", "1", "env", *variables, *command], capture_output=True, text=True, check=False)
    try:
        return float(run.stdout.partition("\n")[0])
    except ValueError:
        raise SystemExit(run.stdout + run.stderr) from None


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--block", type=common.extent, default=(512, 512, 128))
    options = parser.parse_args()

    sim = options.sim.using(f"--backend={options.backend}")
    for spares, cells in [(False, "every cell"), (True, "quiet cells spared")]:
        with tempfile.TemporaryDirectory() as scratch:
            rank = step_of_a_rank(sim, options.block, spares, Path(scratch))
        alone = sim.using(f"--after={MIDDLE_STEP}").step_seconds(CONFIG, settings(options.block, 1, spares))
        case = f"a rank with all its neighbours, {common.extent_text(options.block)}, {cells}, {options.backend}"
        Figure(case, "without MPI", duration(rank), duration(alone), f"{alone / rank:.0%} as fast").record()


if __name__ == "__main__":
    main()
