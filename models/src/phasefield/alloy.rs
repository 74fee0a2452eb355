//! The material, as checked numbers. The melt, if there is one, is the last phase.

use std::ops::RangeInclusive;

use sim_core::{Expr, Field};

use super::curve::{Curve, Nodes};
use super::dense::{Matrix, solve_definite};

/// A phase with the free energy `(c - m)·χ⁻¹(c - m) / 2 + e`.
#[derive(Clone, Debug)]
pub(super) struct Phase {
    pub name: String,
    pub diffusivity: f64,
    /// m
    pub composition: Vec<Curve>,
    /// χ
    pub susceptibility: Matrix<Curve>,
    /// e
    pub free_energy: Curve,
    /// S, the entropy that it loses on forming from the melt.
    pub entropy: Curve,
    /// The same for τ. Where a real solid is far from forming, this and the next keep the values that it last had.
    pub front_entropy: Curve,
    /// `Δ·χ⁻¹Δ`, with Δ its composition less the melt's, and the melt's χ. γ over this is the capillary length.
    pub gap_energy: Curve,
}

impl Phase {
    pub fn susceptibility_at(&self, theta: f64) -> Matrix {
        self.susceptibility.iter().map(|row| row.iter().map(|chi| chi.at(theta)).collect()).collect()
    }

    /// Whether χ is positive definite at this temperature.
    pub fn is_stable_at(&self, theta: f64) -> bool {
        solve_definite(&self.susceptibility_at(theta), &vec![0.0; self.composition.len()]).is_some()
    }

    /// The chemical potentials at which this phase has a composition, if it is stable.
    pub fn potential_for(&self, composition: &[f64], theta: f64) -> Option<Vec<f64>> {
        let excess: Vec<f64> = composition.iter().zip(&self.composition).map(|(c, m)| c - m.at(theta)).collect();
        solve_definite(&self.susceptibility_at(theta), &excess)
    }

    /// The temperatures around a stable one at which the phase is stable. They are an interval, since χ is linear.
    pub fn stable_range(&self, stable: f64) -> RangeInclusive<f64> {
        // Kernels hold the limits, so their rounding should not follow a parameter of the temperature.
        let stable = if self.is_stable_at(0.0) { 0.0 } else { stable };
        let limit = |far: f64| {
            let (mut inside, mut outside) = (stable, far);
            for _ in 0..256 {
                let middle = 0.5 * (inside + outside);
                *(if self.is_stable_at(middle) { &mut inside } else { &mut outside }) = middle;
            }
            inside
        };
        limit(-1e30)..=limit(1e30)
    }
}

/// The interface between two phases.
#[derive(Clone, Debug)]
pub(super) struct Interface {
    /// The phases' positions, the lower first.
    pub between: [usize; 2],
    /// γ
    pub energy: f64,
    /// τ is the greatest of these sums.
    pub tau: Vec<Vec<(Curve, f64)>>,
    /// Whether τ is derived against the melt, and so goes with A².
    pub is_in_equilibrium: bool,
    /// δ
    pub anisotropy: f64,
    /// Its columns are the crystal's axes in grid coordinates.
    pub rotation: Matrix,
}

impl Interface {
    /// τ, before any factor A².
    pub fn tau_at(&self, theta: f64) -> f64 {
        let sum = |terms: &Vec<(Curve, f64)>| terms.iter().map(|(curve, factor)| factor * curve.at(theta)).sum();
        self.tau.iter().map(sum).reduce(f64::max).expect("an interface has a τ")
    }

    /// The same in a kernel.
    pub fn tau_in_kernel(&self, theta: Expr) -> Expr {
        self.tau.iter().map(|terms| Curve::sum(terms, theta)).reduce(Expr::max).expect("an interface has a τ")
    }

    /// τ for the normal along which it is least.
    pub fn least_tau(&self, theta: f64) -> f64 {
        // Along a diagonal of d axes, S = 1/d.
        let weakest = 1.0 - self.anisotropy * (3.0 - 4.0 / self.rotation.len() as f64);
        self.tau_at(theta) * if self.is_in_equilibrium { weakest.min(1.0).powi(2) } else { 1.0 }
    }

    /// How fast φ diffuses across it, in the stiffest direction.
    pub fn diffusivity(&self, theta: f64) -> f64 {
        self.energy * (1.0 + self.anisotropy) * (1.0 + 15.0 * self.anisotropy) / self.least_tau(theta)
    }
}

/// The rotation about x, then y, then z, by angles in degrees, cut down to the grid's axes.
pub(super) fn rotation(degrees: [f64; 3], dimensions: usize) -> Matrix {
    let mut matrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    for (axis, angle) in degrees.into_iter().enumerate() {
        // The system's sine may differ between machines in the last bit.
        let radians = Expr::from((angle % 360.0).to_radians());
        let [sin, cos] = [radians.sin(), radians.cos()].map(|value| value.as_constant().expect("constants fold"));
        let (first, second) = (matrix[(axis + 1) % 3], matrix[(axis + 2) % 3]);
        matrix[(axis + 1) % 3] = std::array::from_fn(|column| cos * first[column] - sin * second[column]);
        matrix[(axis + 2) % 3] = std::array::from_fn(|column| sin * first[column] + cos * second[column]);
    }
    matrix[..dimensions].iter().map(|row| row[..dimensions].to_vec()).collect()
}

/// The phases' free energies, typed in or taken from a database.
#[derive(Clone, Debug)]
pub(super) struct Thermodynamics {
    pub components: Vec<String>,
    pub phases: Vec<Phase>,
    pub mu_far: Vec<f64>,
    /// Only a database gives this.
    pub path: Option<Path>,
}

/// The Scheil path, along which a database's coefficients are tabulated.
#[derive(Clone, Debug)]
pub(super) struct Path {
    pub nodes: Nodes,
    /// s, the chemical potentials of the melt on it.
    pub potential: Vec<Curve>,
    /// θ at each of its points, from the liquidus down, and roughly the heat that freezing has released by then.
    pub released: Vec<(f64, f64)>,
    /// That of freezing altogether.
    pub latent_heat: f64,
}

/// Everything that the equations need of the material.
#[derive(Clone, Debug)]
pub(super) struct Alloy {
    pub components: Vec<String>,
    pub phases: Vec<Phase>,
    pub mu_far: Vec<f64>,
    /// Only a real alloy has one.
    pub path: Option<Path>,
    /// Only a polycrystal may lack one.
    pub has_melt: bool,
    /// One for each pair of phases, and in a polycrystal one for the boundaries within each solid.
    pub interfaces: Vec<Interface>,
    pub epsilon: f64,
    pub triple_penalty: f64,
    pub anti_trapping: bool,
    pub noise: f64,
    pub white_noise: f64,
    pub seed: u32,
}

impl Alloy {
    /// The position of the melt, which is also the number of solids.
    pub fn melt(&self) -> usize {
        self.phases.len() - usize::from(self.has_melt)
    }

    /// Whether a database gives the coefficients, in SI units.
    pub fn is_real(&self) -> bool {
        self.path.is_some()
    }

    pub fn phase_names(&self) -> Vec<String> {
        self.phases.iter().map(|phase| phase.name.clone()).collect()
    }

    /// The field of φ in a cell that holds only this phase. With grains, only the melt is such a phase.
    pub fn pure(phase: usize, phi: Field) -> Vec<f64> {
        (0..phi.components()).map(|component| f64::from(component == phase)).collect()
    }

    /// The interface between two phases, in either order.
    pub fn interface(&self, [a, b]: [usize; 2]) -> &Interface {
        self.interfaces.iter().find(|pair| pair.between == [a.min(b), a.max(b)]).expect("every pair has one")
    }

    /// The interface of each solid with the melt.
    pub fn fronts(&self) -> impl Iterator<Item = &Interface> {
        self.interfaces.iter().filter(|interface| interface.between[1] == self.melt())
    }
}
