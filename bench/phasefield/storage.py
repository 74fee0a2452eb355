"""The peer's arrays, on the host with NumPy or on a GPU with CuPy."""

from types import ModuleType
from typing import Any

import numpy as np

from bench.phasefield.alloy import Alloy
from bench.phasefield.states import State

#: The second layer is never filled. It lets a kernel do the faces of all three axes in one loop without branches.
GHOSTS = 2
#: The first cell of each row lies on a multiple of this many values: a GPU's cache line, and two of a CPU's.
ALIGNMENT = 16
#: A vectorised loop may run this far past the end of a row.
OVERRUN = 8


def components(alloy: Alloy) -> dict[str, int]:
    """The arrays, and their values in each cell."""
    phases, potentials = len(alloy.phases), len(alloy.components)
    return {
        "phi": phases,
        "phi_next": phases,
        "phi_faces": 3 * phases,
        "mu": potentials,
        "mu_next": potentials,
        "mu_faces": 3 * potentials,
    }


def padded(cells: tuple[int, ...]) -> tuple[int, int, int]:
    """The allocated extent along x, y and z."""
    x, y, z = (count + 2 * GHOSTS for count in cells)
    return -(-(x + OVERRUN) // ALIGNMENT) * ALIGNMENT, y, z


class Storage:
    """Arrays `[component, z, y, x]` with ghosts: periodic sideways, a wall below and the melt above."""

    def __init__(self, library: ModuleType, alloy: Alloy, cells: tuple[int, ...]) -> None:
        self.library, self.alloy, self.cells = library, alloy, cells
        self.temperature_at_origin = 0.0
        self.arrays = {name: self.allocate(count) for name, count in components(alloy).items()}
        pure_melt = np.eye(len(alloy.phases))[alloy.melt]
        self.above = {"phi": pure_melt, "phi_next": pure_melt, "mu": np.array(alloy.mu_far)}

    def allocate(self, count: int) -> Any:
        shape = (count, *reversed(padded(self.cells)))
        size = int(np.prod(shape))
        memory = self.library.zeros(size + ALIGNMENT)
        address = memory.ctypes.data if self.library is np else memory.data.ptr
        start = -(address // memory.itemsize + GHOSTS) % ALIGNMENT
        return memory[start : start + size].reshape(shape)[..., : self.cells[0] + 2 * GHOSTS]

    def interior(self, name: str) -> Any:
        return self.arrays[name][:, GHOSTS:-GHOSTS, GHOSTS:-GHOSTS, GHOSTS:-GHOSTS]

    def load(self, state: State) -> None:
        for index, values in enumerate([*self.interior("phi"), *self.interior("mu")]):
            values[...] = state.tiled(index, self.cells, self.library)
        self.fill_ghosts("phi")
        self.fill_ghosts("mu")
        self.temperature_at_origin = state.temperature_at_origin

    def fill_ghosts(self, name: str) -> None:
        values, below, first, last, beyond = self.arrays[name], GHOSTS - 1, GHOSTS, -GHOSTS - 1, -GHOSTS
        for axis in (3, 2):
            layers = values.swapaxes(0, axis)
            layers[below], layers[beyond] = layers[last], layers[first]
        values[:, below] = values[:, first]
        values[:, beyond] = self.library.asarray(self.above[name])[:, None, None]
