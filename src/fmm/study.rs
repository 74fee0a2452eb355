//! The work on loaded particles: tree, counts, costs, and whatever else the config asks for.

use sim_core::Device;
use sim_fmm::calibration::Calibration;
use sim_fmm::particles::uniform_values;
use sim_fmm::{Clock, CostModel, Costs, Counts, DeviceCounts, Lists, Particles, Partition, Prices, Tree, TreeOptions};
use sim_fmm::{cheapest_tree, laplace};

use super::Fmm;
use super::calibration::Timings;
use crate::{Error, Result};

/// The targets at which the potential is checked against the direct sum.
const SAMPLES: usize = 256;

/// What was found out about one tree.
pub(super) struct Study<'a> {
    pub counts: Counts<'a>,
    /// With unit constants.
    pub costs: Costs,
    /// In seconds.
    pub predicted: Option<Costs>,
    pub partition: Option<Partition>,
}

/// A run of the Laplace FMM.
pub(super) struct Measurement {
    pub potentials: Vec<f64>,
    pub seconds: [f64; 8],
    /// The relative l2 error at `samples` targets.
    pub error: f64,
    pub samples: usize,
}

impl From<sim_fmm::Error> for Error {
    fn from(error: sim_fmm::Error) -> Self {
        match error {
            sim_fmm::Error::Device(error) => error.into(),
            other => Self::Usage(other.to_string()),
        }
    }
}

impl Fmm {
    /// Fits a new calibration, or takes the one that the config names.
    pub(super) fn timings(&self, particles: &Particles) -> Result<Option<Timings>> {
        let (dimensions, threads) = (particles.dimensions(), rayon::current_num_threads());
        let Some(keys) = &self.calibrate else {
            let saved = self.saved_timings(dimensions)?;
            let timed_with = saved.filter(|saved| saved.clock == Clock::Wall).and_then(|saved| saved.threads);
            if let Some(timed_with) = timed_with.filter(|&timed_with| timed_with != threads) {
                tracing::warn!("the calibration predicts for --threads {timed_with}, but this run has {threads}");
            }
            return Ok(saved.cloned());
        };
        let plan = keys.plan(particles.sources().len(), self.leaf_size, &self.orders, self.translation)?;
        let (mut started, runs) = (0, plan.trials.len().saturating_mul(plan.repeats));
        let calibration = plan.calibrate(particles, self.tree, self.lists, |_| {
            if started % plan.trials.len() == 0 {
                tracing::info!("calibrating: {started} of {runs} timed runs done");
            }
            started += 1;
        })?;
        Ok(Some(Timings { calibration, dimensions, clock: plan.clock, threads: Some(threads) }))
    }

    pub(super) fn saved_timings(&self, dimensions: usize) -> Result<Option<&Timings>> {
        match &self.saved {
            Some(saved) if saved.dimensions != dimensions => {
                let cause =
                    format!("this calibration is for {}D, but the particles are in {dimensions}D", saved.dimensions);
                Err(saved.error(cause).into())
            }
            saved => Ok(saved.as_deref()),
        }
    }

    pub(super) fn build_tree(&self, particles: &Particles, timings: Option<&Timings>) -> Result<Tree> {
        if let Some(max_particles_in_box) = self.leaf_size {
            return Ok(Tree::new(particles, TreeOptions { max_particles_in_box, ..self.tree })?);
        }
        let calibration = match timings {
            Some(timings) => timings.calibration.clone(),
            None if self.solves() => Calibration::typical(particles.dimensions()),
            None => Calibration::plain(self.translation, [1.0; 8]),
        };
        Ok(cheapest_tree(particles, self.tree, self.lists, |tree| calibration.prices(tree, &self.orders))?)
    }

    pub(super) fn study<'a>(
        &self,
        tree: &'a Tree,
        timings: Option<&Timings>,
        device: Option<&'a dyn Device>,
    ) -> Result<Study<'a>> {
        let unit = Prices::new(tree, &self.translation, &self.orders, [1.0; 8]);
        let seconds = timings.map(|timings| timings.calibration.prices(tree, &self.orders));
        let (costs, predicted, counts) = if let Some(device) = device {
            let counts = DeviceCounts::new(device, tree, self.lists)?;
            (counts.costs(&unit)?, seconds.map(|prices| counts.costs(&prices)).transpose()?, counts.to_host()?)
        } else {
            let counts = Counts::new(tree, self.lists)?;
            let costs = |prices| CostModel::new(&counts, &prices).costs();
            (costs(unit), seconds.map(costs), counts)
        };
        let cut = |pieces| Partition::new(tree, &predicted.as_ref().unwrap_or(&costs).per_box(), pieces);
        Ok(Study { partition: self.partitions.map(cut).transpose()?, counts, costs, predicted })
    }

    /// Runs the Laplace FMM `repeats` times. A calibration is tested with random charges if the config has none.
    pub(super) fn measure(
        &self,
        particles: &Particles,
        charges: Option<Vec<f64>>,
        counts: &Counts,
        clock: Clock,
        repeats: usize,
    ) -> Result<Measurement> {
        super::memory::require(laplace::bytes_needed(counts, &self.orders), "the Laplace FMM")?;
        let charges = charges.unwrap_or_else(|| uniform_values(particles.sources().len(), -1.0, 1.0, 0));
        let lists = Lists::new(counts.tree(), self.lists)?;
        let solve = || laplace::solve(particles, &lists, &self.orders, &charges, clock);
        let sim_fmm::driver::Solution { potentials, mut seconds } = solve()?;
        for _ in 1..repeats {
            seconds.iter_mut().zip(solve()?.seconds).for_each(|(shortest, time)| *shortest = shortest.min(time));
        }
        if let Some(row) = potentials.iter().position(|potential| !potential.is_finite()) {
            return Err(Error::Failed(format!("the potential at target {} is not finite", row + 1)));
        }
        let error = laplace::sampled_error(particles, &charges, &potentials, SAMPLES);
        Ok(Measurement { samples: SAMPLES.min(potentials.len()), potentials, seconds, error })
    }
}
