"""Reads the outputs of scripts/test-paraview with the readers that ParaView itself picks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from paraview import servermanager, simple
from vtkmodules.util.numpy_support import vtk_to_numpy


def frames(path: str, name: str) -> Iterator[tuple[float, Any, Any]]:
    """The time, the cells' centres and the values of each frame."""
    reader = simple.OpenDataFile(path)
    assert reader is not None, f"no reader opens {path}"
    centres = simple.CellCenters(Input=reader)
    for time in np.atleast_1d(reader.TimestepValues or 0.0):
        centres.UpdatePipeline(float(time))
        data = servermanager.Fetch(centres)
        yield float(time), vtk_to_numpy(data.GetPoints().GetData()), vtk_to_numpy(data.GetPointData().GetArray(name))


for axes in (1, 2, 3):
    for folder, file, count in [
        ("series", "run", 5),
        ("single", "run", 1),
        ("stopped", "live", 2),
        ("early", "live", 1),
    ]:
        path = f"{folder}{axes}/{file}.vtkhdf"
        found = list(frames(path, "u"))
        assert len(found) == count, f"{path} has {len(found)} frames"
        for time, centres, values in found:
            np.testing.assert_array_equal(values, centres[:, :axes] @ [1, 10, 100][:axes] + time, path)
        print(path, "is right")

for steps, count in [(0, 1), (2, 2)]:
    path = f"curved{steps}/run.xdmf2"
    densities = [values for _, _, values in frames(path, "density")]
    assert len(densities) == count and all(np.ptp(values) < 1e-12 < values.min() for values in densities), path
    print(path, "is right")
