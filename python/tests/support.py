"""What the tests share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
CONFIGS = ROOT / "configs"
#: The binary that cargo has built, or else the command of the installed package.
COMMAND = [os.environ["SIM_TEST_BINARY"]] if "SIM_TEST_BINARY" in os.environ else [sys.executable, "-m", "sim"]

SHAPE = (5, 8)


def heat(**changes):
    """Diffusion on a grid that is not square, so that swapped axes show."""
    return {
        "model": "equations",
        "grid": {"cells": [8, 5], "upper": [8, 5]},
        "boundary": {"x": "periodic", "y": "no_flux"},
        "parameters": {"D": 1.0},
        "time": {"method": "forward_euler", "dt": 0.125, "end": 2},
        "equations": {"u": "D * laplace(u)"},
        "initial": {"u": "sin(pi*x/4) + y"},
        **changes,
    }


def command(*words, status=0):
    done = subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done


def last_frame(folder, name):
    with h5py.File(Path(folder) / "run.h5") as run:
        return run[name][-1]


def assert_same_bits(found, expected):
    assert found.shape == expected.shape
    assert np.asarray(found, np.float64).tobytes() == np.asarray(expected, np.float64).tobytes()


def script(text):
    """The command that runs a program in an interpreter of its own, in which `CONFIG` is that of `heat`."""
    return [sys.executable, "-c", f"CONFIG = {heat()!r}\n{textwrap.dedent(text)}"]


def output_of(words, **options):
    done = subprocess.run(words, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
