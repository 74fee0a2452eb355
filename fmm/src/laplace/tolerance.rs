//! The search for a setting that meets a tolerance.

use super::MAX_ORDER;
use super::problem::{Care, Field, Problem};
use super::simd::Supported;
use crate::error::ensure;
use crate::{Error, ListOptions, Lists, Orders, Tree, TreeOptions};

/// The sampled error must be this far below the tolerance, since it is only an estimate.
const MARGIN: f64 = 2.0;

/// The most pairs that are summed directly as a last resort: a minute or two on one core.
const MOST_PAIRS: f64 = 1e11;

/// The relative l2 error that is wanted, of the potential and of the gradient.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tolerance(f64);

impl Tolerance {
    /// Checks that double precision can meet it.
    pub fn new(error: f64) -> Result<Self, Error> {
        ensure!((1e-14..1.0).contains(&error), "the tolerance must be at least 1e-14 and below 1, not {error:e}");
        Ok(Self(error))
    }

    /// The error.
    pub fn get(self) -> f64 {
        self.0
    }

    /// The order that is tried first. It suffices for evenly spread charges of random sign.
    pub fn first_order(self, dimensions: usize, lists: ListOptions, gradient: bool) -> usize {
        let digits = -self.0.log10();
        // Fits of the order to the digits, with the margin. The slowest terms take over as the order grows.
        let [constant, linear, quadratic] = match (dimensions, lists.well_sep_is_n_away) {
            (2, 1) => [-1.5, 2.7, 0.0],
            (2, _) => [-1.0, 2.0, 0.0],
            (_, 1) => [-1.0, 1.2, 0.2],
            (_, _) => [-2.0, 1.8, 0.04],
        };
        ((constant + digits * (linear + digits * quadratic)).ceil() as usize).max(2) + usize::from(gradient)
    }
}

/// The share of the error that one more order leaves if particles sit in the corners of their boxes, as on a lattice.
fn slowest_rate(dimensions: usize, lists: ListOptions) -> f64 {
    let corner = (dimensions as f64).sqrt();
    corner / (2.0 * (lists.well_sep_is_n_away + 1) as f64 - corner)
}

/// What gave a result.
#[derive(Debug, Clone)]
pub struct Setting {
    /// The tree.
    pub tree: Tree,
    /// The options of its lists.
    pub lists: ListOptions,
    /// The orders of its expansions.
    pub orders: Orders,
}

impl Problem<'_> {
    /// Runs the FMM until its check meets the `tolerance`: at higher orders, then with boxes further apart, and at last
    /// as a direct sum. `plant` builds the tree of each attempt.
    ///
    /// A quantity that vanishes to rounding at every target has no relative error. It is returned from the direct sum,
    /// with an error above the tolerance.
    pub fn solve_within<E: From<Error>>(
        &self,
        tolerance: Tolerance,
        mut lists: ListOptions,
        mut plant: impl FnMut(ListOptions, &Orders) -> Result<Tree, E>,
    ) -> Result<(Setting, Field), E> {
        let allowed = tolerance.0 / MARGIN;
        let dimensions = self.particles.dimensions();
        let start = |lists| (tolerance.first_order(dimensions, lists, self.gradient), 1);
        let (mut order, mut least_step) = start(lists);
        // Without a far field no expansion reaches a target, so the shortest will do.
        let unused = Orders::uniform(0);
        loop {
            let orders = Orders::uniform(order);
            let tree = plant(lists, &orders)?;
            let is_direct = tree.levels() <= 2;
            let field = self.solve(&Lists::new(&tree, lists)?, if is_direct { &unused } else { &orders })?;
            if field.accuracy.iter().all(|accuracy| accuracy.error <= allowed) {
                return Ok((Setting { tree, lists, orders }, field));
            }
            let error = field.accuracy.iter().map(|accuracy| accuracy.error).fold(allowed, f64::max);
            let is_hopeless = is_direct || field.accuracy.iter().any(|accuracy| accuracy.rounding > allowed);
            let step = (allowed / error).log(slowest_rate(dimensions, lists)).ceil() as usize;
            if !is_hopeless && order.saturating_add(step.max(1)) <= MAX_ORDER {
                // The least step doubles, so that an error which will not fall costs few attempts.
                (order, least_step) = (MAX_ORDER.min(order + step.max(least_step)), 2 * least_step);
            } else if !is_hopeless && lists.well_sep_is_n_away == 1 {
                lists.well_sep_is_n_away = 2;
                (order, least_step) = start(lists);
            } else {
                return Ok(self.sum_directly(tolerance, Setting { tree, lists, orders }, error)?);
            }
        }
    }

    /// The last resort, after the `last` attempt has left an `error`.
    fn sum_directly(
        &self,
        Tolerance(tolerance): Tolerance,
        last: Setting,
        error: f64,
    ) -> Result<(Setting, Field), Error> {
        let missed = |what: &str, error: f64| {
            Error::Failed(format!(
                "the tolerance {tolerance:e} cannot be met: the charges cancel so far that rounding leaves {what} \
                 a relative error of {error:.1e}\n  help: ask for a larger tolerance, or give an order instead"
            ))
        };
        let (sources, targets) = (self.particles.sources().len(), self.particles.targets().len());
        if sources as f64 * targets as f64 > MOST_PAIRS {
            return Err(missed("the FMM", error));
        }
        let tree =
            Tree::new(self.particles, TreeOptions { max_particles_in_box: sources + targets, ..last.tree.options() })?;
        let field =
            self.solve_with(Supported::best(), &Lists::new(&tree, last.lists)?, &Orders::uniform(0), Care::Exact)?;
        let mut quantities = Field::QUANTITIES.iter().zip(&field.accuracy);
        match quantities.find(|(_, accuracy)| accuracy.error > tolerance && !accuracy.vanishes()) {
            Some((quantity, accuracy)) => {
                Err(missed(&format!("even the direct sum of the {quantity}"), accuracy.error))
            }
            None => Ok((Setting { tree, ..last }, field)),
        }
    }
}
