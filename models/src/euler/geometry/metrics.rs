//! Volumes, area vectors and corners of cells from their centres, on the host and in f64.

use std::array::from_fn;

use rayon::prelude::*;
use sim_core::Region;

pub(in crate::euler) type Vector = [f64; 3];
pub(super) type Cell = [i64; 3];

/// The ghost layers of centres that the metrics need.
pub(super) const GHOSTS: usize = 3;

pub(super) fn moved(mut cell: Cell, axis: usize, by: i64) -> Cell {
    cell[axis] += by;
    cell
}

/// `a + factor · b`
pub(super) fn plus(a: Vector, factor: f64, b: Vector) -> Vector {
    from_fn(|i| a[i] + factor * b[i])
}

pub(super) fn distance(a: Vector, b: Vector) -> f64 {
    plus(a, -1.0, b).iter().map(|gap| gap * gap).sum::<f64>().sqrt()
}

fn cross(a: Vector, b: Vector) -> Vector {
    from_fn(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
}

/// The sixth-order derivative by an index. It is the difference of the scheme's central values on the two faces.
fn derivative(values: &impl Fn(Cell) -> Vector, cell: Cell, axis: usize) -> Vector {
    [(3, 1.0), (2, -9.0), (1, 45.0)].into_iter().fold([0.0; 3], |sum, (reach, weight)| {
        plus(sum, weight / 60.0, plus(values(moved(cell, axis, reach)), -1.0, values(moved(cell, axis, -reach))))
    })
}

/// The derivatives of the position by the three indices. An axis that the grid lacks has its unit vector.
pub(super) struct Jacobian([Vector; 3]);

impl Jacobian {
    pub fn new(centre: &impl Fn(Cell) -> Vector, cell: Cell, dimensions: usize) -> Self {
        Self(from_fn(|axis| {
            if axis < dimensions { derivative(centre, cell, axis) } else { from_fn(|i| f64::from(i == axis)) }
        }))
    }

    /// On a cell's lower face, by the fourth-order differences that the viscous flux takes of the velocity.
    pub fn on_face(centre: &impl Fn(Cell) -> Vector, cell: Cell, normal: usize, dimensions: usize) -> Self {
        let sum = |value: &dyn Fn(Cell) -> Vector, cell: Cell, axis: usize, taps: [(i64, f64); 4], scale: f64| {
            taps.into_iter().fold([0.0; 3], |sum, (by, weight)| plus(sum, weight / scale, value(moved(cell, axis, by))))
        };
        // Any origin gives the same differences, and the cell's own loses the fewest digits.
        let origin = centre(cell);
        let position = |at: Cell| plus(centre(at), -1.0, origin);
        Self(from_fn(|axis| match axis {
            _ if axis >= dimensions => from_fn(|i| f64::from(i == axis)),
            _ if axis == normal => sum(&position, cell, axis, [(-2, 1.0), (-1, -27.0), (0, 27.0), (1, -1.0)], 24.0),
            _ => {
                let slope = |at: Cell| sum(&position, at, axis, [(-2, 1.0), (-1, -8.0), (1, 8.0), (2, -1.0)], 12.0);
                sum(&slope, cell, normal, [(-2, -1.0), (-1, 9.0), (0, 9.0), (1, -1.0)], 16.0)
            }
        }))
    }

    pub fn volume(&self) -> f64 {
        self.0[0].iter().zip(self.cofactor(0)).map(|(a, b)| a * b).sum()
    }

    /// The volume times the gradient of one index.
    pub fn cofactor(&self, axis: usize) -> Vector {
        cross(self.0[(axis + 1) % 3], self.0[(axis + 2) % 3])
    }
}

/// The area vector of an axis, in a form whose discrete divergence is zero, so that uniform flow stays uniform.
///
/// It reads no other cell along `axis`, and so exists in that axis's ghosts too.
pub(super) fn area(centre: &impl Fn(Cell) -> Vector, cell: Cell, axis: usize, dimensions: usize) -> Vector {
    match dimensions {
        1 => [1.0, 0.0, 0.0],
        2 => {
            let [x, y, _] = derivative(centre, cell, 1 - axis);
            if axis == 0 { [y, -x, 0.0] } else { [-y, x, 0.0] }
        }
        _ => {
            // Any origin gives the same vector, and the cell's own loses the fewest digits.
            let origin = centre(cell);
            let curl_term = |inner: usize, outer: usize| {
                derivative(&|at| cross(derivative(centre, at, inner), plus(centre(at), -1.0, origin)), cell, outer)
            };
            let (b, c) = ((axis + 1) % 3, (axis + 2) % 3);
            plus(curl_term(b, c), -1.0, curl_term(c, b)).map(|twice| 0.5 * twice)
        }
    }
}

/// A cell's lowest corner, by cubic interpolation along the first `axes` axes.
pub(super) fn corner(centre: &impl Fn(Cell) -> Vector, cell: Cell, axes: usize) -> Vector {
    let Some(axis) = axes.checked_sub(1) else { return centre(cell) };
    let taps = [(-2, -1.0), (-1, 9.0), (0, 9.0), (1, -1.0)].into_iter();
    taps.fold([0.0; 3], |sum, (by, weight)| plus(sum, weight / 16.0, corner(centre, moved(cell, axis, by), axis)))
}

/// The centres of a box of cells, looked up instead of computed again.
pub(super) struct Table {
    region: Region,
    centres: Vec<Vector>,
}

impl Table {
    /// `centres` has x running fastest.
    pub fn new(region: Region, centres: Vec<Vector>) -> Self {
        Self { region, centres }
    }

    pub fn of(region: Region, centre: impl Fn(Cell) -> Vector + Sync) -> Self {
        Self::new(region, (0..region.len()).into_par_iter().map(|index| centre(region.cell(index))).collect())
    }

    pub fn region(&self) -> Region {
        self.region
    }

    pub fn at(&self, cell: Cell) -> Vector {
        let Region { lower, upper } = self.region;
        self.centres[(0..3).rev().fold(0, |index, a| index * (upper[a] - lower[a]) + cell[a] - lower[a]) as usize]
    }
}
