"""The step of the chemical potentials, factored by hand. docs/phasefield-method.md has the equations."""

import math

import sympy

from bench.phasefield.alloy import Linear
from bench.phasefield.terms import AXES, Offset, Term, Terms, moved, number

GRADIENT_FLOOR = 1e-12


def flux(t: Terms, cell: Offset, axis: int) -> list[Term]:
    """Diffusion, less the anti-trapping current of each solid."""
    temperature = t.temperature(cell[2] - 0.5 * (axis == 2))
    phi = [t.face_value("phi", phase, cell, axis) for phase in t.phases]
    slopes = [t.face_gradient("mu", i, cell, axis, axis) for i in t.components]

    def mobility(i: int, j: int) -> Term:
        pure = (t.let(number(t.alloy.diffusivity[a]) * t.susceptibility(a, temperature)[i][j]) for a in t.phases)
        return t.dot(phi, pure)

    mobilities = [[mobility(i, j) for j in t.components] for i in t.components]
    result = [t.dot(row, slopes) for row in mobilities]
    mu = [t.face_value("mu", i, cell, axis) for i in t.components]
    current = AntiTrapping(t, cell, axis, phi)
    for solid in range(t.alloy.melt):
        strength = current.strength(solid)
        for i in t.components:
            result[i] -= strength * concentration_gap(t, solid, i, mu, temperature)
    return [t.let(value) for value in result]


class AntiTrapping:
    """What the currents of all solids through one face have in common."""

    def __init__(self, t: Terms, cell: Offset, axis: int, phi: list[Term]) -> None:
        alloy = t.alloy
        self.t, self.sides, self.axis, self.phi = t, (cell, moved(cell, axis, -1)), axis, phi
        self.gradients = [[t.face_gradient("phi", phase, cell, axis, along) for along in AXES] for phase in t.phases]
        self.norms = [t.let(t.dot(vector, vector) + GRADIENT_FLOOR / alloy.dx**2) for vector in self.gradients]
        self.scale = t.let(number(math.pi * alloy.epsilon / 8 / alloy.dt) * phi[alloy.melt] / t.dot(phi, phi))
        self.melt_over_norm = t.let(phi[alloy.melt] / self.norms[alloy.melt])

    def strength(self, solid: int) -> Term:
        t, gradient = self.t, self.gradients[solid]
        growth = t.let(sum(t.let(t.at("phi_next", solid, side) - t.at("phi", solid, side)) for side in self.sides))
        root = t.let(sympy.sqrt(t.let(self.phi[solid] * self.melt_over_norm)))
        alignment = t.dot(gradient, self.gradients[t.alloy.melt])
        return t.let(self.scale * root * growth * alignment * gradient[self.axis] / self.norms[solid])


def concentration_gap(t: Terms, solid: int, i: int, mu: list[Term], temperature: Term) -> Term:
    """The melt's concentration less the solid's, from coefficients that are subtracted beforehand."""

    def gap(property: Linear, *index: int) -> Term:
        value, slope = property.value, property.slope
        return t.linear(Linear(value[-1] - value, slope[-1] - slope), (solid, *index), temperature)

    return t.let(gap(t.alloy.composition, i) + sum(gap(t.alloy.susceptibility, i, j) * mu[j] for j in t.components))


def update(t: Terms, net_flux: list[Term]) -> list[Term]:
    """The next mu, which conserves the solute."""
    mu, now = t.centre("mu"), t.temperature()
    weights = [t.let(value * value) for value in t.centre("phi")]
    inverse_sum = t.let(1 / t.let(sum(weights)))
    later = t.temperature(steps_on=1)
    next_weights = [t.let(value * value) for value in t.centre("phi_next")]
    next_sum = t.let(sum(next_weights))
    next_inverse_sum = t.let(1 / next_sum)

    def surplus(i: int) -> Term:
        before = inverse_sum * t.dot(weights, [concentrations(t, phase, now)[i] for phase in t.phases])
        after = next_inverse_sum * t.dot(next_weights, [concentrations(t, phase, later)[i] for phase in t.phases])
        return t.let(number(t.alloy.dt / t.alloy.dx) * net_flux[i] + before - after)

    def susceptibility(i: int, j: int) -> Term:
        return t.dot(next_weights, [t.susceptibility(phase, later)[i][j] for phase in t.phases])

    surpluses = [surplus(i) for i in t.components]
    changes = solve(t, [[susceptibility(i, j) for j in t.components] for i in t.components], surpluses, next_sum)
    return [value + change for value, change in zip(mu, changes, strict=True)]


def concentrations(t: Terms, phase: int, temperature: Term) -> list[Term]:
    bases = [t.linear(t.alloy.composition, (phase, i), temperature) for i in t.components]
    matrix, mu = t.susceptibility(phase, temperature), t.centre("mu")
    return [t.let(bases[i] + sum(matrix[i][j] * mu[j] for j in t.components)) for i in t.components]


def solve(t: Terms, matrix: list[list[Term]], right: list[Term], scale: Term) -> list[Term]:
    """`scale` times the solution of one or two linear equations, with one division."""
    if len(right) == 1:
        return [scale * right[0] / matrix[0][0]]
    (a, b), (c, d) = matrix
    scale = t.let(scale / t.let(a * d - b * c))
    return [scale * t.let(d * right[0] - b * right[1]), scale * t.let(a * right[1] - c * right[0])]
