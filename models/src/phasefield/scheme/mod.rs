//! The discrete equations of docs/phasefield-method.md, factored by hand.
//!
//! Three habits keep them fast. What depends only on the layer and the step is built from indices and parameters
//! alone, so that it is hoisted. Sums and differences of cells stand in for means and gradients, and the factors that
//! this leaves over are folded into constants. Guards skip whatever is zero in a bulk phase.

mod anisotropy;
mod matrix;
mod mu;
mod phi;
mod simplex;
mod stencil;
mod thermodynamics;

use sim_core::{Expr, Field, Grid, Param};

use super::alloy::Alloy;

/// The equations of one alloy on one grid.
pub(super) struct Scheme<'a> {
    pub alloy: &'a Alloy,
    pub grid: Grid,
    pub phi: Field,
    pub mu: Field,
    /// How many layers the window has moved.
    pub offset: Param,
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
        let mut position: Vec<Expr> = (0..self.grid.dimensions()).map(|axis| self.grid.coordinate(axis)).collect();
        position[self.growth_axis()] += self.offset.expr() * self.spacing();
        position
    }

    /// θ at the start of the step, at a height that is given as if the window had not moved.
    fn theta(&self, height: Expr) -> Expr {
        let temperature = &self.alloy.temperature;
        let travelled = self.offset.expr() * self.spacing() - Param::TIME.expr() * temperature.velocity;
        height * temperature.gradient + (travelled * temperature.gradient + temperature.theta_at_origin)
    }

    fn theta_in_cell(&self) -> Expr {
        self.theta(self.grid.coordinate(self.growth_axis()))
    }

    fn theta_on_face(&self, axis: usize) -> Expr {
        if axis == self.growth_axis() { self.theta(self.grid.face_coordinate(axis)) } else { self.theta_in_cell() }
    }

    /// How much θ changes everywhere during the step.
    fn theta_change(&self) -> Expr {
        Param::DT.expr() * (-self.alloy.temperature.gradient * self.alloy.temperature.velocity)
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
