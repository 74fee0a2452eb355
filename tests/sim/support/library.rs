//! Running scenarios through the library, and measuring their fields.

use std::ops::Range;

use ndarray::{ArrayBase, Data, Dimension};
use sim::{Case, Scenario};
use sim_core::{Backend, Param, Simulation};
use sim_models::Model;

use super::{Result, backends, config};

/// The `cpu` backend.
pub fn cpu() -> &'static dyn Backend {
    backends().find(|backend| backend.name() == "cpu").expect("the tests need a C compiler")
}

/// A shipped scenario with some keys changed, started on `cpu`.
pub fn started(name: &str, changes: &[&str]) -> Result<Case> {
    Ok(Scenario::load(config(name), changes)?.start(cpu())?)
}

/// The same, run to its end.
pub fn finished(name: &str, changes: &[&str]) -> Result<Case> {
    let mut case = started(name, changes)?;
    case.finish()?;
    Ok(case)
}

/// Asserts that a shipped scenario with some keys changed is refused, in a message with each of the `phrases`.
#[track_caller]
pub fn assert_refused(name: &str, changes: &[&str], phrases: &[&str]) {
    let Err(error) = Scenario::load(config(name), changes) else { panic!("{changes:?} was accepted") };
    let message = error.to_string();
    assert!(
        error.exit_status() == 2 && phrases.iter().all(|phrase| message.contains(phrase)),
        "{phrases:?} in\n{message}"
    );
}

/// The greatest size among the values, or NaN if there is one.
pub fn max_abs<S: Data<Elem = f64>, D: Dimension>(values: &ArrayBase<S, D>) -> f64 {
    values.iter().map(|value| value.abs()).max_by(f64::total_cmp).expect("some values")
}

#[track_caller]
pub fn assert_near(what: &str, found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{what} is {found:?}, not {expected:?} ± {tolerance:e}");
}

/// Drives a model without a `Case`, and so from any step.
pub fn take_fixed_steps(model: &mut dyn Model, simulation: &mut Simulation, steps: Range<u64>, dt: f64) -> Result {
    for step in steps {
        simulation.set(Param::STEP, step as f64);
        simulation.set(Param::TIME, step as f64 * dt);
        simulation.set(Param::DT, dt);
        model.step(simulation, dt, false)?;
    }
    simulation.take_fault()?.map_or(Ok(()), |fault| Err(fault.into()))
}
