"""Arrays and numbers as users have them, turned into what the library takes."""

import numbers
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import ConfigError

Array: TypeAlias = NDArray[np.float64]


def as_array(name: str, values: Any) -> Array:
    """The values in float64 and C order. Masked ones become NaN, which the library refuses with their place."""
    axes = getattr(values, "dims", None)
    if isinstance(axes, tuple) and set(axes) <= {"x", "y", "z"}:
        values = values.transpose(*sorted(axes, reverse=True))
    try:
        array = np.asanyarray(values)
        if array.dtype == object and all(isinstance(value, numbers.Number) for value in array.flat):
            array = array.astype(complex)
    except (TypeError, ValueError, OverflowError) as error:
        raise ConfigError(f"`{name}` is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biufc":
        raise ConfigError(f"`{name}` must hold numbers, not {array.dtype}")
    if array.dtype.kind == "c" and array.imag.any():
        raise ConfigError(f"`{name}` must be real, but has imaginary parts")
    with np.errstate(over="ignore"):
        floats = array.real.astype(np.float64, copy=False)
    return np.require(np.asarray(np.ma.filled(floats, np.nan)), requirements=["C", "A"])


def as_number(name: str, value: Any) -> float:
    array = as_array(name, value)
    if array.ndim != 0 or not np.isfinite(array):
        raise ConfigError(f"`{name}` must be one finite number, not {value!r}")
    return float(array)


def as_count(name: str, value: Any, least: int, most: int) -> int:
    """As in a config, a float such as 1e6 will do if it is whole."""
    number = as_number(name, value)
    if not number.is_integer() or not least <= number <= most:
        raise ConfigError(f"`{name}` must be a whole number from {least} to {most}, not {value!r}")
    return int(number)
