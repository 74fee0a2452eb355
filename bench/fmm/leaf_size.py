"""The CPU seconds of the eight stages at the automatic leaf size, against the best of many that are tried."""

import tempfile
from pathlib import Path

from bench.common import sim as common
from bench.common.sim import Settings, Sim
from bench.fmm.problems import calibrate, report_on_one_thread, write_problem

CASES = [(3, "uniform"), (3, "plummer"), (3, "sphere"), (2, "normal")]
ORDERS = [5, 15]
LEAF_SIZES = [round(16 * 2 ** (step / 2)) for step in range(14)]
ROUNDS = 2


def compare(sim: Sim, config: Path, calibration: Settings, order: int) -> str:
    def run(leaf_size: int | str, settings: Settings) -> tuple[float, int]:
        case = {"fmm.order": order, "fmm.max_particles_in_box": leaf_size, **settings}
        report = report_on_one_thread(sim, config, case)
        return report["measured_seconds"], report["max_particles_in_box"]

    def timed(leaf_size: int) -> float:
        return min(run(leaf_size, calibration)[0] for _ in range(ROUNDS))

    # Every size is tried once, and only the promising ones again.
    promising = sorted(run(leaf_size, calibration) for leaf_size in LEAF_SIZES)[:3]
    best, best_size = min((timed(leaf_size), leaf_size) for _, leaf_size in promising)
    chosen = {"calibrated": run("auto", calibration)[1], "uncalibrated": run("auto", {})[1]}
    verdicts = [f"{how} {leaf_size} ({timed(leaf_size) / best - 1:+.1%})" for how, leaf_size in chosen.items()]
    return f"best tried {best_size} ({best:.3f} s); automatic: {', '.join(verdicts)}"


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for dimensions, distribution in CASES:
            config = write_problem(Path(folder), dimensions, distribution, options.count)
            calibration = calibrate(options.sim, config)
            for order in ORDERS:
                verdict = compare(options.sim, config, calibration, order)
                print(f"{distribution} in {dimensions}D, order {order}: {verdict}")


if __name__ == "__main__":
    main()
