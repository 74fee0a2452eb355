"""The step of the phase fractions, factored by hand. docs/phasefield-method.md has the equations."""

import math
from collections.abc import Callable, Iterable

import sympy

from bench.phasefield.alloy import Pair
from bench.phasefield.terms import AXES, CENTRE, Offset, Term, Terms, number

NORM_FLOOR = 1e-30
TAU_FLOOR = 1e-4
#: The fewest exchanges that sort so many values.
SORTING_NETWORKS = {3: [(0, 1), (1, 2), (0, 1)], 4: [(0, 1), (2, 3), (0, 2), (1, 3), (1, 2)]}

#: The derivative of a phase along an axis.
Gradient = Callable[[int, int], Term]


def pair_vector(t: Terms, pair: Pair, phi: list[Term], gradient: Gradient, wanted: Iterable[int]) -> list[Term]:
    """Components of the derivative of a pair's gradient energy by q = phi_a grad phi_b - phi_b grad phi_a."""

    def q(axis: int) -> Term:
        return t.let(phi[pair.a] * gradient(pair.b, axis) - phi[pair.b] * gradient(pair.a, axis))

    scale, delta = number(2 * pair.energy), pair.anisotropy
    if not delta:
        return [t.let(scale * q(axis)) for axis in wanted]

    in_crystal = [t.dot(map(number, column), map(q, AXES)) for column in pair.rotation.T]
    squares = [t.let(value * value) for value in in_crystal]
    inverse_norm = t.let(1 / t.let(sum(squares) + NORM_FLOOR))
    shares = [t.let(square * inverse_norm) for square in squares]
    quartic = t.dot(shares, shares)
    factor = t.let(number(1 - 3 * delta) + number(4 * delta) * quartic)
    common = t.let(factor - number(16 * delta) * quartic)
    scale = t.let(scale * factor)
    vector = [t.let(in_crystal[axis] * t.let(common + number(16 * delta) * shares[axis])) for axis in AXES]
    return [t.let(scale * t.dot(map(number, pair.rotation[axis]), vector)) for axis in wanted]


def flux(t: Terms, cell: Offset, axis: int) -> list[Term]:
    def gradient(phase: int, along: int) -> Term:
        return t.face_gradient("phi", phase, cell, axis, along)

    phi = [t.face_value("phi", phase, cell, axis) for phase in t.phases]
    result: list[Term] = [0] * len(phi)
    for pair in t.alloy.pairs:
        [normal] = pair_vector(t, pair, phi, gradient, [axis])
        result[pair.a] -= phi[pair.b] * normal
        result[pair.b] += phi[pair.a] * normal
    return [t.let(value) for value in result]


def update(t: Terms, net_flux: list[Term]) -> list[Term]:
    """The next phi. The Lagrange multiplier is left out, as the projection is blind to it."""
    alloy, phi, temperature = t.alloy, t.centre("phi"), t.temperature()
    squares = [t.let(value * value) for value in phi]
    inverse_sum = t.let(1 / t.let(sum(squares)))
    capillary = capillary_force(t, net_flux)
    products = [t.let(phi[pair.a] * phi[pair.b]) for pair in alloy.pairs]
    potentials = [grand_potential(t, phase, temperature) for phase in t.phases]
    mixture = t.let(t.dot(squares, potentials) * inverse_sum)
    twice_inverse = t.let(2 * inverse_sum)
    mobility = step_over_tau(t, products)

    def force(phase: int) -> Term:
        total = number(alloy.epsilon) * t.let(capillary[phase]) - obstacle(t, phase, products)
        return t.let(total - twice_inverse * phi[phase] * t.let(potentials[phase] - mixture))

    return onto_simplex(t, [t.let(phi[phase] + mobility * force(phase)) for phase in t.phases])


def capillary_force(t: Terms, net_flux: list[Term]) -> list[Term]:
    def gradient(phase: int, along: int) -> Term:
        return t.let(number(0.5 / t.alloy.dx) * t.central_difference("phi", phase, CENTRE, along))

    result = [number(1 / t.alloy.dx) * value for value in net_flux]
    for pair in t.alloy.pairs:
        vector = pair_vector(t, pair, t.centre("phi"), gradient, AXES)
        result[pair.a] -= sum(vector[axis] * gradient(pair.b, axis) for axis in AXES)
        result[pair.b] += sum(vector[axis] * gradient(pair.a, axis) for axis in AXES)
    return result


def obstacle(t: Terms, phase: int, products: list[Term]) -> Term:
    """The derivative of the multi-obstacle potential, over epsilon."""
    alloy, pairs, triples = t.alloy, 0, 0
    for pair, product in zip(alloy.pairs, products, strict=True):
        if phase in (pair.a, pair.b):
            partner = pair.b if phase == pair.a else pair.a
            pairs += number(16 / math.pi**2 * pair.energy / alloy.epsilon) * t.at("phi", partner)
        else:
            triples += product
    return pairs + number(alloy.triple_penalty / alloy.epsilon) * t.let(triples)


def grand_potential(t: Terms, phase: int, temperature: Term) -> Term:
    mu = t.centre("mu")

    def mean_concentration(i: int) -> Term:
        base = t.linear(t.alloy.composition, (phase, i), temperature)
        return t.let(base + sum(t.let(0.5 * t.susceptibility(phase, temperature)[i][j]) * mu[j] for j in t.components))

    free_energy = t.linear(t.alloy.free_energy, phase, temperature)
    return t.let(free_energy - sum(mu[i] * mean_concentration(i) for i in t.components))


def step_over_tau(t: Terms, products: list[Term]) -> Term:
    """dt / (tau epsilon), with one division."""
    taus = [pair.tau for pair in t.alloy.pairs]
    weights = t.let(sum(products) + TAU_FLOOR)
    weighted = sum(number(tau) * product for tau, product in zip(taus, products, strict=True))
    return t.let(number(t.alloy.dt / t.alloy.epsilon) * weights / t.let(weighted + number(TAU_FLOOR * max(taus))))


def onto_simplex(t: Terms, values: list[Term]) -> list[Term]:
    """The nearest point whose coordinates are not negative and sum to 1."""
    descending = list(values)
    for i, j in SORTING_NETWORKS[len(values)]:
        descending[i], descending[j] = t.larger(descending[i], descending[j]), t.smaller(descending[i], descending[j])
    largest = descending[0]
    excess = threshold = sympy.Float(-1)
    for count, value in enumerate(descending[1:], start=2):
        excess = t.let(excess + t.let(value - largest))
        threshold = t.larger(t.let(excess * number(1 / count)), threshold)
    return [t.larger(t.let(t.let(value - largest) - threshold), sympy.Float(0)) for value in values]
