"""Timing a peer's CUDA kernels."""

from collections.abc import Callable

import cupy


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


def device_name() -> str:
    return str(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())


def release_memory() -> None:
    cupy.get_default_memory_pool().free_all_blocks()
