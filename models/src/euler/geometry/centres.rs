//! Where the cells of a curvilinear grid lie, ghosts included: by a map, or from a file.

use sim_config::language::AXES;
use sim_config::{Place, Result};
use sim_core::Grid;

use super::corners::Corners;
use super::metrics::{Cell, GHOSTS, Jacobian, Table, Vector, distance, moved, plus};
use crate::euler::survey::{evaluate_in, sample, shown};
use crate::host::HostFunction;

/// The centre of every cell and ghost.
pub(super) struct Centres<'a> {
    pub grid: &'a Grid,
    pub periodic: [bool; 3],
    pub source: Source<'a>,
}

pub(super) enum Source<'a> {
    Map(&'a HostFunction),
    /// Centres, and whether each axis would close on itself if it were periodic.
    Table(Table, [bool; 3]),
    Corners(Corners),
}

impl Source<'_> {
    /// An axis is a ring if its last cells lead on to its first ones better as they are than moved by the grid's extent.
    pub fn of_centres(table: Table, grid: &Grid) -> Self {
        let is_ring = [0, 1, 2].map(|axis| {
            let count = grid.cells()[axis] as i64;
            let misfit = |shift: f64| {
                let of_row = |first: Cell| {
                    let [own, next, mut before] = [0, 1, count - 1].map(|by| table.at(moved(first, axis, by)));
                    before[axis] -= shift;
                    distance(plus(own, -1.0, before), plus(next, -1.0, own))
                };
                sample(grid).filter(|cell| cell[axis] == 0).map(of_row).sum::<f64>()
            };
            count > 2 && misfit(0.0) < misfit(count as f64 * grid.spacing()[axis])
        });
        Self::Table(table, is_ring)
    }
}

impl Centres<'_> {
    pub fn at(&self, cell: Cell) -> Vector {
        match &self.source {
            Source::Map(map) => {
                let position = evaluate_in(map, cell);
                std::array::from_fn(|axis| position.get(axis).copied().unwrap_or(0.0))
            }
            Source::Corners(corners) => corners.centre(cell),
            Source::Table(table, is_ring) => {
                let is_outside = |&a: &usize| !(table.region().lower[a]..table.region().upper[a]).contains(&cell[a]);
                (0..3)
                    .find(is_outside)
                    .map_or_else(|| table.at(cell), |axis| self.made_up_ghost(cell, axis, is_ring[axis]))
            }
        }
    }

    /// The wrapped cell, moved by the grid's extent unless on a ring, or else a step further along the line of the last two cells.
    fn made_up_ghost(&self, cell: Cell, axis: usize, is_ring: bool) -> Vector {
        let (count, outward) = (self.grid.cells()[axis] as i64, if cell[axis] < 0 { -1 } else { 1 });
        if self.periodic[axis] || count == 1 {
            let mut centre = self.at(moved(cell, axis, -outward * count));
            centre[axis] += if is_ring { 0.0 } else { (outward * count) as f64 * self.grid.spacing()[axis] };
            return centre;
        }
        let [nearer, further] = [1, 2].map(|steps| self.at(moved(cell, axis, -outward * steps)));
        plus(nearer, 1.0, plus(nearer, -1.0, further))
    }

    /// The cell that a ghost stands for along the `chosen` axes: the wrapped one, or else the nearest.
    pub fn inside(&self, cell: Cell, chosen: impl Fn(usize) -> bool) -> Cell {
        let cells = self.grid.whole().upper;
        std::array::from_fn(|axis| match (chosen(axis), self.periodic[axis]) {
            (false, _) => cell[axis],
            (true, true) => cell[axis].rem_euclid(cells[axis]),
            (true, false) => cell[axis].clamp(0, cells[axis] - 1),
        })
    }

    pub fn jacobian(&self, cell: Cell) -> Jacobian {
        Jacobian::new(&|cell| self.at(cell), cell, self.grid.dimensions())
    }

    /// Refuses a grid that folds, is left-handed, or whose periodic sides do not fit together, in a sample of its cells.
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
                    .note("in a file of centres without ghosts, that vector is zero or the extent from `grid.lower` to `grid.upper`"));
            }
        }
        if sample(self.grid).all(|cell| self.jacobian(cell).volume() < 0.0) {
            return Err(place
                .error("the grid is left-handed: its cells have negative volumes")
                .help("reverse the order of the points along one axis, or swap two axes"));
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
