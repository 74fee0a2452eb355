//! The step of the phase fractions.
//!
//! The projection ignores whatever all phases have in common, so the forces here are right only up to such a term.

use std::f64::consts::PI;

use sim_core::random::{philox_in_kernel, uniform_in_kernel};
use sim_core::{Expr, Param, Stage, along, when};

use super::anisotropy::PairGradient;
use super::stencil::{Face, central_differences};
use super::thermodynamics::{Parabola, weights};
use super::{Scheme, all_equal, any_nonzero, simplex, zeros};
use crate::phasefield::alloy::Interface;
use crate::phasefield::dense::Matrix;

/// η_τ, which keeps τ defined in a bulk phase.
const LEAST_PAIR_WEIGHT: f64 = 1e-4;

/// The force on each phase, as `direct + φ · proportional`.
struct Forces {
    direct: Vec<Expr>,
    proportional: Vec<Expr>,
}

impl Scheme<'_> {
    /// φ after the step.
    pub fn next_phi(&self) -> Vec<Expr> {
        let (phi, dimensions) = (self.phi.all(), self.grid.dimensions());
        let faces: Vec<_> = (0..dimensions).map(|axis| self.phi_flux(Face { axis, dimensions })).collect();
        let divergence = (0..phi.len()).map(|phase| faces.iter().map(|face| face.difference(phase)).sum()).collect();

        let (squares, total) = weights(&phi);
        let (pair_weight, relative_tau) = self.relaxation(&phi);
        // One reciprocal serves both divisions.
        let inverse = (total * relative_tau).recip_in_range();
        let mobility =
            (inverse * total) * (pair_weight * (Param::DT.expr() * (1.0 / (self.slowest_tau() * self.alloy.epsilon))));

        let mut forces =
            Forces { direct: divergence, proportional: self.driving_force(&squares, inverse * relative_tau) };
        self.add_interface_forces(&mut forces);
        self.add_triple_penalty(&mut forces);
        self.add_noise(&mut forces);
        let moved: Vec<Expr> =
            (0..phi.len()).map(|a| phi[a] + mobility * (forces.direct[a] + phi[a] * forces.proportional[a])).collect();
        self.unless_at_rest(simplex::project(&moved), &faces)
    }

    /// `next`, behind the guards that skip it in a bulk phase.
    fn unless_at_rest(&self, next: Vec<Expr>, faces: &[Stage]) -> Vec<Expr> {
        let (phi, dimensions) = (self.phi.all(), self.grid.dimensions());
        let is_pure = all_equal(&weights(&phi).0, &phi);
        if !self.is_isotropic() {
            let uneven_faces: Expr = faces.iter().map(|face| face.get(phi.len()) + face.upper(phi.len())).sum();
            return when(!(is_pure & uneven_faces.equals(0.0)), &next, &phi);
        }
        let neighbours = (0..dimensions).flat_map(|axis| [-1, 1].map(|cells| self.phi.all_at(along(axis, cells))));
        let (neighbours, melt): (Vec<_>, _) = (neighbours.collect(), self.alloy.melt());
        let is_settled = is_pure & Expr::all(neighbours.iter().map(|neighbour| all_equal(neighbour, &phi)));
        // A phase that is 1 leaves the others no weight, so ahead of the front the solids need not even be loaded.
        let is_in_melt = Expr::all(neighbours.iter().chain([&phi]).map(|cell| cell[melt].equals(1.0)));
        let pure_melt: Vec<Expr> = (0..phi.len()).map(|phase| f64::from(phase == melt).into()).collect();
        when(!is_in_melt, &when(!is_settled, &next, &phi), &pure_melt)
    }

    fn is_isotropic(&self) -> bool {
        self.alloy.interfaces.iter().all(|interface| interface.anisotropy == 0.0)
    }

    /// Whether φ varies across a face or along it. A rotated crystal turns either into a flux through it.
    fn varies_at(&self, face: Face) -> Expr {
        let gradients = (0..self.phi.components()).map(|phase| face.gradient(self.phi, phase));
        let along_face = gradients.flat_map(|all| all.into_iter().enumerate().filter(|&(axis, _)| axis != face.axis));
        !all_equal(&face.below(self.phi), &self.phi.all()) | any_nonzero(along_face.map(|(_, gradient)| gradient))
    }

    /// `ε P / Δx` for each phase. With anisotropy there follows 1 if φ varies at the face, or else 0.
    fn phi_flux(&self, face: Face) -> Stage {
        let (below, above, sums) = (face.below(self.phi), self.phi.all(), face.sum(self.phi));
        let mut flux = zeros(sums.len());
        for interface in &self.alloy.interfaces {
            let [a, b] = interface.between;
            let normal_part = if interface.anisotropy == 0.0 {
                (below[a] * above[b] - below[b] * above[a]) * self.stiffness(interface)
            } else {
                let gradients = [a, b].map(|phase| face.gradient(self.phi, phase));
                let mut normal = zeros(face.dimensions);
                normal[face.axis] = (self.stiffness(interface) / 8.0).into();
                let q = PairGradient::new([sums[a], sums[b]], [&gradients[0], &gradients[1]], 8.0 * self.spacing());
                q.response(interface, &[&normal], false)[0]
            };
            flux[a] -= sums[b] * normal_part;
            flux[b] += sums[a] * normal_part;
        }
        // An isotropic flux costs little more than asking whether it is zero.
        if !self.is_isotropic() {
            flux.push(1.0.into());
            flux = when(self.varies_at(face), &flux, &zeros(flux.len()));
        }
        Stage::on_faces(face.axis, &flux)
    }

    /// `ε γ / Δx²`
    fn stiffness(&self, interface: &Interface) -> f64 {
        self.alloy.epsilon * interface.energy / (self.spacing() * self.spacing())
    }

    fn slowest_tau(&self) -> Expr {
        let taus = self.alloy.interfaces.iter().map(|interface| interface.tau_in_kernel(self.theta.now));
        taus.reduce(Expr::max).expect("an alloy has two phases")
    }

    /// A pair's τ in units of the greatest. The interface's width and mobility both grow with A, which a derived τ
    /// makes up for.
    fn relative_tau(&self, interface: &Interface, slowest: Expr) -> Expr {
        let tau = interface.tau_in_kernel(self.theta.now);
        let relative = if tau == slowest { 1.0.into() } else { tau / slowest };
        if interface.is_in_equilibrium && interface.anisotropy != 0.0 {
            relative * self.response_in_cell(interface)[2]
        } else {
            relative
        }
    }

    /// The products of an anisotropic pair's p with the gradients of its two phases, and then A² if τ needs it.
    fn response_in_cell(&self, interface: &Interface) -> Vec<Expr> {
        let gradients = interface.between.map(|phase| central_differences(self.phi, phase, self.grid.dimensions()));
        let (phi, both) = (interface.between.map(|phase| self.phi.get(phase)), [&gradients[0][..], &gradients[1][..]]);
        PairGradient::new(phi, both, 2.0 * self.spacing()).response(interface, &both, interface.is_in_equilibrium)
    }

    /// The denominator of τ, and its numerator in units of the greatest τ.
    fn relaxation(&self, phi: &[Expr]) -> (Expr, Expr) {
        let (mut weight, mut weighted) = (Expr::from(LEAST_PAIR_WEIGHT), Expr::from(LEAST_PAIR_WEIGHT));
        let slowest = self.slowest_tau();
        for a in 0..self.alloy.melt() {
            let later = self.alloy.interfaces.iter().filter(|interface| interface.between[0] == a);
            weight += phi[a] * sum_from_last(&phi[a + 1..]);
            weighted +=
                phi[a] * later.map(|pair| phi[pair.between[1]] * self.relative_tau(pair, slowest)).sum::<Expr>();
        }
        (weight, weighted)
    }

    /// `-∂ψ/∂φ_a`, divided by `φ_a`.
    fn driving_force(&self, squares: &[Expr], inverse_total: Expr) -> Vec<Expr> {
        let (phases, theta) = (&self.alloy.phases, self.theta.now);
        let melt = &phases[self.alloy.melt()];
        let doubled_excess: Vec<Expr> = phases
            .iter()
            .map(|phase| Parabola::of_sum(&[(phase, 2.0), (melt, -2.0)], theta).grand_potential(&self.mu.all()))
            .collect();
        let mean = Expr::dot(squares, &doubled_excess) * inverse_total;
        doubled_excess.iter().map(|&excess| (mean - excess) * inverse_total).collect()
    }

    /// Adds `-ε B` and the obstacle potential's pair terms.
    fn add_interface_forces(&self, forces: &mut Forces) {
        let phi = self.phi.all();
        let gradients: Matrix<Expr> =
            (0..phi.len()).map(|phase| central_differences(self.phi, phase, self.grid.dimensions())).collect();
        let gram = |a: usize, b: usize| Expr::dot(&gradients[a], &gradients[b]);
        for interface in &self.alloy.interfaces {
            let ([a, b], stiffness) = (interface.between, 0.5 * self.stiffness(interface));
            let mut coupling = Expr::from(-16.0 / (PI * PI) * interface.energy / self.alloy.epsilon);
            if interface.anisotropy == 0.0 {
                coupling += gram(a, b) * stiffness;
                forces.proportional[a] -= gram(b, b) * stiffness;
                forces.proportional[b] -= gram(a, a) * stiffness;
            } else {
                let products = self.response_in_cell(interface);
                forces.direct[a] -= products[1] * stiffness;
                forces.direct[b] += products[0] * stiffness;
            }
            forces.direct[a] += phi[b] * coupling;
            forces.direct[b] += phi[a] * coupling;
        }
    }

    /// The pairs without a phase are all pairs, which is common to all phases, less those with it.
    fn add_triple_penalty(&self, forces: &mut Forces) {
        let phi = self.phi.all();
        if phi.len() > 2 {
            for (force, &own) in forces.proportional.iter_mut().zip(&phi) {
                *force += (sum_from_last(&phi) - own) * (self.alloy.triple_penalty / self.alloy.epsilon);
            }
        }
    }

    fn add_noise(&self, forces: &mut Forces) {
        // A uniform number between -1 and 1 has the variance 1/3.
        let white = 3.0 * self.alloy.white_noise.powi(2) / self.grid.cell_volume();
        let amplitude = match white {
            0.0 => self.alloy.noise.into(),
            _ => (white / Param::DT.expr() + self.alloy.noise.powi(2)).sqrt(),
        };
        let mut counter = [0.0.into(), 0.0.into(), 0.0.into(), Param::STEP.expr()];
        (0..self.grid.dimensions()).for_each(|axis| counter[axis] = Expr::index(axis));
        counter[self.growth_axis()] += self.offset;
        for (phase, force) in forces.proportional.iter_mut().enumerate() {
            let word = philox_in_kernel(counter, [self.alloy.seed, phase as u32 / 4])[phase % 4];
            *force += (1.0 - self.phi.get(phase)) * ((uniform_in_kernel(word) - 0.5) * (2.0 * amplitude));
        }
    }
}

/// In this order the sums of all the tails of one list share their terms.
fn sum_from_last(values: &[Expr]) -> Expr {
    values.iter().rev().copied().sum()
}
