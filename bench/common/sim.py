"""Running `sim`. This imports nothing large, since a child's peak memory is never below its parent's."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CONFIGS = ROOT / "configs"
#: What the benchmarks install, generate and grow. Git ignores it.
KEPT = ROOT / ".tools" / "bench"
CORES = len(os.sched_getaffinity(0))

Settings = Mapping[str, Any]


@dataclass
class Process:
    """A finished process that printed one JSON object."""

    report: dict[str, Any]
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command: Sequence[str | Path]) -> Process:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise SystemExit(f"exit status {process.returncode} from: {' '.join(map(str, command))}")
    return Process(json.loads(output), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def as_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {as_toml(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


@dataclass(frozen=True)
class Sim:
    """The binary, and options that all its calls get. A config is a path, or the name of a shipped file."""

    binary: Path
    options: tuple[str, ...] = ()

    def using(self, *options: str) -> "Sim":
        return Sim(self.binary, self.options + options)

    def command(self, verb: str, config: str | Path, settings: Settings) -> list[str]:
        overrides = [f"--set={key}={as_toml(value)}" for key, value in settings.items()]
        return [str(self.binary), verb, str(CONFIGS / config), "--json", "--quiet", *self.options, *overrides]

    def run(self, config: str | Path, settings: Settings, out: Path) -> Process:
        return measure([*self.command("run", config, settings), "--force", "--out", out])

    def loop_seconds(self, config: str | Path, settings: Settings) -> float:
        """The time loop of a run, without set-up, compiling and output."""
        with tempfile.TemporaryDirectory() as folder:
            return float(self.run(config, settings, Path(folder)).report["loop_seconds"])

    def bench(self, config: str | Path, settings: Settings) -> dict[str, Any]:
        return measure(self.command("bench", config, settings)).report

    def step_seconds(self, config: str | Path, settings: Settings) -> float:
        """A whole step with its halo fills and reductions: the median of the rounds of `sim bench`."""
        return float(self.bench(config, settings)["step"]["ms"]) / 1e3

    def backends(self) -> set[str]:
        """Those that can run here."""
        devices = measure([self.binary, "devices", "--json"]).report["devices"]
        return {device["backend"] for device in devices if device["available"]}


def parser(description: str | None) -> argparse.ArgumentParser:
    """The command line of a benchmark, which starts with the binary."""
    result = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    result.add_argument("sim", type=existing_binary, help="the sim binary")
    return result


def existing_binary(path: str) -> Sim:
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{path} is not a program")
    return Sim(Path(path).absolute())


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("expected at least 1")
    return int(text)


def extent(text: str) -> tuple[int, ...]:
    """Reads cells such as 256x256x64."""
    cells = tuple(map(int, text.split("x")))
    if len(cells) != 3 or min(cells) < 8:
        raise argparse.ArgumentTypeError("expected three counts of at least 8, such as 256x256x64")
    return cells


def extent_text(cells: Sequence[int]) -> str:
    return "x".join(map(str, cells))
