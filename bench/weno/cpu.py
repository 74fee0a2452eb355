"""The right-hand side of the Euler equations on one thread, against hand-written AVX-512 code."""

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Sequence

import numpy as np

from bench.common.timing import median_seconds
from bench.weno import contest
from bench.weno.problem import Problem

SAMPLES = 5


class CpuBaseline(contest.Baseline):
    name = "hand-written AVX-512"
    library = np

    def __init__(self, definitions: Sequence[str]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            compiler = [os.environ.get("CXX", "g++"), "-std=c++17", "-O3", "-march=native", "-shared", "-fPIC"]
            built = f"{folder}/sweeps.so"
            subprocess.run([*compiler, *definitions, str(contest.SOURCES / "sweeps.cpp"), "-o", built], check=True)
            self.net_flux = ctypes.CDLL(built).net_flux
        self.net_flux.argtypes = [ctypes.c_long] * 2 + [np.ctypeslib.ndpointer(np.float64, flags="C")] * 3
        self.net_flux.restype = None

    def launch(self, problem: Problem) -> None:
        self.net_flux(problem.cells, problem.stride, problem.points, problem.areas, problem.out)

    def seconds(self, problem: Problem) -> float:
        return median_seconds(lambda: self.launch(problem), SAMPLES)


def main() -> None:
    options = contest.parser(__doc__, ["uniform", "curvilinear"], cells=128, rounds=3).parse_args()
    sim = options.sim.using("--backend=cpu", "--threads=1", *["--tune"] * options.tune)
    for form in options.forms:
        contest.compare({"cpu x1": sim}, CpuBaseline, form, options.cells, options.rounds)


if __name__ == "__main__":
    main()
