"""A virtual environment for each folder's peers, since they disagree on the versions of what they share."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from bench.common.sim import KEPT, ROOT

CUPY_VERSION = "14.2.0"


def cupy_requirement() -> str | None:
    """The CuPy that suits the driver, with the CUDA libraries that it needs."""
    if not shutil.which("nvidia-smi"):
        return None
    found = re.search(r"CUDA Version: (\d+)", subprocess.run("nvidia-smi", capture_output=True, text=True).stdout)
    major = min(int(found[1]), 13) if found else 0
    return f"cupy-cuda{major}x[ctk]=={CUPY_VERSION}" if major >= 12 else None


def python_with(folder: str, with_cupy: bool) -> Path:
    """Installs a folder's requirements unless that is done, and returns the interpreter that has them."""
    requirements = (ROOT / "bench" / folder / "requirements.txt").read_text()
    if with_cupy:
        requirements += f"\n{cupy_requirement()}\n"
    environment = KEPT / "python" / (f"{folder}-gpu" if with_cupy else folder)
    python, installed = environment / "bin" / "python", environment / "installed.txt"
    if python.exists() and installed.exists() and installed.read_text() == requirements:
        return python

    print(f"installing the requirements of bench/{folder} into {environment}", flush=True)
    subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
    wanted = environment / "wanted.txt"
    wanted.write_text(requirements)
    options = ["--quiet", "--disable-pip-version-check", "--no-compile"]
    subprocess.run([str(python), "-m", "pip", "install", *options, "-r", wanted], check=True)
    wanted.rename(installed)
    return python
