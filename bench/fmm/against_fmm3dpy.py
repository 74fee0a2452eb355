"""Our whole process against one call of fmm3dpy, on one thread, at no more than the error that fmm3dpy achieves."""

import os
import sys
import tempfile
import time
from pathlib import Path

# OpenMP reads this when fmm3dpy loads.
os.environ["OMP_NUM_THREADS"] = "1"

import fmm3dpy
import h5py
import numpy as np

from bench.common import sim as common
from bench.common.fields import Array
from bench.common.sim import Sim
from bench.common.timing import record_speed

SAMPLES = 1000
ROUNDS = 3
MAX_ORDER = 40


def direct_sum(points: Array, charges: Array) -> Array:
    """The potential at the first few points."""
    distances = (np.linalg.norm(points - target, axis=1) for target in points[:SAMPLES])
    return np.array([np.sum(charges[r > 0] / r[r > 0]) for r in distances]) / (4 * np.pi)


def relative_error(potentials: Array, exact: Array) -> float:
    return float(np.linalg.norm(potentials[: len(exact)] - exact) / np.linalg.norm(exact))


def compare(sim: Sim, name: str, points: Array, charges: Array, tolerances: list[float], folder: Path) -> None:
    with h5py.File(folder / "points.h5", "w") as file:
        file.update(sources=points, charges=charges)
    config = folder / "points.toml"
    config.write_text('model = "fmm"\nparticles.file = "points.h5"\nfmm.max_particles_in_box = "auto"\n')
    exact = direct_sum(points, charges)
    columns = np.asfortranarray(points.T)

    def run_ours(order: int) -> tuple[float, float]:
        seconds = sim.using("--threads=1").run(config, {"fmm.order": order}, folder / "out").seconds
        with h5py.File(folder / "out" / "run.h5") as output:
            return seconds, relative_error(output["potential"][:], exact)

    def run_peer(tolerance: float) -> tuple[float, float]:
        start = time.perf_counter()
        result = fmm3dpy.lfmm3d(eps=tolerance, sources=columns, charges=charges, pg=1)
        return time.perf_counter() - start, relative_error(result.pot, exact)

    order = 2
    for tolerance in sorted(tolerances, reverse=True):
        _, peer_error = run_peer(tolerance)
        if peer_error > tolerance:
            sys.exit(f"fmm3dpy misses the direct sum by {peer_error:.1e} at eps = {tolerance:g}")
        while run_ours(order)[1] > peer_error:
            order += 1
            if order > MAX_ORDER:
                sys.exit(f"no order reaches {peer_error:.1e}")
        rounds = [(run_peer(tolerance), run_ours(order)) for _ in range(ROUNDS)]
        (peer_seconds, _), (seconds, error) = (min(times) for times in zip(*rounds, strict=True))
        print(f"  fmm3dpy at eps {tolerance:g} is off by {peer_error:.1e}, and sim at order {order} by {error:.1e}")
        record_speed(f"FMM potential, {name}, eps {tolerance:g}, cpu x1", "fmm3dpy", seconds, peer_seconds)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--tolerances", type=float, nargs="+", default=[1e-3, 1e-6])
    options = parser.parse_args()
    random = np.random.default_rng(1)
    charges = random.uniform(-1, 1, options.count)
    clouds = {"uniform": random.random((options.count, 3)), "normal": random.normal(size=(options.count, 3))}
    with tempfile.TemporaryDirectory() as folder:
        for name, points in clouds.items():
            compare(options.sim, f"{options.count:,} {name} points", points, charges, options.tolerances, Path(folder))


if __name__ == "__main__":
    main()
