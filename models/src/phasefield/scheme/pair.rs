//! What the interface between two phases, or two grains, adds to the step of φ.

use std::f64::consts::PI;

use sim_core::{Expr, along};

use super::anisotropy::{Anisotropy, PairGradient};
use super::stencil::{Around, Face, central_differences, opposite_sums};
use super::{Scheme, zeros};
use crate::phasefield::alloy::Interface;

/// The force on each φ, as `direct + φ · proportional`.
#[derive(Clone)]
pub(super) struct Forces {
    pub direct: Vec<Expr>,
    pub proportional: Vec<Expr>,
}

/// The coefficients of an interface. They are constants between phases, and depend on the cell between grains.
pub(super) struct Pair {
    /// `ε γ / Δx²`
    pub stiffness: Expr,
    /// `-16 γ / (π² ε)`
    pub barrier: Expr,
    pub anisotropy: Option<Anisotropy>,
    /// Whether τ goes with A², as a derived one does: the interface's width and mobility both grow with A.
    pub needs_square: bool,
    pub spacing: f64,
    pub dimensions: usize,
}

impl Scheme<'_> {
    pub(super) fn pair(&self, interface: &Interface) -> Pair {
        let (epsilon, spacing) = (self.alloy.epsilon, self.spacing());
        let anisotropy = (interface.anisotropy != 0.0).then(|| Anisotropy {
            strength: interface.anisotropy.into(),
            rotation: interface.rotation.iter().map(|row| row.iter().map(|&entry| entry.into()).collect()).collect(),
        });
        Pair {
            stiffness: (epsilon * interface.energy / (spacing * spacing)).into(),
            barrier: (-16.0 / (PI * PI) * interface.energy / epsilon).into(),
            needs_square: interface.is_in_equilibrium && anisotropy.is_some(),
            anisotropy,
            spacing,
            dimensions: self.grid.dimensions(),
        }
    }
}

impl Pair {
    /// `ε P / Δx` of the two, on a face. That of an isotropic pair is part of [`Pair::add_forces`] instead.
    pub fn flux(&self, face: Face, phi: [Around; 2]) -> [Expr; 2] {
        let Some(anisotropy) = &self.anisotropy else { return [0.0.into(); 2] };
        let sums = phi.map(|phi| phi(along(face.axis, -1)) + phi([0; 3]));
        let gradients = phi.map(|phi| face.gradient(phi));
        let mut normal = zeros(face.dimensions);
        normal[face.axis] = self.stiffness / 8.0;
        let q = PairGradient::new(sums, [&gradients[0], &gradients[1]], 8.0 * self.spacing);
        let normal_part = q.response(anisotropy, &[&normal], false)[0];
        [-(sums[1] * normal_part), sums[0] * normal_part]
    }

    /// Adds `-ε B` and the obstacle potential to the forces at `[a, b]`.
    pub fn add_forces(&self, phi: [Around; 2], [a, b]: [usize; 2], forces: &mut Forces) {
        let own = phi.map(|phi| phi([0; 3]));
        let couplings = if let Some(products) = self.response_in_cell(phi) {
            forces.direct[a] -= products[1] * (0.5 * self.stiffness);
            forces.direct[b] += products[0] * (0.5 * self.stiffness);
            [self.barrier; 2]
        } else {
            // The six faces and the centre together: V_ab of docs/phasefield-method.md. Pairs share most of it.
            let (sums, differences) = (
                phi.map(|phi| opposite_sums(phi, self.dimensions)),
                phi.map(|phi| central_differences(phi, self.dimensions)),
            );
            let symmetric = |i: usize, j: usize| {
                let products =
                    |axis: usize| [(sums[i][axis] * 0.5) * sums[j][axis], differences[i][axis] * differences[j][axis]];
                (0..self.dimensions).flat_map(products).sum::<Expr>()
            };
            let v = |i: usize, j: usize| symmetric(i.min(j), i.max(j)) + own[j] * sums[i].iter().copied().sum::<Expr>();
            forces.proportional[a] -= v(1, 1) * self.stiffness;
            forces.proportional[b] -= v(0, 0) * self.stiffness;
            [v(0, 1), v(1, 0)].map(|v| self.barrier + v * self.stiffness)
        };
        forces.direct[a] += own[1] * couplings[0];
        forces.direct[b] += own[0] * couplings[1];
    }

    /// The factor of τ in the cell: A² or 1.
    pub fn drag(&self, phi: [Around; 2]) -> Expr {
        self.response_in_cell(phi).filter(|_| self.needs_square).map_or(1.0.into(), |response| response[2])
    }

    /// If it is anisotropic, the products of its p with the gradients of the two, and then A² if τ needs it.
    fn response_in_cell(&self, phi: [Around; 2]) -> Option<Vec<Expr>> {
        let gradients = phi.map(|phi| central_differences(phi, self.dimensions));
        let both = [&gradients[0][..], &gradients[1][..]];
        let q = PairGradient::new(phi.map(|phi| phi([0; 3])), both, 2.0 * self.spacing);
        Some(q.response(self.anisotropy.as_ref()?, &both, self.needs_square))
    }
}
