"""How the time and memory of the whole process grow with ten times the particles."""

import itertools
import tempfile
from pathlib import Path

from bench.common import sim as common
from bench.common.sim import Process
from bench.common.timing import Figure, duration
from bench.fmm.problems import standard_case, write_problem

ROUNDS = 2


def report(title: str, runs: dict[int, list[Process]]) -> None:
    seconds = {count: min(run.seconds for run in repeats) for count, repeats in runs.items()}
    megabytes = {count: max(run.megabytes for run in repeats) for count, repeats in runs.items()}
    for few, many in itertools.pairwise(runs):
        other, ours = (f"{duration(seconds[count])}, {megabytes[count]:.0f} MB" for count in (few, many))
        ratio = f"{seconds[many] / seconds[few]:.1f}x the time, {megabytes[many] / megabytes[few]:.1f}x the memory"
        Figure(f"{title}, {many:,} sources", f"{few:,} sources", ours, other, ratio).record()


def main() -> None:
    sim = common.parser(__doc__).parse_args().sim
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        out = folder / "out"
        costs = {
            count: [standard_case(sim, out, count) for _ in range(ROUNDS)] for count in [50_000, 500_000, 5_000_000]
        }
        report("FMM costs", costs)
        potentials = {
            count: [sim.run(write_problem(folder, 3, "normal", count), {}, out) for _ in range(ROUNDS)]
            for count in [200_000, 2_000_000]
        }
        report("FMM potential at order 10", potentials)


if __name__ == "__main__":
    main()
