//! A grid that is given by the corners of its cells, as meshers write it.

use sim_config::language::AXES;
use sim_config::{Place, Result};
use sim_core::{Grid, Region};

use super::metrics::{Cell, Table, Vector, corner, distance, moved, plus};

/// Corners count as one if they are closer than this share of a cell. Text files keep few digits.
const COINCIDENT: f64 = 1e-3;

pub(super) struct Corners {
    table: Table,
    cells: Cell,
    dimensions: usize,
    /// How far a periodic axis shifts the grid, which on a ring is not at all.
    periods: [Option<Vector>; 3],
}

impl Corners {
    /// Refuses a C-grid, and periodic sides that do not fit together.
    pub fn new(table: Table, grid: &Grid, periodic: [bool; 3], place: &Place) -> Result<Self> {
        let (cells, dimensions) = (grid.whole().upper, grid.dimensions());
        let mut corners = Self { table, cells, dimensions, periods: [None; 3] };
        if let Some((axis, end)) = corners.cut() {
            return Err(place
                .error(format!("this is a C-grid: the {end} side of {} folds back onto itself in a cut", AXES[axis]))
                .note("gas cannot cross a cut, since only opposite sides can be joined")
                .help("use an O-grid, whose axis around the body is periodic"));
        }
        for axis in (0..dimensions).filter(|&axis| periodic[axis]) {
            corners.periods[axis] = Some(corners.period(axis).map_err(|corner| {
                let (name, corner) = (AXES[axis], &corner[..dimensions]);
                place
                    .error(format!("`boundary.{name}` is periodic, but the grid does not repeat at corner {corner:?}"))
                    .note(format!("the last corners along {name} must be the first ones, all moved by one vector"))
            })?);
        }
        Ok(corners)
    }

    /// The corners of one layer.
    fn layer(&self, axis: usize, index: i64) -> impl Iterator<Item = Cell> + use<> {
        let layer: Region = self.table.region().with_range(axis, index..index + 1);
        (0..layer.len()).map(move |index| layer.cell(index))
    }

    /// From a corner in the first layer of an axis to its partner in the last.
    fn span(&self, first: Cell, axis: usize) -> Vector {
        plus(self.table.at(moved(first, axis, self.cells[axis])), -1.0, self.table.at(first))
    }

    fn step(&self, from: Cell, axis: usize, by: i64) -> f64 {
        distance(self.table.at(from), self.table.at(moved(from, axis, by)))
    }

    /// The shift that all corners of an axis's first layer have, or one that lacks it.
    fn period(&self, axis: usize) -> std::result::Result<Vector, Cell> {
        let misfit = |period: Vector| {
            self.layer(axis, 0).find(|&first| {
                let size = distance(self.table.at(first), [0.0; 3]) + distance(period, [0.0; 3]);
                !(..=COINCIDENT * self.step(first, axis, 1) + 1e-6 * size)
                    .contains(&distance(self.span(first, axis), period))
            })
        };
        let period = if misfit([0.0; 3]).is_none() { [0.0; 3] } else { self.span([0; 3], axis) };
        misfit(period).map_or(Ok(period), Err)
    }

    /// A side whose two ends meet although those of the next layer do not, and which has not shrunk to a point.
    fn cut(&self) -> Option<(usize, &'static str)> {
        let pairs = (0..self.dimensions).flat_map(|axis| (0..self.dimensions).map(move |along| (axis, along)));
        let ends = |(axis, along)| [(axis, along, "lower", 0, 1), (axis, along, "upper", self.cells[axis], -1)];
        let mut sides = pairs.filter(|(axis, along)| axis != along).flat_map(ends);
        let found = sides.find(|&(axis, along, _, layer, inward)| {
            let first = moved([0; 3], axis, layer);
            let [gap, next_gap] = [0, inward].map(|by| distance(self.span(moved(first, axis, by), along), [0.0; 3]));
            let height = self.step(first, axis, inward);
            gap <= COINCIDENT * next_gap && next_gap > 0.5 * height && self.step(first, along, 1) > COINCIDENT * height
        });
        found.map(|(axis, _, end, ..)| (axis, end))
    }

    /// Any corner. Beyond a side that is not periodic the grid is reflected in its last corners, which keeps a wall
    /// where the file has it.
    pub fn at(&self, corner: Cell) -> Vector {
        for axis in 0..self.dimensions {
            let (index, cells) = (corner[axis], self.cells[axis]);
            let at = |index: i64| self.at(moved(corner, axis, index - corner[axis]));
            match (self.periods[axis], index.clamp(0, cells)) {
                (Some(period), _) if !(0..cells).contains(&index) => {
                    return plus(at(index.rem_euclid(cells)), index.div_euclid(cells) as f64, period);
                }
                (None, end) if end != index => return plus(at(end), 1.0, plus(at(end), -1.0, at(2 * end - index))),
                _ => {}
            }
        }
        self.table.at(corner)
    }

    /// A cell's centre, by cubic interpolation.
    pub fn centre(&self, cell: Cell) -> Vector {
        corner(&|at| self.at(at), (0..self.dimensions).fold(cell, |cell, axis| moved(cell, axis, 1)), self.dimensions)
    }
}
