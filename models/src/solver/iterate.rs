//! The present iterate: measuring its error, and moving it along δ.

use sim_core::{Action, Expr, Kernel, Param, ProgramBuilder, Reduction, Result, Simulation, Vector};

use super::floating::Imbalance;
use super::operator::Operator;
use super::scales::Sizes;
use super::{greatest_sizes, update};

/// What is known of an iterate.
pub(super) struct Iterate {
    pub sizes: Sizes,
    pub is_finite: bool,
    /// For each unknown, the greatest residual in cells where nothing in its matrix can change that.
    pub stuck: Vec<f64>,
    pub imbalances: Vec<Imbalance>,
}

pub(super) struct Unknowns {
    /// Of each unknown's error, then of each unknown, of each residual, and of each residual where its matrix is empty.
    sizes: Reduction,
    correction: Reduction,
    add: Kernel,
    save: Kernel,
    /// Sets the unknowns to what was saved plus a share of δ, or to zero.
    trial: (Kernel, [Param; 2]),
}

impl Unknowns {
    pub fn new(program: &mut ProgramBuilder, operator: &Operator) -> Self {
        let Operator { field, direction, correction, ref multigrid, .. } = *operator;
        let measured = [multigrid.solution().all(), field.all(), multigrid.rhs().all(), multigrid.stuck()].concat();
        let [keeps, share] = [(); 2].map(|()| program.param());
        let tried = |saved: Expr, change: Expr| {
            keeps.expr().equals(0.0).select(0.0, share.expr().equals(0.0).select(saved, saved + change * share))
        };
        let tried = Vector::from(direction.all()).with(&correction.all(), tried);
        Self {
            sizes: program.reduction("sizes", &greatest_sizes(measured)),
            correction: program.reduction("correction", &greatest_sizes(correction.all())),
            add: update(program, "add", &[(field, &(Vector::from(field.all()) + correction.all()))]),
            // The direction is free between linear solves.
            save: update(program, "save", &[(direction, &field.all())]),
            trial: (update(program, "trial", &[(field, &tried)]), [keeps, share]),
        }
    }

    /// Leaves R and M R in the cycle's fields.
    pub fn measure(&self, simulation: &mut Simulation, operator: &mut Operator) -> Result<Iterate> {
        let imbalances = operator.evaluate(simulation)?;
        operator.cycle(simulation)?;
        let (reduced, count) = (simulation.reduce(self.sizes)?, operator.names.len());
        let is_finite = reduced[2 * count..].iter().all(|size| size.is_finite());
        Ok(Iterate { sizes: Sizes::of(&reduced, count), is_finite, stuck: reduced[3 * count..].into(), imbalances })
    }

    /// For each unknown, the greatest size of δ.
    pub fn correction(&self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        simulation.reduce(self.correction)
    }

    pub fn add_correction(&self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[Action::Launch(self.add)])
    }

    /// Remembers them until the next linear solve.
    pub fn save(&self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[Action::Launch(self.save)])
    }

    /// Sets them to the saved ones plus a share of δ.
    pub fn move_by(&self, simulation: &mut Simulation, share: f64) -> Result<()> {
        let (kernel, [keeps, of_correction]) = self.trial;
        simulation.run(&[Action::Set(keeps, 1.0), Action::Set(of_correction, share), Action::Launch(kernel)])
    }

    pub fn restore(&self, simulation: &mut Simulation) -> Result<()> {
        self.move_by(simulation, 0.0)
    }

    /// Saves them, and sets them to zero.
    pub fn set_aside(&self, simulation: &mut Simulation) -> Result<()> {
        let (kernel, [keeps, _]) = self.trial;
        simulation.run(&[Action::Launch(self.save), Action::Set(keeps, 0.0), Action::Launch(kernel)])
    }
}
