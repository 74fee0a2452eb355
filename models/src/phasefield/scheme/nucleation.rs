//! The thermodynamics of a new grain.

use sim_core::expr::Type;
use sim_core::{Expr, when};

use super::Scheme;
use super::matrix::eliminate;
use super::thermodynamics::Parabola;

/// The first estimate of a real alloy's undercooling is a tenth off at 6 K, and each of these about squares the error.
const REFINEMENTS: usize = 3;

impl Scheme<'_> {
    /// How far pure melt lies below its own liquidus for a solid. It is -∞ in any other cell.
    pub fn undercooling(&self, solid: usize) -> Expr {
        let (phases, melt, theta) = (&self.alloy.phases, self.alloy.melt(), self.theta.now);
        let mu: Vec<Expr> = self.mu.all().into_iter().map(|mu| mu.cast(Type::F64)).collect();
        let terms = [(&phases[melt], 1.0), (&phases[solid], -1.0)];
        let entropy = match self.alloy.is_real() {
            true => phases[solid].front_entropy.in_kernel(theta),
            false => -Parabola::slope(&terms).grand_potential(&mu),
        };
        let estimate = Parabola::of_sum(&terms, theta).grand_potential(&mu) / entropy;
        let estimate = (self.phi[melt].equals(1.0) & entropy.gt(0.0)).select(estimate, f64::NEG_INFINITY);
        if !self.alloy.is_real() {
            return estimate;
        }
        // A table's parabolas fit a melt only near its liquidus, so Newton's iteration goes there.
        let composition = Parabola::at(&phases[melt], theta).concentration(&mu);
        let refined = (0..REFINEMENTS).fold(estimate, |below, _| {
            let (liquidus, there) = (theta + below, Parabola::at(&phases[melt], theta + below));
            let excess: Vec<Expr> = composition.iter().zip(&there.composition).map(|(&c, &m)| c - m).collect();
            let force = Parabola::of_sum(&terms, liquidus).grand_potential(&eliminate(
                &there.susceptibility,
                1.0.into(),
                &excess,
            ));
            let entropy = phases[solid].front_entropy.in_kernel(liquidus);
            entropy.gt(0.0).select(below + force / entropy, below)
        });
        when(estimate.gt(0.0), &[refined], &[estimate])[0]
    }

    /// The μ at which the cell's concentrations are higher by `gain`.
    pub fn mu_with(&self, gain: &[Expr]) -> Vec<Expr> {
        let (mixture, total) = self.weighted_mixture(&self.phi.weights(), self.theta.now);
        let surplus: Vec<Expr> = gain.iter().map(|&gain| gain * total).collect();
        let changes = eliminate(&mixture.susceptibility, 1.0.into(), &surplus);
        self.mu.all().into_iter().zip(changes).map(|(mu, change)| mu + change).collect()
    }
}
