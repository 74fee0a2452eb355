//! The terms of the balance of heat, each an energy per volume that a step brings.

use sim_core::{Expr, Field, Param, along, when};

use super::{Fractions, Scheme};

impl Scheme<'_> {
    /// `Σ L_a Δh_a`, given φ after the step.
    pub fn latent_heat(&self, next_phi: &Fractions, reference: f64) -> Expr {
        let released = (self.lost_entropy(next_phi) - self.lost_entropy(&self.phi)) * (self.theta.now + reference);
        when(!self.phi.weighs_like(next_phi), &[released], &[0.0.into()])[0]
    }

    /// `Σ S_a h_a`
    pub fn lost_entropy(&self, phi: &Fractions) -> Expr {
        let entropies: Vec<Expr> =
            self.alloy.phases.iter().map(|phase| phase.entropy.in_kernel(self.theta.now)).collect();
        Expr::dot(&phi.weights(), &entropies) / phi.weights().into_iter().sum::<Expr>()
    }

    /// `k ∇²T Δt`
    pub fn conducted_heat(&self, theta: Field, conductivity: f64) -> Expr {
        let neighbours = (0..self.grid.dimensions()).flat_map(|axis| [-1, 1].map(|cells| along(axis, cells)));
        let excess: Expr = neighbours.map(|offset| theta.at(0, offset) - theta.get(0)).sum();
        excess * (Param::DT.expr() * (conductivity / (self.spacing() * self.spacing())))
    }
}
