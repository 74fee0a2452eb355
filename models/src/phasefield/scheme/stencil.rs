//! Sums and differences of neighbouring cells.

use sim_core::{Expr, Field, along};

/// The lower face of the current cell, along one axis.
#[derive(Clone, Copy)]
pub(super) struct Face {
    pub axis: usize,
    pub dimensions: usize,
}

impl Face {
    /// A field in the cell below the face.
    pub fn below(self, field: Field) -> Vec<Expr> {
        field.all_at(along(self.axis, -1))
    }

    /// Twice the field's value on the face.
    pub fn sum(self, field: Field) -> Vec<Expr> {
        self.below(field).into_iter().zip(field.all()).map(|(below, above)| below + above).collect()
    }

    /// The field's gradient along the normal, times the spacing.
    pub fn jump(self, field: Field) -> Vec<Expr> {
        self.below(field).into_iter().zip(field.all()).map(|(below, above)| above - below).collect()
    }

    /// One component's gradient, times four spacings.
    pub fn gradient(self, field: Field, component: usize) -> Vec<Expr> {
        let central = central_differences(field, component, self.dimensions).into_iter().enumerate();
        central
            .map(|(axis, above)| match axis == self.axis {
                true => self.jump(field)[component] * 4.0,
                false => above.shifted(along(self.axis, -1)) + above,
            })
            .collect()
    }
}

/// One component's gradient at the centre of the cell, times two spacings.
pub(super) fn central_differences(field: Field, component: usize, dimensions: usize) -> Vec<Expr> {
    (0..dimensions).map(|axis| field.at(component, along(axis, 1)) - field.at(component, along(axis, -1))).collect()
}
