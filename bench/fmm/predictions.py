"""Predicted against measured CPU seconds on one thread, for sizes, orders and leaf sizes that were not fitted."""

import itertools
import math
import statistics
import tempfile
from pathlib import Path

from bench.common import sim as common
from bench.common.sim import Sim
from bench.fmm.problems import calibrate, report_on_one_thread, write_problem

KEYS = ["particles.sources.count", "fmm.order", "fmm.max_particles_in_box"]
COUNTS = [15_000, 50_000, 200_000]
ORDERS = [5, 10, 15]
LEAF_SIZES = [30, 150, 1000]


def errors_of_fits(sim: Sim, config: Path, rounds: int) -> dict[str, list[float]]:
    calibrations = {fit: calibrate(sim, config, fit) for fit in ["refined", "plain"]}
    cases = list(itertools.product(COUNTS, ORDERS, LEAF_SIZES))
    shortest = dict.fromkeys(cases, math.inf)
    predicted = {}
    # The timings of one case lie far apart, so that a busy spell of the machine cannot spoil them all.
    for _, (fit, saved), case in itertools.product(range(rounds), calibrations.items(), cases):
        report = report_on_one_thread(sim, config, {**dict(zip(KEYS, case, strict=True)), **saved})
        shortest[case] = min(shortest[case], report["measured_seconds"])
        predicted[fit, case] = report["predicted_seconds"]

    errors: dict[str, list[float]] = {fit: [] for fit in calibrations}
    print("  sources  order  leaf size  measured s  refined fit  plain fit")
    for case, measured in shortest.items():
        for fit in calibrations:
            errors[fit].append(predicted[fit, case] / measured - 1)
        count, order, leaf_size = case
        refined, plain = errors["refined"][-1], errors["plain"][-1]
        print(f"  {count:7}  {order:5}  {leaf_size:9}  {measured:10.4f}  {refined:+11.1%}  {plain:+9.1%}")
    return errors


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--distribution", default="normal")
    parser.add_argument("--dimensions", type=int, nargs="+", default=[3, 2])
    parser.add_argument("--rounds", type=common.count, default=2, help="each times every case twice")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for dimensions in options.dimensions:
            print(f"{options.distribution} points in {dimensions}D")
            config = write_problem(Path(folder), dimensions, options.distribution, 40_000)
            for fit, errors in errors_of_fits(options.sim, config, options.rounds).items():
                sizes = [abs(error) for error in errors]
                print(f"  {fit} fit: off by {statistics.median(sizes):.1%} in the median, {max(sizes):.1%} at most")


if __name__ == "__main__":
    main()
