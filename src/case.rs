//! A scenario in motion: its model, fields and clock.

mod advance;
mod datasets;
mod edit;
mod evaluate;
mod first_state;
mod retry;
mod samples;

use std::collections::BTreeMap;

use sim_core::{Fault, Param, Precision, Real, Simulation};
use sim_models::stepping::Control;
use sim_models::{Dataset, Model};
use sim_store::{FieldFile, Layout, Moment, Restart};

use crate::clock::{Clock, Due, Stride};
use crate::ranks::Ranks;
use crate::{Error, Result, Scenario};
pub use advance::Goal;
use edit::Recipe;
pub use evaluate::Value;
pub(crate) use first_state::{first_state_names, omit_unsaved_first_state};
use retry::control_for;
pub(crate) use samples::{Sample, diagnostic_names};

const WINDOW_CELLS: &str = "window_cells";

/// A [`Scenario`] started on a backend. It takes the same steps as `sim run`, and writes no files.
pub struct Case {
    model: Box<dyn Model>,
    simulation: Simulation,
    datasets: Vec<Dataset>,
    clock: Clock,
    /// Chooses the steps, unless they are fixed.
    control: Option<Control>,
    rejected_steps: u64,
    /// Whether snapshots hold the model's copy of the first state.
    saves_first_state: bool,
    recipe: Recipe,
    outset: Outset,
    /// Whether fields have been set which the model has not seen yet.
    is_edited: bool,
    fault: Option<Fault>,
}

/// What the model and the choice of steps knew before there was a state.
struct Outset {
    numbers: BTreeMap<String, f64>,
    control: Option<Control>,
}

/// Where the first state comes from.
pub(crate) enum Origin<'a> {
    Model,
    File(FieldFile),
    Restart(&'a Restart, &'a Layout),
}

impl Case {
    /// The number of steps taken.
    pub fn step(&self) -> u64 {
        self.clock.step()
    }

    /// The present time.
    pub fn time(&self) -> f64 {
        self.clock.shown_time()
    }

    /// The number of steps that were undone and taken shorter, since it was started or resumed.
    pub fn rejected_steps(&self) -> u64 {
        self.rejected_steps
    }

    /// How often the right-hand side has been evaluated since then, if the model counts that.
    pub fn rate_evaluations(&mut self) -> Option<u64> {
        self.model.stepper().map(|stepper| stepper.rate_evaluations())
    }

    /// The multigrid cycles since then, those of the first state included, if the model solves steady equations.
    pub fn solver_cycles(&self) -> Option<u64> {
        self.model.solver_cycles()
    }

    /// Whether the config's end has been reached, or its `time.until` has held.
    pub fn is_finished(&self) -> bool {
        self.clock.is_finished()
    }

    /// How much of the way to that end is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        self.clock.progress()
    }

    /// The problem, cell and step behind the last error, if a step has failed. Setting a field or a reset clears it.
    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    /// The length that the moving window has travelled.
    pub fn window_offset(&self) -> f64 {
        let grid = self.simulation.grid();
        self.model.window_offset().unwrap_or(0) as f64 * grid.spacing()[grid.dimensions() - 1]
    }

    /// The fields and kernels underneath.
    pub fn simulation(&mut self) -> &mut Simulation {
        // The caller may change the state.
        self.control.iter_mut().for_each(|control| control.limit = None);
        &mut self.simulation
    }

    /// The case has no state until it is [`start`](Self::start)ed.
    pub(crate) fn new(scenario: Scenario, simulation: Simulation, clock: Clock, ranks: &Ranks) -> Result<Self> {
        let (model, recipe, outset) = take_apart(scenario, &clock, ranks)?;
        let (datasets, control) = ([model.datasets(), first_state::datasets(&*model)].concat(), outset.control.clone());
        let (rejected_steps, saves_first_state, is_edited, fault) = (0, true, false, None);
        Ok(Self {
            model,
            simulation,
            datasets,
            clock,
            control,
            rejected_steps,
            saves_first_state,
            recipe,
            outset,
            is_edited,
            fault,
        })
    }

    /// Gives the simulation to a scenario with a program like its own, at step 0.
    fn take_over(&mut self, scenario: Scenario) -> Result<()> {
        let clock = Clock::new(scenario.timing.clone());
        (self.model, self.recipe, self.outset) = take_apart(scenario, &clock, &Ranks::alone())?;
        (self.clock, self.control, self.rejected_steps) = (clock, self.outset.control.clone(), 0);
        Ok(())
    }

    /// Sets the state on all `ranks`.
    pub(crate) fn start(&mut self, origin: &Origin, ranks: &Ranks) -> Result<()> {
        self.recipe.setup.parameters.publish(&mut self.simulation);
        self.simulation.set(Param::DT, self.clock.fixed_step().unwrap_or(0.0));
        self.set_time();
        ranks.agree(self.model.set_up(&mut self.simulation).map_err(Error::from))?;
        ranks.agree(self.load(origin))?;
        ranks.agree(self.begin("the first state"))?;
        if matches!(origin, Origin::Restart(..)) { Ok(()) } else { ranks.agree(self.settle()) }
    }

    /// Does the work of a public method. Those fail with text, and keep their fault for [`Case::fault`].
    fn for_caller<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        work(self).map_err(|error| {
            self.fault = error.fault().cloned();
            if self.fault.is_some() {
                // The steps that led there say nothing of a state that the caller may set next.
                self.control.clone_from(&self.outset.control);
            }
            error.flattened()
        })
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.clock
    }

    /// Fills this rank's cells of the state.
    fn load(&mut self, origin: &Origin) -> Result<()> {
        match origin {
            Origin::Model => self.model.initialize(&mut self.simulation)?,
            Origin::File(file) => self.write_state(|name, cells| file.read(name, cells))?,
            Origin::Restart(restart, layout) => {
                self.model.set_window_offset(restart.moment.scalars.get(WINDOW_CELLS).map_or(0, |&cells| cells as u64));
                self.model.restore_numbers(&restart.moment.scalars);
                self.control.iter_mut().for_each(|control| control.restore(&restart.moment.scalars));
                return self.load_with_first_state(restart, layout);
            }
        }
        self.keep_first_state()
    }

    /// `what` is how an error calls the state.
    fn begin(&mut self, what: &str) -> Result<()> {
        self.model.begin(&mut self.simulation)?;
        match self.simulation.take_fault()? {
            None => Ok(()),
            Some(fault) => Err(Error::Usage(format!("in {what}, {} in cell {:?}", fault.problem, fault.cell))),
        }
    }

    /// Completes the first state of a fresh run.
    fn settle(&mut self) -> Result<()> {
        self.model.settle(&mut self.simulation).map_err(in_a_step)?;
        self.check()
    }

    /// Does some work that takes steps, and then goes back to the present state, as a restart would.
    pub(crate) fn keeping_state<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        match self.simulation.program().precision() {
            Precision::F32 => self.keeping_state_as::<f32, R>(work),
            Precision::F64 => self.keeping_state_as::<f64, R>(work),
        }
    }

    fn keeping_state_as<T: Real, R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let (clock, offset, dt) = (self.clock.clone(), self.model.window_offset(), self.simulation.get(Param::DT));
        let (numbers, control, rejected) = (self.model.saved_numbers(), self.control.clone(), self.rejected_steps);
        let state = self.datasets.iter().filter(|dataset| dataset.is_state);
        let mut state: Vec<_> = state.map(|dataset| (dataset.clone(), Vec::<T>::new())).collect();
        state.iter_mut().try_for_each(|(dataset, values)| self.read(&dataset.name, values))?;
        let outcome = work(self)?;
        for (dataset, values) in state {
            self.simulation.write(dataset.field, dataset.component, self.simulation.grid().part(), &values)?;
        }
        (self.clock, self.control, self.rejected_steps) = (clock, control, rejected);
        self.control.iter_mut().for_each(|control| control.limit = None);
        self.model.set_window_offset(offset.unwrap_or(0));
        self.model.restore_numbers(&numbers);
        self.simulation.set(Param::DT, dt);
        self.set_time();
        self.begin("the first state").map(|()| outcome)
    }

    /// Chooses the next step.
    pub(crate) fn stride(&mut self) -> Result<Stride> {
        match self.clock.fixed_step() {
            Some(dt) => Ok(self.clock.stride(dt)),
            None => self.with_control(Self::chosen_stride),
        }
    }

    /// Takes a step. A fixed one is only queued.
    pub(crate) fn take(&mut self, stride: Stride) -> Result<Due> {
        if self.control.is_some() && self.model.stepper().is_some() {
            return self.with_control(|case, control| case.take_checked(control, stride));
        }
        self.control.iter_mut().for_each(|control| control.limit = None);
        self.queue(stride, self.control.is_some())
    }

    fn queue(&mut self, stride: Stride, may_shorten: bool) -> Result<Due> {
        self.simulation.set(Param::DT, stride.dt);
        let taken = self.model.step(&mut self.simulation, stride.dt, may_shorten).map_err(in_a_step)?;
        let due = self.clock.advance(stride, taken);
        self.set_time();
        Ok(due)
    }

    /// Waits for the queued steps, and fails if one has gone wrong on any rank.
    pub(crate) fn check(&mut self) -> Result<()> {
        match self.simulation.take_fault()? {
            None => Ok(()),
            Some(fault) => {
                let message = format!("{fault}\n  help: {}", self.model.remedy(&fault));
                Err(Error::faulted(fault, message))
            }
        }
    }

    fn tell_doubts(&mut self) {
        let doubts = self.model.stepper().map(|stepper| stepper.doubts());
        doubts.iter().flatten().for_each(|doubt| tracing::warn!("{doubt}"));
    }

    /// All that a restart needs beside the state.
    pub(crate) fn moment(&self) -> Moment {
        let mut scalars = self.model.saved_numbers();
        scalars.extend(self.model.window_offset().map(|cells| (WINDOW_CELLS.into(), cells as f64)));
        scalars.extend(self.first_state_mark());
        self.control.iter().for_each(|control| control.save(&mut scalars));
        self.clock.save(&mut scalars);
        Moment { step: self.step(), time: self.time(), window_offset: self.window_offset(), scalars }
    }

    fn set_time(&mut self) {
        self.simulation.set(Param::STEP, self.clock.step() as f64);
        self.simulation.set(Param::TIME, self.clock.time());
    }
}

fn take_apart(scenario: Scenario, clock: &Clock, ranks: &Ranks) -> Result<(Box<dyn Model>, Recipe, Outset)> {
    let Scenario { mut model, config, registration, setup, sections, .. } = scenario;
    let outset = Outset { numbers: model.saved_numbers(), control: control_for(&mut *model, &setup, clock, ranks)? };
    Ok((model, Recipe { config, registration, setup, has_time: sections.time.is_some() }, outset))
}

/// Once steps are being taken, whatever goes wrong is a failure of the run, and no longer a bad request.
fn in_a_step(error: sim_core::Error) -> Error {
    match error {
        sim_core::Error::Fault { fault, message } => Error::faulted(*fault, message),
        _ => Error::Failed(error.to_string()),
    }
}
