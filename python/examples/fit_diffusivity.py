"""Fits a diffusivity and a bleaching rate to noisy images of a dye spot that spreads in a gel. All is in SI units.

The images stand in for a measurement: they are the exact solution on an endless plane, with noise.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

import sim

Array = NDArray[np.float64]

PIXELS, WIDTH = 64, 0.01
SPOT_RADIUS = 8e-4
TIMES = [300.0, 600.0, 900.0, 1200.0]
NOISE = 0.005
TRUTH = {"D": 4e-10, "k": 5e-4}
GUESS = {"D": 1e-9, "k": 1e-4}
#: The step is stable up to D = 3e-9.
DT, GREATEST_D = 2.0, 2.5e-9


def exact_image(time: float) -> Array:
    centres = (np.arange(PIXELS) + 0.5) * WIDTH / PIXELS - WIDTH / 2
    variance = SPOT_RADIUS**2 + 2 * TRUTH["D"] * time
    peak = SPOT_RADIUS**2 / variance * np.exp(-TRUTH["k"] * time)
    return np.asarray(peak * np.exp(-(centres**2 + centres[:, None] ** 2) / (2 * variance)))


def measured_images() -> Array:
    images = np.array([exact_image(time) for time in TIMES])
    return np.asarray(np.random.default_rng(1).normal(images, NOISE))


def make_case() -> sim.Case:
    return sim.Case(
        dict(
            model="equations",
            grid=dict(cells=[PIXELS, PIXELS], upper=[WIDTH, WIDTH]),
            boundary=dict(x="no_flux", y="no_flux"),
            parameters=GUESS,
            # A fixed step makes the result a smooth function of the parameters, as finite differences need.
            time=dict(method="forward_euler", dt=DT, end=TIMES[-1]),
            equations=dict(dye="D * laplace(dye) - k * dye"),
            initial=dict(dye=exact_image(0.0)),
        )
    )


def simulated_images(case: sim.Case, D: float, k: float) -> Array:
    case.reset(D=D, k=k)
    images = []
    for time in TIMES:
        case.advance(until=time)
        images.append(case["dye"])
    return np.array(images)


def main() -> None:
    case, measured = make_case(), measured_images()
    # SciPy's steps suit unknowns of about 1, so it works in multiples of the guess.
    unit = np.array(list(GUESS.values()))

    def residuals(multiples: Array) -> Array:
        return (simulated_images(case, *(multiples * unit)) - measured).ravel() / NOISE

    fit = least_squares(residuals, [1.0, 1.0], bounds=(0, [GREATEST_D / unit[0], np.inf]))
    errors = np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))
    for name, value, error in zip(GUESS, fit.x * unit, errors * unit, strict=True):
        print(f"{name} = {value:.4e} +- {error:.1e}")
    print(f"chi^2 for each pixel = {np.mean(fit.fun**2):.3f}")

    case.reset(**dict(zip(GUESS, fit.x * unit, strict=True)))
    case.to_toml("fitted.toml")


if __name__ == "__main__":
    main()
