"""Running `sim` on FMM problems, for the scripts beside this one."""

import argparse
import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

STANDARD_CASE = Path(__file__).parents[2] / "configs" / "fmm_cost.toml"


@dataclass
class Run:
    """A finished process that printed one JSON object."""

    report: dict[str, Any]
    seconds: float
    cpu_seconds: float
    megabytes: float


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sim", type=Path, help="a release build of sim")
    return parser


def measure(command: list[str | Path]) -> Run:
    """The peak memory is never below this process's own, so scripts that report it import nothing large."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Run(json.loads(output), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def run_sim(sim: Path, config: Path, out: Path, *settings: str, threads: int | None = None) -> Run:
    options = [f"--set={setting}" for setting in settings] + ([f"--threads={threads}"] if threads else [])
    return measure([sim.absolute(), "run", config, "--out", out, "--force", "--quiet", "--json", *options])


def standard_case(sim: Path, out: Path, count: int) -> Run:
    """The shipped cost scenario with `count` sources and as many targets."""
    return run_sim(sim, STANDARD_CASE, out, f"particles.sources.count={count}", f"particles.targets.count={count}")


def write_problem(folder: Path, dimensions: int, distribution: str, count: int) -> Path:
    """A config for the potential of random charges, at order 10 and with the automatic leaf size."""
    config = folder / "problem.toml"
    config.write_text(f"""
        model = "fmm"
        particles.dimensions = {dimensions}
        particles.sources = {{ distribution = "{distribution}", count = {count} }}
        particles.charges = {{ distribution = "uniform", lower = -1, upper = 1 }}
        fmm = {{ max_particles_in_box = "auto", order = 10 }}
    """)
    return config


def calibrate(sim: Path, config: Path, fit: str = "refined") -> str:
    """Calibrates on one thread, on other points than the config's, and returns the setting that names the result."""
    out = config.parent / fit
    settings = [f"calibrate={{fit='{fit}', clock='cpu'}}", "fmm.max_particles_in_box=200", "seed=99"]
    run_sim(sim, config, out, *settings, threads=1)
    return f"fmm.calibration={out / 'calibration.toml'}"
