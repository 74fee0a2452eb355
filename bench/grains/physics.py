"""Polycrystals at full length, against the laws of grain growth and Scheil's bound.

docs/grains-method.md has the theories. The shorter comparisons are tests.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.common import sim as common
from bench.common.fields import output_of
from bench.common.sim import Settings, Sim

GROWTH = "grains_growth.toml"
WALLS = {"boundary": {"x": "no_flux", "y": "no_flux"}, "phasefield.epsilon": 4, "phasefield.grains.misorientation": {}}


@dataclass
class Check:
    what: str
    found: float
    least: float
    most: float

    @staticmethod
    def near(what: str, found: float, expected: float, tolerance: float) -> "Check":
        return Check(what, found, expected - tolerance, expected + tolerance)


def neighbours(ids: NDArray[np.int32], rows: int) -> NDArray[np.int64]:
    """For each id of a periodic grid, the number of grains whose cells share a face with its own."""
    pairs = []
    for axis in range(ids.ndim):
        other = np.roll(ids, 1, axis)
        first, second = ids[ids != other].astype(np.int64), other[ids != other].astype(np.int64)
        pairs += [first * rows + second, second * rows + first]
    return np.bincount(np.unique(np.concatenate(pairs)) // rows, minlength=rows)


def plane(sim: Sim) -> Iterator[Check]:
    with output_of(sim, GROWTH, {}) as run:
        times, areas, counts = run["time"][:], run["grains/volume"][:], run["diagnostics/grain_count"][:]
        sides = np.array([neighbours(ids, areas.shape[1]) for ids in run["grain"]])
    is_kept = (sides[1:] == sides[:-1]) & (areas[:-1] > 300) & (times[:-1] > 150)[:, None]
    slope, offset = np.polyfit(sides[1:][is_kept], (np.diff(areas, axis=0) / np.diff(times)[:, None])[is_kept], 1)
    yield Check.near("von Neumann and Mullins' slope over π/3", slope / (math.pi / 3), 1, 0.07)
    yield Check.near("the sides at which a grain keeps its area", -offset / slope, 6, 0.1)

    is_late = times >= 220
    mean_areas = areas[0].sum() / counts[is_late]
    yield Check("the growth of the mean area per time", np.polyfit(times[is_late], mean_areas, 1)[0], 1.0, 1.2)
    yield Check("R² of its line", np.corrcoef(times[is_late], mean_areas)[0, 1] ** 2, 0.99, 1)
    for time, expected in [(100, 421), (300, 280), (600, 172)]:
        yield Check.near(f"the grains at t = {time}", np.interp(time, times, counts), expected, 0.03 * expected)
    late = sides[times > 300]
    yield Check.near("the standard deviation of the sides", late[late > 0].std(), 1.273, 0.1)


def space(sim: Sim) -> Iterator[Check]:
    settings = {
        "grid.cells": [72, 72, 72],
        "boundary.z": "periodic",
        "time": {"dt": 0.125, "end": 110},
        "output": {"every_time": 10, "fields": ["grain"]},
        "initial.shapes": [{"shape": "grains", "phase": "metal", "count": 150}],
    }
    with output_of(sim, GROWTH, settings) as run:
        faces = np.array([neighbours(ids, 151) for ids in run["grain"][5:]])
    yield Check.near("the faces of a grain in 3D", faces[faces > 0].mean(), 13.77, 0.5)


def box(lower: list[int], upper: list[int], orientation: float) -> dict[str, Any]:
    return {"shape": "box", "phase": "metal", "lower": lower, "upper": upper, "orientation": orientation}


def loss(sim: Sim, settings: Settings, grain: int, first: int, last: int) -> float:
    """The area that a grain loses per time between two steps."""
    steps = {"time.steps": last, "output": {"every_steps": first, "fields": []}}
    with output_of(sim, GROWTH, {**WALLS, **settings, **steps}) as run:
        areas, times = run["grains/volume"][:, grain], run["time"][:]
    return float((areas[1] - areas[-1]) / (times[-1] - times[1]))


def energy(angle: float) -> float:
    share = min(angle / 15, 1)
    return share * (1 - math.log(share))


def junctions(sim: Sim) -> Iterator[Check]:
    """Junctions lag behind Herring's angle, so the bands lie around what another program gave with this scheme."""
    for angle, expected in [(20, 121.7), (7, 133.9), (3, 153.0), (1, 170.4)]:
        shapes = [box([0, 0], [96, 96], 45), box([0, 0], [48, 80], 0), box([48, 0], [96, 80], angle)]
        found = 180 + math.degrees(loss(sim, {"grid.cells": [96, 96], "initial.shapes": shapes}, 1, 5000, 10000))
        herring = math.degrees(2 * math.acos(energy(angle) / 2))
        yield Check.near(f"the junction of a boundary of {angle}°, by Herring {herring:.1f}°", found, expected, 1)


def discs(sim: Sim) -> Iterator[Check]:
    for angle, steps in [(30, 1500), (10, 2400), (5, 30000)]:
        disc = {"shape": "sphere", "phase": "metal", "center": [0, 0], "radius": 40, "orientation": angle}
        settings = {"grid.cells": [48, 48], "initial.shapes": [box([0, 0], [48, 48], 0), disc]}
        mobility = math.expm1(-5 * min(angle / 15, 1) ** 4) / math.expm1(-5)
        ratio = loss(sim, settings, 2, 500, 500 + steps) * 4 / math.pi / (2 * energy(angle) * mobility)
        yield Check.near(f"the shrinking of a disc of {angle}° over theory", ratio, 1, 0.025)


def scheil(sim: Sim) -> Iterator[Check]:
    """No melt is richer than Scheil's of the same amount, and none is poorer than the lever rule's."""
    config = "grains_alloy_equiaxed.toml"
    path = common.measure([sim.binary, "alloy", common.CONFIGS / config, "--json"]).report["scheil"]
    temperatures, amounts, zinc = (
        np.ravel(path[key])[::-1] for key in ["temperature", "melt_fraction", "mole_fractions"]
    )
    with output_of(sim, config, {}) as run:
        found = np.array([c[melt == 1].mean() for c, melt in zip(run["c_Zn"], run["phi_liquid"], strict=True)])
        left, totals, last = (
            run["diagnostics"][key][:] for key in ["fraction_liquid", "solute_Zn", "mean_temperature"]
        )
    ratios, liquidus = found / np.interp(left, amounts, zinc), np.interp(last[-1], temperatures, zinc)
    # The solid that forms is what Scheil's path loses: c_s = d(f c) / df.
    solid = np.interp(last[-1], temperatures, np.gradient(amounts * zinc, amounts))
    lever, by_scheil = (0.1 - solid) / (liquidus - solid), np.interp(last[-1], temperatures, amounts)
    yield Check("the melt's zinc over Scheil's, at most", ratios[1:].max(), 0.9, 1)
    yield Check.near("the last melt's zinc over that of the liquidus", found[-1] / liquidus, 1, 0.01)
    yield Check("the last melt, between the lever rule and Scheil", left[-1], lever, by_scheil)
    yield Check.near("the change of the zinc", np.abs(totals / totals[0] - 1).max(), 0, 1e-12)


def transition(sim: Sim) -> Iterator[Check]:
    with output_of(sim, "grains_alloy_transition.toml", {}) as run:
        ids, counts, zinc = run["grain"][-1], run["diagnostics/grain_count"][:], run["diagnostics/solute_Zn"][:]
    yield Check.near("the change of the zinc in the gradient", np.abs(zinc / zinc[0] - 1).max(), 0, 1e-12)
    yield Check("the grains of the first half of the run, which are columns", counts[: len(counts) // 2].max(), 4, 4)
    yield Check("the grains at its end", counts[-1], 8, math.inf)
    columns, nuclei = (np.flatnonzero(kind.any(axis=1)).max() for kind in [(ids > 0) & (ids <= 4), ids > 4])
    yield Check("the layers by which new grains lead the columns", nuclei - columns, 100, math.inf)


def main() -> None:
    studies = {study.__name__: study for study in [plane, space, junctions, discs, scheil, transition]}
    parser = common.parser(__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--studies", nargs="+", choices=studies, default=list(studies))
    options = parser.parse_args()
    sim, misses = options.sim.using(f"--backend={options.backend}"), 0
    for check in itertools.chain.from_iterable(studies[name](sim) for name in options.studies):
        is_inside = check.least <= check.found <= check.most
        misses += not is_inside
        band = f"{check.least:.4g} to {check.most:.4g}"
        print(f"{check.what}: {check.found:.4g} ({band}): {'ok' if is_inside else 'OUTSIDE'}", flush=True)
    if misses:
        raise SystemExit(f"{misses} values lie outside their bands")


if __name__ == "__main__":
    main()
