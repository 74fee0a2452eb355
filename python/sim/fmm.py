"""The fast multipole method on arrays, in 2D and 3D. It runs on the CPU.

Further keyword arguments of both functions are the keys of a config's `[fmm]` table.
"""

import json
from typing import Any, Literal, overload

from numpy.typing import ArrayLike

from . import _toml
from ._values import Array, as_array
from ._waiting import Worker

__all__ = ["cost", "laplace"]

_DEFAULT_TOLERANCE = 1e-6


@overload
def laplace(
    sources: ArrayLike,
    charges: ArrayLike,
    targets: ArrayLike | None = None,
    *,
    tolerance: float | None = None,
    gradient: Literal[False] = False,
    threads: int | None = None,
    **options: Any,
) -> Array: ...


@overload
def laplace(
    sources: ArrayLike,
    charges: ArrayLike,
    targets: ArrayLike | None = None,
    *,
    tolerance: float | None = None,
    gradient: Literal[True],
    threads: int | None = None,
    **options: Any,
) -> tuple[Array, Array]: ...


def laplace(
    sources: ArrayLike,
    charges: ArrayLike,
    targets: ArrayLike | None = None,
    *,
    tolerance: float | None = None,
    gradient: bool = False,
    threads: int | None = None,
    **options: Any,
) -> Array | tuple[Array, Array]:
    """The potential of point charges: the sum of q / (4 pi r) in 3D, and of -q log(r) / (2 pi) in 2D.

    Pairs at distance zero add nothing. With masses for charges, gravity's acceleration is 4 pi G times the gradient.

    Args:
        sources: The charges' positions, as `[n, 2]` or `[n, 3]`.
        charges: One for each source, or one number for all.
        targets: Where the potential is wanted; at the sources by default.
        tolerance: The relative L2 error wanted; 1e-6 unless it or `order` is given.
        gradient: Whether to compute the potential's gradient too.
        threads: The number of threads; all cores by default.

    Returns:
        The potential as `[targets]`, or with `gradient` that and the gradient as `[targets, dimensions]`.

    Raises:
        ConfigError: An array or an option cannot be used.
        RunError: The tolerance cannot be met.
    """
    if tolerance is None and options.get("order") is None:
        tolerance = _DEFAULT_TOLERANCE
    worker, table = Worker(threads), _table(**options, tolerance=tolerance, gradient=gradient)
    task = worker.native.laplace(_points(sources, targets, None), as_array("charges", charges), table)
    potential, gradients = worker.finish(task)
    return (potential, gradients) if gradient else potential


def cost(
    sources: ArrayLike,
    targets: ArrayLike | None = None,
    target_radii: ArrayLike | None = None,
    *,
    threads: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What an FMM on these points will cost, as in `cost(sources, max_particles_in_box=30, order=10)`.

    Args:
        sources: Their positions, as `[n, 2]` or `[n, 3]`.
        targets: The targets' positions, if they are not the sources.
        target_radii: The radius of each target, which needs `stick_out_factor`.
        threads: The number of threads; all cores by default.

    Returns:
        The figures that `sim run --json` prints, such as "cost", "boxes" and "stages". Under "arrays" are the datasets
        of its output, by their paths.

    Raises:
        ConfigError: An array or an option cannot be used.
    """
    worker = Worker(threads)
    report, arrays = worker.finish(worker.native.cost(_points(sources, targets, target_radii), _table(**options)))
    return {**json.loads(report), "arrays": arrays}


def _points(
    sources: ArrayLike, targets: ArrayLike | None, radii: ArrayLike | None
) -> tuple[Array, Array | None, Array | None]:
    return (
        as_array("sources", sources),
        None if targets is None else as_array("targets", targets),
        None if radii is None else as_array("target_radii", radii),
    )


def _table(**options: Any) -> str:
    return _toml.document({name: value for name, value in options.items() if value is not None})
