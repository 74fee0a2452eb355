"""Reads outputs with h5py, xarray and VTK, for tests/sim/readers.rs: readers.py CHECK FILE..."""

import resource
import sys
import time
import tomllib
from pathlib import Path

import h5py
import numpy as np
import xarray
from numpy.testing import assert_allclose, assert_array_equal


def vtk_frames(reader, path):
    """Each time that a VTK reader offers, with its data."""
    from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline

    reader.SetFileName(path)
    reader.UpdateInformation()
    for t in reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.TIME_STEPS()):
        reader.UpdateTimeStep(t)
        yield t, reader.GetOutputDataObject(0)


def as_array(vtk_array):
    from vtkmodules.util.numpy_support import vtk_to_numpy

    return vtk_to_numpy(vtk_array)


def ramp(*paths):
    """In these runs θ = x + 10 y + 100 z + t, exactly."""
    from vtkmodules.vtkFiltersCore import vtkCellCenters
    from vtkmodules.vtkIOHDF import vtkHDFReader

    weights = {"x": 1, "y": 10, "z": 100, "time": 1}
    centres = {"x": [-0.5, 0.5, 1.5, 2.5, 3.5], "y": [3, 5, 7], "z": [0.25, 0.75, 1.25, 1.75]}
    for path in paths:
        with h5py.File(path) as file:
            config = tomllib.loads(file.attrs["config"])
            times, values = file["time"][:], file["θ"][:]
            assert file.attrs["format_version"] == 1 and file.attrs["backend"] == "reference"
            assert values.dtype == {"f32": np.float32, "f64": np.float64}[config["precision"]]
            assert values.shape == (len(times), *reversed(config["grid"]["cells"]))
            assert len(times) > 1
            assert_array_equal(times, 0.5 * file["step"][:])

        for engine in ["h5netcdf", "netcdf4"]:
            with xarray.open_dataset(path, engine=engine) as data:
                field = data["θ"]
                assert field.dims == ("time", *"zyx"[4 - values.ndim :]), field.dims
                for axis in field.dims[1:]:
                    assert_array_equal(data[axis], centres[axis])
                assert_array_equal(field, sum(weights[name] * data[name] for name in field.dims))
                assert_array_equal(field, values)
            with xarray.open_dataset(path, engine=engine, group="diagnostics") as series:
                assert_array_equal(series["least"].sel(time=times), [frame.min() for frame in values])

        seen = []
        for t, image in vtk_frames(vtkHDFReader(), path):
            cells = vtkCellCenters()
            cells.SetInputData(image)
            cells.Update()
            positions = as_array(cells.GetOutput().GetPoints().GetData())
            assert_array_equal(as_array(image.GetCellData().GetArray("θ")), positions @ [1, 10, 100] + t)
            seen.append(t)
        assert_array_equal(seen, times)


def slab(*paths):
    """In these runs u = x + 10 y + t below z = 3, and 7 above."""
    from vtkmodules.vtkIOHDF import vtkHDFReader

    for path in paths:
        with h5py.File(path) as file:
            t, z, y, x = np.meshgrid(*(file[axis][:] for axis in ["time", "z", "y", "x"]), indexing="ij", sparse=True)
            expected = np.where(z < 3, x + 10 * y + t, 7)
            assert_array_equal(file["u"], expected)
            assert file["u"].is_virtual or file["u"].id.get_storage_size() < expected.nbytes / 2
        for engine in ["h5netcdf", "netcdf4"]:
            with xarray.open_dataset(path, engine=engine) as data:
                assert_array_equal(data["u"], expected)
        for (_, image), frame in zip(vtk_frames(vtkHDFReader(), path), expected, strict=True):
            assert_array_equal(as_array(image.GetCellData().GetArray("u")), frame.ravel())


def curvilinear(*paths):
    from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

    for path in paths:
        with h5py.File(Path(path).with_suffix(".h5")) as file:
            seen = []
            for frame, (t, grid) in enumerate(vtk_frames(vtkXdmfReader(), path)):
                points = as_array(grid.GetPoints().GetData())
                for axis, name in enumerate(file["mesh"]):
                    assert_array_equal(points[:, axis], file["mesh"][name][:].ravel())
                for name in ["density", "pressure"]:
                    assert grid.GetNumberOfCells() == file[name][frame].size
                    assert_array_equal(as_array(grid.GetCellData().GetArray(name)), file[name][frame].ravel())
                seen.append(t)
            assert_array_equal(seen, file["time"])
        with xarray.open_dataset(Path(path).with_suffix(".h5"), engine="h5netcdf") as data:
            assert data["density"].dims[-1] == "x"


def grains(*paths):
    """These runs of a polycrystal show both of their slots, and their colours."""
    from vtkmodules.vtkIOHDF import vtkHDFReader

    for path in paths:
        for engine in ["h5netcdf", "netcdf4"]:
            with xarray.open_dataset(path, engine=engine) as data:
                data.load()
            with xarray.open_dataset(path, engine=engine, group="grains") as table:
                table.load()
            with xarray.open_dataset(path, engine=engine, group="diagnostics") as series:
                counts = series["grain_count"].sel(time=data["time"]).values
            assert data["grain"].dtype == table["phase"].dtype == np.int32
            assert table["volume"].dims == ("time", "id") and table["quaternion"].dims == ("id", "wxyz")
            assert_array_equal(data["grain"], data["slot_id_0"].where(data["slot_phi_0"] >= data["phi_liquid"], 0))
            assert_array_equal((table["volume"] > 0).sum("id"), counts)

            shares = sum(data[f"slot_phi_{slot}"] * (data[f"slot_id_{slot}"] == table["id"]) for slot in range(2))
            shares[..., 0] = 0
            assert_allclose(shares.sum(["x", "y"]) * 0.25, table["volume"], atol=1e-5)
            for number, name in enumerate(table["phase"].attrs["labels"]):
                assert_allclose(shares.where(table["phase"] == number, 0).sum("id"), data[f"phi_{name}"], atol=1e-7)
            assert_allclose(1 - (shares**2).sum("id") - data["phi_liquid"] ** 2, data["boundary"], atol=1e-7)

        # The fibre of grains 1 to 4 is [110] along y, give or take some degrees.
        ids, colors = data["grain"].values, np.stack([data[f"ipf_{name}"] for name in ["red", "green", "blue"]], -1)
        assert (colors[ids == 0] == 1).all() and (colors[(ids > 0) & (ids < 5)][:, 1] == 1).all()
        reader = vtkHDFReader()
        reader.SetFileName(path)
        for frame, t in zip(ids, data["time"].values, strict=True):
            reader.UpdateTimeStep(t)
            seen = as_array(reader.GetOutputDataObject(0).GetCellData().GetArray("grain"))
            assert seen.dtype == np.int32
            assert_array_equal(seen, frame.ravel())


def watch(index, *others):
    """Reads the index of a long run, then holds all files open until the file `holding` is removed."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    files = [h5py.File(path) for path in (index, *others)]
    live = files[0]
    assert live.attrs["frame_count"] > 2000
    assert_array_equal(live["step"], np.arange(live.attrs["first_frame"], live.attrs["frame_count"]))
    before = [file["u"][:] for file in files]
    assert all(np.isfinite(values).all() for values in before)
    with xarray.open_dataset(index, engine="h5netcdf") as data:
        assert np.isfinite(data["v"]).all()

    flag = Path("holding")
    flag.touch()
    while flag.exists():
        time.sleep(0.01)
    assert_array_equal(files[-1]["u"], before[-1])


if __name__ == "__main__":
    checks = {"ramp": ramp, "slab": slab, "curvilinear": curvilinear, "grains": grains, "watch": watch}
    checks[sys.argv[1]](*sys.argv[2:])
