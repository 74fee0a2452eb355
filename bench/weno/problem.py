"""The baseline's arrays, made from the formulas of a shipped config with NumPy or CuPy."""

import math
import tomllib
from types import ModuleType
from typing import Any

from bench.common.sim import CONFIGS

#: For each form of the baseline, the config that has `sim` do the same.
FORMS = {
    "uniform": "euler_benchmark.toml",
    "curvilinear": "euler_benchmark_wavy.toml",
    "operator": "weno_flux_derivatives.toml",
}
GHOSTS = 3
#: Between an array's components: room for a last vector, which also keeps them off the same sets of the cache.
GAP = 72
INTERIOR = (..., *[slice(GHOSTS, -GHOSTS)] * 3)


class Problem:
    """A periodic cube. Arrays are `[component, z, y, x]`, and those that the kernels get have ghosts."""

    def __init__(self, library: ModuleType, form: str, cells: int) -> None:
        self.library, self.form, self.cells = library, form, cells
        self.keys = tomllib.loads((CONFIGS / FORMS[form]).read_text())
        self.gamma: float = self.keys[self.keys["model"]].get("gamma", 1.4)
        self.row = cells + 2 * GHOSTS
        self.stride = self.row**3 + GAP
        self.spacing = 2 * math.pi / cells

        line = (library.arange(self.row) + (0.5 - GHOSTS)) * self.spacing
        self.position = [line[None, None, :], line[None, :, None], line[:, None, None]]
        if form == "curvilinear":
            self.position = [self.evaluate(formula) for formula in self.keys["grid"]["map"]]
        primitive = self.primitive_state()
        self.state = library.stack(conserved(self.gamma, *primitive))
        self.points = self.with_ghosts(self.state, components=8)
        self.out = self.with_ghosts([], components=15 if form == "operator" else 5)
        # A form never reads the arrays that it does not set.
        self.areas = self.jacobians = self.fluxes = self.points
        #: What the net flux is divided by. The uniform form takes the faces' areas as 1.
        self.volume: Any = self.spacing
        if form == "curvilinear":
            self.set_geometry()
        elif form == "operator":
            self.set_operands(*primitive[1:])

    def evaluate(self, formula: str) -> Any:
        """The few functions of the benchmarks' formulas are spelt as in Python, but for `if`."""
        names = {name: getattr(self.library, name) for name in ("sin", "cos", "where")}
        names |= dict(zip("xyz", self.position, strict=True))
        if "jump" in formula:
            names["jump"] = self.evaluate(self.keys["define"]["jump"])
        return self.library.broadcast_to(eval(formula.replace("if(", "where("), names), (self.row,) * 3)

    def primitive_state(self) -> tuple[Any, list[Any], Any]:
        values = {name: self.evaluate(formula)[INTERIOR] for name, formula in self.keys["initial"].items()}
        return values["density"], [values[f"velocity_{axis}"] for axis in "xyz"], values["pressure"]

    def with_ghosts(self, values: Any, components: int | None = None) -> Any:
        """Lays interior values out for the kernels."""
        array = self.library.zeros((components or len(values), self.stride))
        wrapped = (self.library.arange(self.row) - GHOSTS) % self.cells
        for index, value in enumerate(values):
            array[index, :-GAP] = value.take(wrapped, axis=0).take(wrapped, axis=1).take(wrapped, axis=2).ravel()
        return array

    def result(self) -> Any:
        return self.out[:, :-GAP].reshape(-1, self.row, self.row, self.row)[INTERIOR]

    def set_operands(self, velocity: list[Any], pressure: Any) -> None:
        keys = self.keys["flux_derivatives"]
        self.areas = self.with_ghosts([self.evaluate(entry)[INTERIOR] for row in keys["metrics"] for entry in row])
        self.jacobians = self.with_ghosts([self.evaluate(keys["metric_jacobian"])[INTERIOR]])
        fluxes = []
        for axis, speed in enumerate(velocity):
            flux = self.state * speed
            flux[1 + axis] += pressure
            flux[4] += pressure * speed
            fluxes += list(flux)
        self.fluxes = self.with_ghosts(fluxes)

    def set_geometry(self) -> None:
        """Volumes, and area vectors in the form that keeps uniform flow uniform."""
        position = self.library.stack(self.position)
        tangents = [self.derivative(position, axis) for axis in range(3)]
        moments = [self.cross(tangent, position) for tangent in tangents]
        self.volume = (tangents[0] * self.cross(tangents[1], tangents[2])).sum(axis=0)[INTERIOR]
        areas = []
        for b, c in [(1, 2), (2, 0), (0, 1)]:
            areas += list((self.derivative(moments[b], c) - self.derivative(moments[c], b))[INTERIOR] / 2)
        self.areas = self.with_ghosts(areas)

    def derivative(self, values: Any, axis: int) -> Any:
        """Of sixth order, by an index. It is wrong in the ghosts of that axis alone."""
        roll, along = self.library.roll, -1 - axis
        taps = {1: 45 / 60, 2: -9 / 60, 3: 1 / 60}
        return sum(tap * (roll(values, -reach, along) - roll(values, reach, along)) for reach, tap in taps.items())

    def cross(self, a: Any, b: Any) -> Any:
        return self.library.stack([a[i] * b[j] - a[j] * b[i] for i, j in [(1, 2), (2, 0), (0, 1)]])


def conserved(gamma: float, density: Any, velocity: list[Any], pressure: Any) -> list[Any]:
    energy = pressure / (gamma - 1) + density / 2 * sum(speed * speed for speed in velocity)
    return [density, *(density * speed for speed in velocity), energy]
