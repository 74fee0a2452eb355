"""A finished run's `run.h5` as one Dataset."""

from pathlib import Path
from typing import Any

import h5py
import xarray

#: A larger output that is kept is read only as it is used.
MOST_BYTES_LOADED = 1 << 30


def read(path: Path, report: dict[str, Any], is_kept: bool) -> xarray.Dataset:
    if report.get("model") == "fmm":
        return particles(path)
    frames = xarray.open_dataset(path, engine="h5netcdf", decode_cf=False)
    if not is_kept or frames.nbytes <= MOST_BYTES_LOADED:
        with frames:
            frames.load()
    with h5py.File(path) as file:
        series = {name: values[()] for name, values in file["diagnostics"].items()}
        if "mesh" in file:
            for axis, corners in file["mesh"].items():
                frames.coords[f"mesh_{axis}"] = ([f"{name}_node" for name in "zyx"[-corners.ndim :]], corners[()])
    frames.coords["diagnostics_time"] = series.pop("time")
    for name, values in series.items():
        frames[f"diagnostics_{name}" if name in frames.variables else name] = ("diagnostics_time", values)
    return frames


def particles(path: Path) -> xarray.Dataset:
    """The FMM's datasets lie in groups, and their axes have no names."""
    with h5py.File(path) as file:
        paths: list[str] = []
        file.visit(paths.append)
        arrays = {path: file[path][()] for path in paths if isinstance(file[path], h5py.Dataset)}
        dataset = xarray.Dataset(attrs=dict(file.attrs))
    for inner, array in arrays.items():
        name = inner.replace("/", "_")
        axes = [f"{name}_{axis}" for axis in range(array.ndim)]
        if inner in ("potential", "gradient", "partition"):
            axes[0] = "target"
        elif "/" in inner and not inner.endswith(("/per_stage", "/predicted")):
            axes[0] = "box"
        dataset[name] = (axes, array)
    return dataset
