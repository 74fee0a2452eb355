"""NVRTC from pip's packages, whose folders are not on the library path."""

import contextlib
import ctypes
import functools
import sys
from pathlib import Path


@functools.cache
def load_if_of_use() -> None:
    """Loads it if there is an NVIDIA driver."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return
    load()


def load() -> None:
    """Loads each installed release by its path, after which the cuda backend finds it by its name."""
    for folder in sys.path:
        # NVRTC looks for its built-in functions by name too.
        for name in ("libnvrtc-builtins.so.*", "libnvrtc.so.*"):
            for library in Path(folder).glob(f"nvidia/*/lib/{name}"):
                # Without one, the backend says what is missing.
                with contextlib.suppress(OSError):
                    ctypes.CDLL(str(library))
