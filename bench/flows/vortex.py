"""What the benchmarks share of the Taylor-Green vortex."""

import numpy as np

from bench.common.fields import Array

CONFIG = "flow_taylor_green.toml"


def mirrored(eighth: Array, name: str, cells: int) -> Array:
    """A field of the box [0, pi]^3, reflected in its walls until it has this many cells along each axis."""
    count = eighth.shape[0]
    for axis, letter in enumerate("zyx"):
        image = np.flip(eighth, axis) * (-1 if name.endswith(f"_{letter}") else 1)
        eighth = np.concatenate([eighth, image], axis).take(np.arange(cells) % (2 * count), axis)
    return eighth
