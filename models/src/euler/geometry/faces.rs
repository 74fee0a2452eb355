//! The metrics of a face, for gradients there, and functions of position on the faces of a side.

use sim_core::expr::Op;
use sim_core::{Expr, Field, Grid, Side, Vector, along};

use crate::euler::gas::unit_vector;

/// Of the current cell's lower face.
pub(in crate::euler) struct FaceMetrics {
    /// The gradient of each index.
    pub index_gradients: Vec<Vector>,
    /// On a uniform grid the fluxes are per area, and this is the unit normal.
    pub area: Vector,
}

impl FaceMetrics {
    pub(super) fn uniform(grid: &Grid, axis: usize) -> Self {
        let unit = |axis: usize| Vector::from(unit_vector(axis, grid.dimensions()));
        let index_gradients = (0..grid.dimensions()).map(|b| unit(b) * (1.0 / grid.spacing()[b])).collect();
        Self { index_gradients, area: unit(axis) }
    }

    /// `field` holds the gradients of the indices, and last the volume that they span.
    pub(super) fn stored(field: Field, axis: usize, dimensions: usize) -> Self {
        let values = field.all();
        let index_gradients: Vec<_> = values.chunks(dimensions).take(dimensions).map(Vector::of).collect();
        Self { area: &index_gradients[axis] * values[dimensions * dimensions], index_gradients }
    }

    pub fn is_uniform(&self) -> bool {
        self.area[0].as_constant().is_some()
    }

    /// The gradient of a quantity that has these derivatives by the indices.
    pub fn gradient(&self, slopes: &[Expr]) -> Vector {
        let parts = self.index_gradients.iter().zip(slopes).map(|(gradient, &slope)| gradient * slope);
        parts.reduce(|sum, part| sum + part).expect("there is an axis")
    }
}

/// Moves functions of the current cell's position onto a side of the grid.
#[derive(Clone, Copy)]
pub(in crate::euler) struct OnSide {
    pub(super) axis: usize,
    pub(super) side: Side,
    /// The index of the cell whose lower face is on the side.
    pub(super) face: f64,
}

impl OnSide {
    /// The offset from that cell to the ghost which touches the side.
    pub fn beyond_face(self) -> i32 {
        self.side.outward().min(0)
    }

    /// The value on the face. `beyond` is the offset along the axis from the current cell to the ghost that touches it.
    pub fn value(self, value: Expr, beyond: i32) -> Expr {
        // Such a function reads no field but the centres of a grid file.
        value.with_index(self.axis, self.face - 0.5).substitute(|node| {
            let at = |cells: i32| node.shifted(along(self.axis, cells));
            matches!(node.op(), Op::Load { .. }).then(|| (at(beyond) + at(beyond - self.side.outward())) * 0.5)
        })
    }

    /// Whether the current cell's lower face is on the side, at a place where the ghost beyond sees `mask` hold.
    pub fn has_face(self, mask: Expr) -> Expr {
        let mask = mask.with_index(self.axis, self.face - 0.5).shifted(along(self.axis, self.beyond_face()));
        Expr::index(self.axis).equals(self.face) & mask
    }
}
