//! What the interface between two phases, or two grains, adds to the step of φ.

use std::f64::consts::PI;

use sim_core::{Expr, along};

use super::anisotropy::{Anisotropy, PairGradient};
use super::stencil::{Around, Face, central_differences};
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
    /// `ε P / Δx` of the two, on a face.
    pub fn flux(&self, face: Face, phi: [Around; 2]) -> [Expr; 2] {
        let [below, above] = [along(face.axis, -1), [0; 3]].map(|offset| phi.map(|phi| phi(offset)));
        let sums = [below[0] + above[0], below[1] + above[1]];
        let normal_part = match &self.anisotropy {
            None => (below[0] * above[1] - below[1] * above[0]) * self.stiffness,
            Some(anisotropy) => {
                let gradients = phi.map(|phi| face.gradient(phi));
                let mut normal = zeros(face.dimensions);
                normal[face.axis] = self.stiffness / 8.0;
                let q = PairGradient::new(sums, [&gradients[0], &gradients[1]], 8.0 * self.spacing);
                q.response(anisotropy, &[&normal], false)[0]
            }
        };
        [-(sums[1] * normal_part), sums[0] * normal_part]
    }

    /// Adds `-ε B` and the obstacle potential to the forces at `[a, b]`.
    pub fn add_forces(&self, phi: [Around; 2], [a, b]: [usize; 2], forces: &mut Forces) {
        let (stiffness, mut coupling) = (0.5 * self.stiffness, self.barrier);
        if let Some(products) = self.response_in_cell(phi) {
            forces.direct[a] -= products[1] * stiffness;
            forces.direct[b] += products[0] * stiffness;
        } else {
            let [first, second] = phi.map(|phi| central_differences(phi, self.dimensions));
            coupling += Expr::dot(&first, &second) * stiffness;
            forces.proportional[a] -= Expr::dot(&second, &second) * stiffness;
            forces.proportional[b] -= Expr::dot(&first, &first) * stiffness;
        }
        forces.direct[a] += phi[1]([0; 3]) * coupling;
        forces.direct[b] += phi[0]([0; 3]) * coupling;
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
