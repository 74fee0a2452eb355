//! Naming the formats that people bring and `sim` does not read.

const FROM_XARRAY: &str =
    "save it as netCDF-4, as `nccopy -k nc4 in.nc out.nc` or xarray's `to_netcdf(engine=\"netcdf4\")` does";
const FROM_GDAL: &str = "convert it, as `gdal_translate -of AAIGrid in out.asc` does";
const UNPACK: &str = "unpack it first";

/// The first bytes of a file, its format, and what to do.
const FORMATS: [(&[&[u8]], &str, &str); 11] = [
    (&[b"CDF\x01", b"CDF\x02", b"CDF\x05"], "netCDF-3 (classic)", FROM_XARRAY),
    (&[b"GRIB"], "GRIB", "open it with xarray and cfgrib, and save it as netCDF-4"),
    (&[b"\x0e\x03\x13\x01"], "HDF4", "convert it with `h4toh5`"),
    (&[b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"], "TIFF", FROM_GDAL),
    (&[b"\x89PNG"], "PNG", FROM_GDAL),
    (&[b"MATLAB 5.0"], "a MAT-file of version 5 to 7", "save it with `-v7.3`, which is HDF5"),
    (&[b"PK\x03\x04"], "a zip archive, such as .npz or .xlsx", "save one array with `numpy.save`, or a sheet as CSV"),
    (&[b"PAR1"], "Parquet", "save it as CSV or with `numpy.save`"),
    (&[b"\x1f\x8b"], "compressed by gzip", UNPACK),
    (&[b"\x28\xb5\x2f\xfd"], "compressed by zstd", UNPACK),
    (&[b"\xfd7zXZ"], "compressed by xz", UNPACK),
];

/// What a file that starts with these bytes is and how to save it instead, if it is known not to be readable.
pub fn unread_format(start: &[u8]) -> Option<String> {
    let (_, name, remedy) = FORMATS.iter().find(|(marks, ..)| marks.iter().any(|mark| start.starts_with(mark)))?;
    Some(format!("it is {name}, which sim does not read; {remedy}"))
}
