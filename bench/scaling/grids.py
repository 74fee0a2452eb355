"""How the grid models scale, and what they cost beside their kernels."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.common import sim as common
from bench.common.sim import CORES, Process, Settings, Sim, extent_text, measure
from bench.common.timing import Figure, best_of, duration

VALUE_BYTES = 8


@dataclass
class Case:
    model: str
    config: str
    cells: tuple[int, int, int]
    settings: Settings
    #: The values for each cell that the method cannot do without.
    least_values: int

    def __str__(self) -> str:
        return f"{self.model}, {extent_text(self.cells)}"


def eutectic(x: int, y: int, z: int) -> Case:
    """Frozen half way up, with grains as wide as those of the default run."""
    settings = {
        "grid.cells": [x, y, z],
        "initial.shapes": [{"shape": "voronoi", "count": max(3, x * y // 256), "height": z / 2}],
        "phasefield.temperature.at_origin": -0.16 - 0.001 * z,
        "phasefield.window.trigger_height": 2 * z / 3,
    }
    return Case("phase field 42", "phasefield_42.toml", (x, y, z), settings, least_values=2 * 6)


def flow(side: int) -> Case:
    return Case("Euler", "euler_benchmark.toml", (side, side, side), {"define.cells": side}, least_values=3 * 5)


class Rows:
    def __init__(self, binary: Sim, backend: str, rounds: int, scratch: Path) -> None:
        self.binary, self.backend, self.rounds, self.scratch = binary, backend, rounds, scratch
        self.sim, self.is_gpu = binary.using(f"--backend={backend}"), backend != "cpu"

    def run(self, case: Case, steps: int, frame_every: int | None = None) -> Process:
        settings = {**case.settings, "time.steps": steps, "output.every_steps": frame_every or steps}
        return self.sim.run(case.config, settings, self.scratch / "out")

    def threads(self) -> None:
        """From one thread to all cores, and the share of the copy bandwidth that the least traffic takes there."""
        counts = sorted({CORES, *(2**power for power in range(CORES.bit_length()))})
        for case in (eutectic(256, 256, 64), flow(128)):
            sims = {count: self.sim.using(f"--threads={count}", "--rounds=3") for count in counts}
            turns = [{n: sim.bench(case.config, case.settings) for n, sim in sims.items()} for _ in range(self.rounds)]
            best = {n: min((turn[n] for turn in turns), key=lambda report: report["step"]["ms"]) for n in counts}
            for count in counts[1:]:
                alone, shared = (best[n]["step"]["ms"] / 1e3 for n in (1, count))
                ratio = f"{alone / shared / count:.0%} of linear, {bandwidth_share(best[count]):.0%} of the bandwidth"
                Figure(f"{case}, {count} threads", "1 thread", duration(shared), duration(alone), ratio).record()

    def cells(self) -> None:
        """Ten times the cells, with both sizes out of cache. Memory is the process's peak, so not a GPU's."""
        steps = 200 if self.is_gpu else 10
        for small, large in [(eutectic(256, 256, 48), eutectic(512, 1280, 48)), (flow(128), flow(276))]:
            turns = [[self.run(case, steps) for case in (small, large)] for _ in range(self.rounds)]
            name, against = f"{large}, {self.backend}", extent_text(small.cells)
            less, more = (min(turn[i].report["loop_seconds"] for turn in turns) / steps for i in (0, 1))
            Figure(name, against, duration(more), duration(less), f"{more / less:.1f}x the time").record()
            if not self.is_gpu:
                less, more = (max(turn[i].megabytes for turn in turns) for i in (0, 1))
                Figure(name, against, f"{more:.0f} MB", f"{less:.0f} MB", f"{more / less:.1f}x the memory").record()

    def frames(self) -> None:
        """How long the loop waits for frames, and how much longer it takes in all while they are being written."""
        case, every, count = (eutectic(128, 128, 128), 10_000, 3) if self.is_gpu else (eutectic(48, 48, 48), 1000, 9)
        turns = [[self.run(case, every * count, gap).report for gap in (every, None)] for _ in range(self.rounds)]
        framed, bare = (min(turn[i]["loop_seconds"] + turn[i]["output_seconds"] for turn in turns) for i in (0, 1))
        waiting = min(report["output_seconds"] / report["loop_seconds"] for report, _ in turns)
        name = f"{case}, {self.backend}, a frame every {every:,} steps"
        ratio = f"waits {waiting:.1%}, {framed / bare - 1:+.1%} in all"
        Figure(name, "first and last frame", duration(framed), duration(bare), ratio).record()

    def memory(self) -> None:
        """The process's peak, less one frame on its way to the disk, over the copies of the state."""
        for case in (eutectic(256, 256, 256), flow(256)):
            megabytes = math.prod(case.cells) * VALUE_BYTES / 1e6
            frame = len(measure(self.sim.command("check", case.config, case.settings)).report["fields"]) * megabytes
            peak, least = self.run(case, steps=2).megabytes, case.least_values * megabytes
            ours, ratio = f"{peak:.0f} - {frame:.0f} MB", f"{(peak - frame) / least:.2f}x the memory"
            Figure(f"{case}, peak less a frame", "the state's copies", ours, f"{least:.0f} MB", ratio).record()

    def start(self) -> None:
        """A whole run of one step with its two frames, which bounds the time to the first step."""
        command = self.sim.command("run", "phasefield_42.toml", {"time.steps": 1})
        start = partial(self.with_own_cache, "start", [*command, "--force", f"--out={self.scratch / 'out'}"])
        first, second = start().seconds, min(start().seconds for _ in range(self.rounds))
        name, ratio = f"phase field 42, {self.backend}, a run of one step", f"{first / second:.1f}x as fast"
        Figure(name, "the first start", duration(second), duration(first), ratio).record()

    def heat(self) -> None:
        """3D heat conduction, which reads and writes one value for each cell, against a copy."""
        side = 256
        report = min(
            (self.sim.bench("heat.toml", {"define.cells": side}) for _ in range(self.rounds)),
            key=lambda report: report["step"]["ms"],
        )
        ours, copy = 2 * VALUE_BYTES * report["step"]["mlups"] / 1e3, report["roofline"]["gigabytes_per_second"]
        name, ratio = f"heat, {side}^3, {self.backend}", f"{ours / copy:.0%} of the bandwidth"
        Figure(name, "a copy", f"{ours:.0f} GB/s", f"{copy:.0f} GB/s", ratio).record()

    def tuner(self) -> None:
        """The kernels after --tune against those after --tune --exhaustive, which can take minutes."""
        case = eutectic(256, 256, 128) if self.is_gpu else eutectic(128, 128, 64)
        command = [*self.sim.command("bench", case.config, case.settings), "--after=100"]
        searches = {"quick": ["--tune"], "exhaustive": ["--tune", "--exhaustive"]}
        took = {name: self.with_own_cache(name, command + flags).seconds for name, flags in searches.items()}

        def winners(cache: str) -> float:
            return float(sum(row["ms"] for row in self.with_own_cache(cache, command).report["kernels"])) / 1e3

        best = best_of(self.rounds, {name: partial(winners, name) for name in searches})
        ours, other = (f"{duration(best[name])} in {took[name]:.0f} s" for name in searches)
        ratio = f"{best['quick'] / best['exhaustive'] - 1:+.1%} of the time"
        Figure(f"{case}, {self.backend}, tuned", "an exhaustive search", ours, other, ratio).record()

    def blocks(self) -> None:
        """The time of `sim blocks` grows with its steps, so no compiler has folded the loop."""
        backend, grid = (self.backend, 1024) if self.is_gpu else ("opencl", 8)
        command = [
            str(self.binary.binary),
            "blocks",
            "--json",
            "--quiet",
            f"--backend={backend}",
            f"--grid-size={grid}",
        ]
        command += ["--block-size-start=64", "--block-size-stop=64", f"--bench-output={self.scratch / 'blocks.csv'}"]

        def seconds(steps: int) -> float:
            return float(measure([*command, f"--calculation-steps={steps}"]).report["sizes"][0]["seconds"])

        few, many = best_of(self.rounds, {steps: partial(seconds, steps) for steps in (10**5, 10**6)}).values()
        ratio = f"{many / few:.1f}x the time"
        Figure(f"sim blocks, {backend}, a million steps", "a tenth", duration(many), duration(few), ratio).record()
        if many < 3 * few:
            raise SystemExit("the time does not grow with the steps")

    def with_own_cache(self, name: str, command: list[str]) -> Process:
        """Runs `sim` with a cache of kernels and tuned schedules that starts empty."""
        return measure(["env", f"SIM_CACHE_DIR={self.scratch / name}", *command])

    def obstacle(self, row: str) -> str | None:
        if row in ("threads", "memory") and self.is_gpu:
            return "it is for the cpu backend"
        if row == "threads" and CORES == 1:
            return "there is one core"
        if row == "blocks" and not self.is_gpu and "opencl" not in self.binary.backends():
            return "it needs a GPU or OpenCL"
        return None


def bandwidth_share(report: Settings) -> float:
    traffic = sum(row["bytes_per_cell"] * row["launches_per_step"] for row in report["kernels"])
    return float(traffic * report["step"]["mlups"] / 1e3 / report["roofline"]["gigabytes_per_second"])


def main() -> None:
    methods = [Rows.threads, Rows.cells, Rows.frames, Rows.memory, Rows.start, Rows.heat, Rows.tuner, Rows.blocks]
    rows: dict[str, Callable[[Rows], None]] = {method.__name__: method for method in methods}
    parser = common.parser(__doc__)
    parser.epilog = "\n".join(f"{name:8} {row.__doc__}" for name, row in rows.items())
    parser.add_argument("--rows", nargs="+", choices=list(rows), default=list(rows))
    parser.add_argument("--backend", choices=["cpu", "cuda", "opencl"], default="cpu")
    parser.add_argument("--rounds", type=common.count, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Rows(options.sim, options.backend, options.rounds, Path(scratch))
        for name in options.rows:
            if obstacle := bench.obstacle(name):
                print(f"skipping {name}: {obstacle}")
            else:
                rows[name](bench)


if __name__ == "__main__":
    main()
