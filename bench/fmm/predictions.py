"""Predicted against measured CPU seconds on one thread, for sizes, orders and leaf sizes that were not fitted."""

import itertools
import statistics
import tempfile
from pathlib import Path

from bench.common import sim as common
from bench.common.sim import Sim
from bench.fmm.problems import calibrate, report_on_one_thread, write_problem

COUNTS = [15_000, 50_000, 200_000]
ORDERS = [5, 10, 15]
LEAF_SIZES = [30, 150, 1000]


def errors_of_fits(sim: Sim, config: Path) -> dict[str, list[float]]:
    calibrations = {fit: calibrate(sim, config, fit) for fit in ["refined", "plain"]}
    errors: dict[str, list[float]] = {fit: [] for fit in calibrations}
    print("  sources  order  leaf size  measured s  refined fit  plain fit")
    for count, order, leaf_size in itertools.product(COUNTS, ORDERS, LEAF_SIZES):
        case = {"particles.sources.count": count, "fmm.order": order, "fmm.max_particles_in_box": leaf_size}
        reports = {fit: report_on_one_thread(sim, config, {**case, **saved}) for fit, saved in calibrations.items()}
        measured = min(report["measured_seconds"] for report in reports.values())
        for fit, report in reports.items():
            errors[fit].append(report["predicted_seconds"] / measured - 1)
        refined, plain = errors["refined"][-1], errors["plain"][-1]
        print(f"  {count:7}  {order:5}  {leaf_size:9}  {measured:10.4f}  {refined:+11.1%}  {plain:+9.1%}")
    return errors


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--distribution", default="normal")
    parser.add_argument("--dimensions", type=int, nargs="+", default=[3, 2])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for dimensions in options.dimensions:
            print(f"{options.distribution} points in {dimensions}D")
            config = write_problem(Path(folder), dimensions, options.distribution, 40_000)
            for fit, errors in errors_of_fits(options.sim, config).items():
                sizes = [abs(error) for error in errors]
                print(f"  {fit} fit: off by {statistics.median(sizes):.1%} in the median, {max(sizes):.1%} at most")


if __name__ == "__main__":
    main()
