"""Our whole process against one call of fmm3dpy, on one thread, at no more than the errors that fmm3dpy achieves."""

import os
import sys
import tempfile
import time
from dataclasses import dataclass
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

SAMPLES = 4000
LEAST_TOLERANCE = 1e-14


@dataclass
class Outcome:
    """The time of one contender, and the relative l2 error of the potential and perhaps of the gradient."""

    seconds: float
    errors: list[float]

    def __str__(self) -> str:
        return " and ".join(f"{error:.1e}" for error in self.errors)


class Problem:
    """Charges in a folder, with their field at the first few points by fmm3dpy's direct sum."""

    def __init__(self, points: Array, charges: Array, folder: Path) -> None:
        np.save(folder / "points.npy", points)
        np.save(folder / "charges.npy", charges)
        self.config = folder / "points.toml"
        self.config.write_text('model = "fmm"\nparticles = { sources = "points.npy", charges = "charges.npy" }\n')
        self.columns, self.charges = np.asfortranarray(points.T), charges
        direct = fmm3dpy.l3ddir(sources=self.columns, charges=charges, targets=self.columns[:, :SAMPLES], pgt=2)
        self.exact = [direct.pottarg, direct.gradtarg.T]

    def judge(self, seconds: float, fields: list[Array]) -> Outcome:
        pairs = zip(fields, self.exact, strict=False)
        return Outcome(seconds, [float(np.linalg.norm(a[:SAMPLES] - b) / np.linalg.norm(b)) for a, b in pairs])

    def run_ours(self, sim: Sim, tolerance: float, gradient: bool) -> Outcome:
        out = self.config.parent / "out"
        settings = {"fmm.tolerance": tolerance, "fmm.gradient": gradient}
        seconds = sim.using("--threads=1").run(self.config, settings, out).seconds
        with h5py.File(out / "run.h5") as output:
            outcome = self.judge(seconds, [output[name][:] for name in ["potential", "gradient"][: 1 + gradient]])
        if max(outcome.errors) > tolerance:
            sys.exit(f"sim misses the direct sum by {outcome} at the tolerance {tolerance:.1e}")
        return outcome

    def run_peer(self, eps: float, gradient: bool) -> Outcome:
        start = time.perf_counter()
        result = fmm3dpy.lfmm3d(eps=eps, sources=self.columns, charges=self.charges, pg=1 + gradient)
        outcome = self.judge(time.perf_counter() - start, [result.pot, result.grad.T] if gradient else [result.pot])
        if max(outcome.errors) > eps:
            sys.exit(f"fmm3dpy misses the direct sum by {outcome} at eps = {eps:g}")
        return outcome


def compare(sim: Sim, name: str, problem: Problem, eps: float, gradient: bool, rounds: int) -> None:
    """Both do better than they are asked to, so our tolerance is halved until each error is at most the peer's."""
    peer, tolerance = problem.run_peer(eps, gradient), eps
    while any(np.greater((ours := problem.run_ours(sim, tolerance, gradient)).errors, peer.errors)):
        tolerance /= 2
        if tolerance < LEAST_TOLERANCE:
            sys.exit(f"no tolerance reaches {peer}")
    for _ in range(rounds - 1):
        peer.seconds = min(peer.seconds, problem.run_peer(eps, gradient).seconds)
        ours.seconds = min(ours.seconds, problem.run_ours(sim, tolerance, gradient).seconds)
    print(f"  fmm3dpy at eps {eps:g} is off by {peer}, and sim at the tolerance {tolerance:.1e} by {ours}")
    what = "potential and gradient" if gradient else "potential"
    record_speed(f"FMM {what}, {name}, eps {eps:g}, cpu x1", "fmm3dpy", ours.seconds, peer.seconds)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--tolerances", type=float, nargs="+", default=[1e-3, 1e-6])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--potential-only", action="store_true", help="leave the gradient out")
    options = parser.parse_args()
    random = np.random.default_rng(1)
    charges = random.uniform(-1, 1, options.count)
    clouds = {"uniform": random.random((options.count, 3)), "normal": random.normal(size=(options.count, 3))}
    with tempfile.TemporaryDirectory() as folder:
        for cloud, points in clouds.items():
            name, problem = f"{options.count:,} {cloud} points", Problem(points, charges, Path(folder))
            for eps in options.tolerances:
                compare(options.sim, name, problem, eps, not options.potential_only, options.rounds)


if __name__ == "__main__":
    main()
