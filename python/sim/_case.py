"""A simulation that takes its steps in memory."""

import shutil
import tomllib
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _native, _toml
from ._config import ArrayFiles, Config, Overrides, PathName, load, require_shape
from ._errors import ConfigError, SimWarning, UnknownField
from ._values import Array, as_array, as_count, as_number
from ._waiting import Worker

MAX_STEPS = 2**53


class Case:
    """A grid model, compiled and at its first state. It takes the same steps as `sim run`, and writes no output.

    `case["u"]` is a copy of a field in float64, indexed as in the output: `[z, y, x]`, `[y, x]` or `[x]`. Assigning an
    array of that shape, or one number, changes the state.

    A case has threads of its own until it is closed or dropped. Any Python thread may use it, and calls take turns.

    Args:
        config: The path of a TOML file, or a dict with its keys. Under `initial` a value may be an array.
        set: Values to override, as in `{"grid.cells": [64, 64]}` or `["grid.cells=[64,64]"]`.
        backend: "auto", "cpu", "reference", "cuda" or "opencl".
        device: The device's number in `sim devices`.
        threads: The number of threads; all cores by default.

    Attributes:
        backend: The backend that it runs on.
        fields: The names of its fields.
        shape: The shape of each.
        coordinates: The cell centres along each axis, by "x", "y" and "z".

    Raises:
        ConfigError: The config, an input or an argument cannot be used.
    """

    __module__ = "sim"

    def __init__(
        self,
        config: Config,
        *,
        set: Overrides = None,
        backend: str = "auto",
        device: int | None = None,
        threads: int | None = None,
    ) -> None:
        worker, self._arrays = Worker(threads), ArrayFiles()
        self._resolved = load(worker, config, set, backend, device, self._arrays)
        facts = worker.finish(worker.native.start())
        self.backend: str = facts["backend"]
        self.fields: tuple[str, ...] = tuple(facts["fields"])
        self.shape: tuple[int, ...] = tuple(len(centres) for centres in reversed(facts["centres"]))
        self.coordinates: dict[str, Array] = dict(zip("xyz", facts["centres"], strict=False))
        self._arrays.require_shape(self.shape)
        self._worker: Worker | None = worker
        self._is_edited = False

    @property
    def time(self) -> float:
        """The present time."""
        return float(self._ask(_native.Worker.status)["time"])

    @property
    def step(self) -> int:
        """The number of steps taken."""
        return int(self._ask(_native.Worker.status)["step"])

    @property
    def finished(self) -> bool:
        """Whether the config's end has been reached."""
        return bool(self._ask(_native.Worker.status)["finished"])

    @property
    def parameters(self) -> dict[str, float]:
        """A copy of the present values of `[parameters]`. `reset` changes them."""
        return dict(self._ask(_native.Worker.status)["parameters"])

    def advance(self, until: float | None = None, *, steps: int | None = None, progress: bool | None = None) -> None:
        """Takes steps: up to a time, or a number of them, or else to the config's end. The first two may go beyond it.

        Ctrl-C stops it between two steps, and the case can go on from there.

        Args:
            until: The time to reach. A step is shortened to land on it.
            steps: How many more steps to take.
            progress: Whether to show a bar; by default, in a terminal or a notebook.

        Raises:
            RunError: A step has failed. `reset` makes the case usable again.
        """
        if until is not None and steps is not None:
            raise ConfigError("`until` and `steps` exclude each other")
        time = None if until is None else as_number("until", until)
        count = None if steps is None else as_count("steps", steps, 0, MAX_STEPS)
        self._ask(lambda worker: worker.advance(time, count), progress)

    def evaluate(self, expression: str) -> Any:
        """An expression of the present state: an array for "laplace(u)", and a float for a reduction such as "mean(u)".

        It compiles nothing.
        """
        return self._ask(lambda worker: worker.evaluate(expression))

    def diagnostics(self) -> dict[str, float]:
        """The present values of the model's diagnostics and the config's."""
        return dict(self._ask(_native.Worker.diagnostics))

    def reset(self, /, **parameters: float) -> None:
        """Goes back to the first state, with these values for some of `[parameters]`. Nothing is compiled.

        The other parameters keep their present values.
        """
        values = [(name, as_number(name, value)) for name, value in parameters.items()]
        self._ask(lambda worker: worker.reset(values))
        self._is_edited = False

    def to_toml(self, path: PathName) -> None:
        """Writes the config with the present parameters. The command runs it to the bits of `reset()` and `advance()`.

        Arrays that the config was given are saved beside it, as `.npy` files.
        """
        path, config = Path(path), tomllib.loads(self._resolved)
        if parameters := self.parameters:
            config["parameters"] = parameters
        if self._is_edited:
            warnings.warn(f"{path} has the config's first state, without the fields assigned since", SimWarning, 2)

        def beside(key: str, value: Any) -> Any:
            if not (isinstance(value, str) and value in self._arrays.paths):
                return value
            name = f"{path.stem}.{Path(value).name}"
            shutil.copyfile(value, path.with_name(name))
            return name

        path.write_text(_toml.document(config, beside), encoding="utf-8")

    def close(self) -> None:
        """Frees the fields and ends the threads now. Leaving a `with` block does the same."""
        self._worker, self._arrays = None, ArrayFiles()

    def __getitem__(self, name: str) -> Array:
        self._require_field(name)
        values: Array = self._ask(lambda worker: worker.field(name))
        return values

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        self._require_field(name)
        array = as_array(name, values)
        if array.ndim == 0:
            array = np.full(self.shape, array)
        require_shape(name, array.shape, self.shape)
        self._ask(lambda worker: worker.set_field(name, array))
        self._is_edited = True

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<sim.Case of {', '.join(self.fields)}, shape {self.shape}, on {self.backend}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a sim.Case cannot be pickled or copied; make another from its config")

    def _require_field(self, name: str) -> None:
        if not isinstance(name, str) or name not in self.fields:
            raise UnknownField(f"there is no field `{name}`, only {', '.join(self.fields)}")

    def _ask(self, request: Callable[[_native.Worker], _native.Task], progress: bool | None = False) -> Any:
        if (worker := self._worker) is None:
            raise ConfigError("the case is closed")
        return worker.finish(request(worker.native), progress)
