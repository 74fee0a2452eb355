"""How the time and memory of the whole process grow with ten times the particles."""

import tempfile
from pathlib import Path

from fmm_runs import Run, arguments, run_sim, standard_case, write_problem

ROUNDS = 2


def report(title: str, runs: dict[int, list[Run]]) -> None:
    print(title)
    previous = None
    for count, repeats in runs.items():
        seconds, memory = min(run.seconds for run in repeats), max(run.megabytes for run in repeats)
        growth = f"  {seconds / previous[0]:.1f}x the time, {memory / previous[1]:.1f}x the memory" if previous else ""
        cpu_seconds = min(run.cpu_seconds for run in repeats)
        print(f"  {count:8}  {seconds:7.3f} s ({cpu_seconds:.3f} CPU s)  {memory:5.0f} MB{growth}")
        previous = seconds, memory


def main() -> None:
    sim = arguments(__doc__).parse_args().sim
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        out = folder / "out"
        costs = {
            count: [standard_case(sim, out, count) for _ in range(ROUNDS)] for count in [50_000, 500_000, 5_000_000]
        }
        report("costs of the standard case: sources, and as many targets", costs)
        potentials = {
            count: [run_sim(sim, write_problem(folder, 3, "normal", count), out) for _ in range(ROUNDS)]
            for count in [200_000, 2_000_000]
        }
        report("potential of normal points at order 10, with the automatic leaf size", potentials)


if __name__ == "__main__":
    main()
