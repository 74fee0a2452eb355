//! The step of the phase fractions.
//!
//! The projection ignores whatever all phases have in common, so the forces here are right only up to such a term.

use sim_core::random::{philox_in_kernel, uniform_in_kernel};
use sim_core::{Expr, Param, Stage, when};

use super::pair::Forces;
use super::stencil::{Face, around, opposite_sums};
use super::thermodynamics::Parabola;
use super::{Scheme, all_equal, simplex, zeros};
use crate::phasefield::alloy::Interface;

/// η_τ, which keeps τ defined in a bulk phase.
pub(super) const LEAST_PAIR_WEIGHT: f64 = 1e-4;

impl Scheme<'_> {
    /// φ after the step.
    pub fn next_phi(&self) -> Vec<Expr> {
        let (phi, dimensions) = (&self.phi, self.grid.dimensions());
        let faces: Vec<_> = (0..dimensions).filter_map(|axis| self.phi_flux(Face { axis, dimensions })).collect();
        let isotropic = self.isotropic_forces();
        let direct =
            (0..phi.len()).map(|a| faces.iter().fold(isotropic[a], |sum, face| sum + face.difference(a))).collect();

        let (mobility, proportional) = self.mobility_and_driving_force(self.relaxation(phi));
        let mut forces = Forces { direct, proportional };
        self.add_pairs(|interface| interface.anisotropy != 0.0, &mut forces);
        self.add_triple_penalty(phi, &mut forces);
        for (phase, force) in forces.proportional.iter_mut().enumerate() {
            *force += (1.0 - phi[phase]) * self.noise(phase);
        }
        let moved: Vec<Expr> =
            (0..phi.len()).map(|a| phi[a] + mobility * (forces.direct[a] + phi[a] * forces.proportional[a])).collect();
        self.unless_at_rest(simplex::project(&moved), &faces)
    }

    fn add_pairs(&self, picks: fn(&&Interface) -> bool, forces: &mut Forces) {
        for interface in self.alloy.interfaces.iter().filter(picks) {
            let [first, second] = interface.between.map(|phase| around(self.phi[phase]));
            self.pair(interface).add_forces([&first, &second], interface.between, forces);
        }
    }

    /// What the isotropic pairs add to each force. As a stage, it can be stored like the fluxes of the others.
    fn isotropic_forces(&self) -> Vec<Expr> {
        let mut forces = Forces { direct: zeros(self.phi.len()), proportional: zeros(self.phi.len()) };
        self.add_pairs(|interface| interface.anisotropy == 0.0, &mut forces);
        let totals: Vec<Expr> =
            (0..self.phi.len()).map(|a| forces.direct[a] + self.phi[a] * forces.proportional[a]).collect();
        Stage::on_cells(&totals).all_at([0; 3])
    }

    /// `Δt / (τ ε)` from the two sums of [`Self::relaxation`], and each phase's driving force over its φ.
    pub(super) fn mobility_and_driving_force(&self, (pair_weight, relative_tau): (Expr, Expr)) -> (Expr, Vec<Expr>) {
        // A lone phase has no driving force.
        let squares = if self.phi.len() == 1 { vec![1.0.into()] } else { self.phi.weights() };
        let total: Expr = squares.iter().copied().sum();
        // One reciprocal serves both divisions.
        let inverse = (total * relative_tau).recip_in_range();
        let mobility =
            (inverse * total) * (pair_weight * (Param::DT.expr() * (1.0 / (self.slowest_tau() * self.alloy.epsilon))));
        (mobility, self.driving_force(&squares, inverse * relative_tau))
    }

    /// `next`, behind the guards that skip it in a bulk phase.
    fn unless_at_rest(&self, next: Vec<Expr>, faces: &[Stage]) -> Vec<Expr> {
        let (phi, dimensions) = (self.phi.to_vec(), self.grid.dimensions());
        let is_pure = all_equal(&self.phi.weights(), &phi);
        let around_cell: Vec<Expr> =
            phi.iter().map(|&phi| opposite_sums(&around(phi), dimensions).into_iter().sum()).collect();
        let neighbours = 2.0 * dimensions as f64;
        let is_settled = is_pure & Expr::dot(&phi, &around_cell).equals(neighbours);
        if !faces.is_empty() {
            let uneven_faces: Expr = faces.iter().map(|face| face.get(phi.len()) + face.upper(phi.len())).sum();
            return when(!(is_settled & uneven_faces.equals(0.0)), &next, &phi);
        }
        // A phase that is 1 leaves the others no weight, so ahead of the front the solids need not even be loaded.
        let melt = self.alloy.melt();
        let is_in_melt = phi[melt].equals(1.0) & around_cell[melt].equals(neighbours);
        let pure_melt: Vec<Expr> = (0..phi.len()).map(|phase| f64::from(phase == melt).into()).collect();
        when(!is_in_melt, &when(!is_settled, &next, &phi), &pure_melt)
    }

    /// `ε P / Δx` of the anisotropic pairs for each phase, if there are any. There follows 0 where all have no `q`, and
    /// else 1: a rotated crystal turns even a gradient along the face into a flux through it.
    fn phi_flux(&self, face: Face) -> Option<Stage> {
        let (mut flux, mut watched) = (zeros(self.phi.len()), Vec::new());
        for interface in self.alloy.interfaces.iter().filter(|interface| interface.anisotropy != 0.0) {
            let [first, second] = interface.between.map(|phase| around(self.phi[phase]));
            let parts = self.pair(interface).flux(face, [&first, &second]);
            interface.between.into_iter().zip(parts).for_each(|(phase, part)| flux[phase] += part);
            // Either phase tells that there is no `q`. The later is mostly the melt, which then tells for all pairs.
            watched.extend(Some(interface.between[1]).filter(|phase| !watched.contains(phase)));
        }
        flux.push(1.0.into());
        let is_uneven = Expr::any(watched.iter().map(|&phase| face.is_near_interface(&around(self.phi[phase]))));
        (!watched.is_empty()).then(|| Stage::on_faces(face.axis, &when(is_uneven, &flux, &zeros(flux.len()))))
    }

    fn slowest_tau(&self) -> Expr {
        let taus = self.alloy.interfaces.iter().map(|interface| interface.tau_in_kernel(self.theta.now));
        taus.reduce(Expr::max).expect("an alloy has two phases")
    }

    /// A pair's τ in units of the greatest, before any factor A².
    pub(super) fn relative_tau(&self, interface: &Interface) -> Expr {
        let (tau, slowest) = (interface.tau_in_kernel(self.theta.now), self.slowest_tau());
        if tau == slowest { 1.0.into() } else { tau / slowest }
    }

    /// The denominator of τ, and its numerator in units of the greatest τ.
    fn relaxation(&self, phi: &[Expr]) -> (Expr, Expr) {
        let (mut weight, mut weighted) = (Expr::from(LEAST_PAIR_WEIGHT), Expr::from(LEAST_PAIR_WEIGHT));
        let relative_tau = |interface: &Interface| {
            let [first, second] = interface.between.map(|phase| around(phi[phase]));
            self.relative_tau(interface) * self.pair(interface).drag([&first, &second])
        };
        for a in 0..self.alloy.melt() {
            let later = self.alloy.interfaces.iter().filter(|interface| interface.between[0] == a);
            weight += phi[a] * sum_from_last(&phi[a + 1..]);
            weighted += phi[a] * later.map(|pair| phi[pair.between[1]] * relative_tau(pair)).sum::<Expr>();
        }
        (weight, weighted)
    }

    /// `-∂ψ/∂φ_a`, divided by `φ_a`.
    fn driving_force(&self, squares: &[Expr], inverse_total: Expr) -> Vec<Expr> {
        let (phases, theta) = (&self.alloy.phases, self.theta.now);
        let last = &phases[phases.len() - 1];
        let doubled_excess: Vec<Expr> = phases
            .iter()
            .map(|phase| Parabola::of_sum(&[(phase, 2.0), (last, -2.0)], theta).grand_potential(&self.mu.all()))
            .collect();
        let mean = Expr::dot(squares, &doubled_excess) * inverse_total;
        doubled_excess.iter().map(|&excess| (mean - excess) * inverse_total).collect()
    }

    /// The pairs without a phase are all pairs, which is common to all phases, less those with it.
    pub(super) fn add_triple_penalty(&self, phi: &[Expr], forces: &mut Forces) {
        if phi.len() > 2 {
            for (force, &own) in forces.proportional.iter_mut().zip(phi) {
                *force += (sum_from_last(phi) - own) * (self.alloy.triple_penalty / self.alloy.epsilon);
            }
        }
    }

    /// A phase's random force, divided by `φ (1 - φ)`.
    pub(super) fn noise(&self, phase: usize) -> Expr {
        // A uniform number between -1 and 1 has the variance 1/3.
        let white = 3.0 * self.alloy.white_noise.powi(2) / self.grid.cell_volume();
        let amplitude = match white {
            0.0 => self.alloy.noise.into(),
            _ => (white / Param::DT.expr() + self.alloy.noise.powi(2)).sqrt(),
        };
        let mut counter = [0.0.into(), 0.0.into(), 0.0.into(), Param::STEP.expr()];
        (0..self.grid.dimensions()).for_each(|axis| counter[axis] = Expr::index(axis));
        counter[self.growth_axis()] += self.offset;
        let word = philox_in_kernel(counter, [self.alloy.seed, phase as u32 / 4])[phase % 4];
        (uniform_in_kernel(word) - 0.5) * (2.0 * amplitude)
    }
}

/// In this order the sums of all the tails of one list share their terms.
fn sum_from_last(values: &[Expr]) -> Expr {
    values.iter().rev().copied().sum()
}
