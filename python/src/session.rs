//! What a worker holds between requests, and what it does with that.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use ndarray::Array1;
use sim::{App, BackendChoice, Case, DeviceChoice, Earlier, Goal, Job, RunOptions};

use crate::answer::{Answer, Failure};
use crate::task::{Outcome, Shared};

/// A job, and later perhaps the case that it has become.
#[derive(Default)]
pub struct Session {
    job: Option<Job>,
    options: RunOptions,
    case: Option<Case>,
}

impl Session {
    /// Answers with the resolved config.
    pub fn load(&mut self, job: Job, backend: &str, device: Option<usize>) -> Outcome {
        // The job knows best what `auto` means for its model.
        if backend != "auto" || device.is_some() {
            self.options.backend = Some(App::new().open(backend, DeviceChoice::Number(device.unwrap_or(0)))?);
        }
        Ok(Answer::Text(self.job.insert(job).resolved_config()))
    }

    pub fn check(&self) -> Outcome {
        Ok(Answer::Text(self.job.as_ref().ok_or_else(no_job)?.check(&self.options)?.json().into()))
    }

    pub fn run(&mut self, folder: &Path, earlier: Earlier, task: Arc<Shared>) -> Outcome {
        self.options.earlier = earlier;
        self.options.observer = Some(Arc::new(move |progress| {
            let goes_on = task.report((progress.step, progress.time, progress.share));
            if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        }));
        Ok(Answer::Text(self.job.take().ok_or_else(no_job)?.run(folder, &self.options)?.json().into()))
    }

    /// Answers with what will not change: the backend, the fields' names, and the cell centres along each axis.
    pub fn start(&mut self) -> Outcome {
        let job = self.job.take().ok_or_else(no_job)?;
        let backend = self.options.backend.clone().map_or_else(|| BackendChoice::Auto.open(), Ok)?;
        self.options.backend = Some(backend.clone());
        // The system would grant a grid that is too large, and then kill the interpreter.
        job.check(&self.options)?;
        let scenario = job.into_scenario()?;
        let grid = scenario.program().grid().clone();
        let centres = |axis: usize| {
            let centres = Array1::from_shape_fn(grid.cells()[axis], |index| grid.centre(axis, index as i64));
            Answer::Floats(centres.into_dyn())
        };
        let case = self.case.insert(scenario.start(&*backend)?);
        Ok(Answer::table([
            ("backend", Answer::Text(backend.name().into())),
            ("fields", Answer::List(case.field_names().into_iter().map(Answer::Text).collect())),
            ("centres", Answer::List((0..grid.dimensions()).map(centres).collect())),
        ]))
    }

    pub fn with_case<T>(&mut self, work: impl FnOnce(&mut Case) -> sim::Result<T>) -> Result<T, Failure> {
        let case = self.case.as_mut().ok_or_else(|| Failure::refusal("the case is not running; make a new one"))?;
        work(case).map_err(|error| Failure::from(error).with_fault(case.fault()))
    }

    /// Takes `steps`, or goes to the time `until`, or else to the config's end.
    pub fn advance(&mut self, until: Option<f64>, steps: Option<u64>, task: &Shared) -> Outcome {
        self.with_case(|case| {
            let (first_step, first_time) = (case.step(), case.time());
            let goal = until.map(Goal::Time).or(steps.map(Goal::Steps)).unwrap_or(Goal::End);
            let share = |case: &Case| match goal {
                Goal::Time(time) => (case.time() - first_time) / (time - first_time),
                Goal::Steps(steps) => (case.step() - first_step) as f64 / steps as f64,
                _ => case.progress(),
            };
            case.advance_while(goal, |case| task.report((case.step(), case.time(), share(case))))?;
            Ok(Answer::Nothing)
        })
    }
}

fn no_job() -> Failure {
    Failure::refusal("no config is loaded")
}
