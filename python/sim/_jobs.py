"""`sim run` and `sim check`."""

import contextlib
import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._config import ArrayFiles, Config, Overrides, PathName, load
from ._errors import ConfigError
from ._waiting import Worker

if TYPE_CHECKING:
    import xarray


def run(
    config: Config,
    *,
    set: Overrides = None,
    out: PathName | None = None,
    backend: str = "auto",
    device: int | None = None,
    threads: int | None = None,
    resume: bool = False,
    force: bool = False,
    progress: bool | None = None,
) -> "xarray.Dataset":
    """Runs a config to its end, as `sim run` does and with the same bits.

    Args:
        config: The path of a TOML file, or a dict with its keys. `initial` and `particles` may hold arrays.
        set: Values to override, as in `{"time.steps": 2000}` or `["time.steps=2000"]`.
        out: The folder in which to keep the files. Without it none are kept.
        backend: "auto", "cpu", "reference", "cuda" or "opencl".
        device: The device's number in `sim devices`.
        threads: The number of threads; all cores by default.
        resume: Continue the run in `out` from its newest saved state. Ctrl-C saves one.
        force: Replace an earlier run in `out`.
        progress: Whether to show a bar; by default, in a terminal or a notebook.

    Returns:
        Each field as `[time, z, y, x]`, and each diagnostic along `diagnostics_time`. For the model `fmm`, the
        datasets of its output.

    Raises:
        ConfigError: The config, an input or an argument cannot be used.
        RunError: The run has failed.
    """
    if resume and force:
        raise ConfigError("`resume` and `force` exclude each other")
    if resume and out is None:
        raise ConfigError("`resume` needs `out`, the folder of the run to continue")
    # It takes a second to import, which a Case or the command should not pay.
    from . import _output

    with contextlib.ExitStack() as stack:
        place = stack.enter_context(tempfile.TemporaryDirectory(prefix="sim-")) if out is None else out
        folder = Path(place).absolute()
        worker, arrays = Worker(threads), ArrayFiles(folder / "inputs")
        load(worker, config, set, backend, device, arrays)
        if arrays.field_shapes:
            plan(worker, arrays)
        report = json.loads(worker.finish(worker.native.run(folder, bool(resume), bool(force)), progress))
        return _output.read(folder / "run.h5", report, is_kept=out is not None)


def check(
    config: Config,
    *,
    set: Overrides = None,
    backend: str = "auto",
    device: int | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """Validates a config and its inputs without running it. The arguments are those of `run`.

    Returns:
        What `sim check --json` prints, such as `memory_bytes`, `stable_dt` and `steps`.

    Raises:
        ConfigError: It cannot be run.
    """
    worker, arrays = Worker(threads), ArrayFiles()
    load(worker, config, set, backend, device, arrays)
    return plan(worker, arrays)


def plan(worker: Worker, arrays: ArrayFiles) -> dict[str, Any]:
    needs: dict[str, Any] = json.loads(worker.finish(worker.native.check()))
    arrays.require_shape(tuple(reversed(needs.get("grid", ()))))
    return needs
