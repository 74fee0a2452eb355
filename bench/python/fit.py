"""The fit of python/examples/fit_diffusivity.py against py-pde: the same images, stencil, steps and optimiser.

Each fit runs in a fresh process, and is timed from making the model to the fitted values, without the imports. That
includes compiling on both sides, ours with an empty cache. A second fit in that process shows the time without it.

py-pde has three forms. `numpy` and `numba` are its own `PDE` with new constants for each trial; the second compiles
each time, so it runs only with --forms. `by hand` is a subclass whose compiled rate reads the parameters from memory.
"""

import multiprocessing
import os
import runpy
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pde
from pde.backends.numba.utils import make_array_constructor
from scipy.optimize import least_squares

from bench.common import sim as common
from bench.common.timing import duration, record_speed

Array = np.typing.NDArray[np.float64]
#: The images for a diffusivity and a rate.
Model = Callable[[float, float], Array]

EXAMPLE = runpy.run_path(str(common.ROOT / "python" / "examples" / "fit_diffusivity.py"))
PIXELS, WIDTH, TIMES, DT = (EXAMPLE[name] for name in ("PIXELS", "WIDTH", "TIMES", "DT"))
NO_FLUX = {"derivative": 0}


def ours() -> Model:
    case = EXAMPLE["make_case"]()
    return lambda diffusivity, rate: EXAMPLE["simulated_images"](case, diffusivity, rate)


def first_state() -> Any:
    return pde.ScalarField(pde.CartesianGrid([[0, WIDTH]] * 2, [PIXELS] * 2), EXAMPLE["exact_image"](0.0).T)


def images_by(stepper: Any, start: Any) -> Array:
    state, images = start.copy(), []
    for earlier, later in zip([0.0, *TIMES], TIMES, strict=False):
        stepper(state, earlier, later)
        images.append(state.data.T.copy())
    return np.array(images)


def peer(backend: str) -> Model:
    start = first_state()

    def images(diffusivity: float, rate: float) -> Array:
        equation = pde.PDE({"c": "D * laplace(c) - k * c"}, bc=NO_FLUX, consts={"D": diffusivity, "k": rate})
        return images_by(pde.EulerSolver(equation, backend=backend, adaptive=False).make_stepper(start, dt=DT), start)

    return images


class Bleaching(pde.PDEBase):
    def __init__(self) -> None:
        super().__init__()
        self.values = np.zeros(2)

    def evolution_rate(self, state: Any, t: float = 0) -> Any:
        return self.values[0] * state.laplace(NO_FLUX) - self.values[1] * state

    def make_evolution_rate(self, state: Any, backend: Any) -> Any:
        laplace = state.grid.make_operator("laplace", bc=NO_FLUX, backend=backend, dtype=state.dtype)
        present_values = make_array_constructor(self.values)

        def rate(data: Any, t: float = 0) -> Any:
            values = present_values()
            return values[0] * laplace(data, args={"t": t}) - values[1] * data

        return rate


def peer_by_hand() -> Model:
    start, equation = first_state(), Bleaching()
    stepper = pde.EulerSolver(equation, backend="numba", adaptive=False).make_stepper(start, dt=DT)

    def images(diffusivity: float, rate: float) -> Array:
        equation.values[:] = diffusivity, rate
        return images_by(stepper, start)

    return images


FORMS: dict[str, Callable[[], Model]] = {
    "sim": ours,
    "numpy": lambda: peer("numpy"),
    "numba": lambda: peer("numba"),
    "by hand": peer_by_hand,
}


def timed_fits(form: str, cache: str) -> tuple[list[float], Array]:
    """The seconds of the first fit and of the second, and the fitted values."""
    os.environ["SIM_CACHE_DIR"] = cache
    measured, unit = EXAMPLE["measured_images"](), np.array(list(EXAMPLE["GUESS"].values()))

    def fit(model: Model) -> Array:
        def residuals(multiples: Array) -> Array:
            return np.ravel(model(*(multiples * unit)) - measured) / EXAMPLE["NOISE"]

        return least_squares(residuals, [1.0, 1.0], bounds=(0, [EXAMPLE["GREATEST_D"] / unit[0], np.inf])).x * unit

    began = time.perf_counter()
    values = fit(model := FORMS[form]())
    between = time.perf_counter()
    fit(model)
    return [between - began, time.perf_counter() - between], values


def in_fresh_process(form: str) -> tuple[list[float], Array]:
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(timed_fits, form, cache).result()


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--rounds", type=common.count, default=3)
    parser.add_argument("--forms", nargs="+", choices=list(FORMS)[1:], default=["numpy", "by hand"])
    options = parser.parse_args()

    forms = ["sim", *options.forms]
    rounds = [{form: in_fresh_process(form) for form in forms} for _ in range(options.rounds)]
    first, second = ({form: min(each[form][0][n] for each in rounds) for form in forms} for n in (0, 1))
    for form, (_, values) in rounds[0].items():
        print(f"  {form:8} {duration(first[form])}, then {duration(second[form])}: {values}")
        if not np.allclose(values, rounds[0]["sim"][1], rtol=1e-5, atol=0):
            raise SystemExit(f"py-pde ({form}) has fitted other values")
    for case, seconds in [("a fit of two parameters, 64x64", first), ("the same fit again", second)]:
        best = min(options.forms, key=seconds.__getitem__)
        record_speed(case, f"py-pde {pde.__version__}, {best}", seconds["sim"], seconds[best])


if __name__ == "__main__":
    main()
