//! Parabolic free energies, and their mixtures.

use sim_core::{Expr, Stage, along};

use super::matrix::{eliminate, multiply_add, symmetric};
use super::stencil::Face;
use super::{Scheme, Theta, zeros};
use crate::phasefield::alloy::Phase;
use crate::phasefield::curve::Curve;
use crate::phasefield::dense::Matrix;

/// A sum of phases, each with a constant factor.
pub(super) type Terms<'a> = &'a [(&'a Phase, f64)];

/// The coefficients m, χ and e of a free energy, or a linear combination of such.
pub(super) struct Parabola {
    pub composition: Vec<Expr>,
    pub susceptibility: Matrix<Expr>,
    free_energy: Expr,
}

impl Parabola {
    /// A phase's coefficients at a temperature.
    pub fn at(phase: &Phase, theta: Expr) -> Self {
        Self::of_sum(&[(phase, 1.0)], theta)
    }

    /// How much a phase's coefficients fall during the step.
    pub fn fall(phase: &Phase, theta: &Theta) -> Self {
        Self::of_each(phase.composition.len(), |pick| match pick(phase) {
            Curve::Linear(line) => -theta.change * line.slope,
            curve => curve.in_kernel(theta.now) - curve.in_kernel(theta.next),
        })
    }

    /// The coefficients of a sum of phases at a temperature.
    pub fn of_sum(terms: Terms, theta: Expr) -> Self {
        Self::of_each(terms[0].0.composition.len(), |pick| {
            Curve::sum(&terms.iter().map(|&(phase, factor)| (pick(phase), factor)).collect::<Vec<_>>(), theta)
        })
    }

    /// The change per degree of a sum of phases whose coefficients are linear.
    pub fn slope(terms: Terms) -> Self {
        Self::of_each(terms[0].0.composition.len(), |pick| {
            let slope = |&(phase, factor): &(&Phase, f64)| Some(factor * pick(phase).linear()?.slope);
            terms.iter().filter_map(slope).sum::<f64>().into()
        })
    }

    /// `value` is told how to pick each coefficient from a phase.
    fn of_each(size: usize, value: impl Fn(&dyn Fn(&Phase) -> Curve) -> Expr) -> Self {
        Self {
            composition: (0..size).map(|i| value(&|phase| phase.composition[i])).collect(),
            susceptibility: symmetric(size, |i, j| value(&|phase| phase.susceptibility[i][j])),
            free_energy: value(&|phase| phase.free_energy),
        }
    }

    /// m and then χ, which are all that concentrations need.
    fn flattened(&self) -> Vec<Expr> {
        [self.composition.clone(), self.susceptibility.concat()].concat()
    }

    fn from_flattened(size: usize, values: &[Expr]) -> Self {
        let susceptibility = symmetric(size, |i, j| values[size * (1 + i) + j]);
        Self { composition: values[..size].to_vec(), susceptibility, free_energy: 0.0.into() }
    }

    /// The sum of each part times its weight.
    pub fn mixture(parts: &[Parabola], weights: &[Expr]) -> Self {
        let mixed = |pick: &dyn Fn(&Parabola) -> Expr| Expr::dot(weights, &parts.iter().map(pick).collect::<Vec<_>>());
        let size = parts[0].composition.len();
        Self {
            composition: (0..size).map(|i| mixed(&|part| part.composition[i])).collect(),
            susceptibility: symmetric(size, |i, j| mixed(&|part| part.susceptibility[i][j])),
            free_energy: mixed(&|part| part.free_energy),
        }
    }

    /// These coefficients with χ times a factor.
    pub fn with_susceptibility_times(self, factor: Expr) -> Self {
        let susceptibility = symmetric(self.composition.len(), |i, j| self.susceptibility[i][j] * factor);
        Self { susceptibility, ..self }
    }

    /// `c = m + χμ`
    pub fn concentration(&self, mu: &[Expr]) -> Vec<Expr> {
        multiply_add(&self.susceptibility, mu, &self.composition)
    }

    /// `ψ = e - μ·m - μ·χμ / 2`, by Horner's rule over the upper triangle.
    pub fn grand_potential(&self, mu: &[Expr]) -> Expr {
        (0..mu.len()).fold(self.free_energy, |potential, i| {
            let diagonal = self.composition[i] + (self.susceptibility[i][i] * 0.5) * mu[i];
            potential - mu[i] * (i + 1..mu.len()).fold(diagonal, |sum, j| sum + self.susceptibility[i][j] * mu[j])
        })
    }
}

impl Scheme<'_> {
    /// The concentrations in the cell.
    pub fn concentration(&self) -> Vec<Expr> {
        let (mixture, total) = self.weighted_mixture(&self.phi.weights(), self.theta.now);
        mixture.concentration(&self.mu.all()).into_iter().map(|weighted| weighted / total).collect()
    }

    /// μ at the start, with those concentrations that are `given`. Otherwise it is `mu_far`, but in a real alloy the
    /// melt has its nominal composition and each solid that of the Scheil path.
    pub fn first_mu(&self, given: &[Option<Expr>]) -> Vec<Expr> {
        let (alloy, theta, weights) = (self.alloy, self.theta.now, self.phi.weights());
        let (mixture, total) = self.weighted_mixture(&weights, theta);
        let far: Vec<Expr> = alloy.mu_far.iter().map(|&far| far.into()).collect();
        let solids = [&weights[..alloy.melt()], &[0.0.into()]].concat();
        let (holders, potential) = match &alloy.path {
            None if given.iter().all(Option::is_none) => return far,
            None => (weights, far),
            Some(path) => (solids, path.potential.iter().map(|curve| curve.in_kernel(theta)).collect()),
        };
        let usual =
            multiply_add(&self.weighted_mixture(&holders, theta).0.susceptibility, &potential, &zeros(given.len()));
        let excess = |i: usize| given[i].map_or(usual[i], |c| c * total - mixture.composition[i]);
        eliminate(&mixture.susceptibility, 1.0.into(), &(0..given.len()).map(excess).collect::<Vec<_>>())
    }

    /// m and χ of a sum of phases on a face.
    pub(super) fn on_face(&self, terms: Terms, face: Face) -> Parabola {
        match (self.theta.on_last_face, self.beside(terms, face)) {
            (_, None) => Parabola::of_sum(terms, self.theta.now),
            (Some(theta), _) => Parabola::of_sum(terms, theta),
            (None, Some(cells)) => Parabola::mixture(&cells, &[0.5.into(); 2]),
        }
    }

    /// The same in the cells below and above it, if their temperatures can differ.
    pub(super) fn beside(&self, terms: Terms, face: Face) -> Option<[Parabola; 2]> {
        let (variation, offsets) = (self.theta.now.variation(), [along(face.axis, -1), [0; 3]]);
        let values = variation.along(face.axis).then(|| Parabola::of_sum(terms, self.theta.with_ghosts).flattened())?;
        let cells = if (0..self.growth_axis().max(1)).any(|axis| variation.along(axis)) {
            // What differs within a layer cannot be hoisted, so the faces of a cell should share it.
            let precision = self.phi[0].ty();
            let stage = Stage::on_cells(&values.iter().map(|value| value.cast(precision)).collect::<Vec<_>>());
            offsets.map(|offset| stage.all_at(offset))
        } else {
            offsets.map(|offset| Expr::all_shifted(&values, offset))
        };
        Some(cells.map(|values| Parabola::from_flattened(self.mu.components(), &values)))
    }

    /// The phases' coefficients times their weights, and the sum of the weights.
    pub(super) fn weighted_mixture(&self, weights: &[Expr], theta: Expr) -> (Parabola, Expr) {
        let phases: Vec<_> = self.alloy.phases.iter().map(|phase| Parabola::at(phase, theta)).collect();
        (Parabola::mixture(&phases, weights), weights.iter().copied().sum())
    }
}
