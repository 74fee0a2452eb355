"""Our whole process against boxtree's warm tree, traversal and cost model, on all cores."""

import sys
import tempfile
from pathlib import Path

from bench.common import sim as common
from bench.common.sim import Sim, measure
from bench.common.timing import Figure, record_speed
from bench.fmm.problems import STANDARD_CASE, standard_case

OUR_ROUNDS = 9


def compare(sim: Sim, count: int, folder: Path) -> None:
    points = folder / "points.h5"
    peer_command: list[str | Path] = [sys.executable, Path(__file__).with_name("boxtree_costs.py"), str(count), points]
    # The first process may have to compile kernels, which would count against the peer's memory.
    peers, ours = [], []
    for _ in range(2):
        peers.append(measure(peer_command))
        ours += [standard_case(sim, folder / "out", count) for _ in range(OUR_ROUNDS if count < 200_000 else 2)]

    expected = peers[-1].report
    same = sim.run(STANDARD_CASE, {"particles.file": points}, folder / "out").report
    stages = {stage["name"]: stage["cost"] for stage in same["stages"]}
    if (same["boxes"], stages) != (expected["boxes"], expected["stages"]):
        sys.exit(f"the results differ:\n{same}\n{expected}")

    peer_seconds, peer_memory = min(run.report["seconds"] for run in peers), min(run.megabytes for run in peers)
    seconds, memory = min(run.seconds for run in ours), max(run.megabytes for run in ours)
    print(f"{count} + {count} points: equal costs in all stages of {same['boxes']} boxes")
    print(f"  boxtree on {expected['device']}, sim on {same['device']}")
    case = f"FMM costs, {count:,} + {count:,} points"
    record_speed(case, "boxtree", seconds, peer_seconds)
    ratio = f"{memory / peer_memory:.0%} of the memory"
    Figure(case, "boxtree", f"{memory:.0f} MB", f"{peer_memory:.0f} MB", ratio).record()


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[50_000, 500_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for count in options.counts:
            compare(options.sim, count, Path(folder))


if __name__ == "__main__":
    main()
