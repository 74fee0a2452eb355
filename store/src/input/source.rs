//! The formats that a field may come in.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use sim_core::Grid;
use sim_formats::{Npy, Raster};

use super::axes::{Axes, Axis, Direction};
use super::encoding::Encoding;
use crate::error::InFile;
use crate::{Error, Reader, Result};

/// Enough for a raster's header, and for any format's signature.
const START_BYTES: u64 = 4096;
/// No raster spends this many bytes on a cell.
const MAX_BYTES_PER_CELL: u64 = 128;
/// How netCDF marks an axis that has no coordinates.
const BARE_DIMENSION: &str = "This is a netCDF dimension but not a netCDF variable";

pub enum Source {
    Hdf5(Reader),
    Npy(PathBuf, Mutex<Npy<BufReader<File>>>),
    Raster(Raster, Vec<f64>),
}

impl Source {
    /// The format is told from the content.
    pub fn open(path: &Path, grid: &Grid) -> Result<Self> {
        let (mut start, problem) = (Vec::new(), |problem: String| Error::content(path, problem));
        if path.is_file() {
            File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start)).reading(path)?;
        }
        if start.starts_with(Npy::MAGIC) {
            let array = Npy::open(BufReader::new(File::open(path).reading(path)?)).map_err(problem)?;
            return Ok(Self::Npy(path.into(), Mutex::new(array)));
        }
        let Some(raster) = Raster::from_start(&start).transpose().map_err(problem)? else {
            return Reader::open(path).map(Self::Hdf5).map_err(|error| match error {
                Error::Read { path, cause } if cause == crate::error::NOT_HDF5 => {
                    let cause =
                        format!("{cause}, nor netCDF-4, .npy or an ESRI ASCII raster, which starts with `ncols`");
                    Error::Read { path, cause }
                }
                other => other,
            });
        };
        let (cells, [columns, rows]) = (&grid.cells()[..grid.dimensions()], raster.cells);
        if cells != raster.cells {
            return Err(problem(format!("the raster needs `grid.cells` = [{columns}, {rows}], not {cells:?}")));
        }
        if fs::metadata(path).reading(path)?.len() > START_BYTES + MAX_BYTES_PER_CELL * (columns * rows) as u64 {
            return Err(problem(format!("it is too long for a raster of {columns} by {rows} cells")));
        }
        let values = raster.values(&fs::read(path).reading(path)?).map_err(problem)?;
        Ok(Self::Raster(raster, values))
    }

    pub fn hdf5(&self) -> Option<&Reader> {
        if let Self::Hdf5(file) = self { Some(file) } else { None }
    }

    pub fn describe(&self, dataset: &str) -> Result<(Axes, Encoding)> {
        let in_rows = |stored| Axes { stored, is_column_major: false };
        Ok(match self {
            Self::Hdf5(file) => {
                let encoding = Encoding::of(file, dataset)?;
                (in_rows(hdf5_axes(file, dataset)?), encoding)
            }
            Self::Npy(_, array) => {
                let array = array.lock().unwrap_or_else(PoisonError::into_inner);
                let stored = stored_shape(&array).into_iter().map(|size| Axis { size, ..Axis::default() }).collect();
                (Axes { stored, is_column_major: array.is_column_major() }, Encoding::PLAIN)
            }
            Self::Raster(raster, _) => {
                let [x, mut y] = [0, 1].map(|along| {
                    let (size, centre) =
                        (raster.cells[along], |cell| raster.lower[along] + (cell as f64 + 0.5) * raster.spacing[along]);
                    Axis { size, coordinates: (0..size).map(centre).collect(), ..Axis::default() }
                });
                y.coordinates.reverse();
                (in_rows(vec![y, x]), Encoding::of_raster(raster.no_data))
            }
        })
    }

    /// The stored numbers within one range for each stored axis.
    pub fn read(&self, dataset: &str, ranges: &[Range<usize>]) -> Result<Vec<f64>> {
        match self {
            Self::Hdf5(file) => file.slice(dataset, ranges),
            Self::Npy(path, array) => {
                let (mut array, mut values) = (array.lock().unwrap_or_else(PoisonError::into_inner), Vec::new());
                for run in runs(&stored_shape(&array), ranges) {
                    values.extend(array.read(run).map_err(|cause| Error::Read { path: path.clone(), cause })?);
                }
                Ok(values)
            }
            Self::Raster(Raster { cells: [columns, rows], .. }, values) => {
                Ok(runs(&[*rows, *columns], ranges).into_iter().flat_map(|run| &values[run]).copied().collect())
            }
        }
    }
}

fn stored_shape(array: &Npy<BufReader<File>>) -> Vec<usize> {
    if array.is_column_major() { array.shape().into_iter().rev().collect() } else { array.shape() }
}

/// The stretches of consecutive values that make up a box of an array.
fn runs(shape: &[usize], ranges: &[Range<usize>]) -> Vec<Range<usize>> {
    shape.iter().zip(ranges).fold(std::iter::once(0..1).collect(), |outer: Vec<Range<usize>>, (&size, range)| {
        if range.len() == size {
            return outer.into_iter().map(|run| run.start * size..run.end * size).collect();
        }
        outer.into_iter().flatten().map(|index| index * size + range.start..index * size + range.end).collect()
    })
}

fn hdf5_axes(file: &Reader, dataset: &str) -> Result<Vec<Axis>> {
    let (scales, labels) = (file.scales(dataset)?, file.list(dataset, "DIMENSION_LABELS")?);
    let axis = |(place, size): (usize, usize)| {
        let label = labels.get(place).filter(|label| !label.is_empty()).cloned();
        let Some(scale) = scales.get(place).and_then(Option::as_deref) else {
            return Ok(Axis {
                size,
                direction: label.as_deref().and_then(Direction::named),
                name: label,
                ..Axis::default()
            });
        };
        let text = |attribute| file.text(scale, attribute).ok();
        let name = scale.rsplit('/').next().map(String::from);
        let clues = [text("axis"), text("standard_name"), label, name.clone(), text("NAME"), text("units")];
        let has_coordinates = !text("NAME").is_some_and(|name| name.starts_with(BARE_DIMENSION))
            && file.shape(scale)? == [size]
            && file.value_type(scale).is_ok();
        Ok(Axis {
            size,
            name,
            direction: clues.iter().flatten().find_map(|clue| Direction::named(clue)),
            coordinates: if has_coordinates {
                file.decoded(scale, std::slice::from_ref(&(0..size)))?
            } else {
                Vec::new()
            },
        })
    };
    file.shape(dataset)?.into_iter().enumerate().map(axis).collect()
}
