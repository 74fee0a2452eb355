//! A checked config of any model, and what can be done with it. Only this tells a grid model from the FMM.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use sim_config::{Config, Schema};
use sim_core::{Backend, Placement};
use sim_models::Registry;
use sim_store::{Output, RUN_FILE};

use crate::fmm::{self, Fmm, Processor};
use crate::plot::leave_preview;
use crate::ranks::{Ranks, split};
use crate::run::{self, Run};
use crate::scenario::owned;
use crate::summary::Summary;
use crate::{BackendChoice, Earlier, Error, Observer, Plan, Result, Scenario, bench, inputs, schedule, tuning};

/// A valid config of any model, the FMM included. It checks and runs as `sim check` and `sim run` do.
///
/// It works on rayon's current thread pool, installs no signal handler, and reports through `tracing`.
///
/// ```
/// use sim::{BackendChoice, Job, RunOptions};
///
/// # let folder = tempfile::tempdir()?;
/// let job = Job::load("configs/heat.toml", &["define.cells=8", "time.steps=2"])?;
/// let mut options = RunOptions::default();
/// options.backend = Some(BackendChoice::Reference.open()?);
/// println!("{}", job.check(&options)?);
/// let report = job.run(&folder, &options)?;
/// assert!(report.finished && report.output.ends_with("run.h5"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Job(Kind);

enum Kind {
    Grid(Box<Scenario>),
    Fmm(Box<Fmm>),
}

/// How a [`Job`] runs. Start from the default, which is that of `sim run`.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// What to run on. Without one it is as with `--backend auto`.
    pub backend: Option<Arc<dyn Backend>>,
    /// What to do with an earlier output in the folder.
    pub earlier: Earlier,
    /// When to save the state and stop, finished or not.
    pub deadline: Option<Instant>,
    /// The placement of every kernel's stages, as `--schedule` gives it.
    pub placement: Option<Placement>,
    /// Whether to tune the kernels first, as `--tune` does.
    pub tune: bool,
    /// Learns the progress of the time loop, in place of the bar and the log, and may stop it. The FMM has no such loop.
    pub observer: Option<Arc<Observer>>,
}

/// How a run has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// `run.h5`, or the `live.h5` of a run that was stopped.
    pub output: PathBuf,
    /// Whether it has reached its end. If not, [`Earlier::Resume`] continues it.
    pub finished: bool,
    /// The step reached; 0 for the FMM.
    pub step: u64,
    /// The time reached; 0 for the FMM.
    pub time: f64,
    pub(crate) summary: Summary,
    time_loop: Option<run::Report>,
}

impl Job {
    /// Reads a config of a built-in model, and applies `overrides` as `--set` does.
    pub fn load(path: impl AsRef<Path>, overrides: &[&str]) -> Result<Self> {
        Self::new(Config::load(path, &owned(overrides))?, &Registry::built_in())
    }

    /// As [`Job::load`], for a text that stands in for the file at `path`.
    pub fn parse(text: &str, path: impl AsRef<Path>, overrides: &[&str]) -> Result<Self> {
        Self::new(Config::parse(text, path, &owned(overrides))?, &Registry::built_in())
    }

    /// Checks a config of the FMM, or of any model in `registry`.
    pub fn new(config: Config, registry: &Registry) -> Result<Self> {
        let job = Self::with_slips(config, registry)?;
        let (config, schema) = job.config_and_schema();
        inputs::refuse_slips(config, &schema)?;
        Ok(job)
    }

    /// The config as TOML that runs from any folder: overrides applied, defaults filled in and paths absolute.
    pub fn resolved_config(&self) -> String {
        let (config, schema) = self.config_and_schema();
        config.resolved(&schema)
    }

    /// Reads the inputs and says what a run would need, without allocating a field. It fails if that does not fit.
    pub fn check(&self, options: &RunOptions) -> Result<Plan> {
        self.require_kernels_if(options.tune || options.placement.is_some())?;
        let (plan, fits) = self.plan(options.backend.clone())?;
        fits.map(|()| plan)
    }

    /// Runs into a folder. A run that fails in a step gives an error with a [`fault`](Error::fault).
    pub fn run(self, folder: impl AsRef<Path>, options: &RunOptions) -> Result<Report> {
        let report = self.run_on(&Ranks::alone(), folder.as_ref(), options)?;
        report.conclude().map(|()| report)
    }

    /// The grid model, to be started as a [`Case`](crate::Case) that takes steps in memory. The FMM is refused.
    pub fn into_scenario(self) -> Result<Scenario> {
        match self.0 {
            Kind::Grid(scenario) => Ok(*scenario),
            Kind::Fmm(_) => {
                Err(Error::Usage("the model `fmm` has no grid and takes no steps; it can only be run".into()))
            }
        }
    }

    /// As [`Job::new`], but an override may add a definition that nothing uses.
    pub(crate) fn with_slips(config: Config, registry: &Registry) -> Result<Self> {
        Ok(Self(match fmm::is_chosen(&config, registry)? {
            true => Kind::Fmm(Box::new(Fmm::new(config)?)),
            false => Kind::Grid(Box::new(Scenario::new(config, registry)?)),
        }))
    }

    pub(crate) fn config_and_schema(&self) -> (&Config, Schema) {
        match &self.0 {
            Kind::Grid(scenario) => (&scenario.config, scenario.schema.clone()),
            Kind::Fmm(fmm) => (fmm.config(), fmm::schema()),
        }
    }

    /// Whether it has kernels to run. Otherwise the host's threads will do.
    pub(crate) fn needs_backend(&self) -> bool {
        matches!(self.0, Kind::Grid(_))
    }

    /// A job without kernels must not seem to follow options that concern them.
    pub(crate) fn require_kernels_if(&self, are_concerned: bool) -> Result<()> {
        if are_concerned && !self.needs_backend() {
            return Err(Error::Usage("the model `fmm` has no grid kernels to schedule, tune, vary or emit".into()));
        }
        Ok(())
    }

    /// What one `rank` among `count` has of it, when a grid is cut into these `parts` or else in the best way.
    pub(crate) fn split(self, parts: Option<[usize; 3]>, count: usize, rank: usize) -> Result<Self> {
        let Kind::Grid(scenario) = self.0 else { return Ok(self) };
        let program = scenario.program();
        let parts = split::choose(program.grid(), program.halo(), count, parts)?;
        Ok(Self(Kind::Grid(Box::new(scenario.split(parts, rank)?))))
    }

    /// What a run would need, and whether that fits the memory.
    pub(crate) fn plan(&self, backend: Option<Arc<dyn Backend>>) -> Result<(Plan, Result<()>)> {
        match &self.0 {
            Kind::Grid(scenario) => scenario.plan(&*or_best(backend)?),
            Kind::Fmm(fmm) => fmm.plan(&Processor::of(backend.as_deref())),
        }
    }

    pub(crate) fn bench(self, backend: Option<Arc<dyn Backend>>, options: &bench::Options) -> Result<Summary> {
        self.require_kernels_if(options.concerns_kernels())?;
        match self.0 {
            Kind::Grid(scenario) => options.time(*scenario, or_best(backend)?),
            Kind::Fmm(fmm) => fmm.bench(&Processor::of(backend.as_deref())),
        }
    }

    /// Runs this rank's part. Only the first rank's report is complete.
    pub(crate) fn run_on(self, ranks: &Ranks, folder: &Path, options: &RunOptions) -> Result<Report> {
        self.require_kernels_if(options.tune || options.placement.is_some())?;
        match self.0 {
            Kind::Grid(scenario) => run_grid(*scenario, ranks, folder, options),
            Kind::Fmm(_) if ranks.count > 1 => {
                Err(Error::Usage("the model `fmm` runs in one process; start it without mpirun".into()))
            }
            Kind::Fmm(fmm) => {
                let summary =
                    fmm.run(&Processor::of(options.backend.as_deref()), folder, options.earlier, leave_preview)?;
                Ok(Report {
                    output: folder.join(RUN_FILE),
                    finished: true,
                    step: 0,
                    time: 0.0,
                    summary,
                    time_loop: None,
                })
            }
        }
    }

    /// Its [`Report::figures`], if `folder` holds it finished.
    pub(crate) fn result_in(&self, folder: &Path) -> Result<Option<Vec<(String, f64)>>> {
        let output = folder.join(RUN_FILE);
        match &self.0 {
            Kind::Grid(scenario) => run::is_finished(folder, scenario)?.then(|| last_row(&output)).transpose(),
            Kind::Fmm(fmm) => fmm.require_same_config(&output).and_then(|()| Ok(Some(fmm::output::figures(&output)?))),
        }
    }
}

impl Report {
    /// The object that `sim run --json` prints.
    pub fn json(&self) -> &str {
        &self.summary.json
    }

    /// Logs how the run has ended. A signal's stop is an error, so that it sets the exit status.
    pub(crate) fn conclude(&self) -> Result<()> {
        self.time_loop.as_ref().map_or(Ok(()), run::Report::conclude)
    }

    /// What a sweep's table shows of a finished run.
    pub(crate) fn figures(&self) -> Result<Vec<(String, f64)>> {
        if self.time_loop.is_some() { last_row(&self.output) } else { Ok(fmm::output::figures(&self.output)?) }
    }
}

fn run_grid(mut scenario: Scenario, ranks: &Ranks, folder: &Path, options: &RunOptions) -> Result<Report> {
    let (backend, observer) = (&*or_best(options.backend.clone())?, options.observer.as_deref());
    let &RunOptions { earlier, deadline, placement, .. } = options;
    schedule::force(&mut scenario.schedule, placement);
    let tune = options.tune.then(|| scenario.schedule.clone());
    scenario.schedule = tuning::with_winners(&scenario.schedule, backend, &scenario.program());
    let report = Run { folder, earlier, backend, ranks, deadline, tune, observer, leave_preview }.execute(scenario)?;
    Ok(Report {
        output: report.output.clone(),
        finished: report.finished,
        step: report.first_step + report.steps,
        time: report.time,
        summary: Summary::new(&report, "")?,
        time_loop: Some(report),
    })
}

fn or_best(backend: Option<Arc<dyn Backend>>) -> Result<Arc<dyn Backend>> {
    Ok(backend.map_or_else(|| BackendChoice::Auto.open(), Ok)?)
}

/// The step, the time and the diagnostics at the end of a run.
fn last_row(output: &Path) -> Result<Vec<(String, f64)>> {
    let output = Output::open(output)?;
    let names = ["step", "time"].map(String::from).into_iter().chain(output.layout().diagnostics.iter().cloned());
    names.map(|name| Ok((name.clone(), output.diagnostic(&name)?.last().copied().unwrap_or(f64::NAN)))).collect()
}
