//! The material and its imposed temperature, as checked numbers. The melt is always the last phase.

use std::ops::RangeInclusive;

use sim_core::{Expr, Grid};

/// A matrix, row by row.
pub(super) type Matrix<T = f64> = Vec<Vec<T>>;

/// A coefficient that is linear in the temperature θ.
#[derive(Clone, Copy, Debug)]
pub(super) struct Linear {
    pub at_reference: f64,
    pub slope: f64,
}

impl Linear {
    pub fn at(self, theta: f64) -> f64 {
        self.at_reference + self.slope * theta
    }
}

/// A phase with the free energy `(c - m)·χ⁻¹(c - m) / 2 + e`.
#[derive(Clone, Debug)]
pub(super) struct Phase {
    pub name: String,
    pub diffusivity: f64,
    /// m
    pub composition: Vec<Linear>,
    /// χ
    pub susceptibility: Matrix<Linear>,
    /// e
    pub free_energy: Linear,
}

impl Phase {
    /// Whether χ is positive definite at this temperature.
    pub fn is_stable_at(&self, theta: f64) -> bool {
        self.solve_susceptibility(theta, vec![0.0; self.composition.len()]).is_some()
    }

    /// The chemical potentials at which this phase has a composition, if it is stable.
    pub fn potential_for(&self, composition: &[f64], theta: f64) -> Option<Vec<f64>> {
        self.solve_susceptibility(
            theta,
            composition.iter().zip(&self.composition).map(|(c, m)| c - m.at(theta)).collect(),
        )
    }

    /// The temperatures around a stable one at which the phase is stable. They are an interval, since χ is linear.
    pub fn stable_range(&self, stable: f64) -> RangeInclusive<f64> {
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

    /// Gauss-Jordan elimination, whose pivots are all positive exactly if the symmetric matrix is positive definite.
    fn solve_susceptibility(&self, theta: f64, right: Vec<f64>) -> Option<Vec<f64>> {
        let size = right.len();
        let augmented =
            |(row, value): (&Vec<Linear>, f64)| row.iter().map(|chi| chi.at(theta)).chain([value]).collect();
        let mut rows: Matrix = self.susceptibility.iter().zip(right).map(augmented).collect();
        for k in 0..size {
            let pivot = rows[k].clone();
            // A pivot that is only the rounding error of a singular matrix does not count.
            if pivot[k] <= 1e-12 * self.susceptibility[k][k].at(theta).abs() {
                return None;
            }
            for (_, row) in rows.iter_mut().enumerate().filter(|&(i, _)| i != k) {
                let factor = row[k] / pivot[k];
                row.iter_mut().zip(&pivot).for_each(|(value, above)| *value -= factor * above);
            }
        }
        Some(rows.iter().enumerate().map(|(k, row)| row[size] / row[k]).collect())
    }
}

/// The interface between two phases.
#[derive(Clone, Debug)]
pub(super) struct Interface {
    /// The phases' positions, the lower first.
    pub between: [usize; 2],
    /// γ
    pub energy: f64,
    pub tau: f64,
    /// δ
    pub anisotropy: f64,
    /// Its columns are the crystal's axes in grid coordinates.
    pub rotation: Matrix,
}

impl Interface {
    /// How fast φ diffuses across it, in the stiffest direction.
    pub fn diffusivity(&self) -> f64 {
        self.energy * (1.0 + self.anisotropy) * (1.0 + 15.0 * self.anisotropy) / self.tau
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

/// A gradient that is pulled along the last axis. θ is the temperature less the reference.
#[derive(Clone, Copy, Debug)]
pub(super) struct Temperature {
    pub theta_at_origin: f64,
    pub gradient: f64,
    pub velocity: f64,
    pub reference: f64,
}

impl Temperature {
    pub fn theta(&self, height: f64, time: f64) -> f64 {
        self.theta_at_origin + self.gradient * (height - self.velocity * time)
    }

    /// θ at the lower and the upper end of the last axis, when the window has moved by `offset` layers.
    pub fn at_ends(&self, grid: &Grid, offset: u64, time: f64) -> [f64; 2] {
        let axis = grid.dimensions() - 1;
        let height = |layer: usize| grid.lower()[axis] + (offset as f64 + layer as f64) * grid.spacing()[axis];
        [0, grid.cells()[axis]].map(|layer| self.theta(height(layer), time))
    }
}

/// Everything that the equations need.
#[derive(Clone, Debug)]
pub(super) struct Alloy {
    pub components: Vec<String>,
    pub phases: Vec<Phase>,
    /// One for each pair of phases.
    pub interfaces: Vec<Interface>,
    pub epsilon: f64,
    pub triple_penalty: f64,
    pub mu_far: Vec<f64>,
    pub anti_trapping: bool,
    pub noise: f64,
    pub seed: u32,
    pub temperature: Temperature,
}

impl Alloy {
    /// The position of the melt, which is also the number of solids.
    pub fn melt(&self) -> usize {
        self.phases.len() - 1
    }

    pub fn phase_names(&self) -> Vec<String> {
        self.phases.iter().map(|phase| phase.name.clone()).collect()
    }

    /// φ in a cell that holds only this phase.
    pub fn pure(&self, phase: usize) -> Vec<f64> {
        (0..self.phases.len()).map(|other| f64::from(other == phase)).collect()
    }

    /// The greatest diffusivity of solute or of φ, which bounds the time step.
    pub fn fastest_diffusion(&self) -> f64 {
        let solute = self.phases.iter().map(|phase| phase.diffusivity);
        solute.chain(self.interfaces.iter().map(Interface::diffusivity)).fold(0.0, f64::max)
    }
}
