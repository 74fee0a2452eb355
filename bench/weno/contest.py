"""What the comparisons on a CPU and on a GPU share: the check, and the timing of both sides."""

import abc
import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from bench.common import sim as common
from bench.common.fields import first_and_last, on_host, require_same
from bench.common.sim import Sim
from bench.common.timing import record_speed
from bench.weno.problem import FORMS, Problem

SOURCES = Path(__file__).parent
STATE = ["density", "momentum_x", "momentum_y", "momentum_z", "energy"]
#: The weight of each Runge-Kutta stage's forward step against the start of the step.
STAGES = (1, 1 / 4, 2 / 3)
#: More than one march of a GPU thread, and no multiple of a vector or a warp.
CHECKED_CELLS = 37
CHECKED_DT = 0.01
TOLERANCE = 1e-11


class Baseline(abc.ABC):
    """The hand-written code, compiled for one form."""

    name: str
    library: ModuleType

    @abc.abstractmethod
    def __init__(self, definitions: Sequence[str]) -> None: ...

    @abc.abstractmethod
    def launch(self, problem: Problem) -> None: ...

    @abc.abstractmethod
    def seconds(self, problem: Problem) -> float: ...


def runge_kutta_step(baseline: Baseline, problem: Problem) -> Any:
    state = start = problem.state
    for weight in STAGES:
        problem.points = problem.with_ghosts(state, components=len(problem.points))
        baseline.launch(problem)
        state = start + weight * (state - start - CHECKED_DT * problem.result() / problem.volume)
    return state


def check(sim: Sim, baseline: Baseline, problem: Problem) -> None:
    """Stops unless the baseline gives the operator's result, or the solver's step, that `sim run` gives."""
    config, size = FORMS[problem.form], {"define.cells": problem.cells}
    if problem.form == "operator":
        names = [f"flux_derivative_{name}_{axis}" for axis in "xyz" for name in STATE]
        ours, _ = first_and_last(sim, config, size, names)
        baseline.launch(problem)
        theirs = problem.result()
    else:
        _, ours = first_and_last(sim, config, {**size, "time.dt": CHECKED_DT, "time.steps": 1}, STATE)
        theirs = runge_kutta_step(baseline, problem)
    require_same(f"WENO {problem.form}, {problem.cells}^3", ours, on_host(theirs), TOLERANCE)


class OurSeconds(NamedTuple):
    """Of one call of the operator, or one right-hand side with its Runge-Kutta update."""

    kernels: float
    #: With halo fills and launches.
    whole: float


def our_seconds(sim: Sim, form: str, cells: int) -> OurSeconds:
    report = sim.bench(FORMS[form], {"define.cells": cells})
    calls = 1 if form == "operator" else len(STAGES)
    kernels = sum(row["ms"] * row["launches_per_step"] for row in report["kernels"])
    return OurSeconds(kernels / 1e3 / calls, report["step"]["ms"] / 1e3 / calls)


def compare(contenders: dict[str, Sim], kind: type[Baseline], form: str, cells: int, rounds: int) -> dict[str, float]:
    """Checks the baseline against the first contender, then times all. Returns the contenders' whole seconds."""
    small = Problem(kind.library, form, CHECKED_CELLS)
    baseline = kind([f"-DFORM={'given_fluxes' if form == 'operator' else form}", f"-DGAMMA={small.gamma}"])
    check(next(iter(contenders.values())), baseline, small)
    problem = Problem(kind.library, form, cells)
    theirs, ours = math.inf, dict.fromkeys(contenders, OurSeconds(math.inf, math.inf))
    for _ in range(rounds):
        theirs = min(theirs, baseline.seconds(problem))
        for name, sim in contenders.items():
            ours[name] = OurSeconds(*map(min, ours[name], our_seconds(sim, form, cells)))
    for name, seconds in ours.items():
        case = f"WENO {form}, {cells}^3, {name}"
        if form == "operator":
            record_speed(case, baseline.name, seconds.whole, theirs)
        else:
            record_speed(f"{case}, a stage's kernels", baseline.name, seconds.kernels, theirs)
            record_speed(f"{case}, a third of a step", baseline.name, seconds.whole, theirs)
    return {name: seconds.whole for name, seconds in ours.items()}


def parser(description: str | None, forms: list[str], cells: int, rounds: int) -> argparse.ArgumentParser:
    result = common.parser(description)
    result.add_argument("--forms", nargs="+", choices=forms, default=forms)
    result.add_argument("--cells", type=common.count, default=cells, help="along each axis")
    result.add_argument("--rounds", type=common.count, default=rounds)
    result.add_argument("--tune", action="store_true", help="let sim tune its kernels first")
    return result
