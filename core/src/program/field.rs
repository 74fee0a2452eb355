//! Handles to the arrays of a program.

use crate::expr::Op;
use crate::{Expr, Offset, Precision};

/// Several values in every cell, all at its centre (an Arakawa-A arrangement), kept between kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub(crate) index: usize,
    /// The index of the field whose twin this is, or its own.
    pub(crate) family: usize,
    pub(crate) components: usize,
    pub(crate) precision: Precision,
}

impl Field {
    /// The number of values in each cell.
    pub fn components(self) -> usize {
        self.components
    }

    /// One component in the cell `offset` away.
    ///
    /// # Panics
    ///
    /// If the field has no such component.
    pub fn at(self, component: usize, offset: Offset) -> Expr {
        assert!(component < self.components, "a field of {} components has no component {component}", self.components);
        Expr::exact(Op::Load { field: self, component, offset }, self.precision.into(), &[])
    }

    /// One component in the current cell.
    ///
    /// # Panics
    ///
    /// If the field has no such component.
    pub fn get(self, component: usize) -> Expr {
        self.at(component, [0; 3])
    }

    /// Every component in the cell `offset` away.
    pub fn all_at(self, offset: Offset) -> Vec<Expr> {
        (0..self.components).map(|component| self.at(component, offset)).collect()
    }

    /// Every component in the current cell.
    pub fn all(self) -> Vec<Expr> {
        self.all_at([0; 3])
    }
}
