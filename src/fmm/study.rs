//! The work on loaded particles: tree, counts, costs, and whatever else the config asks for.

use sim_core::Device;
use sim_fmm::calibration::Calibration;
use sim_fmm::laplace::{Field, Problem, Setting};
use sim_fmm::{CostModel, Costs, Counts, DeviceCounts, ListOptions, Lists, Orders, Particles, Partition, Prices};
use sim_fmm::{Stop, Tree, TreeOptions, cheapest_tree_unless};

use super::calibration::Timings;
use super::memory;
use super::options::{Options, Truncation};
use crate::{Error, Result};

/// What was found out about one tree.
pub(super) struct Study<'a> {
    pub setting: &'a Setting,
    pub counts: Counts<'a>,
    /// With unit constants.
    pub costs: Costs,
    /// In seconds.
    pub predicted: Option<Costs>,
    pub partition: Option<Partition>,
}

impl From<sim_fmm::Error> for Error {
    fn from(error: sim_fmm::Error) -> Self {
        match error {
            sim_fmm::Error::Device(error) => error.into(),
            sim_fmm::Error::Failed(message) => Self::Failed(message),
            sim_fmm::Error::Stopped => Self::Stopped { signal: libc::SIGINT as u8, message: error.to_string() },
            other => Self::Usage(other.to_string()),
        }
    }
}

impl Options {
    /// The calibration that the config names, with a warning if it was made for another kind of run.
    pub fn saved_timings(&self, dimensions: usize) -> Result<Option<&Timings>> {
        let Some(saved) = &self.saved else { return Ok(None) };
        if saved.dimensions != dimensions {
            let cause =
                format!("this calibration is for {}D, but the particles are in {dimensions}D", saved.dimensions);
            return Err(saved.error(cause).into());
        }
        if self.solves && saved.gradient != self.gradient {
            tracing::warn!("the calibration predicts for fmm.gradient = {}", saved.gradient);
        }
        Ok(Some(saved))
    }

    pub fn plant(
        &self,
        particles: &Particles,
        timings: Option<&Timings>,
        lists: ListOptions,
        orders: &Orders,
        stop: Stop,
    ) -> Result<Tree> {
        if let Some(max_particles_in_box) = self.leaf_size {
            return Ok(Tree::new(particles, TreeOptions { max_particles_in_box, ..self.tree })?);
        }
        let calibration = match timings {
            Some(timings) => timings.calibration.clone(),
            None if self.gradient => Calibration::typical_for_gradient(particles),
            None if self.solves => Calibration::typical(particles.dimensions()),
            None => Calibration::plain(self.translation, [1.0; 8]),
        };
        Ok(cheapest_tree_unless(stop, particles, self.tree, lists, |tree| calibration.prices(tree, orders))?)
    }

    /// The tree and orders if the Laplace FMM does not run.
    pub fn first_setting(&self, particles: &Particles, timings: Option<&Timings>, stop: Stop) -> Result<Setting> {
        let (lists, orders) = (self.lists, self.first_orders(particles.dimensions()));
        Ok(Setting { tree: self.plant(particles, timings, lists, &orders, stop)?, lists, orders })
    }

    /// Runs the Laplace FMM, as often as it takes to meet a tolerance.
    pub fn solve(&self, problem: &Problem, timings: Option<&Timings>) -> Result<(Setting, Field)> {
        let plant = |lists, orders: &Orders| -> Result<Tree> {
            let tree = self.plant(problem.particles, timings, lists, orders, problem.stop)?;
            memory::require_for_solver(&Counts::new(&tree, lists)?, orders, self.gradient)?;
            problem.stop.check()?;
            Ok(tree)
        };
        let (setting, field) = match &self.truncation {
            Truncation::Tolerance(tolerance) => problem.solve_within(*tolerance, self.lists, plant)?,
            Truncation::Orders(orders) => {
                let tree = plant(self.lists, orders)?;
                let field = problem.solve(&Lists::new(&tree, self.lists)?, orders)?;
                (Setting { tree, lists: self.lists, orders: orders.clone() }, field)
            }
        };
        for (quantity, _) in Field::QUANTITIES.iter().zip(&field.accuracy).filter(|(_, accuracy)| accuracy.vanishes()) {
            tracing::warn!("the {quantity} is zero to rounding at every target, so it has no relative error");
        }
        Ok((setting, field))
    }

    pub fn study<'a>(
        &self,
        setting: &'a Setting,
        timings: Option<&Timings>,
        device: Option<&'a dyn Device>,
    ) -> Result<Study<'a>> {
        let Setting { tree, lists, orders } = setting;
        let unit = Prices::new(tree, &self.translation, orders, [1.0; 8]);
        let seconds = timings.map(|timings| timings.calibration.prices(tree, orders));
        let (costs, predicted, counts) = if let Some(device) = device {
            let counts = DeviceCounts::new(device, tree, *lists)?;
            (counts.costs(&unit)?, seconds.map(|prices| counts.costs(&prices)).transpose()?, counts.to_host()?)
        } else {
            let counts = Counts::new(tree, *lists)?;
            let costs = |prices| CostModel::new(&counts, &prices).costs();
            (costs(unit), seconds.map(costs), counts)
        };
        let cut = |pieces| Partition::new(tree, &predicted.as_ref().unwrap_or(&costs).per_box(), pieces);
        Ok(Study { partition: self.partitions.map(cut).transpose()?, setting, counts, costs, predicted })
    }
}
