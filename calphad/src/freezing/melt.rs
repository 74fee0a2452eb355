//! A melt of given composition, and the solids beside it, which is to say at its chemical potentials.

use crate::R;
use crate::energy::{State, Surface};
use crate::error::{ErrorKind, Result};
use crate::matrix::{Cholesky, add_scaled, difference, dot, largest_magnitude, scaled};
use crate::system::Isotherm;

/// Half the span of differences in T, in K. Only magnetism makes a nudged energy other than linear in T.
const NUDGE: f64 = 0.01;
const MAX_ITERATIONS: usize = 100;

pub struct Melt {
    pub mu: Vec<f64>,
    pub state: State,
    /// Its susceptibility.
    pub chi: Cholesky,
}

impl Melt {
    /// None if the melt cannot have this composition, or is unstable at it.
    pub fn new(surface: &Surface, c: &[f64], start: &[f64]) -> Option<Self> {
        let mut mu = surface.tangent(start, c.len())?;
        let mut state = surface.minimum(start, &mu)?;
        let mut previous = f64::INFINITY;
        for _ in 0..MAX_ITERATIONS {
            let (chi, lacking) = (state.chi.cholesky()?, difference(c, &state.c));
            let misfit = lacking.iter().zip(c).map(|(lacking, c)| (lacking / c).abs()).fold(0.0, f64::max);
            if misfit < 1e-13 || (misfit < 1e-9 && misfit > 0.5 * previous) {
                return Some(Self { mu, state, chi });
            }
            previous = misfit;
            // ψ + μ·c is concave in μ, and greatest where the melt has the composition c.
            let step = chi.solve(&lacking);
            let longest = (2.0 * R * surface.temperature / largest_magnitude(&step)).min(1.0);
            let height = state.psi + dot(&mu, c);
            (mu, state) =
                std::iter::successors(Some(longest), |share| Some(share * 0.5)).take(12).find_map(|share| {
                    let mut trial = mu.clone();
                    add_scaled(&mut trial, share, &step);
                    let there = surface.minimum(&state.y, &trial)?;
                    (there.psi + dot(&trial, c) > height - 1e-8).then_some((trial, there))
                })?;
        }
        None
    }
}

/// A melt, and the same a little colder and warmer.
pub struct Beside<'a> {
    isotherm: &'a Isotherm<'a>,
    pub melt: Melt,
    nudged: [(f64, Melt); 2],
}

impl<'a> Beside<'a> {
    pub fn new(isotherm: &'a Isotherm<'a>, phase: usize, c: &[f64]) -> Result<Self> {
        let found = || {
            let melt = isotherm.melt(phase, c)?;
            let nudged = |offset| Some((offset, Melt::new(&isotherm.nudged(phase, offset), c, &melt.state.y)?));
            Some(Self { isotherm, nudged: [nudged(-NUDGE)?, nudged(NUDGE)?], melt })
        };
        found().ok_or_else(|| {
            let (name, c) = (&isotherm.surfaces[phase].phase.name, isotherm.system.describe(c));
            let cause = format!("{name} with {c} is unstable at {:.2} K, where it unmixes", isotherm.temperature);
            isotherm.system.error(ErrorKind::Temperature, cause)
        })
    }

    /// ∂(ψ_a − ψ_ℓ)/∂T at a fixed melt composition, for a solid with the site fractions `y`.
    pub fn entropy(&self, solid: usize, y: &[f64]) -> f64 {
        let [colder, warmer] = self
            .nudged
            .each_ref()
            .map(|(offset, melt)| self.isotherm.nudged(solid, *offset).potential(y, &melt.mu) - melt.state.psi);
        (warmer - colder) / (2.0 * NUDGE)
    }

    /// ∂T/∂c along the liquidus of a solid.
    pub fn slope(&self, solid: &State, entropy: f64) -> Vec<f64> {
        scaled(&self.melt.chi.solve(&difference(&solid.c, &self.melt.state.c)), 1.0 / entropy)
    }
}

impl Isotherm<'_> {
    pub fn melt(&self, phase: usize, c: &[f64]) -> Option<Melt> {
        let surface = &self.surfaces[phase];
        Melt::new(surface, c, &surface.phase.guess(c))
    }
}
