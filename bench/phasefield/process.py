"""What a user waits for: whole runs of set 42's benchmark, with set-up, frames, packing and the preview.

The output goes to the temporary folder, which needs 20 GB. TMPDIR chooses another disk.
"""

import tempfile
from pathlib import Path

from bench.common import sim as common
from bench.common.sim import Process, Settings, Sim, extent_text
from bench.common.timing import Figure, duration

CONFIG = "phasefield_42_benchmark.toml"
RUNS: dict[str, Settings] = {
    "1 step, no fields": {"time.steps": 1, "output.fields": []},
    "3,000 steps, 4 frames": {"time.steps": 3000, "output.every_steps": 1000},
    "1,000 steps, compressed": {"time.steps": 1000, "output.compression": 1},
}


def run(sim: Sim, settings: Settings) -> tuple[Process, float]:
    """The process, and the gigabytes of its result."""
    with tempfile.TemporaryDirectory() as folder:
        return sim.run(CONFIG, settings, Path(folder)), (Path(folder) / "run.h5").stat().st_size / 1e9


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--backend", default="cpu")
    options = parser.parse_args()
    sim = options.sim.using(f"--backend={options.backend}")
    cells = (128, 128, 128) if options.backend == "cpu" else (512, 512, 128)
    grid = {"grid.cells": cells, "initial.shapes": [{"shape": "voronoi", "count": cells[0] ** 2 // 256, "height": 8}]}
    # This compiles the kernels.
    run(sim, {**grid, "time.steps": 10})
    for name, settings in RUNS.items():
        process, gigabytes = run(sim, {**grid, **settings})
        loop = process.report["loop_seconds"]
        case = f"phase field 42, {extent_text(cells)}, {name} ({gigabytes:.2f} GB), the whole process"
        rest = f"{duration(process.seconds - loop)} more"
        Figure(case, "its time loop", duration(process.seconds), duration(loop), rest).record()


if __name__ == "__main__":
    main()
