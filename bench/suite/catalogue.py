"""The benchmarks, and what each needs of the machine."""

import ctypes
import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.common.sim import CORES, Sim
from bench.mpi.scaling import MPIRUN
from bench.suite.environments import cupy_requirement

#: Returns what is lacking, if anything.
Need = Callable[[Sim], str | None]


def program(name: str) -> Need:
    return lambda _: None if shutil.which(name) else f"{name} is not installed"


def backend(name: str) -> Need:
    return lambda sim: None if name in sim.backends() else f"the {name} backend cannot run here (sim devices says why)"


def avx512(_: Sim) -> str | None:
    return None if "avx512f" in Path("/proc/cpuinfo").read_text().split() else "the processor lacks AVX-512"


def cupy(_: Sim) -> str | None:
    return None if cupy_requirement() else "nvidia-smi shows no driver for CUDA 12 or later"


def libxsmm(_: Sim) -> str | None:
    """PyFR's backend for CPUs multiplies its matrices with it."""
    try:
        found = hasattr(ctypes.CDLL(os.environ.get("PYFR_XSMM_LIBRARY_PATH", "libxsmm.so")), "libxsmm_fsspmdm_create")
    except OSError:
        found = False
    return None if found else "PyFR needs libxsmm 2; set PYFR_XSMM_LIBRARY_PATH to its libxsmm.so"


def mpi(sim: Sim) -> str | None:
    if CORES < 2:
        return "there is one core"
    probe = subprocess.run([*MPIRUN, "-n", "2", *sim.command("check", "heat.toml", {})], capture_output=True)
    return "this sim does not start under mpirun; it may lack the feature mpi" if probe.returncode else None


@dataclass
class Benchmark:
    #: A module under `bench`, which is given the binary and `options`.
    module: str
    options: tuple[str, ...] = ()
    #: The folder under `bench` whose requirements.txt it needs.
    requirements: str | None = None
    needs: tuple[Need, ...] = ()
    #: A module that runs first, without arguments.
    preparation: str | None = None
    #: Whether it imports sim's Python package, which is then built and installed beside its requirements.
    imports_package: bool = False
    #: Studies take long and add no row to the table, so they run only when named.
    is_study: bool = False

    def obstacle(self, sim: Sim) -> str | None:
        return next(filter(None, (need(sim) for need in self.needs)), None)

    def needs_cupy(self) -> bool:
        return cupy in self.needs


GPU = (backend("cuda"), cupy)
BENCHMARKS = {
    "phasefield-cpu": Benchmark("phasefield.cpu", requirements="phasefield", needs=(program("g++"),)),
    "phasefield-gpu": Benchmark(
        "phasefield.gpu", requirements="phasefield", needs=GPU, preparation="phasefield.generate_cuda"
    ),
    "quiet-cpu": Benchmark("phasefield.quiet", ("--backend=cpu",), requirements="phasefield"),
    "quiet-gpu": Benchmark(
        "phasefield.quiet", ("--backend=cuda",), requirements="phasefield", needs=(backend("cuda"),)
    ),
    "process-cpu": Benchmark("phasefield.process", ("--backend=cpu",)),
    "process-gpu": Benchmark("phasefield.process", ("--backend=cuda",), needs=(backend("cuda"),)),
    "alloys-cpu": Benchmark("alloys.tables", ("--backend=cpu",)),
    "alloys-gpu": Benchmark("alloys.tables", ("--backend=cuda",), needs=(backend("cuda"),)),
    "alloys-theory": Benchmark("alloys.theory", requirements="alloys", is_study=True),
    "grains-cpu": Benchmark("grains.speed", ("--backend=cpu",)),
    "grains-gpu": Benchmark("grains.speed", ("--backend=cuda",), needs=(backend("cuda"),)),
    "grains-physics": Benchmark("grains.physics", requirements="grains", is_study=True),
    "weno-cpu": Benchmark("weno.cpu", requirements="weno", needs=(avx512, program(os.environ.get("CXX", "g++")))),
    "weno-gpu": Benchmark("weno.gpu", requirements="weno", needs=GPU),
    "flows-cpu": Benchmark("flows.stage", ("--backend=cpu",), requirements="weno"),
    "flows-gpu": Benchmark("flows.stage", ("--backend=cuda",), requirements="weno", needs=(backend("cuda"),)),
    "flows-pyfr": Benchmark(
        "flows.against_pyfr", requirements="flows", needs=(program("gcc"), program("mpirun"), libxsmm)
    ),
    "flows-taylor-green": Benchmark("flows.taylor_green", requirements="weno", is_study=True),
    "equations-py-pde": Benchmark("equations.spinodal_py_pde", requirements="equations"),
    "equations-devito": Benchmark("equations.heat_devito", requirements="equations", needs=(program("gcc"),)),
    "equations-pfhub": Benchmark("equations.pfhub", requirements="equations", is_study=True),
    "python-fit": Benchmark("python.fit", requirements="python", imports_package=True),
    "python-cases": Benchmark("python.cases", requirements="python", imports_package=True),
    "steady-pyamg": Benchmark("steady.against_pyamg", requirements="steady"),
    "steady-cpu": Benchmark("steady.scaling", ("--backend=cpu",)),
    "steady-gpu": Benchmark("steady.scaling", ("--backend=cuda",), needs=(backend("cuda"),)),
    "fmm-boxtree": Benchmark("fmm.against_boxtree", requirements="fmm", needs=(backend("opencl"),)),
    "fmm-fmm3dpy": Benchmark("fmm.against_fmm3dpy", requirements="fmm"),
    "fmm-scaling": Benchmark("fmm.scaling"),
    "fmm-predictions": Benchmark("fmm.predictions", is_study=True),
    "fmm-leaf-size": Benchmark("fmm.leaf_size", is_study=True),
    "scaling-cpu": Benchmark("scaling.grids", ("--backend=cpu",)),
    "scaling-gpu": Benchmark("scaling.grids", ("--backend=cuda",), needs=(backend("cuda"),)),
    "mpi": Benchmark("mpi.scaling", needs=(program("mpirun"), mpi)),
    "mpi-gpu": Benchmark("mpi.loopback", needs=(backend("cuda"), program("mpirun"), program("mpicc"), mpi)),
}


def chosen(names: list[str]) -> list[str]:
    """A name is that of a benchmark, or a word such as `weno` or `gpu` that stands for all but the studies with it."""
    usual = [name for name, benchmark in BENCHMARKS.items() if not benchmark.is_study]
    result = []
    for wanted in names:
        matches = [wanted] if wanted in BENCHMARKS else [name for name in usual if wanted in name.split("-")]
        if not matches:
            raise ValueError(f"there is no benchmark {wanted}; there are {', '.join(BENCHMARKS)}")
        result += matches
    return list(dict.fromkeys(result)) or usual
