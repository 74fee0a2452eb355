"""What sparing quiet cells gains on a dendrite in its melt, and what it costs on states that have few of them."""

import functools

from bench.common import sim as common
from bench.common.sim import Sim, extent_text
from bench.common.timing import Figure, best_of, duration, record_speed
from bench.phasefield import contest, states
from bench.phasefield.alloy import Alloy
from bench.phasefield.states import State

#: The grids of the dendrite and of the other states.
CPU_CELLS = (256, 256, 256), (256, 256, 64)
GPU_CELLS = (512, 512, 256), (512, 512, 128)


def compare(sim: Sim, state: State, cells: tuple[int, ...], rounds: int) -> None:
    case = f"phase field {state.alloy.name}, {extent_text(cells)}, {state.name}"
    state = state.middle(cells[2])
    print(f"{case}: {state.interface_share():.1%} interface cells", flush=True)
    step = functools.partial(sim.step_seconds, state.alloy.config)
    with state.as_start(cells) as settings:
        contenders = {
            "spared": functools.partial(step, settings),
            "all": functools.partial(step, {**settings, "schedule.quiet_cells": False}),
        }
        if state.name == "dendrite":
            heat = {"grid.cells": cells, "define.cells": max(cells)}
            contenders["heat"] = functools.partial(sim.step_seconds, "heat.toml", heat)
        best = best_of(rounds, contenders)
    record_speed(case, "quiet cells not spared", best["spared"], best["all"])
    if "heat" in best:
        ratio = f"{best['spared'] / best['heat']:.1f}x the time"
        Figure(case, "heat conduction", duration(best["spared"]), duration(best["heat"]), ratio).record()


def main() -> None:
    parser = contest.parser(__doc__, rounds=2, default_states=["dendrite", "grown", "mushy"])
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--cells", type=common.extent, help="one grid for all states")
    options = parser.parse_args()
    options.sim = options.sim.using(f"--backend={options.backend}")
    timed = options.sim.using(*["--tune"] * options.tune)
    tall, low = CPU_CELLS if options.backend == "cpu" else GPU_CELLS
    for alloy in map(Alloy, options.sets):
        for name in states.of_set(alloy, options.states):
            cells = options.cells or (tall if name == "dendrite" else low)
            compare(timed, contest.chosen_state(name, alloy, cells, options), cells, options.rounds)


if __name__ == "__main__":
    main()
