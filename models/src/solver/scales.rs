//! When an error is small enough. Each unknown has a scale of its own, so their units do not matter.

use super::greatest;

/// An equation without a solution makes its unknown grow until any error looks small beside it. So a scale counts only
/// up to this many times the greatest error or first value.
const MOST_GROWTH: f64 = 1e3;
/// An unknown that shrinks to this share of its first size may be on its way to zero, where no relative error is small.
const LEAST_SHARE: f64 = 1e-6;
/// Near the end of the range of f64, errors cannot be lowered.
const TINY: f64 = 1e-290;

/// The greatest size of each unknown's estimated error, and of the unknown.
#[derive(Clone)]
pub(super) struct Sizes {
    pub errors: Vec<f64>,
    pub values: Vec<f64>,
}

impl Sizes {
    /// From a list that starts with all errors, and goes on with all values.
    pub fn of(reduced: &[f64], unknowns: usize) -> Self {
        Self { errors: reduced[..unknowns].into(), values: reduced[unknowns..2 * unknowns].into() }
    }
}

pub(super) struct Scales {
    tolerance: f64,
    /// The greatest unknown at the start.
    first: f64,
    /// For each unknown, the greatest of its first value and its errors so far.
    expected: Vec<f64>,
    /// For each unknown, how much of it the others can cause. One that is zero by symmetry is measured against this.
    induced: Vec<f64>,
}

impl Scales {
    pub fn new(tolerance: f64, start: &Sizes) -> Self {
        let (first, induced) = (greatest(start.values.clone()), vec![0.0; start.values.len()]);
        Self { tolerance, first, expected: start.values.clone(), induced }
    }

    /// Takes note of the true errors of an iterate.
    pub fn note(&mut self, sizes: &Sizes) {
        self.expected.iter_mut().zip(&sizes.errors).for_each(|(expected, error)| *expected = expected.max(*error));
    }

    pub fn set_induced(&mut self, induced: Vec<f64>) {
        if self.induced.iter().all(|&size| size == 0.0) {
            self.expected.iter_mut().zip(&induced).for_each(|(expected, size)| *expected = expected.max(*size));
        }
        self.induced = induced;
    }

    fn of(&self, own: usize, values: &[f64]) -> f64 {
        values[own].max(self.induced[own].min(greatest(values.iter().copied())))
    }

    /// An unknown's error over the scale that it is held to.
    pub fn relative_error(&self, own: usize, sizes: &Sizes) -> f64 {
        let limit = if self.expected[own] > 0.0 { MOST_GROWTH * self.expected[own] } else { f64::INFINITY };
        if sizes.errors[own] <= TINY { 0.0 } else { sizes.errors[own] / self.of(own, &sizes.values).min(limit) }
    }

    pub fn are_met(&self, sizes: &Sizes) -> bool {
        self.are_within(self.tolerance, sizes)
    }

    pub fn are_within(&self, tolerance: f64, sizes: &Sizes) -> bool {
        (0..sizes.errors.len()).all(|own| self.relative_error(own, sizes) <= tolerance)
    }

    pub fn has_shrunk(&self, sizes: &Sizes) -> bool {
        greatest(sizes.values.clone()) < LEAST_SHARE * self.first
    }

    /// For each unknown, the factor that brings it and its error to about 1.
    pub fn weights(&self, sizes: &Sizes) -> Vec<f64> {
        let reach: Vec<_> = sizes.values.iter().zip(&sizes.errors).map(|(value, error)| value.max(*error)).collect();
        let scale = |own| Some(self.of(own, &reach)).filter(|&scale| scale > 0.0).unwrap_or(greatest(reach.clone()));
        (0..reach.len()).map(|own| 1.0 / scale(own).max(TINY)).collect()
    }
}

/// When a linear solve may stop.
pub(super) struct Goal<'a> {
    pub scales: &'a Scales,
    pub weights: &'a [f64],
    /// A weighted error that is good enough.
    pub enough: f64,
    /// Whether to go on to that beyond the tolerance.
    pub is_thorough: bool,
}

impl Goal<'_> {
    pub fn is_reached(&self, sizes: &Sizes) -> bool {
        !self.is_thorough && self.scales.are_met(sizes)
            || self.scales.has_shrunk(sizes)
            || weighted(&sizes.errors, self.weights) <= self.enough
    }
}

/// The greatest of some sizes, each times its unknown's weight.
pub(super) fn weighted(sizes: &[f64], weights: &[f64]) -> f64 {
    greatest(sizes.iter().zip(weights).map(|(size, weight)| size * weight))
}
