//! The phases of a cell, as solute and heat see them.

use std::ops::Deref;

use sim_core::{Expr, Field, Offset};

use super::all_equal;

/// The φ of each phase in the current cell. That of a phase with grains is their sum.
#[derive(Clone)]
pub(in crate::phasefield) struct Fractions {
    values: Vec<Expr>,
    /// Each phase's `Σφ²` over its grains, if it has any.
    squares: Option<Vec<Expr>>,
}

impl Fractions {
    /// Of a field with one component for each phase.
    pub fn of(field: Field) -> Self {
        Self { values: field.all(), squares: None }
    }

    pub fn with_squares(values: Vec<Expr>, squares: Vec<Expr>) -> Self {
        Self { values, squares: Some(squares) }
    }

    pub fn at(&self, phase: usize, offset: Offset) -> Expr {
        self.values[phase].shifted(offset)
    }

    /// The weights `φ²` by which the phases mix, before the division by their sum.
    pub fn weights(&self) -> Vec<Expr> {
        self.squares.clone().unwrap_or_else(|| self.values.iter().map(|phi| phi.square()).collect())
    }

    /// Whether the weights are the same in both.
    pub fn weighs_like(&self, other: &Self) -> Expr {
        let [own, other] = [self, other].map(|phases| phases.squares.as_ref().unwrap_or(&phases.values));
        all_equal(own, other)
    }
}

impl Deref for Fractions {
    type Target = [Expr];

    fn deref(&self) -> &[Expr] {
        &self.values
    }
}
