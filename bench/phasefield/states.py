"""The states on which both sides are timed.

Run as a program, it grows the microstructures, so that they can be taken to another machine.
"""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bench.common.fields import Array, output_of
from bench.common.sim import KEPT, Settings, Sim, parser
from bench.phasefield.alloy import SETS, Alloy

FOLDER = KEPT / "phasefield"
HEIGHT = 128
#: The cells along x through one plate of the mushy state, which leaves no room for bulk.
PLATE = 9
TEMPERATURE = "phasefield.temperature.at_origin"
#: What freezes a column about half way up. Set 42 starts with tall grains, since its front is slow.
GROWTH: dict[str, Settings] = {
    "42": {
        "grid.cells": [48, 48, HEIGHT],
        "time.steps": 4000,
        "initial.shapes": [{"shape": "voronoi", "count": 9, "height": 52}],
        TEMPERATURE: -0.26,
    },
    "31": {
        "grid.cells": [64, 64, HEIGHT],
        "time.steps": 4000,
        "initial.shapes": [
            {"shape": "sphere", "phase": "left", "center": [16, 16, 0], "radius": 7},
            {"shape": "sphere", "phase": "right", "center": [48, 48, 0], "radius": 7},
        ],
    },
}


@dataclass
class State:
    """A column that repeats sideways. `values` is `[phases and then potentials, z, y, x]`."""

    name: str
    alloy: Alloy
    values: Array
    temperature_at_origin: float
    #: Whether a front crosses the column, for a moving window to follow.
    has_front: bool = True

    def middle(self, layers: int) -> "State":
        if layers > self.values.shape[1]:
            raise SystemExit(f"the {self.name} state is only {self.values.shape[1]} cells high")
        first = (self.values.shape[1] - layers) // 2
        temperature = self.temperature_at_origin + self.alloy.gradient * first * self.alloy.dx
        return State(self.name, self.alloy, self.values[:, first : first + layers], temperature, self.has_front)

    def tiled(self, index: int, cells: tuple[int, ...], library: Any = np) -> Any:
        """One of the values on a whole grid, as a NumPy or CuPy array."""
        column = library.asarray(self.values[index])
        repeats = (1, -(-cells[1] // column.shape[1]), -(-cells[0] // column.shape[2]))
        return library.tile(column, repeats)[:, : cells[1], : cells[0]]

    def interface_share(self) -> float:
        return float(np.mean(self.values[: len(self.alloy.phases)].max(axis=0) < 1))

    @contextlib.contextmanager
    def as_start(self, cells: tuple[int, ...]) -> Iterator[Settings]:
        """The settings with which `sim` starts from this state, through a temporary file."""
        settings: dict[str, Any] = {"grid.cells": cells, TEMPERATURE: self.temperature_at_origin}
        if self.alloy.has_window:
            settings["phasefield.window.trigger_height"] = 2 / 3 * cells[2] * self.alloy.dx
            if not self.has_front:
                settings["phasefield.window.every_steps"] = 10**9
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "start.h5"
            with h5py.File(path, "w") as file:
                for index, name in enumerate(self.alloy.datasets()):
                    file[name] = self.tiled(index, cells)
            yield {**settings, "initial": {"file": path}}


def grown(sim: Sim, alloy: Alloy, folder: Path) -> State:
    """Loads `state_SET.npz`, and first grows it if it is missing.

    The file has `phi` and `mu` as `[component, z, y, x]`, and `theta_base`, the temperature at z = 0.
    """
    path = folder / f"state_{alloy.name}.npz"
    if not path.exists():
        grow(sim, alloy, path)
    with np.load(path) as file:
        phi, mu = file["phi"].astype(float), file["mu"].astype(float)
        return State("grown", alloy, np.concatenate([phi / phi.sum(axis=0), mu]), float(file["theta_base"]))


def grow(sim: Sim, alloy: Alloy, path: Path) -> None:
    print(f"growing a microstructure of set {alloy.name} into {path}", file=sys.stderr)
    settings = GROWTH[alloy.name]
    with output_of(sim, alloy.config, settings) as output:
        values = np.stack([output[name][-1] for name in alloy.datasets()]).astype(np.float32)
        travel = output["window_offset"][-1] - alloy.velocity * output["time"][-1]
    at_start = settings.get(TEMPERATURE, alloy.temperature_at_origin)
    phi, mu = np.split(values, [len(alloy.phases)])
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, phi=phi, mu=mu, theta_base=at_start + alloy.gradient * travel)


def mushy(alloy: Alloy) -> State:
    """Nearly all interface: upright, oblique plates of each solid in turn, with melt between them.

    They are flat, since curved ones would coarsen while they are being timed.
    """
    width, spacing = np.pi**2 * alloy.epsilon / 4 / alloy.dx, 2 * PLATE
    _, y, x = np.indices((HEIGHT, alloy.melt * spacing, alloy.melt * spacing))
    plate, across = np.divmod(x + y, spacing)
    depth = (PLATE / 2 - abs(across + 0.5 - PLATE)) / np.sqrt(2)
    solid = 0.5 + 0.5 * np.sin(np.pi * np.clip(depth / width, -0.5, 0.5))
    phi = [solid * (plate % alloy.melt == phase) for phase in range(alloy.melt)] + [1 - solid]
    values = np.stack(phi + [np.zeros_like(solid)] * len(alloy.components))
    # All phases coexist two thirds of the way up.
    return State("mushy", alloy, values, -alloy.gradient * alloy.dx * HEIGHT * 2 / 3, has_front=False)


def dendrite(sim: Sim, alloy: Alloy, cells: tuple[int, ...]) -> State:
    """One crystal of set 31 on the whole grid, grown until its arms reach most of the way to its sides."""
    steps = 1000 + 6000 * min(cells[0] // 2, cells[1] // 2, cells[2]) // 256
    # The sides are periodic, so it is in the middle wherever it starts. Here it lies in the part that is checked.
    seed = {
        "shape": "sphere",
        "phase": "left",
        "center": [min(48, count // 2) for count in cells[:2]] + [0],
        "radius": 7,
    }
    print(f"growing a dendrite for {steps} steps", file=sys.stderr)
    settings = {"grid.cells": cells, "time.steps": steps, "initial.shapes": [seed], "output.fields": alloy.datasets()}
    with output_of(sim, alloy.config, settings) as output:
        values = np.stack([output[name][-1] for name in alloy.datasets()])
        travel = -alloy.velocity * output["time"][-1]
    return State("dendrite", alloy, values, alloy.temperature_at_origin + alloy.gradient * travel)


def of_set(alloy: Alloy, names: list[str]) -> list[str]:
    """Those of the states that a set has. The eutectic grows no dendrite."""
    return [name for name in names if name != "dendrite" or alloy.name == "31"]


if __name__ == "__main__":
    binary = parser(__doc__).parse_args().sim
    for name in SETS:
        print(f"set {name}: {grown(binary, Alloy(name), FOLDER).interface_share():.0%} interface cells")
