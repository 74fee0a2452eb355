"""Ideal grain growth against the step of a model without grains, and what the number of grains costs.

The large case needs 8 GB of memory.
"""

import functools
import os
import subprocess
import tempfile
import time
from pathlib import Path

from bench.common import sim as common
from bench.common.sim import Settings, Sim, extent_text
from bench.common.timing import Figure, best_of, duration

GROWTH, LARGE = "grains_growth.toml", "grains_benchmark.toml"
CUBE = {"boundary.z": "periodic", "time.dt": 0.125}
#: The heaviest kernel that is shipped in 2D, on a 3D grid.
ANISOTROPIC = {
    "grid.cells": [48, 48, 48],
    "boundary": {"x": "periodic", "y": "periodic", "z": ["no_flux", "melt"]},
    "phasefield.window.trigger_height": 40,
    "phasefield.grains": {"misorientation": {}},
    "initial.shapes": [
        {"shape": "grains", "phase": "crystal", "count": 9, "upper": [48, 48, 12], "orientation": "random"}
    ],
}


def grains(cells: list[int], count: int) -> Settings:
    shapes = [{"shape": "grains", "phase": "metal", "count": count, "orientation": "random"}]
    return {"grid.cells": cells, "initial.shapes": shapes, **(CUBE if len(cells) == 3 else {})}


def nanoseconds(sim: Sim, config: str, settings: Settings, after: int) -> float:
    """For a cell. Grains coarsen while whole steps are timed, so a step counts as no faster than its kernels."""
    report = sim.using(f"--after={after}", "--rounds=3").bench(config, settings)
    kernels = sum(kernel["ms"] for kernel in report["kernels"]) if config in (GROWTH, LARGE) else 0
    return float(1e6 * max(report["step"]["ms"], kernels) / report["cells"])


def record(case: str, against: str, ours: float, other: float) -> None:
    Figure(f"grains, {case}", against, f"{ours:.3g} ns", f"{other:.3g} ns", f"{ours / other:.2f}x the time").record()


def against_dense(sim: Sim, rounds: int) -> None:
    cell = functools.partial(functools.partial, nanoseconds, sim)
    best = best_of(
        rounds,
        {
            "dense": cell("phasefield_42.toml", {}, 3000),
            "64 on 256x256": cell(GROWTH, grains([256, 256], 64), 100),
            "8 on 48x48x48": cell(GROWTH, grains([48, 48, 48], 8), 50),
            "8 on 48x48x48 with misorientation": cell(
                GROWTH, {**grains([48, 48, 48], 8), "phasefield.grains.misorientation": {"settle_steps": 0}}, 50
            ),
        },
    )
    dense = best.pop("dense")
    for case, ours in best.items():
        record(case, "set 42 at 48x48x48", ours, dense)


def against_few(sim: Sim) -> None:
    few = functools.partial(nanoseconds, sim, GROWTH, grains([256, 256], 256), 100)
    before, many = few(), nanoseconds(sim, LARGE, {}, 100)
    record("100,000 on 5120x5120", "256 on 256x256", many, min(before, few()))


def seconds_to_first_frame(sim: Sim, config: str, settings: Settings, cache: str) -> float:
    """Reading, compiling what the cache lacks, painting and the first diagnostics."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*sim.command("run", config, settings), "--out", f"{folder}/out"]
        start, environment = time.perf_counter(), {**os.environ, "SIM_CACHE_DIR": cache}
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
            while not Path(folder, "out", "frames").exists():
                if process.poll() is not None:
                    raise SystemExit(f"no frame came from: {' '.join(command)}")
                time.sleep(0.02)
            seconds = time.perf_counter() - start
            process.kill()
        return seconds


def starts(sim: Sim) -> None:
    for case, config, settings in [
        ("Al-Zn with nuclei", "grains_alloy_equiaxed.toml", {}),
        ("3D with anisotropy and misorientation", "grains_columnar.toml", ANISOTROPIC),
        ("100,000 on 5120x5120", LARGE, {}),
    ]:
        with tempfile.TemporaryDirectory() as cache:
            first, second = (seconds_to_first_frame(sim, config, settings, cache) for _ in range(2))
        ratio = f"{first / second:.1f}x the time"
        Figure(f"grains, first start, {case}", "a second start", duration(first), duration(second), ratio).record()


def volume(sim: Sim) -> None:
    cells = [256, 256, 256]
    for precision in ("f64", "f32"):
        report = sim.using("--after=100").bench(GROWTH, {**grains(cells, 1000), "precision": precision})
        kernel = report["kernels"][0]
        share = f"{kernel['roofline_share']:.0%} of {kernel['bound']}, {kernel['registers']} registers"
        case = f"grains, 1,000 on {extent_text(cells)} in {precision}"
        Figure(case, "its kernel", duration(report["step"]["ms"] / 1e3), duration(kernel["ms"] / 1e3), share).record()


def main() -> None:
    rows = ["dense", "number", "starts", "volume"]
    parser = common.parser(__doc__)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--rounds", type=common.count, default=3)
    parser.add_argument("--rows", nargs="+", choices=rows, help="by default the first three on a CPU, or the last two")
    options = parser.parse_args()
    sim = options.sim.using(f"--backend={options.backend}")
    alone = sim.using("--threads=1")
    runs = [
        lambda: against_dense(alone, options.rounds),
        lambda: against_few(alone),
        lambda: starts(sim),
        lambda: volume(sim),
    ]
    for row in options.rows or (rows[:3] if options.backend == "cpu" else rows[2:]):
        runs[rows.index(row)]()


if __name__ == "__main__":
    main()
