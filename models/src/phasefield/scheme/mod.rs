//! The discrete equations of docs/phasefield-method.md, factored by hand.
//!
//! Three habits keep them fast. What depends only on the layer and the step is built from indices and parameters
//! alone, so that it is hoisted. Sums and differences of cells stand in for means and gradients, and the factors that
//! this leaves over are folded into constants. Guards skip whatever is zero in a bulk phase.

mod anisotropy;
mod candidates;
mod fractions;
mod grains;
mod heat;
mod matrix;
mod misorientation;
mod mu;
mod nucleation;
mod pair;
mod phi;
mod simplex;
mod stencil;
mod thermodynamics;

use sim_core::{Expr, Field, Grid, Param};

use super::alloy::Alloy;
pub(super) use fractions::Fractions;

/// The equations of one alloy on one grid.
pub(super) struct Scheme<'a> {
    pub alloy: &'a Alloy,
    pub grid: Grid,
    pub phi: Fractions,
    pub mu: Field,
    /// How many layers the window has moved.
    pub offset: Param,
    pub theta: Theta,
}

/// The temperature above the reference, as f64 expressions.
#[derive(Clone, Copy)]
pub(super) struct Theta {
    /// In the cell, at the start of the step.
    pub now: Expr,
    /// The same, but a ghost has the value of the cell that it stands for. So no solute drifts through a wall, and the
    /// ends of a periodic axis agree on their flux.
    pub with_ghosts: Expr,
    /// At the end of the step.
    pub next: Expr,
    /// Their difference.
    pub change: Expr,
    /// On the lower face along the last axis, where that has a closed form which linear coefficients may use.
    pub on_last_face: Option<Expr>,
}

impl Theta {
    /// Of values that are valid in ghosts too.
    pub fn between(now: Expr, next: Expr) -> Self {
        Self { now, with_ghosts: now, next, change: next - now, on_last_face: None }
    }
}

/// The cell's centre when the window has moved by `offset` layers.
pub(super) fn moving_position(grid: &Grid, offset: Param) -> Vec<Expr> {
    let mut position: Vec<Expr> = (0..grid.dimensions()).map(|axis| grid.coordinate(axis)).collect();
    position[grid.dimensions() - 1] += offset.expr() * grid.spacing()[0];
    position
}

impl Scheme<'_> {
    fn spacing(&self) -> f64 {
        self.grid.spacing()[0]
    }

    fn growth_axis(&self) -> usize {
        self.grid.dimensions() - 1
    }

    /// The cell's centre, which moves with the window.
    pub fn position(&self) -> Vec<Expr> {
        moving_position(&self.grid, self.offset)
    }
}

fn zeros(count: usize) -> Vec<Expr> {
    vec![0.0.into(); count]
}

/// Whether any of the values is not zero. NaN counts, so that no guard hides it.
fn any_nonzero(values: impl IntoIterator<Item = Expr>) -> Expr {
    !Expr::all(values.into_iter().map(|value| value.equals(0.0)))
}

/// Whether two lists hold the same numbers, none of them NaN.
fn all_equal(first: &[Expr], second: &[Expr]) -> Expr {
    Expr::all(first.iter().zip(second).map(|(&a, &b)| a.equals(b)))
}
