//! Potentials and gradients, with their errors.

use super::check::{self, Accuracy};
use super::circular::Circular;
use super::geometry::Geometry;
use super::operators::Operators;
use super::reference::Reference;
use super::series::Series;
use super::simd::Supported;
use super::spherical::Spherical;
use super::{MAX_ORDER, mutual};
use crate::driver::Run;
use crate::error::ensure;
use crate::{Clock, Error, Lists, Orders, Particles, Stage, Stop};

/// Charges, and what is wanted of their field.
#[derive(Debug, Clone, Copy)]
pub struct Problem<'a> {
    /// The sources and targets.
    pub particles: &'a Particles,
    /// One for each source.
    pub charges: &'a [f64],
    /// Whether to find the gradient of the potential too.
    pub gradient: bool,
    /// What times the stages.
    pub clock: Clock,
    /// Ends the work early.
    pub stop: Stop<'a>,
}

/// The field at each target, in the order of the input.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    /// The potentials.
    pub potentials: Vec<f64>,
    /// Their gradients, if they were wanted. In two dimensions the last component is zero.
    pub gradients: Option<Vec<[f64; 3]>>,
    /// The time that each stage took.
    pub seconds: [f64; 8],
    /// Of the potentials, and then of the gradients. It is empty if the field has not been checked.
    pub accuracy: Vec<Accuracy>,
    /// At how many targets it has been checked.
    pub samples: usize,
}

impl Field {
    /// What the entries of [`Self::accuracy`] are of.
    pub const QUANTITIES: [&str; 2] = ["potential", "gradient"];
}

/// How much care a solution takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Care {
    Unchecked,
    Checked,
    /// For a tree of one box: the reference sum at every target.
    Exact,
}

impl Problem<'_> {
    /// Runs the FMM, and checks it against the direct sum. The `lists` must come from a tree of these particles.
    pub fn solve(&self, lists: &Lists, orders: &Orders) -> Result<Field, Error> {
        self.solve_with(Supported::best(), lists, orders, Care::Checked)
    }

    /// The same without the check.
    pub fn solve_unchecked(&self, lists: &Lists, orders: &Orders) -> Result<Field, Error> {
        self.solve_with(Supported::best(), lists, orders, Care::Unchecked)
    }

    pub(super) fn solve_with(
        &self,
        simd: Supported,
        lists: &Lists,
        orders: &Orders,
        care: Care,
    ) -> Result<Field, Error> {
        let (particles, tree) = (self.particles, lists.tree());
        particles.check_charges(self.charges)?;
        ensure!(orders.highest() <= MAX_ORDER, "the solver's highest order is {MAX_ORDER}, not {}", orders.highest());
        ensure!(
            (tree.source_order().len(), tree.target_order().len(), tree.dimensions())
                == (particles.sources().len(), particles.targets().len(), particles.dimensions()),
            "the lists belong to other particles"
        );
        match particles.dimensions() {
            2 => self.run::<Circular>(simd, lists, orders, care),
            _ => self.run::<Spherical>(simd, lists, orders, care),
        }
    }

    fn run<S: Series>(&self, simd: Supported, lists: &Lists, orders: &Orders, care: Care) -> Result<Field, Error> {
        let Self { particles, gradient, clock, stop, .. } = *self;
        let (geometry, length) = (Geometry::new(lists.tree(), particles), lists.tree().root_extent());
        let operators = Operators { geometry, series: S::new(orders.highest()), orders, simd, gradient, stop };
        let mut run = Run::new(lists, &operators, self.charges, operators.width(), stop)?;
        let unit = unit_of_charge(self.charges, if S::DIMENSIONS == 3 { length } else { 1.0 });
        run.weights.iter_mut().for_each(|weight| *weight /= unit);
        let reference = Reference { sources: &operators.geometry.sources, weights: &[], length, gradient, simd, stop };

        let mut work = |stage| match stage {
            Stage::EvalDirect if care == Care::Exact => {
                let exact = Reference { weights: &run.weights, ..reference }.at::<S>(operators.geometry.all_targets());
                let rows = run.results.values.chunks_mut(operators.width());
                rows.zip(exact).for_each(|(row, exact)| row.copy_from_slice(&exact.values[..row.len()]));
            }
            Stage::EvalDirect if gradient && !particles.has_separate_targets() => {
                mutual::add(&operators, lists, &run.weights, &mut run.results.values);
            }
            _ => run.stage(stage),
        };
        let seconds = Stage::ALL.map(|stage| clock.time(|| work(stage)).1);
        let (accuracy, samples) = match care {
            Care::Unchecked => (Vec::new(), 0),
            _ => check::estimate(&run, Reference { weights: &run.weights, ..reference }),
        };
        stop.check()?;

        let restored = |value: &f64| value * S::KERNEL_FACTOR * unit;
        let vector = |row: &[f64]| std::array::from_fn(|axis| row.get(1 + axis).map_or(0.0, restored));
        let potentials = run.results.in_input_order(|row| restored(&row[0]));
        let gradients = gradient.then(|| run.results.in_input_order(vector));
        if care != Care::Unchecked {
            require_finite("potential", &potentials, 1)?;
            require_finite("gradient", gradients.as_deref().unwrap_or_default().as_flattened(), 3)?;
        }
        Ok(Field { potentials, gradients, seconds, accuracy, samples })
    }
}

/// The power of two that makes the largest charge about as large as `size`. It changes no digit, and keeps the
/// squares of errors in range whatever the user's units.
fn unit_of_charge(charges: &[f64], size: f64) -> f64 {
    const EXPONENT: u64 = f64::INFINITY.to_bits();
    let largest = charges.iter().fold(0.0, |largest: f64, charge| largest.max(charge.abs()));
    f64::from_bits((largest / size).max(f64::MIN_POSITIVE).to_bits() & EXPONENT)
}

fn require_finite(quantity: &str, values: &[f64], per_target: usize) -> Result<(), Error> {
    match values.iter().position(|value| !value.is_finite()) {
        None => Ok(()),
        Some(index) => Err(Error::Failed(format!(
            "the {quantity} at target {} is not finite: a source lies less than 1e-100 from it",
            index / per_target + 1
        ))),
    }
}
