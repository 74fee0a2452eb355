//! Sums and differences of neighbouring cells.

use std::array::from_fn;

use sim_core::{Expr, Offset, along};

/// A quantity in the cell at an offset from the current one.
pub(super) type Around<'a> = &'a dyn Fn(Offset) -> Expr;

/// A quantity that every cell computes alike.
pub(super) fn around(value: Expr) -> impl Fn(Offset) -> Expr {
    move |offset| value.shifted(offset)
}

/// The same quantity, seen from the cell that lies some `cells` along an axis.
pub(super) fn moved(value: Around, axis: usize, cells: i32) -> impl Fn(Offset) -> Expr {
    move |offset| value(from_fn(|other| offset[other] + along(axis, cells)[other]))
}

/// The lower face of the current cell, along one axis.
#[derive(Clone, Copy)]
pub(super) struct Face {
    pub axis: usize,
    pub dimensions: usize,
}

impl Face {
    /// Some values in the cell below the face.
    pub fn below(self, values: &[Expr]) -> Vec<Expr> {
        Expr::all_shifted(values, along(self.axis, -1))
    }

    /// Twice their values on the face.
    pub fn sum(self, values: &[Expr]) -> Vec<Expr> {
        self.below(values).into_iter().zip(values).map(|(below, &above)| below + above).collect()
    }

    /// Their gradients along the normal, times the spacing.
    pub fn jump(self, values: &[Expr]) -> Vec<Expr> {
        self.below(values).into_iter().zip(values).map(|(below, &above)| above - below).collect()
    }

    /// A gradient, times four spacings.
    pub fn gradient(self, value: Around) -> Vec<Expr> {
        let below = moved(value, self.axis, -1);
        let component = |axis: usize| match axis == self.axis {
            true => (value([0; 3]) - below([0; 3])) * 4.0,
            false => central_difference(&below, axis) + central_difference(value, axis),
        };
        (0..self.dimensions).map(component).collect()
    }

    /// Whether a phase has an interface in the cells that its gradient is taken from.
    pub fn is_near_interface(self, phi: Around) -> Expr {
        let in_plane = |phi: Around| {
            let sums = opposite_sums(phi, self.dimensions).into_iter().enumerate();
            sums.filter(|&(axis, _)| axis != self.axis).fold(phi([0; 3]), |total, (_, sum)| total + sum)
        };
        is_mixed(in_plane(&moved(phi, self.axis, -1)) + in_plane(phi), 4 * self.dimensions - 2)
    }
}

fn central_difference(value: Around, axis: usize) -> Expr {
    value(along(axis, 1)) - value(along(axis, -1))
}

/// A gradient at the centre of the cell, times two spacings.
pub(super) fn central_differences(value: Around, dimensions: usize) -> Vec<Expr> {
    (0..dimensions).map(|axis| central_difference(value, axis)).collect()
}

/// For each axis, the sum of a quantity in the two neighbours along it.
pub(super) fn opposite_sums(value: Around, dimensions: usize) -> Vec<Expr> {
    (0..dimensions).map(|axis| value(along(axis, 1)) + value(along(axis, -1))).collect()
}

/// Whether fractions that add up to `sum` in so many cells are not all 0, and not all 1. NaN counts.
pub(super) fn is_mixed(sum: Expr, cells: usize) -> Expr {
    !(sum.equals(0.0) | sum.equals(cells as f64))
}
