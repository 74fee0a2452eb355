//! The step of the chemical potentials, which conserves solute to rounding.

use std::f64::consts::PI;

use sim_core::expr::Type;
use sim_core::{Expr, Param, Stage, Vector, when};

use super::matrix::{Solver, eliminate, inverse, multiply_add, solve};
use super::stencil::{Face, around, is_mixed, opposite_sums};
use super::thermodynamics::Parabola;
use super::{Fractions, Scheme, all_equal, zeros};
use crate::phasefield::alloy::Phase;

/// η_n, which keeps the normals of the anti-trapping current defined.
const LEAST_SQUARED_GRADIENT: f64 = 1e-12;

impl Scheme<'_> {
    /// μ after the step but for the anti-trapping current, given φ after the step.
    pub fn diffused_mu(&self, next_phi: &Fractions) -> Vec<Expr> {
        let gain = self.gain(|face| self.diffusion(face));

        // After the projection, a phase that is 1 leaves the others no weight.
        let is_only: Vec<Expr> = next_phi.iter().map(|phi| phi.equals(1.0)).collect();
        let is_bulk = all_equal(&self.phi, next_phi) & Expr::any(is_only.clone());
        let phases = &self.alloy.phases;
        let in_bulk = (1..phases.len()).fold(self.next_mu_in_bulk(&phases[0], &gain), |otherwise, phase| {
            when(is_only[phase], &self.next_mu_in_bulk(&phases[phase], &gain), &otherwise)
        });
        when(!is_bulk, &self.next_mu_in_mixture(next_phi, &gain), &in_bulk)
    }

    /// The `diffused` μ with the anti-trapping current added. c is linear in μ, so that takes one more solve.
    pub fn next_mu(&self, next_phi: &Fractions, diffused: &[Expr]) -> Vec<Expr> {
        let (after, total) = self.weighted_mixture(&next_phi.weights(), self.theta.next);
        let gain: Vec<Expr> =
            self.gain(|face| self.reversed_anti_trapping(face, next_phi)).iter().map(|&gain| gain * total).collect();
        let change = self.solver()(&after.susceptibility, 1.0.into(), &gain);
        when(self.is_at_front(), &(Vector::of(diffused) + change), diffused)
    }

    /// Whether the melt has an interface in the cell or at one of its faces.
    fn is_at_front(&self) -> Expr {
        let (melt, dimensions) = (self.phi[self.alloy.melt()], self.grid.dimensions());
        is_mixed(opposite_sums(&around(melt), dimensions).into_iter().sum::<Expr>() + melt, 2 * dimensions + 1)
    }

    /// What a cell gains, if `flux` is what enters the cell below a face from the one above it, as a concentration.
    fn gain(&self, flux: impl Fn(Face) -> Vec<Expr>) -> Vec<Expr> {
        let dimensions = self.grid.dimensions();
        let faces: Vec<_> =
            (0..dimensions).map(|axis| Stage::on_faces(axis, &flux(Face { axis, dimensions }))).collect();
        (0..self.mu.components()).map(|i| faces.iter().map(|face| face.difference(i)).sum()).collect()
    }

    /// Solves `c(after) = c(before) + gain`, multiplied through by both sums of weights to save their divisions.
    fn next_mu_in_mixture(&self, next_phi: &Fractions, gain: &[Expr]) -> Vec<Expr> {
        let (mu, solve) = (self.mu.all(), self.solver());
        let (before, total_before) = self.weighted_mixture(&self.phi.weights(), self.theta.now);
        let (after, total_after) = self.weighted_mixture(&next_phi.weights(), self.theta.next);
        let (held, held_after) = (before.concentration(&mu), after.concentration(&mu));
        let surplus: Vec<Expr> = (0..mu.len())
            .map(|i| total_after * (held[i] + total_before * gain[i]) - total_before * held_after[i])
            .collect();
        mu.iter().zip(solve(&after.susceptibility, total_before, &surplus)).map(|(&mu, change)| mu + change).collect()
    }

    /// The same where one phase fills the cell before and after. The inverse then depends only on the layer.
    fn next_mu_in_bulk(&self, phase: &Phase, gain: &[Expr]) -> Vec<Expr> {
        let mu = self.mu.all();
        let released = Parabola::fall(phase, &self.theta).concentration(&mu);
        let surplus: Vec<Expr> = gain.iter().zip(released).map(|(&gain, released)| gain + released).collect();
        let after = Parabola::at(phase, self.theta.next);
        multiply_add(&inverse(&after.susceptibility, self.solver()), &surplus, &mu)
    }

    fn solver(&self) -> Solver {
        if self.alloy.is_real() && self.mu.get(0).ty() == Type::F32 { eliminate } else { solve }
    }

    /// `M ∂μ Δt / Δx`, and in a real alloy the drift that makes this Fick's flux.
    fn diffusion(&self, face: Face) -> Vec<Expr> {
        let mobility = |phase: &Phase| self.on_face(&[(phase, 1.0)], face).with_susceptibility_times(self.rate(phase));
        let mobilities: Vec<_> = self.alloy.phases.iter().map(mobility).collect();
        let mobility = Parabola::mixture(&mobilities, &face.sum(&self.phi)).susceptibility;
        let drift = self.alloy.is_real().then(|| self.drift(face)).flatten();
        multiply_add(&mobility, &face.jump(&self.mu.all()), &drift.unwrap_or_else(|| zeros(self.mu.components())))
    }

    /// `Σ φ_a D_a ∂c_a Δt / Δx` at a fixed μ, if the temperature differs across the face. With the mean χ and the mean
    /// μ, this and `M ∂μ` add up to the difference of the two cells' c_a exactly.
    fn drift(&self, face: Face) -> Option<Vec<Expr>> {
        let rise = |phase: &Phase| {
            let rise = Parabola::mixture(&self.beside(&[(phase, 1.0)], face)?, &[-self.rate(phase), self.rate(phase)]);
            Some(rise.with_susceptibility_times(0.5.into()))
        };
        let rises: Vec<_> = self.alloy.phases.iter().map(rise).collect::<Option<_>>()?;
        Some(Parabola::mixture(&rises, &face.sum(&self.phi)).concentration(&face.sum(&self.mu.all())))
    }

    /// `D Δt / Δx²`, halved since φ on a face is a sum.
    fn rate(&self, phase: &Phase) -> Expr {
        Param::DT.expr() * (0.5 * phase.diffusivity / (self.spacing() * self.spacing()))
    }

    /// `-J Δt / Δx`. The current is of degree zero in φ and in its gradients, so their scales cancel.
    ///
    /// Choudhury & Nestler, Phys. Rev. E 85 (2012) 021602.
    fn reversed_anti_trapping(&self, face: Face, next_phi: &Fractions) -> Vec<Expr> {
        let (phases, melt) = (&self.alloy.phases, self.alloy.melt());
        let (sums, next_sums, nothing) = (face.sum(&self.phi), face.sum(next_phi), zeros(self.mu.components()));
        let squared_length =
            |gradient: &[Expr]| gradient.iter().fold(Expr::from(16.0 * LEAST_SQUARED_GRADIENT), |sum, &g| sum + g * g);
        let melt_gradient = face.gradient(&around(self.phi[melt]));
        let melt_length = squared_length(&melt_gradient);
        let (under_root, divisor) = (sums[melt] * melt_length, Expr::dot(&sums, &sums) * melt_length);
        let strength = PI * self.alloy.epsilon / (8.0 * self.spacing());

        let mut current = nothing.clone();
        for solid in 0..melt {
            let gradient = face.gradient(&around(self.phi[solid]));
            let growth = (next_sums[solid] - sums[solid]) * sums[melt];
            let alignment = Expr::dot(&gradient, &melt_gradient) * gradient[face.axis];
            // The divisor lies between 1e-23 and 1e4.
            let inverse = (squared_length(&gradient) * divisor).recip_in_range();
            // With this in the guard's condition, the melt's gradient is computed once for all solids.
            let radicand = sums[solid].mul_add(under_root, Expr::LEAST_IN_RANGE);
            let amount = radicand.sqrt_in_range() * (growth * (alignment * inverse));
            let gap = self.on_face(&[(&phases[solid], strength), (&phases[melt], -strength)], face);
            let gap = gap.with_susceptibility_times(0.5.into()).concentration(&face.sum(&self.mu.all()));
            let with_this: Vec<Expr> = current.iter().zip(gap).map(|(&sum, gap)| sum + amount * gap).collect();
            current = if melt == 1 { with_this } else { when(radicand.gt(Expr::LEAST_IN_RANGE), &with_this, &current) };
        }
        when(sums[melt].gt(0.0) & sums[melt].lt(2.0), &current, &nothing)
    }
}
