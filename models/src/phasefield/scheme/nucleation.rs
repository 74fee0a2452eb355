//! The thermodynamics of a new grain.

use sim_core::Expr;

use super::Scheme;
use super::matrix::eliminate;
use super::thermodynamics::Parabola;

impl Scheme<'_> {
    /// How far pure melt lies below its own liquidus for a solid. It is -∞ in any other cell.
    pub fn undercooling(&self, solid: usize) -> Expr {
        let (phases, melt, mu) = (&self.alloy.phases, self.alloy.melt(), self.mu.all());
        let terms = [(&phases[melt], 1.0), (&phases[solid], -1.0)];
        let driving_force = Parabola::of_sum(&terms, self.theta.now).grand_potential(&mu);
        // The tables of a run at one temperature have no slope.
        let entropy = match self.alloy.is_real() {
            true => phases[solid].entropy.in_kernel(self.theta.now),
            false => -Parabola::slope(&terms).grand_potential(&mu),
        };
        (self.phi[melt].equals(1.0) & entropy.gt(0.0)).select(driving_force / entropy, f64::NEG_INFINITY)
    }

    /// The μ at which the cell's concentrations are higher by `gain`.
    pub fn mu_with(&self, gain: &[Expr]) -> Vec<Expr> {
        let (mixture, total) = self.weighted_mixture(&self.phi.weights(), self.theta.now);
        let surplus: Vec<Expr> = gain.iter().map(|&gain| gain * total).collect();
        let changes = eliminate(&mixture.susceptibility, 1.0.into(), &surplus);
        self.mu.all().into_iter().zip(changes).map(|(mu, change)| mu + change).collect()
    }
}
