"""What the comparisons on a GPU share."""

import argparse
from collections.abc import Callable

import cupy

from bench.common.sim import Sim
from bench.common.timing import record_speed

BACKENDS = ("cuda", "opencl")


def mean_seconds(launch: Callable[[], object], calls: int) -> float:
    """The time of one call by the device's events, after one to warm up."""
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    launch()
    start.record()
    for _ in range(calls):
        launch()
    end.record()
    end.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, end)) / 1e3 / calls


def add_backends_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, help="by default, those that run here")


def contenders(options: argparse.Namespace) -> dict[str, Sim]:
    """`sim` on each chosen backend."""
    backends = options.backends or sorted(options.sim.backends().intersection(BACKENDS))
    if not backends:
        raise SystemExit("this sim has no GPU backend that runs here: see sim devices")
    print(f"on {cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}")
    return {name: options.sim.using(f"--backend={name}", *["--tune"] * options.tune) for name in backends}


def record_opencl_against_cuda(case: str, seconds: dict[str, float]) -> None:
    if all(name in seconds for name in BACKENDS):
        record_speed(f"{case}, opencl", "our cuda", seconds["opencl"], seconds["cuda"])


def release_memory() -> None:
    cupy.get_default_memory_pool().free_all_blocks()
