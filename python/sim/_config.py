"""Handing a config to the library. An array in it goes by way of a `.npy` file, so the command can run the same."""

import hashlib
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from . import _nvrtc, _toml
from ._errors import ConfigError
from ._values import as_array, as_count
from ._waiting import Worker

PathName: TypeAlias = str | os.PathLike[str]
Config: TypeAlias = PathName | Mapping[str, Any]
Overrides: TypeAlias = Mapping[str, Any] | Sequence[str] | None

FIELD_KEY = re.compile(r"initial\.[^.\[]+(\.file)?")
PARTICLE_KEY = re.compile(r"particles\.(sources|targets|target_radii|charges)")
MAX_DEVICE = 2**16


class ArrayFiles:
    """The files that stand for a config's arrays. Without a folder, they last as long as this object."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.paths: set[str] = set()
        self.field_shapes: dict[str, tuple[int, ...]] = {}

    def substitute(self, key: str, value: Any) -> Any:
        is_field, is_particles = FIELD_KEY.fullmatch(key), PARTICLE_KEY.fullmatch(key)
        is_array = hasattr(value, "__array__") and np.ndim(value) > 0
        if not (is_array and is_field or is_particles and (is_array or isinstance(value, list | tuple))):
            return value
        array, name = as_array(key, value), key.removesuffix(".file")
        if is_field:
            self.field_shapes[name] = array.shape
        # A name of its own for each content keeps a run's inputs from being replaced by those of a later one.
        content = hashlib.sha256(repr(array.shape).encode())
        content.update(array.data)
        path = self.made_folder() / f"{re.sub(r'[^A-Za-z0-9_.]', '_', name)[:80]}-{content.hexdigest()[:12]}.npy"
        np.save(path, array)
        self.paths.add(str(path))
        return path if key != name else {"file": path}

    def made_folder(self) -> Path:
        if self.folder is None:
            self.folder = Path(tempfile.mkdtemp(prefix="sim-"))
            weakref.finalize(self, remove_if_own, self.folder, os.getpid())
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder.resolve()

    def require_shape(self, shape: tuple[int, ...]) -> None:
        """A file may have more axes, of which the library would take the last frame."""
        for key, found in self.field_shapes.items():
            require_shape(key, found, shape)


def require_shape(name: str, found: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if found != expected:
        axes = ", ".join("zyx"[-len(expected) :])
        raise ConfigError(f"`{name}` has the shape {found}, but the grid's is {expected}, indexed [{axes}]")


def remove_if_own(folder: Path, owner: int) -> None:
    """A forked process inherits the finalizer, but not the folder."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def load(
    worker: Worker, config: Config, overrides: Overrides, backend: str, device: int | None, arrays: ArrayFiles
) -> str:
    """Has the worker check a config and open the backend. Returns the resolved config."""
    if isinstance(config, Mapping):
        path, text = "<dict>", _toml.document(config, arrays.substitute)
    elif isinstance(config, str | os.PathLike):
        path, text = os.fspath(config), None
    else:
        raise ConfigError(f"a config must be a path or a dict, not {type(config).__name__}")
    if isinstance(overrides, Mapping):
        overrides = [f"{key}={_toml.inline(str(key), value, arrays.substitute)}" for key, value in overrides.items()]
    elif isinstance(overrides, str):
        overrides = [overrides]
    elif not isinstance(overrides, Sequence | None):
        raise ConfigError(f"`set` must be a dict, or a list of KEY=VALUE, not {type(overrides).__name__}")
    if not isinstance(backend, str):
        raise ConfigError(f"`backend` must be a name such as 'cpu', not {backend!r}")
    if (backend := backend.lower()) in ("auto", "cuda"):
        _nvrtc.load_if_of_use()
    number = None if device is None else as_count("device", device, 0, MAX_DEVICE)
    return str(worker.finish(worker.native.load(path, text, overrides or [], backend, number)))
