//! Steps that the driver chooses: each is checked after it is taken, and a bad one is undone and taken shorter.

use sim_core::expr::{Op, post_order};
use sim_core::program::{Role, staged_values};
use sim_core::{Fault, Param, Program};
use sim_models::stepping::{Control, Trial};
use sim_models::{Model, Setup};

use super::{Case, in_a_step};
use crate::clock::{Clock, Due, Stride};
use crate::ranks::Ranks;
use crate::{Error, Result, units};

/// What chooses the steps of a model, unless the clock has a fixed one.
pub(super) fn control_for(
    model: &mut dyn Model,
    setup: &Setup,
    clock: &Clock,
    ranks: &Ranks,
) -> Result<Option<Control>> {
    if clock.fixed_step().is_some() {
        return Ok(None);
    }
    // A rank has only the sides that it touches.
    let is_driven = model.stepper().is_some() && uses_time(&model.program());
    Ok(Some(Control::new(setup, ranks.poll([is_driven.into(), 0, 0, 0])?[0] != 0)))
}

fn uses_time(program: &Program) -> bool {
    program.kernels().filter(|(_, kernel)| kernel.role != Role::Auxiliary).any(|(_, kernel)| {
        let roots = [kernel.roots.clone(), staged_values(&kernel.roots)].concat();
        post_order(&roots).iter().any(|node| node.op() == Op::Param(Param::TIME))
    })
}

impl Case {
    pub(super) fn with_control<R>(&mut self, work: impl FnOnce(&mut Self, &mut Control) -> Result<R>) -> Result<R> {
        let mut control = self.control.take().expect("steps that are not fixed have a control");
        let outcome = work(self, &mut control);
        self.control = Some(control);
        outcome
    }

    /// The step that `control` would try next.
    pub(super) fn chosen_stride(&mut self, control: &mut Control) -> Result<Stride> {
        if control.limit.is_none() {
            control.limit = Some(self.cfl_step(control)?);
        }
        if control.needs_first_step()
            && let Some(stepper) = self.model.stepper()
            && !control.start_from(stepper.first_step(&mut self.simulation).map_err(in_a_step)?)
        {
            let cause = "nothing changes at the start, so time.tolerance cannot choose a first step";
            return Err(Error::Failed(format!("{cause}\n  help: give time.max_dt")));
        }
        let (longest, time) = (control.longest(), self.clock.time());
        let stride = self.clock.stride(longest);
        if longest > 0.0 && stride.dt.is_finite() && time + stride.dt > time {
            return Ok(stride);
        }
        self.check()?;
        Err(self.dead_end(control))
    }

    /// Takes a step of `stride`, or a shorter one if that turns out bad.
    pub(super) fn take_checked(&mut self, control: &mut Control, mut stride: Stride) -> Result<Due> {
        let before = self.clock.clone();
        loop {
            let (trial, due) = self.attempt(control, stride)?;
            if control.accepts(&trial) {
                control.accept(&trial, stride.dt < control.longest(), self.clock.time());
                self.model.stepper().into_iter().for_each(|stepper| stepper.accept());
                if self.clock.is_finished() && !before.is_finished() {
                    self.tell_doubts();
                }
                return Ok(due);
            }
            self.undo(control, &before)?;
            let is_shortened = stride.only_for_end && self.reject_as_longer_run(control, stride.dt)?;
            if !is_shortened && !control.reject(&trial) {
                return Err(self.dead_end(control));
            }
            stride = self.chosen_stride(control)?;
        }
    }

    /// When a step that was shortened to land on the end fails, goes through the rejections of a run with a later end,
    /// so that such a run can continue this one. That is of no use while steps are as long as the whole run.
    fn reject_as_longer_run(&mut self, control: &mut Control, failed: f64) -> Result<bool> {
        let (before, mut longer) = (self.clock.clone(), control.clone());
        while longer.longest() > failed {
            let stride = before.stride_beyond_end(longer.longest());
            if stride.dt > before.time() {
                return Ok(false);
            }
            let (trial, _) = self.attempt(&longer, stride)?;
            self.undo(&longer, &before)?;
            if longer.accepts(&trial) || !longer.reject(&trial) {
                return Ok(false);
            }
        }
        *control = longer;
        Ok(true)
    }

    /// The new state is measured at the very time of the next step, as it would be after a restart.
    fn attempt(&mut self, control: &Control, stride: Stride) -> Result<(Trial, Due)> {
        let due = self.queue(stride, false)?;
        let limit = self.cfl_step(control)?;
        let error = self.model.stepper().map_or(Ok(None), |stepper| stepper.error(&mut self.simulation));
        let error = error.map_err(in_a_step)?;
        Ok((Trial { dt: stride.dt, limit, error, fault: self.simulation.take_fault()? }, due))
    }

    fn undo(&mut self, control: &Control, before: &Clock) -> Result<()> {
        self.model.stepper().map_or(Ok(()), |stepper| stepper.undo(&mut self.simulation)).map_err(in_a_step)?;
        self.clock = before.clone();
        self.set_time();
        self.rejected_steps += 1;
        self.cfl_step(control).map(drop)
    }

    fn cfl_step(&mut self, control: &Control) -> Result<f64> {
        Ok(self.model.cfl_step(&mut self.simulation, control.cfl).map_err(in_a_step)?.unwrap_or(f64::NAN))
    }

    fn dead_end(&self, control: &Control) -> Error {
        if let Some(fault) = control.fault() {
            let message = format!("{fault}, however short the step\n  help: {}", self.model.remedy(fault));
            return Error::faulted(fault.clone(), message);
        }
        let (step, time, longest) = (self.step(), units::number(self.time()), control.longest());
        let help = match longest.is_infinite() {
            true => "nothing limits the step: give time.max_dt, time.dt or time.end",
            false => "the solution may be blowing up; look at the last frame",
        };
        let problem = format!("the step has become {}, with which time cannot go on", units::number(longest));
        let message = format!("at step {step} (t = {time}) {problem}\n  help: {help}");
        Error::faulted(Fault::new(problem, Vec::new(), step, self.time()), message)
    }
}
