//! Turns costs into seconds, by timing the [Laplace FMM](crate::laplace) and fitting the model to it.

mod fit;

pub use fit::fit_plain;

use crate::error::ensure;
use crate::particles::uniform_values;
use crate::{
    Clock, CostModel, Counts, Error, ListOptions, Lists, Orders, Particles, Prices, Stage, Stop, Translation,
    TranslationModel, Tree, TreeOptions, laplace,
};

/// How the model is fitted to the timings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Fit {
    /// All [`Term`]s, with operations paid for in whole vectors. It carries over to other orders and leaf sizes.
    #[default]
    Refined,
    /// boxtree's fit of one constant for each stage. It holds near the order and leaf size that were timed.
    Plain,
}

/// What a constant of a stage is multiplied by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Term {
    /// The operations, times the translation model's factor.
    Operation,
    /// The translations, times the number of coefficients.
    Coefficient,
    /// The operations, whatever their order. For direct sums, each target times the boxes on its lists.
    Entry,
    /// The boxes that have any work, times the number of coefficients. For direct sums, the boxes alone.
    Box,
}

impl Term {
    /// Every term.
    pub const ALL: [Self; 4] = [Self::Operation, Self::Coefficient, Self::Entry, Self::Box];

    /// The name in calibration files.
    pub fn name(self) -> &'static str {
        ["per_operation", "per_coefficient", "per_entry", "per_box"][self as usize]
    }
}

/// Seconds for each [`Term`] of each [`Stage`].
#[derive(Debug, Clone, PartialEq)]
pub struct Calibration {
    /// The model whose factors the constants multiply.
    pub translation: Translation,
    /// Operations are paid for in whole vectors of this many.
    pub lanes: usize,
    /// By term, and then by stage.
    pub constants: [[f64; 8]; 4],
}

impl Calibration {
    /// One constant for each stage, and nothing else.
    pub fn plain(translation: Translation, constants: [f64; 8]) -> Self {
        Self { translation, lanes: 1, constants: [constants, [0.0; 8], [0.0; 8], [0.0; 8]] }
    }

    /// The solver's rough proportions on any recent processor: good for choosing a leaf size, not for predicting.
    pub fn typical(dimensions: usize) -> Self {
        let lanes = laplace::lanes();
        // Nanoseconds by term, rounded from fits on an AVX-512 core. Narrower vectors slow the direct sum most.
        let slowdown = if lanes < 8 { 2.0 } else { 1.0 };
        let nanoseconds = |stage| match (dimensions, stage) {
            (2, Stage::EvalDirect) => [0.62 * slowdown, 0.0, 0.1, 300.0],
            (_, Stage::EvalDirect) => [0.22 * slowdown, 0.0, 0.3, 300.0],
            (2, _) if translates(stage) => [0.02, 1.0, 25.0, 30.0],
            (_, _) if translates(stage) => [0.015, 1.3, 30.0, 5.0],
            (2, _) => [0.2, 0.0, 4.0, 30.0],
            (_, _) => [0.11, 0.0, 5.0, 10.0],
        };
        let constants = Term::ALL.map(|term| Stage::ALL.map(|stage| 1e-9 * nanoseconds(stage)[term as usize]));
        Self { translation: Translation::PdeAware, lanes, constants }
    }

    /// The same if the solver finds gradients too. It then sums each pair of sources once if they are the targets.
    #[doc(hidden)]
    pub fn typical_for_gradient(particles: &Particles) -> Self {
        let mut typical = Self::typical(particles.dimensions());
        let direct = if particles.has_separate_targets() { 1.4 } else { 0.85 };
        for (stage, factor) in [(Stage::EvalDirect, direct), (Stage::EvalMultipoles, 2.5), (Stage::EvalLocals, 2.5)] {
            typical.constants.iter_mut().for_each(|term| term[stage as usize] *= factor);
        }
        typical
    }

    /// The prices with which the [`CostModel`] gives seconds.
    pub fn prices(&self, tree: &Tree, orders: &Orders) -> Prices {
        let [per_operation, per_coefficient, per_entry, per_box] = self.constants;
        let mut prices = Prices::new(tree, &self.translation, orders, per_operation);
        prices.lanes = self.lanes.max(1);
        for level in 0..tree.levels() {
            let coefficients = self.translation.particle(tree.dimensions(), orders.at(level));
            for (index, stage) in Stage::ALL.into_iter().enumerate() {
                if stage == Stage::EvalDirect {
                    (prices.per_direct_entry, prices.per_box[level][index]) = (per_entry[index], per_box[index]);
                    continue;
                }
                let copying = if translates(stage) { per_coefficient[index] * coefficients } else { 0.0 };
                prices.per_operation[level][index] += copying + per_entry[index];
                prices.per_box[level][index] = per_box[index] * coefficients;
            }
        }
        prices
    }

    /// The cost of each term of each stage if its constant were 1.
    fn unit_costs(&self, counts: &Counts, orders: &Orders) -> [[f64; 8]; 4] {
        std::array::from_fn(|term| {
            let mut constants = [[0.0; 8]; 4];
            constants[term] = [1.0; 8];
            let prices = Self { constants, ..*self }.prices(counts.tree(), orders);
            CostModel::new(counts, &prices).costs().per_stage()
        })
    }
}

fn translates(stage: Stage) -> bool {
    matches!(stage, Stage::CoarsenMultipoles | Stage::MultipoleToLocal | Stage::RefineLocals)
}

/// One run that is timed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trial {
    /// How many of the sources it takes. Targets are thinned in proportion.
    pub sources: usize,
    /// Its `max_particles_in_box`.
    pub leaf_size: usize,
    /// Its orders.
    pub orders: Orders,
}

/// The runs to time, and how.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The runs.
    pub trials: Vec<Trial>,
    /// Each run is timed this often, and each stage's shortest time counts.
    pub repeats: usize,
    /// What is measured.
    pub clock: Clock,
    /// How the model is fitted.
    pub fit: Fit,
    /// The model whose constants are fitted.
    pub translation: Translation,
}

impl Plan {
    /// Times the trials on random subsets of the `particles` and fits the model. `starting` hears of each run.
    pub fn calibrate(
        &self,
        particles: &Particles,
        tree_options: TreeOptions,
        list_options: ListOptions,
        starting: impl FnMut(&Trial),
    ) -> Result<Calibration, Error> {
        self.calibrate_for(particles, false, tree_options, list_options, starting)
    }

    /// The same, for a solver that may find the `gradient` too.
    #[doc(hidden)]
    pub fn calibrate_for(
        &self,
        particles: &Particles,
        gradient: bool,
        tree_options: TreeOptions,
        list_options: ListOptions,
        mut starting: impl FnMut(&Trial),
    ) -> Result<Calibration, Error> {
        ensure!(!self.trials.is_empty() && self.repeats > 0, "a calibration needs at least one run");
        let lanes = if self.fit == Fit::Refined { laplace::lanes() } else { 1 };
        let mut calibration = Calibration { translation: self.translation, lanes, constants: [[0.0; 8]; 4] };
        let mut units = Vec::new();
        let mut seconds = vec![[f64::INFINITY; 8]; self.trials.len()];
        // Repeats lie far apart, so that a busy spell of the machine cannot spoil all those of one trial.
        for repeat in 0..self.repeats {
            for (trial, shortest) in self.trials.iter().zip(&mut seconds) {
                starting(trial);
                let subset = particles.thinned(trial.sources as f64 / particles.sources().len() as f64);
                let tree = Tree::new(&subset, TreeOptions { max_particles_in_box: trial.leaf_size, ..tree_options })?;
                if repeat == 0 {
                    units.push(calibration.unit_costs(&Counts::new(&tree, list_options)?, &trial.orders));
                }
                let charges = uniform_values(subset.sources().len(), -1.0, 1.0, 0);
                let lists = Lists::new(&tree, list_options)?;
                let (clock, stop) = (self.clock, Stop::never());
                let problem = laplace::Problem { particles: &subset, charges: &charges, gradient, clock, stop };
                let measured = problem.solve_unchecked(&lists, &trial.orders)?.seconds;
                shortest.iter_mut().zip(measured).for_each(|(shortest, time)| *shortest = shortest.min(time));
            }
        }
        match self.fit {
            Fit::Refined => calibration.constants = fit::fit_refined(&units, &seconds),
            Fit::Plain => {
                let operations: Vec<_> = units.iter().map(|terms| terms[Term::Operation as usize]).collect();
                calibration.constants[Term::Operation as usize] = fit_plain(&operations, &seconds);
            }
        }
        Ok(calibration)
    }
}
