//! Time stepping that models share: Runge-Kutta methods, and the rule by which the driver checks and retries a step.

mod control;
mod integrator;
mod method;
mod state;

use sim_core::{Result, Simulation};

#[doc(hidden)]
pub use control::{Control, Trial};
pub use integrator::Integrator;
pub use method::Method;
pub(crate) use method::{MAX_STAGES, stages_for};
pub use state::State;

/// A model that can take a step back, so that the driver checks each step that it chooses, and retries a bad one.
///
/// The driver calls [`Model::cfl_step`](crate::Model::cfl_step) after each step and after each undoing, so the last
/// call before a step has always seen the state that it starts from.
pub trait Stepper {
    /// Returns to the state before the last step.
    fn undo(&mut self, simulation: &mut Simulation) -> Result<()>;

    /// How often the right-hand side has been evaluated.
    fn rate_evaluations(&self) -> u64;

    // Error control, for the built-in models only.

    /// The estimated error of the last step over the greatest that is allowed, if there is an estimate.
    #[doc(hidden)]
    fn error(&mut self, _simulation: &mut Simulation) -> Result<Option<f64>> {
        Ok(None)
    }

    /// Whether [`Stepper::error`] follows `time.tolerance` and goes with the step's third power.
    #[doc(hidden)]
    fn meets_tolerance(&self) -> bool {
        false
    }

    /// A step that is sure to meet `time.tolerance` in the present state, to start from.
    #[doc(hidden)]
    fn first_step(&mut self, _simulation: &mut Simulation) -> Result<f64> {
        Ok(f64::INFINITY)
    }

    /// Tells it that the last step stays.
    #[doc(hidden)]
    fn accept(&mut self) {}

    /// What is doubtful about the steps so far. The driver prints it at the end.
    #[doc(hidden)]
    fn doubts(&self) -> Vec<String> {
        Vec::new()
    }
}
