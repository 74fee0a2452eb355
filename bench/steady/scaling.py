"""The time of a Poisson solve from zero, with its set-up, on some cells and on ten times as many."""

from pathlib import Path

from bench.common import sim as common
from bench.common.timing import Figure, duration

POISSON = Path(__file__).with_name("poisson.toml")
#: For each backend, the options and the cells.
CASES: dict[str, tuple[tuple[str, ...], list[list[tuple[int, ...]]]]] = {
    "cpu": (("--threads=1",), [[(512, 512), (1619, 1619)], [(1024, 1024), (3238, 3238)]]),
    "cuda": ((), [[(256, 256, 256), (552, 552, 552)]]),
}


def seconds(sim: common.Sim, cells: tuple[int, ...]) -> float:
    sides = {f"boundary.{axis}": {"kind": "value", "value": 0} for axis in "xyz"[: len(cells)]}
    return sim.step_seconds(POISSON, {"grid.cells": cells, "grid.spacing": 1 / cells[0], **sides})


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--backend", choices=CASES, default="cpu")
    options = parser.parse_args()

    threads, pairs = CASES[options.backend]
    sim = options.sim.using(f"--backend={options.backend}", "--rounds=3", *threads)
    for few, many in pairs:
        short, long = seconds(sim, few), seconds(sim, many)
        case = f"Poisson, {common.extent_text(many)}, {options.backend}"
        ratio = f"{long / short:.1f}x the time for ten times the cells"
        Figure(case, common.extent_text(few), duration(long), duration(short), ratio).record()


if __name__ == "__main__":
    main()
