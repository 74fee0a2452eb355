"""Reading what `sim` computed, and holding a peer's result against it."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from bench.common.sim import Settings, Sim

Array = NDArray[np.float64]


@contextlib.contextmanager
def output_of(sim: Sim, config: str, settings: Settings) -> Iterator[h5py.File]:
    """Runs a scenario, and deletes its output afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        sim.run(config, settings, Path(folder))
        with h5py.File(Path(folder) / "run.h5") as output:
            yield output


def first_and_last(sim: Sim, config: str, settings: Settings, names: Sequence[str]) -> tuple[Array, Array]:
    """The first and last frame of a run, as `[name, z, y, x]`."""
    with output_of(sim, config, settings) as output:
        return np.stack([output[name][0] for name in names]), np.stack([output[name][-1] for name in names])


def on_host(array: Any) -> Array:
    """A NumPy array as it is, or a copy of a CuPy array."""
    return array if isinstance(array, np.ndarray) else array.get()


def require_same(what: str, ours: Array, theirs: Array, tolerance: float) -> None:
    """Stops unless the two sides computed the same thing."""
    difference = np.abs(ours - theirs).max()
    if not difference <= tolerance:
        raise SystemExit(f"{what}: the results differ by {difference:.1e}, which is more than {tolerance:.0e}")
    print(f"{what}: the results agree to {difference:.1e}", flush=True)
