//! The tables `[time]` and `[output]`, which every grid model has.

use std::num::NonZero;

use sim_config::{At, Either, Entries, Error, Formula, NonNegative, Positive, Result, section};
use sim_models::{Diagnostics, Model, Setup, Tolerance};

use crate::clock::{Span, Timing};
use crate::schedule::{ByKernel, Choices};

/// Beyond this many, a step no longer changes the time in f64.
const MAX_STEPS: f64 = 1e15;
const MAX_COMPRESSION: u32 = 9;
/// The steps between diagnostics, if `time.until` needs them and nothing says when.
const CONDITION_STEPS: u64 = 100;

section! {
    /// The keys that the driver reads.
    #[derive(Debug, Clone)]
    pub(crate) struct Sections {
        /// The time step and the end. Only steady equations can do without.
        pub time: Option<Time>,
        /// What is written, and how often.
        pub output: Output = {},
        /// How kernels run. It never changes a result.
        pub schedule: (Choices, ByKernel) = {},
    }
}

section! {
    /// The time step and the end.
    #[derive(Debug, Clone)]
    pub(crate) struct Time {
        /// A fixed step. It is shortened only to land on a time that lies between two steps.
        pub dt: Option<At<Positive>>,
        /// The CFL number from which the model chooses each step.
        pub cfl: Option<At<Positive>>,
        /// Chooses each step so that its relative error stays below this. `cfl` is then only an upper bound.
        pub tolerance: Option<At<Positive>>,
        /// The error that is allowed however small a field is: one number, or a table by field. `tolerance` by default.
        pub absolute_tolerance: Option<At<Either<Positive, Entries<Positive>>>>,
        /// The longest step that `cfl` or `tolerance` may choose. By default it is a hundredth of `end` if a side, a
        /// source or a rate uses the time.
        pub max_dt: Option<At<Positive>>,
        /// The number of steps after which the run ends.
        pub steps: Option<u64>,
        /// The time at which the run ends.
        pub end: Option<At<NonNegative>>,
        /// A condition on reductions, tested with the diagnostics. The run ends when it holds, if not before.
        pub until: Option<Formula>,
    }
    one_of(dt | cfl tolerance)
    at_most_one(dt | max_dt absolute_tolerance)
    at_most_one(steps | end)
    any_of(steps | end | until)
}

section! {
    /// What is written, and how often. The first and last states always are.
    #[derive(Debug, Clone)]
    pub(crate) struct Output {
        /// The steps between frames.
        pub every_steps: Option<NonZero<u64>>,
        /// The time between frames.
        pub every_time: Option<At<Positive>>,
        /// The times of the frames, in rising order.
        pub times: Option<Vec<At<NonNegative>>>,
        /// The datasets that frames show; by default all but those that the model keeps in reserve.
        pub fields: Option<Vec<At<String>>>,
        /// The steps between diagnostics, which are otherwise taken with each frame.
        pub diagnostics_every_steps: Option<NonZero<u64>>,
        /// The time between diagnostics, which are otherwise taken with each frame.
        pub diagnostics_every_time: Option<At<Positive>>,
        /// The most minutes of wall-clock time that pass without the state being saved.
        pub checkpoint_minutes: Positive = 15,
        /// The deflate level of `run.h5`, from 0 (none, and fastest) to 9.
        pub compression: At<u32> = 0,
    }
    at_most_one(every_steps | every_time | times)
    at_most_one(diagnostics_every_steps | diagnostics_every_time)
}

impl Time {
    /// Tells a model what it may know of the steps.
    pub fn describe_to(&self, setup: &mut Setup) {
        let number = |key: &Option<At<Positive>>| key.as_ref().map(|key| key.0);
        (setup.dt, setup.cfl, setup.max_dt) = (number(&self.dt), number(&self.cfl), number(&self.max_dt));
        (setup.end, setup.steps) = (self.end.as_ref().map(|end| end.0), self.steps);
        setup.until.clone_from(&self.until);
        let absolute = self.absolute_tolerance.as_ref().map(|key| key.value.clone());
        setup.tolerance = self.tolerance.clone().map(|relative| Tolerance { relative, absolute });
    }

    /// Refuses the keys that the model of this name cannot follow.
    pub fn check(&self, model: &mut dyn Model, name: &str) -> Result<()> {
        let is_fixed = model.fixed_step().is_some();
        let meets_tolerance = model.stepper().is_some_and(|stepper| stepper.meets_tolerance());
        match self {
            Self { tolerance: Some(key), .. } if !meets_tolerance => Err(key
                .error(format!("the model `{name}` has no estimate of its error"))
                .help("give `time.cfl` or `time.dt`")),
            Self { tolerance: None, absolute_tolerance: Some(key), .. } => {
                Err(key.error("`time.absolute_tolerance` needs `time.tolerance`"))
            }
            Self { cfl: Some(key), .. } if !model.has_cfl_limit() && !is_fixed => {
                Err(key.error(format!("the model `{name}` has no CFL condition")).help("give `time.dt` instead"))
            }
            Self { max_dt: Some(key), .. } if is_fixed => {
                Err(key.error(format!("the steps of the model `{name}` are all alike")).help("give `time.dt` instead"))
            }
            Self { until: Some(key), .. } if !model.diagnostic_names().iter().any(|own| own == Diagnostics::UNTIL) => {
                Err(key.error(format!("the model `{name}` has no diagnostics with which to test a condition")))
            }
            _ => Ok(()),
        }
    }
}

impl Sections {
    /// `derived_step` is the fixed step that the model has made of `time.cfl`, if it has.
    pub fn timing(&self, derived_step: Option<f64>) -> Result<Timing> {
        let Self { time: Some(time), output, .. } = self else {
            // The step's length matters only to one who takes steps beyond the end.
            return Ok(Timing::new(Some(1.0), Span::Steps(0)));
        };
        let dt = time.dt.as_ref().map(|dt| dt.0).or(derived_step);
        let end = time.steps.map_or(Span::Time(time.end.as_ref().map_or(f64::INFINITY, |end| end.0)), Span::Steps);
        let length = time.end.as_ref().map(|end| end.0).or(time.steps.and(dt));
        let given = [&time.dt, &time.max_dt, &output.every_time, &output.diagnostics_every_time].into_iter().flatten();
        for (key, interval) in given.map(|key| (key, key.0)).chain(time.cfl.as_ref().zip(derived_step)) {
            if length.is_some_and(|length| length / interval > MAX_STEPS) {
                return Err(key.error(format!("this would take more than the limit of {MAX_STEPS:e} steps")));
            }
        }
        let cadence = |steps: Option<NonZero<u64>>, time: &Option<At<Positive>>| {
            steps.map(|steps| Span::Steps(steps.get())).or(time.as_ref().map(|time| Span::Time(time.0)))
        };
        let frames = cadence(output.every_steps, &output.every_time);
        let asked = cadence(output.diagnostics_every_steps, &output.diagnostics_every_time);
        let diagnostics = asked.or(frames).or(time.until.as_ref().map(|_| Span::Steps(CONDITION_STEPS)));
        Ok(Timing { dt, end, frames, diagnostics, times: output.times()?.into(), samples_at_times: asked.is_none() })
    }
}

impl Output {
    fn times(&self) -> Result<Vec<f64>> {
        let times = self.times.as_deref().unwrap_or_default();
        match times.array_windows().find(|[before, after]| after.0 <= before.0) {
            Some([before, after]) => {
                Err(after.error(format!("`output.times` must rise, but {} follows {}", after.0, before.0)))
            }
            None => Ok(times.iter().map(|time| time.0).collect()),
        }
    }

    pub fn compression(&self) -> Result<u8> {
        match *self.compression {
            level @ ..=MAX_COMPRESSION => Ok(level as u8),
            _ => Err(self.compression.error(format!("the level of compression goes from 0 to {MAX_COMPRESSION}"))),
        }
    }

    /// Those of the model's `datasets` that are asked for, in the model's order. The `optional` ones must be named.
    pub fn shown(&self, datasets: &[String], optional: &[String]) -> Result<Vec<String>> {
        let Some(asked) = &self.fields else {
            return Ok(datasets.iter().filter(|name| !optional.contains(name)).cloned().collect());
        };
        let unknown = |name: &At<String>| -> Error {
            name.error(format!("the model writes no field `{}`", name.value))
                .suggest(name, datasets.iter().chain(optional.iter().filter(|name| !datasets.contains(name))))
        };
        sim_config::Mistakes::collect(
            asked.iter().filter(|name| !datasets.contains(name)).map(|name| Err::<(), _>(unknown(name))),
        )?;
        Ok(datasets.iter().filter(|name| asked.iter().any(|asked| asked.value == **name)).cloned().collect())
    }
}
