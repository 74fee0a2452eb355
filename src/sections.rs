//! The tables `[time]` and `[output]`, which every grid model has.

use std::num::NonZero;

use sim_config::{At, Either, Entries, Error, NonNegative, Positive, Result, section};
use sim_models::{Model, Setup, Tolerance};

use crate::clock::{Span, Timing};
use crate::schedule::{ByKernel, Choices};

/// Beyond this many, a step no longer changes the time in f64.
const MAX_STEPS: f64 = 1e15;
const MAX_COMPRESSION: u32 = 9;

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
    }
    one_of(dt | cfl tolerance)
    at_most_one(dt | max_dt absolute_tolerance)
    one_of(steps | end)
}

section! {
    /// What is written, and how often. The first and last states always are.
    #[derive(Debug, Clone)]
    pub(crate) struct Output {
        /// The steps between frames.
        pub every_steps: Option<NonZero<u64>>,
        /// The time between frames.
        pub every_time: Option<At<Positive>>,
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
    at_most_one(every_steps | every_time)
    at_most_one(diagnostics_every_steps | diagnostics_every_time)
}

impl Time {
    /// Tells a model what it may know of the steps.
    pub fn describe_to(&self, setup: &mut Setup) {
        let number = |key: &Option<At<Positive>>| key.as_ref().map(|key| key.0);
        (setup.dt, setup.cfl, setup.max_dt) = (number(&self.dt), number(&self.cfl), number(&self.max_dt));
        (setup.end, setup.steps) = (self.end.as_ref().map(|end| end.0), self.steps);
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
            _ => Ok(()),
        }
    }
}

impl Sections {
    /// `derived_step` is the fixed step that the model has made of `time.cfl`, if it has.
    pub fn timing(&self, derived_step: Option<f64>) -> Result<Timing> {
        let Self { time: Some(time), output, .. } = self else {
            // The step's length matters only to one who takes steps beyond the end.
            return Ok(Timing { dt: Some(1.0), end: Span::Steps(0), frames: None, diagnostics: None });
        };
        let dt = time.dt.as_ref().map(|dt| dt.0).or(derived_step);
        let end = time.end.as_ref().map_or(Span::Steps(time.steps.unwrap_or(0)), |end| Span::Time(end.0));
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
        let diagnostics = cadence(output.diagnostics_every_steps, &output.diagnostics_every_time).or(frames);
        Ok(Timing { dt, end, frames, diagnostics })
    }
}

impl Output {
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
