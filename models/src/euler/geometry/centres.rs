//! Where the cells of a curvilinear grid lie, ghosts included: by a map, or from a file.

use std::path::PathBuf;
use std::sync::Arc;

use sim_config::language::AXES;
use sim_config::{At, Place, Result};
use sim_core::Grid;

use super::ghost_layers;
use super::metrics::{Cell, GHOSTS, Jacobian, Table, Vector, distance, moved, plus};
use crate::DataFiles;
use crate::euler::survey::{evaluate_in, sample, shown};
use crate::host::HostFunction;

/// A file of centres whose datasets have a fitting shape.
pub(super) struct GridFile {
    path: At<PathBuf>,
    files: Arc<dyn DataFiles>,
    has_ghosts: bool,
}

/// The shape of a dataset with a value for each cell, and for each ghost if asked.
fn shape(grid: &Grid, with_ghosts: bool) -> Vec<usize> {
    grid.cells()[..grid.dimensions()]
        .iter()
        .rev()
        .map(|cells| cells + if with_ghosts { 2 * GHOSTS } else { 0 })
        .collect()
}

impl GridFile {
    pub fn open(path: &At<PathBuf>, files: &Arc<dyn DataFiles>, grid: &Grid) -> Result<Self> {
        let found = |name: &str| files.shape(path, name).map_err(|cause| path.error(cause));
        let has_ghosts = found(AXES[0])? == shape(grid, true);
        for name in &AXES[..grid.dimensions()] {
            if found(name)? != shape(grid, has_ghosts) {
                let (bare, padded) = (shape(grid, false), shape(grid, true));
                return Err(path
                    .error(format!(
                        "the dataset `{name}` has the shape {:?}, which does not fit `grid.cells`",
                        found(name)?
                    ))
                    .help(format!(
                        "give all coordinates the shape {bare:?}, or {padded:?} with ghosts; x is the last index"
                    )));
            }
        }
        Ok(Self { path: path.clone(), files: files.clone(), has_ghosts })
    }

    pub fn read(&self, grid: &Grid) -> Result<Table> {
        let region = if self.has_ghosts { grid.whole().grown(ghost_layers(grid)) } else { grid.whole() };
        let (count, mut centres) = (shape(grid, self.has_ghosts), vec![[0.0; 3]; region.len()]);
        for (axis, name) in AXES[..grid.dimensions()].iter().enumerate() {
            let values = self
                .files
                .read(&self.path, name, &vec![0; count.len()], &count)
                .map_err(|cause| self.path.error(cause))?;
            centres.iter_mut().zip(values).for_each(|(centre, value)| centre[axis] = value);
        }
        Ok(Table::new(region, centres))
    }
}

/// The centre of every cell and ghost.
pub(super) struct Centres<'a> {
    pub grid: &'a Grid,
    pub periodic: [bool; 3],
    pub source: Source<'a>,
}

pub(super) enum Source<'a> {
    Map(&'a HostFunction),
    Table(Table),
}

impl Centres<'_> {
    pub fn at(&self, cell: Cell) -> Vector {
        match &self.source {
            Source::Map(map) => {
                let position = evaluate_in(map, cell);
                std::array::from_fn(|axis| position.get(axis).copied().unwrap_or(0.0))
            }
            Source::Table(table) => {
                let is_outside = |&a: &usize| !(table.region().lower[a]..table.region().upper[a]).contains(&cell[a]);
                (0..3).find(is_outside).map_or_else(|| table.at(cell), |axis| self.made_up_ghost(cell, axis))
            }
        }
    }

    /// The wrapped cell moved by the grid's extent, or else a step further along the line of the last two cells.
    fn made_up_ghost(&self, cell: Cell, axis: usize) -> Vector {
        let (count, outward) = (self.grid.cells()[axis] as i64, if cell[axis] < 0 { -1 } else { 1 });
        if self.periodic[axis] || count == 1 {
            let mut centre = self.at(moved(cell, axis, -outward * count));
            centre[axis] += (outward * count) as f64 * self.grid.spacing()[axis];
            return centre;
        }
        let [nearer, further] = [1, 2].map(|steps| self.at(moved(cell, axis, -outward * steps)));
        plus(nearer, 1.0, plus(nearer, -1.0, further))
    }

    pub fn jacobian(&self, cell: Cell) -> Jacobian {
        Jacobian::new(&|cell| self.at(cell), cell, self.grid.dimensions())
    }

    /// Refuses a grid that folds, or whose periodic sides do not fit together, in a sample of its cells.
    pub fn check_sample(&self, place: &Place) -> Result<()> {
        for axis in (0..self.grid.dimensions()).filter(|&axis| self.periodic[axis]) {
            let seam = sample(self.grid).filter(|cell| cell[axis] == 0);
            if let Some(cell) = seam.into_iter().find(|&cell| !self.closes_at(cell, axis)) {
                let name = AXES[axis];
                return Err(place
                    .error(format!(
                        "`boundary.{name}` is periodic, but the grid does not repeat at cell {:?}",
                        shown(cell, self.grid)
                    ))
                    .note(format!(
                        "each ghost must be the cell that it stands for, moved by one vector for all of {name}"
                    ))
                    .note("in a file without ghosts, that vector is the extent from `grid.lower` to `grid.upper`"));
            }
        }
        let is_folded = |cell: &Cell| self.jacobian(*cell).volume().partial_cmp(&0.0).is_none_or(|order| order.is_le());
        sample(self.grid).find(is_folded).map_or(Ok(()), |cell| Err(folded(place, &shown(cell, self.grid))))
    }

    fn closes_at(&self, first: Cell, axis: usize) -> bool {
        let shift = |cell: Cell| plus(self.at(moved(cell, axis, self.grid.cells()[axis] as i64)), -1.0, self.at(cell));
        let [before, own, after] = [-1, 0, 1].map(|by| self.at(moved(first, axis, by)));
        let (period, width) = (shift([0; 3]), distance(own, after));
        // A file in single precision repeats only to its rounding.
        let tolerance = 1e-6 * (distance(own, [0.0; 3]) + distance(period, [0.0; 3]) + width);
        let layers = -(GHOSTS as i64)..GHOSTS as i64;
        let is_shifted_alike =
            layers.into_iter().all(|by| distance(shift(moved(first, axis, by)), period) <= tolerance);
        is_shifted_alike && (0.2 * width..=5.0 * width).contains(&distance(before, own))
    }
}

pub(super) fn folded(place: &Place, cell: &[usize]) -> sim_config::Error {
    place
        .error(format!("the grid is folded: the volume of cell {cell:?} is not a positive number"))
        .help("keep the cells in order and right-handed, and their positions finite up to three cells beyond each side")
}
