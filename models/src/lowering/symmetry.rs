//! Grids whose x is a radius.

use std::f64::consts::PI;

use sim_core::{Expr, Grid};

sim_config::choice! {
    pub(crate) enum Symmetry {
        /// The grid is Cartesian.
        None = "none",
        /// x is the distance from an axis, and y, if there is one, runs along that axis.
        Cylindrical = "cylindrical",
        /// x is the distance from a centre.
        Spherical = "spherical",
    }
}

/// Radii count in cells, so that areas and volumes stay within the range of f32 in any units.
fn radius(grid: &Grid, index: Expr) -> Expr {
    index + grid.lower()[0] / grid.spacing()[0]
}

impl Symmetry {
    /// The relative area of the lower face on `axis` of the cell with this index along x.
    pub(super) fn area(self, axis: usize, grid: &Grid, index: Expr) -> Expr {
        match (self, axis) {
            (Self::Cylindrical, 0) => radius(grid, index),
            (Self::Spherical, 0) => radius(grid, index).square(),
            _ => 1.0.into(),
        }
    }

    /// The volume of that cell, in the same measure.
    pub(super) fn volume(self, axis: usize, grid: &Grid, index: Expr) -> Expr {
        let thickening = if (self, axis) == (Self::Spherical, 0) { 1.0 / 12.0 } else { 0.0 };
        self.area(axis, grid, index + 0.5) + thickening
    }

    /// The true volume of the current cell, unless all have the same.
    pub fn cell_volume(self, grid: &Grid) -> Option<Expr> {
        let around = match self {
            Self::None => return None,
            Self::Cylindrical => 2.0 * PI * grid.spacing()[0],
            Self::Spherical => 4.0 * PI * grid.spacing()[0].powi(2),
        };
        Some(self.volume(0, grid, Expr::index(0)) * (around * grid.cell_volume()))
    }

    /// The most by which the areas raise the gain of a `div` along an axis. It is reached in the first cell.
    pub fn gain(self, axis: usize, grid: &Grid) -> f64 {
        let areas = self.area(axis, grid, 0.0.into()) + self.area(axis, grid, 1.0.into());
        (0.5 * areas / self.volume(axis, grid, 0.0.into())).as_constant().expect("constants fold")
    }
}
