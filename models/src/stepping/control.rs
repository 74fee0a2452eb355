//! How long a step is tried, and whether it stays: the rules of `time.cfl` and `time.tolerance` in docs/time-steps.md.
//!
//! They use only maxima over the grid, faults and correctly rounded operations, so all backends and ranks decide alike.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use sim_core::{Fault, Param};

use crate::Setup;
use crate::host::HostFunction;

/// The share of the stable step that bounds one chosen by its error, unless `time.cfl` gives another.
const DEFAULT_CFL: f64 = 0.9;
/// The fewest steps of a run whose sides or sources change with time.
const LEAST_STEPS: f64 = 100.0;
const MOST_REJECTIONS: u32 = 60;
const RECOVERY: f64 = 1.25;
/// A step this many times shorter than stability needs is spared the test of its error, which a field that starts at 0
/// might never pass.
const SHORT: f64 = 256.0;
/// Faults that hold the step this many times below its limit are not cured by shorter steps.
const STALLED: f64 = 1024.0;
const SAVED: [&str; 2] = ["step_cap", "step_ceiling"];

/// A step that has been taken, but may yet be undone.
pub struct Trial {
    /// Its length.
    pub dt: f64,
    /// The step that the CFL number allows in the new state.
    pub limit: f64,
    /// See [`Stepper::error`](super::Stepper::error).
    pub error: Option<f64>,
    /// The first check that has failed in it.
    pub fault: Option<Fault>,
}

/// What the choice of the next step depends on.
#[derive(Clone)]
pub struct Control {
    /// The CFL number.
    pub cfl: f64,
    /// The step that the CFL number allows in the present state, once it is known.
    pub limit: Option<f64>,
    is_by_error: bool,
    end: f64,
    cap: f64,
    /// What the steps so far allow of the next. With a tolerance it is infinite only before the first.
    ceiling: f64,
    in_a_row: u32,
    /// The faults since a step last came near its limit, and the last of them.
    stall: Option<(u32, Fault)>,
}

impl Control {
    /// `is_driven` tells whether a side, a source or a rate uses the time.
    pub fn new(setup: &Setup, is_driven: bool) -> Self {
        let end = setup.end.filter(|&end| end > 0.0).unwrap_or(f64::INFINITY);
        Self {
            cfl: setup.cfl.unwrap_or(DEFAULT_CFL),
            limit: None,
            is_by_error: setup.tolerance.is_some(),
            end,
            cap: setup.max_dt.unwrap_or(if is_driven { end / LEAST_STEPS } else { f64::INFINITY }),
            ceiling: f64::INFINITY,
            in_a_row: 0,
            stall: None,
        }
    }

    /// Adds what a restart needs.
    pub fn save(&self, numbers: &mut BTreeMap<String, f64>) {
        let values = SAVED.into_iter().zip([self.cap, self.ceiling]);
        numbers.extend(values.filter(|(_, value)| value.is_finite()).map(|(name, value)| (name.into(), value)));
    }

    /// Takes that back. What is missing starts afresh.
    pub fn restore(&mut self, numbers: &BTreeMap<String, f64>) {
        for (name, value) in SAVED.into_iter().zip([&mut self.cap, &mut self.ceiling]) {
            *value = numbers.get(name).copied().unwrap_or(*value);
        }
    }

    /// Whether a tolerance has no earlier step to go by.
    pub fn needs_first_step(&self) -> bool {
        self.is_by_error && self.ceiling.is_infinite()
    }

    /// Starts from the model's own first step, and tells whether anything bounds that.
    pub fn start_from(&mut self, first_step: f64) -> bool {
        self.ceiling = first_step.min(self.cap);
        self.ceiling.is_finite()
    }

    /// The step to try next, unless it passes a stop. It is NaN if the limit is.
    pub fn longest(&self) -> f64 {
        let limit = self.limit.unwrap_or(f64::NAN);
        if limit.is_nan() { limit } else { limit.min(self.cap).min(self.ceiling) }
    }

    /// Whether a step may stay.
    pub fn accepts(&self, trial: &Trial) -> bool {
        let shortest = self.limit.unwrap_or(0.0).min(trial.limit).min(self.cap).min(self.end);
        let is_spared = !self.is_by_error && trial.dt <= shortest / SHORT && shortest.is_finite();
        trial.fault.is_none() && self.is_stable(trial) && (is_spared || trial.error.is_none_or(|error| error <= 1.0))
    }

    /// Goes on from a step that has reached `time`, perhaps shortened to land on it.
    pub fn accept(&mut self, trial: &Trial, is_shortened: bool, time: f64) {
        self.ceiling = match trial.error.filter(|_| self.is_by_error) {
            Some(error) => {
                let proposal = trial.dt * growth(error).min(if self.in_a_row > 0 { 1.0 } else { f64::INFINITY });
                if is_shortened { proposal.max(self.ceiling) } else { proposal }
            }
            None => self.ceiling * RECOVERY,
        };
        if trial.dt * STALLED >= trial.limit.min(self.cap).min(time) {
            self.stall = None;
        }
        (self.limit, self.in_a_row) = (Some(trial.limit), 0);
    }

    /// Asks for a shorter step, and tells whether there is hope in it.
    pub fn reject(&mut self, trial: &Trial) -> bool {
        let factor = match trial.error.filter(|_| self.is_by_error) {
            Some(_) if trial.fault.is_some() => growth(f64::NAN),
            Some(error) if error > 1.0 || error.is_nan() => growth(error),
            _ => 0.5,
        };
        self.ceiling = trial.dt * factor;
        self.in_a_row += 1;
        if let Some(fault) = &trial.fault {
            self.stall = Some((self.stall.as_ref().map_or(0, |(faults, _)| *faults) + 1, fault.clone()));
        }
        self.in_a_row < MOST_REJECTIONS && self.stall.as_ref().is_none_or(|(faults, _)| *faults < MOST_REJECTIONS)
    }

    /// The fault that keeps the steps short, if one does.
    pub fn fault(&self) -> Option<&Fault> {
        self.stall.as_ref().map(|(_, fault)| fault)
    }

    fn is_stable(&self, trial: &Trial) -> bool {
        trial.dt * self.cfl / trial.limit <= (2.0 * self.cfl).min((1.25 * self.cfl).max(1.0))
    }
}

/// The factor on a step that brings its error, which goes with its cube, safely to the tolerance.
fn growth(error: f64) -> f64 {
    static FACTOR: LazyLock<HostFunction> =
        LazyLock::new(|| HostFunction::new(&[0.8 * (Param::DT.expr().ln() * (-1.0 / 3.0)).exp()]));
    if error.is_nan() { 0.1 } else { FACTOR.evaluate(|_| error.clamp(1e-9, 1e9))[0].clamp(0.1, 5.0) }
}
