//! Parabolic free energies, and their mixtures.

use sim_core::Expr;

use super::Scheme;
use super::matrix::{multiply_add, symmetric};
use crate::phasefield::alloy::{Linear, Matrix, Phase};

/// The coefficients m, χ and e of a free energy, or a linear combination of such.
pub(super) struct Parabola {
    pub composition: Vec<Expr>,
    pub susceptibility: Matrix<Expr>,
    free_energy: Expr,
}

impl Parabola {
    /// A phase's coefficients at a temperature.
    pub fn at(phase: &Phase, theta: Expr) -> Self {
        Self::combining(&[(phase, 1.0)], |coefficient| theta * coefficient.slope + coefficient.at_reference)
    }

    /// How much a phase's coefficients change when the temperature does.
    pub fn change(phase: &Phase, theta_change: Expr) -> Self {
        Self::combining(&[(phase, 1.0)], |coefficient| theta_change * coefficient.slope)
    }

    /// The coefficients of a sum of phases, each with a constant factor, at a temperature.
    pub fn of_sum(terms: &[(&Phase, f64)], theta: Expr) -> Self {
        Self::combining(terms, |coefficient| theta * coefficient.slope + coefficient.at_reference)
    }

    fn combining(terms: &[(&Phase, f64)], evaluate: impl Fn(Linear) -> Expr) -> Self {
        let combined = |pick: &dyn Fn(&Phase) -> Linear| {
            evaluate(Linear {
                at_reference: terms.iter().map(|(phase, factor)| factor * pick(phase).at_reference).sum(),
                slope: terms.iter().map(|(phase, factor)| factor * pick(phase).slope).sum(),
            })
        };
        let size = terms[0].0.composition.len();
        Self {
            composition: (0..size).map(|i| combined(&|phase| phase.composition[i])).collect(),
            susceptibility: symmetric(size, |i, j| combined(&|phase| phase.susceptibility[i][j])),
            free_energy: combined(&|phase| phase.free_energy),
        }
    }

    /// The sum of each part times its weight.
    pub fn mixture(parts: &[Parabola], weights: &[Expr]) -> Self {
        let mixed = |pick: &dyn Fn(&Parabola) -> Expr| Expr::dot(weights, &parts.iter().map(pick).collect::<Vec<_>>());
        let size = parts[0].composition.len();
        Self {
            composition: (0..size).map(|i| mixed(&|part| part.composition[i])).collect(),
            susceptibility: symmetric(size, |i, j| mixed(&|part| part.susceptibility[i][j])),
            free_energy: mixed(&|part| part.free_energy),
        }
    }

    /// These coefficients with χ times a factor.
    pub fn with_susceptibility_times(self, factor: Expr) -> Self {
        let susceptibility = symmetric(self.composition.len(), |i, j| self.susceptibility[i][j] * factor);
        Self { susceptibility, ..self }
    }

    /// `c = m + χμ`
    pub fn concentration(&self, mu: &[Expr]) -> Vec<Expr> {
        multiply_add(&self.susceptibility, mu, &self.composition)
    }

    /// `ψ = e - μ·m - μ·χμ / 2`, by Horner's rule over the upper triangle.
    pub fn grand_potential(&self, mu: &[Expr]) -> Expr {
        (0..mu.len()).fold(self.free_energy, |potential, i| {
            let diagonal = self.composition[i] + (self.susceptibility[i][i] * 0.5) * mu[i];
            potential - mu[i] * (i + 1..mu.len()).fold(diagonal, |sum, j| sum + self.susceptibility[i][j] * mu[j])
        })
    }
}

/// The weights `φ²`, and their sum, by which the interpolation divides.
pub(super) fn weights(phi: &[Expr]) -> (Vec<Expr>, Expr) {
    let squares: Vec<Expr> = phi.iter().map(|phi| phi.square()).collect();
    let total = squares.iter().copied().sum();
    (squares, total)
}

impl Scheme<'_> {
    /// The concentrations in the cell.
    pub fn concentration(&self) -> Vec<Expr> {
        let (mixture, total) = self.weighted_mixture(&self.phi.all(), self.theta_in_cell());
        mixture.concentration(&self.mu.all()).into_iter().map(|weighted| weighted / total).collect()
    }

    /// The phases' coefficients times their weights, and the sum of the weights.
    pub(super) fn weighted_mixture(&self, phi: &[Expr], theta: Expr) -> (Parabola, Expr) {
        let (weights, total) = weights(phi);
        let phases: Vec<_> = self.alloy.phases.iter().map(|phase| Parabola::at(phase, theta)).collect();
        (Parabola::mixture(&phases, &weights), total)
    }
}
