"""The right-hand side of the Euler equations, and the flux-derivative operator, against hand-written CUDA."""

from collections.abc import Sequence

import cupy
import numpy as np

from bench.common import gpu
from bench.weno import contest
from bench.weno.problem import FORMS, Problem

# As in sweeps.cu.
WARP, THREADS, MARCH = 32, 128, 32
ARRAYS = np.dtype([("cells", np.int32), ("stride", np.uint64), ("addresses", np.uint64, 5)], align=True)
POINT_THREADS = 256
CALLS = 10


def source() -> str:
    """CuPy's cache does not notice a change in an included file."""
    header = (contest.SOURCES / "face_flux.h").read_text()
    return (contest.SOURCES / "sweeps.cu").read_text().replace('#include "face_flux.h"', header)


def blocks(items: int, size: int) -> int:
    return -(-items // size)


class GpuBaseline(contest.Baseline):
    name = "hand-written CUDA"
    library = cupy

    def __init__(self, definitions: Sequence[str]) -> None:
        module = cupy.RawModule(code=source(), options=tuple(definitions))
        self.kernels = [module.get_function(name) for name in ("complete_points", "sweep_x", "sweep_y", "sweep_z")]

    def launch(self, problem: Problem) -> None:
        cells, row = problem.cells, problem.row
        arrays = (problem.points, problem.areas, problem.jacobians, problem.fluxes, problem.out)
        # CuPy passes a NumPy array of one element by value.
        arguments = (np.array([(cells, problem.stride, [array.data.ptr for array in arrays])], ARRAYS),)
        complete_points, sweep_x, *marches = self.kernels
        complete_points((blocks(row**3, POINT_THREADS),), (POINT_THREADS,), arguments)
        sweep_x((blocks(cells * row, THREADS // WARP * (WARP - 1)), cells), (THREADS,), arguments)
        for march in marches:
            march((blocks(cells, THREADS), cells, blocks(cells, MARCH)), (THREADS,), arguments)

    def seconds(self, problem: Problem) -> float:
        return gpu.mean_seconds(lambda: self.launch(problem), CALLS)


def main() -> None:
    parser = contest.parser(__doc__, list(FORMS), cells=256, rounds=2)
    gpu.add_backends_option(parser)
    options = parser.parse_args()
    contenders = gpu.contenders(options)
    for form in options.forms:
        seconds = contest.compare(contenders, GpuBaseline, form, options.cells, options.rounds)
        gpu.record_opencl_against_cuda(f"WENO {form}, {options.cells}^3", seconds)
        gpu.release_memory()


if __name__ == "__main__":
    main()
