"""What the comparisons with other solvers share: running `sim`, and timing both sides in turn."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

CONFIGS = Path(__file__).resolve().parents[2] / "configs"

Array = NDArray[np.float64]


@dataclass
class Run:
    """What a run of `sim` left: the seconds of its time loop, each field's first and last frame, and the series."""

    seconds: float
    first: dict[str, Array]
    last: dict[str, Array]
    diagnostics: dict[str, Array]

    def at(self, series: str, time: float) -> float:
        return float(np.interp(time, self.diagnostics["time"], self.diagnostics[series]))


def run_sim(
    sim: Path, config: str, settings: Sequence[str] = (), options: Sequence[str] = (), fields: Sequence[str] = ()
) -> Run:
    """Runs a shipped config with `--set` for each of `settings`."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(sim), "run", str(CONFIGS / config), "--out", folder, "--json", "--quiet", *options]
        command += [word for setting in settings for word in ("--set", setting)]
        report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        with h5py.File(Path(folder) / "run.h5") as output:
            return Run(
                seconds=report["loop_seconds"],
                first={name: output[name][0] for name in fields},
                last={name: output[name][-1] for name in fields},
                diagnostics={name: series[:] for name, series in output["diagnostics"].items()},
            )


def best_of(rounds: int, contenders: dict[str, Callable[[], float]]) -> dict[str, float]:
    """Each contender's least seconds. They take turns, so that a noisy spell on the machine hits them all."""
    seconds = [{name: contender() for name, contender in contenders.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in seconds) for name in contenders}


def require_same(ours: Array, theirs: Array, tolerance: float) -> None:
    """Stops unless the two sides computed the same thing."""
    difference = np.abs(ours - theirs).max()
    if not difference <= tolerance:
        raise SystemExit(f"the results differ by {difference:.1e}, which is more than {tolerance:.0e}")
    print(f"the results agree to {difference:.1e}")
