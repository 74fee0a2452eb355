"""Simulations on CPU, CUDA and OpenCL, with the same bits on each.

`run` does what the command `sim run` does, and gives the frames as an `xarray.Dataset`. A `Case` takes its steps in
memory, and can be changed and restarted. `fmm` sums the potentials and forces of particles.

A config is the path of a TOML file, or a dict with the same keys.
"""

from . import fmm
from ._case import Case
from ._errors import ConfigError, Error, RunError, SimWarning, UnknownField
from ._jobs import check, run
from ._native import VERSION as __version__

__all__ = [
    "Case",
    "ConfigError",
    "Error",
    "RunError",
    "SimWarning",
    "UnknownField",
    "__version__",
    "check",
    "fmm",
    "run",
]
