//! The key `grid.file`: centres or corners in HDF5, or corners in Plot3D.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use sim_config::language::AXES;
use sim_config::{At, Result};
use sim_core::{Grid, Region};
use sim_formats::Plot3d;

use super::centres::Source;
use super::corners::Corners;
use super::metrics::{GHOSTS, Table};
use crate::DataFiles;

/// Enough for the header of a Plot3D file.
const START_BYTES: u64 = 4096;
const HDF5_MARK: &[u8] = b"\x89HDF";
const FORMATS: &str = "a grid is HDF5, or formatted Plot3D, which starts with its numbers of blocks and points";

/// A file whose points fit the grid's cells.
pub(super) struct GridFile {
    path: At<PathBuf>,
    files: Arc<dyn DataFiles>,
    points: Points,
    /// Without one the file is HDF5.
    header: Option<Plot3d>,
}

#[derive(Clone, Copy, PartialEq)]
enum Points {
    Centres,
    CentresWithGhosts,
    Corners,
}

impl Points {
    fn region(self, grid: &Grid) -> Region {
        let (below, above) = match self {
            Self::Centres => (0, 0),
            Self::CentresWithGhosts => (GHOSTS as i64, GHOSTS as i64),
            Self::Corners => (0, 1),
        };
        (0..grid.dimensions())
            .fold(grid.whole(), |region, axis| region.with_range(axis, -below..region.upper[axis] + above))
    }

    /// The shape of a dataset.
    fn shape(self, grid: &Grid) -> Vec<usize> {
        self.region(grid).size()[..grid.dimensions()].iter().rev().copied().collect()
    }
}

impl GridFile {
    pub fn open(path: &At<PathBuf>, files: &Arc<dyn DataFiles>, grid: &Grid) -> Result<Self> {
        let mut start = Vec::new();
        // Why a file cannot be read is told when it is opened as HDF5.
        if path.is_file() {
            _ = File::open(&path.value).and_then(|file| file.take(START_BYTES).read_to_end(&mut start));
        }
        let mut file = Self { path: path.clone(), files: files.clone(), points: Points::Corners, header: None };
        file.header = Plot3d::from_start(&start).transpose().map_err(|cause| file.error(&cause))?;
        match &file.header {
            Some(header) => file.check_header(header, grid)?,
            None if start.starts_with(HDF5_MARK) => file.points = file.points_in_hdf5(grid)?,
            None => file.points = file.points_in_hdf5(grid).map_err(|error| error.note(FORMATS))?,
        }
        Ok(file)
    }

    fn error(&self, cause: &str) -> sim_config::Error {
        self.path.error(format!("cannot read the grid {}: {cause}", self.path.display()))
    }

    fn check_header(&self, header: &Plot3d, grid: &Grid) -> Result<()> {
        let cells: Vec<usize> = header.points.iter().filter(|&&points| points > 1).map(|points| points - 1).collect();
        if cells == grid.cells()[..grid.dimensions()] {
            return Ok(());
        }
        Err(self
            .error(&format!("its {:?} points do not fit `grid.cells`", header.points))
            .help(format!("they are the corners of the cells, so set `grid.cells` to {cells:?}")))
    }

    fn points_in_hdf5(&self, grid: &Grid) -> Result<Points> {
        let found = |name: &str| self.files.shape(&self.path, name).map_err(|cause| self.path.error(cause));
        let (kinds, first) = ([Points::Corners, Points::Centres, Points::CentresWithGhosts], found(AXES[0])?);
        let points = kinds.into_iter().find(|points| points.shape(grid) == first).unwrap_or(Points::Centres);
        for name in &AXES[..grid.dimensions()] {
            let shape = found(name)?;
            if shape != points.shape(grid) {
                let [corners, bare, padded] = kinds.map(|points| points.shape(grid));
                return Err(self
                    .path
                    .error(format!("the dataset `{name}` has the shape {shape:?}, which does not fit `grid.cells`"))
                    .help(format!(
                        "give all coordinates the shape {bare:?}, or {padded:?} with ghosts, or {corners:?} for corners; \
                         x is the last index"
                    )));
            }
        }
        Ok(points)
    }

    pub fn read(&self, grid: &Grid, periodic: [bool; 3]) -> Result<Source<'static>> {
        let region = self.points.region(grid);
        let mut points = vec![[0.0; 3]; region.len()];
        for (axis, values) in self.coordinates(grid)?.into_iter().enumerate() {
            points.iter_mut().zip(values).for_each(|(point, value)| point[axis] = value);
        }
        let table = Table::new(region, points);
        match self.points {
            Points::Corners => Corners::new(table, grid, periodic, &self.path.place).map(Source::Corners),
            _ => Ok(Source::of_centres(table, grid)),
        }
    }

    /// One list for each of the grid's axes.
    fn coordinates(&self, grid: &Grid) -> Result<Vec<Vec<f64>>> {
        let Some(header) = &self.header else {
            let shape = self.points.shape(grid);
            let read = |name: &&str| self.files.read(&self.path, name, &vec![0; shape.len()], &shape);
            let lists = AXES[..grid.dimensions()].iter().map(read);
            return lists.map(|list| list.map_err(|cause| self.path.error(cause))).collect();
        };
        let bytes = fs::read(&self.path.value).map_err(|cause| self.error(&cause.to_string()))?;
        let mut lists = header.coordinates(&bytes).map_err(|cause| self.error(&cause))?;
        let spread = |list: &Vec<f64>| list.iter().map(|value| (value - list[0]).abs()).fold(0.0, f64::max);
        if let Some(axis) =
            (grid.dimensions()..lists.len()).find(|&axis| spread(&lists[axis]) > 1e-6 * spread(&lists[0]))
        {
            let dimensions = grid.dimensions();
            return Err(self.error(&format!("its {} varies, but a {dimensions}D grid has no such axis", AXES[axis])));
        }
        lists.truncate(grid.dimensions());
        Ok(lists)
    }
}
