"""The six kernels, as pystencils generates them for one alloy and one size of grid.

`full` computes the fluxes through all six faces of a cell and updates it. `partial1` stores those through the three
lower faces, and `partial2` updates the cell from them.
"""

from typing import Any

import pystencils

from bench.phasefield import mu, phi
from bench.phasefield.alloy import Alloy
from bench.phasefield.storage import GHOSTS, components, padded
from bench.phasefield.terms import AXES, CENTRE, Offset, Term, Terms, moved

PEER = f"pystencils {pystencils.__version__}"


def fields(alloy: Alloy, cells: tuple[int, ...]) -> dict[str, Any]:
    """With fixed shapes and strides, which become constants in the code."""
    x, y, z = padded(cells)
    shape, strides = [count + 2 * GHOSTS for count in cells], [8 * values for values in (1, x, x * y, x * y * z)]
    return {
        name: pystencils.Field.create_fixed_size(name, (*shape, count), 1, layout="fzyx", strides=strides)
        for name, count in components(alloy).items()
    }


def assignments(t: Terms, name: str) -> Any:
    unknown, form = name.split("_")
    physics, count = (phi, len(t.phases)) if unknown == "phi" else (mu, len(t.components))
    faces = f"{unknown}_faces"
    if form == "partial1":
        return t.kernel(faces, [value for axis in AXES for value in physics.flux(t, CENTRE, axis)])

    def flux(cell: Offset, axis: int) -> list[Term]:
        stored = [t.at(faces, axis * count + index, cell) for index in range(count)]
        return stored if form == "partial2" else physics.flux(t, cell, axis)

    net_flux: list[Term] = [0] * count
    for axis in AXES:
        upper, lower = flux(moved(CENTRE, axis, 1), axis), flux(CENTRE, axis)
        net_flux = [t.let(net_flux[index] + upper[index] - lower[index]) for index in range(count)]
    return t.kernel(f"{unknown}_next", physics.update(t, net_flux))


def generate(alloy: Alloy, cells: tuple[int, ...], name: str, **options: Any) -> Any:
    """The syntax tree of a kernel. `options` choose its target."""
    # There is one more face than there are cells.
    margins = [(GHOSTS, GHOSTS - name.endswith("partial1"))] * 3
    config = pystencils.CreateKernelConfig(function_name=name, ghost_layers=margins, **options)
    return pystencils.create_kernel(assignments(Terms(alloy, fields(alloy, cells)), name), config=config)
