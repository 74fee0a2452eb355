"""A star cluster under its own gravity: leapfrog steps on forces from the fast multipole method.

Units are those in which G, the total mass and Plummer's radius are 1. Forces are not softened, so the step must be
short beside the closest encounters; the drift of the energy shows whether it is.

    python nbody.py [STARS [STEPS]]
"""

import sys

import numpy as np
from numpy.typing import NDArray

import sim

Array = NDArray[np.float64]

DT = 1e-3
TOLERANCE = 1e-5


def plummer_sphere(stars: int) -> tuple[Array, Array]:
    """Positions and velocities in equilibrium. Aarseth, Hénon & Wielen, Astron. Astrophys. 37 (1974) 183."""
    random = np.random.default_rng(2)

    def directions() -> Array:
        vectors = random.normal(size=(stars, 3))
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    radii = (random.uniform(0, 0.999, (stars, 1)) ** (-2 / 3) - 1) ** -0.5
    # The speed, as a share q of that of escape, has the density q^2 (1 - q^2)^(7/2).
    speeds = np.sqrt(random.beta(1.5, 4.5, (stars, 1))) * np.sqrt(2) * (1 + radii**2) ** -0.25
    return radii * directions(), speeds * directions()


def gravity(positions: Array, masses: Array) -> tuple[Array, float]:
    """Each star's acceleration, and the potential energy. The FMM's kernel is 1 / (4 pi r)."""
    potential, gradient = sim.fmm.laplace(positions, masses, tolerance=TOLERANCE, gradient=True)
    return 4 * np.pi * gradient, -2 * np.pi * float(masses @ potential)


def main(stars: int = 20_000, steps: int = 100) -> None:
    masses = np.full(stars, 1 / stars)
    positions, velocities = plummer_sphere(stars)

    def kinetic_energy() -> float:
        return 0.5 * float(masses @ (velocities**2).sum(axis=1))

    accelerations, potential_energy = gravity(positions, masses)
    first_energy = kinetic_energy() + potential_energy
    for _ in range(steps):
        velocities += 0.5 * DT * accelerations
        positions += DT * velocities
        accelerations, potential_energy = gravity(positions, masses)
        velocities += 0.5 * DT * accelerations

    energy = kinetic_energy() + potential_energy
    print(f"energy = {energy:.6f}, against {-3 * np.pi / 64:.6f} for endless stars")
    print(f"virial ratio = {-2 * kinetic_energy() / potential_energy:.3f}")
    print(f"energy drift = {energy / first_energy - 1:.1e}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
