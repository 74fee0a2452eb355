"""Writes inputs with NumPy, h5py, netCDF4 and xarray into the working folder, for tests/sim/inputs.rs.

On a grid of 4 by 4 unit cells, `u` is x + 10 y. In the files with a gap, the cell [1, 2] has no value.
"""

import h5py
import netCDF4
import numpy as np
import xarray

centres = np.arange(4) + 0.5
values = centres + 10 * centres[:, None]
field = xarray.DataArray(values, {"y": centres, "x": centres}, ("y", "x"), name="u")
gap = field.where((field.x != 1.5) | (field.y != 2.5))
PACKED = {"dtype": "int16", "scale_factor": 0.25, "add_offset": 20.0, "_FillValue": -32768}

field.to_netcdf("plain.nc")
field.to_netcdf("packed.nc", encoding={"u": PACKED})
field.to_netcdf("h5netcdf.nc", engine="h5netcdf", encoding={"u": {**PACKED, "zlib": True}})
field.T.to_netcdf("transposed.nc")
field.T.drop_vars(["x", "y"]).to_netcdf("bare.nc")
field[::-1].to_netcdf("descending.nc")
field[::-1, ::-1].T.rename(x="lon", y="lat").to_netcdf("geographic.nc")
xarray.concat([0 * field, field], "time").assign_coords(time=[0, 2.5]).transpose("y", "x", "time").to_netcdf("time.nc")
field.expand_dims(time=[1.0], level=[850]).to_netcdf("level.nc")
renamed = field.T.rename(x="a", y="b")
renamed.a.attrs["axis"], renamed.b.attrs["standard_name"] = "X", "projection_y_coordinate"
renamed.to_netcdf("attributes.nc")
np.save("plain.npy", values.astype(">f4"))
np.save("fortran.npy", np.asfortranarray([0 * values, values]))
with netCDF4.Dataset("unsigned.nc", "w") as file:
    u = file.createVariable("u", "i1", (file.createDimension("y", 4), file.createDimension("x", 4)))
    u.set_auto_maskandscale(False)
    u.setncatts({"_Unsigned": "true", "scale_factor": 0.25})
    u[:] = (4 * values).astype("u1").view("i1")
with h5py.File("labels.h5", "w") as file:
    file["u"] = values.T
    file["u"].dims[0].label, file["u"].dims[1].label = "x", "y"
for name, source in [("virtual.h5", "plain.nc"), ("orphan.h5", "gone.h5")]:
    with h5py.File(name, "w") as file:
        layout = h5py.VirtualLayout((4, 4), "f8")
        layout[:] = h5py.VirtualSource(source, "u", (4, 4))
        file.create_virtual_dataset("u", layout)

gap.to_netcdf("gap_nan.nc")
gap.to_netcdf("gap_fill.nc", encoding={"u": {"_FillValue": -9999.0}})
gap[::-1].T.to_netcdf("gap_packed.nc", encoding={"u": PACKED})
gap.fillna(1e20).astype("f4").assign_attrs(missing_value=1e20).to_netcdf("gap_missing.nc")
gap.fillna(-1).assign_attrs(valid_range=[0.0, 99.0]).to_netcdf("gap_range.nc")
for name, kind in [("gap_masked.nc", "f4"), ("gap_masked_integer.nc", "i4")]:
    with netCDF4.Dataset(name, "w") as file:
        u = file.createVariable("u", kind, (file.createDimension("y", 4), file.createDimension("x", 4)))
        u.scale_factor = 0.5
        u[:] = np.ma.masked_array(values, np.isnan(gap))

field.to_netcdf("classic.nc", format="NETCDF3_CLASSIC")
field[[0, 2, 1, 3]].to_netcdf("shuffled.nc")
field.expand_dims(z=[0, 1]).to_netcdf("layers.nc")
field.assign_coords(x=2 * centres).to_netcdf("wider.nc")
np.savez("archive.npz", u=values)
with h5py.File("lzf.h5", "w") as file:
    file.create_dataset("u", data=0 * values, compression="lzf")

points = xarray.DataArray(values[:, :2], name="sources")
points.to_netcdf("points.nc", encoding={"sources": PACKED})
np.save("points.npy", values[:, :2])
points.where(points != 16.5).to_netcdf("points_gap.nc", encoding={"sources": PACKED})
