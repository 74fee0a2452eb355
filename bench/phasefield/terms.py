"""Building blocks of the peer's kernels: named terms, stencils and thermodynamics, as SymPy expressions."""

from collections.abc import Iterable
from typing import Any

import pystencils
import sympy
from pystencils.astnodes import LoopOverCoordinate
from pystencils.typing import CastFunc

from bench.phasefield.alloy import Alloy, Linear
from bench.phasefield.storage import GHOSTS

Term = Any
Offset = tuple[int, ...]

AXES = range(3)
CENTRE: Offset = (0, 0, 0)


def moved(offset: Offset, axis: int, cells: int) -> Offset:
    return tuple(value + cells * (axis == other) for other, value in enumerate(offset))


def number(value: float) -> Term:
    """SymPy drops a factor of 1 and a term of 0 only if they are integers."""
    return sympy.Integer(int(value)) if value in (0, 1) else sympy.Float(float(value), 17)


class Terms:
    """The statements of one kernel. A face is named by its axis and the offset of the cell above it."""

    def __init__(self, alloy: Alloy, fields: dict[str, Any]) -> None:
        self.alloy, self.fields = alloy, fields
        self.phases, self.components = range(len(alloy.phases)), range(len(alloy.components))
        self.names: dict[Term, Term] = {}

    def let(self, value: Term) -> Term:
        """Names a value, so that it is computed once and SymPy keeps the factoring around it."""
        value = sympy.sympify(value)
        return value if value.is_Atom else self.names.setdefault(value, sympy.Symbol(f"t{len(self.names)}"))

    def kernel(self, name: str, values: list[Term]) -> Any:
        """The assignments that store `values` in the components of a field."""
        stores = [pystencils.Assignment(self.at(name, index), value) for index, value in enumerate(values)]
        named = [pystencils.Assignment(symbol, value) for value, symbol in self.names.items()]
        return pystencils.AssignmentCollection(stores, named).new_without_unused_subexpressions()

    def dot(self, left: Iterable[Term], right: Iterable[Term]) -> Term:
        return self.let(sum(a * b for a, b in zip(left, right, strict=True)))

    def larger(self, a: Term, b: Term) -> Term:
        return self.let(sympy.Piecewise((a, a > b), (b, True)))

    def smaller(self, a: Term, b: Term) -> Term:
        return self.let(sympy.Piecewise((b, a > b), (a, True)))

    def at(self, name: str, index: int, cell: Offset = CENTRE) -> Term:
        return self.fields[name][cell](index)

    def centre(self, name: str) -> list[Term]:
        return [self.at(name, index) for index in range(self.fields[name].index_shape[0])]

    def central_difference(self, name: str, index: int, cell: Offset, along: int) -> Term:
        return self.let(self.at(name, index, moved(cell, along, 1)) - self.at(name, index, moved(cell, along, -1)))

    def face_value(self, name: str, index: int, cell: Offset, axis: int) -> Term:
        return self.let(0.5 * self.let(self.at(name, index, cell) + self.at(name, index, moved(cell, axis, -1))))

    def face_gradient(self, name: str, index: int, cell: Offset, axis: int, along: int) -> Term:
        below = moved(cell, axis, -1)
        if along == axis:
            jump = self.let(self.at(name, index, cell) - self.at(name, index, below))
            return self.let(number(1 / self.alloy.dx) * jump)
        both = self.let(sum(self.central_difference(name, index, side, along) for side in (cell, below)))
        return self.let(number(0.25 / self.alloy.dx) * both)

    def temperature(self, layers_up: float = 0, steps_on: int = 0) -> Term:
        """It depends on the outermost loop alone, so pystencils hoists it and all that follows from it."""
        alloy = self.alloy
        layer = self.let(CastFunc(LoopOverCoordinate.get_loop_counter_symbol(2), "float64"))
        shift = (layers_up + 0.5 - GHOSTS) * alloy.dx - alloy.velocity * steps_on * alloy.dt
        rise = number(alloy.gradient * alloy.dx) * layer + number(alloy.gradient * shift)
        return self.let(sympy.Symbol("temperature_at_origin") + rise)

    def linear(self, property: Linear, index: int | tuple[int, ...], temperature: Term) -> Term:
        return self.let(number(property.value[index]) + number(property.slope[index]) * temperature)

    def susceptibility(self, phase: int, temperature: Term) -> list[list[Term]]:
        matrix, indices = self.alloy.susceptibility, self.components
        return [[self.linear(matrix, (phase, i, j), temperature) for j in indices] for i in indices]
