//! Taking steps for a caller of the library.

use std::time::{Duration, Instant};

use super::Case;
use crate::{Error, Result, units};

/// The most steps after which a case waits for its device, and looks for a fault.
const STEPS_BETWEEN_CHECKS: u64 = 256;
/// A caller who may interrupt has no more work queued than takes about this long.
const QUEUED_TIME: Duration = Duration::from_millis(100);

/// How far a [`Case`] is to advance.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Goal {
    /// By this many steps, also beyond the config's end.
    Steps(u64),
    /// To this time, also beyond the config's end. A step is shortened to land on it, as on one of `output.times`.
    Time(f64),
    /// To the config's end, or until its `time.until` holds.
    End,
}

impl Case {
    /// Takes this many steps, also beyond the config's end, and waits for them.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        self.for_caller(|case| case.pursue(Goal::Steps(steps), None).map(drop))
    }

    /// Takes steps up to a time, as [`Goal::Time`] describes. It refuses one that has passed.
    pub fn advance_to(&mut self, time: f64) -> Result<()> {
        self.for_caller(|case| case.pursue(Goal::Time(time), None).map(drop))
    }

    /// Runs to the config's end.
    pub fn finish(&mut self) -> Result<()> {
        self.for_caller(|case| case.pursue(Goal::End, None).map(drop))
    }

    /// Advances while `go_on`, which is asked before each step, agrees. Tells whether the goal has been reached.
    ///
    /// An interruption changes no bit of what follows.
    pub fn advance_while(&mut self, goal: Goal, mut go_on: impl FnMut(&Self) -> bool) -> Result<bool> {
        self.for_caller(|case| case.pursue(goal, Some(&mut go_on)))
    }

    fn pursue(&mut self, goal: Goal, go_on: Option<&mut dyn FnMut(&Self) -> bool>) -> Result<bool> {
        if let Goal::Time(time) = goal {
            self.check_goal(time)?;
            self.clock.stop_at(Some(time));
        }
        let outcome = self.catch_up().and_then(|()| self.take_steps(goal, go_on));
        self.clock.stop_at(None);
        outcome
    }

    fn check_goal(&self, time: f64) -> Result<()> {
        let cause = match time {
            _ if !self.recipe.has_time => "the config has no [time]".into(),
            _ if !time.is_finite() => "that is not a finite time".into(),
            _ if self.clock.has_passed(time) => format!("the case is at t = {} already", units::number(self.time())),
            _ => return Ok(()),
        };
        Err(Error::Usage(format!("cannot advance to t = {time}: {cause}")))
    }

    fn take_steps(&mut self, goal: Goal, mut go_on: Option<&mut dyn FnMut(&Self) -> bool>) -> Result<bool> {
        let first = self.step();
        let is_reached = |case: &Self| match goal {
            Goal::Steps(steps) => case.step() - first >= steps,
            Goal::Time(time) => case.clock.has_reached(time),
            Goal::End => case.is_finished(),
        };
        let mut between_checks = if go_on.is_some() { 1 } else { STEPS_BETWEEN_CHECKS };
        let mut checked = Instant::now();
        while !is_reached(self) && go_on.as_mut().is_none_or(|go_on| go_on(self)) {
            let stride = self.stride()?;
            if self.take(stride)?.diagnostics {
                self.test_condition()?;
            }
            if self.step().is_multiple_of(between_checks) {
                self.check()?;
                let is_slow = go_on.is_some() && checked.elapsed() > QUEUED_TIME;
                between_checks = if is_slow { between_checks / 2 } else { 2 * between_checks };
                (between_checks, checked) = (between_checks.clamp(1, STEPS_BETWEEN_CHECKS), Instant::now());
            }
        }
        self.check().map(|()| is_reached(self))
    }
}
