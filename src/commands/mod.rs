//! The commands, and the options that several of them share.

pub(crate) mod alloy;
mod arrays;
pub(crate) mod bench;
pub(crate) mod blocks;
pub(crate) mod check;
pub(crate) mod compare;
pub(crate) mod devices;
pub(crate) mod inspect;
pub(crate) mod new;
pub(crate) mod pack;
pub(crate) mod plot;
pub(crate) mod run;
pub(crate) mod schema;
pub(crate) mod sweep;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use sim_config::Config;
use sim_core::{Backend, Placement};
use sim_models::Registry;

use crate::providers::{AUTO, Providers};
use crate::ranks::Ranks;
use crate::run::signals;
use crate::summary::Summary;
use crate::{DeviceChoice, Error, Job, Result, console, system};

/// What every command is given.
pub(crate) struct Context<'a> {
    pub registry: &'a Registry,
    pub providers: &'a Providers,
    pub ranks: &'a Ranks,
    pub json: bool,
    /// When the process started.
    pub began: Instant,
}

impl Context<'_> {
    /// Prints a command's result, as `object` under `--json` and otherwise as `text`.
    pub fn print(&self, object: &impl serde::Serialize, text: impl Display) -> Result<()> {
        if self.json { self.print_json(object) } else { console::print(text) }
    }

    /// Prints a job's result, on the first rank.
    pub fn print_summary(&self, Summary { json, text }: &Summary) -> Result<()> {
        let shown = if self.json { json } else { text };
        if shown.is_empty() || !self.ranks.is_first() { Ok(()) } else { console::print(shown) }
    }

    /// Prints `object` under `--json`, on the first rank.
    pub fn print_json(&self, object: &impl serde::Serialize) -> Result<()> {
        if !(self.json && self.ranks.is_first()) {
            return Ok(());
        }
        console::print(serde_json::to_string(object).map_err(|error| Error::Failed(error.to_string()))?)
    }
}

/// A config file and its overrides.
#[derive(clap::Args)]
pub(crate) struct ConfigArgs {
    /// The scenario's TOML file
    #[arg(value_name = "CONFIG")]
    pub path: PathBuf,
    /// Override a config value, in TOML syntax: --set time.steps=51 --set 'grid.cells=[64,64]'
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub overrides: Vec<String>,
}

impl ConfigArgs {
    pub fn load(&self) -> Result<Config> {
        Ok(Config::load(&self.path, &self.overrides)?)
    }

    pub fn job(&self, context: &Context) -> Result<Job> {
        Job::new(self.load()?, context.registry)
    }

    /// `out/<config name>`.
    pub fn default_folder(&self) -> PathBuf {
        let name = self.path.file_stem().filter(|name| *name != "." && *name != "..");
        Path::new("out").join(name.unwrap_or("run".as_ref()))
    }
}

/// How kernels run.
#[derive(clap::Args)]
pub(crate) struct ScheduleArgs {
    /// Where face fluxes and the like live, in every kernel [default: as the config's schedule table or the backend says]
    #[arg(long, value_name = "PLACEMENT", value_parser = Placement::ALL.map(Placement::name), ignore_case = true)]
    schedule: Option<String>,
    /// Time each kernel's schedules on the real state first, and remember the fastest for later runs
    #[arg(long)]
    pub tune: bool,
}

impl ScheduleArgs {
    pub fn placement(&self) -> Option<Placement> {
        let name = self.schedule.as_ref()?;
        Placement::ALL.into_iter().find(|placement| name.eq_ignore_ascii_case(placement.name()))
    }
}

/// What to compute on.
#[derive(clap::Args)]
pub(crate) struct BackendArgs {
    /// What to run on. A backend that is asked for by name never falls back to another
    #[arg(long, default_value = AUTO, ignore_case = true)]
    pub backend: String,
    /// The device's number in `sim devices` [default: 0, or by the rank on its node]
    #[arg(long, value_name = "N")]
    pub device: Option<usize>,
    /// The threads of each process [default: its share of the cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
}

impl BackendArgs {
    /// Starts the threads and opens the backend.
    pub fn open(&self, context: &Context) -> Result<Arc<dyn Backend>> {
        let Context { ranks, providers, .. } = *context;
        self.start_threads(ranks)?;
        let device = match self.device {
            Some(number) => DeviceChoice::Number(number),
            None if ranks.count > 1 => DeviceChoice::ForLocalRank(ranks.node.rank),
            None => DeviceChoice::Number(0),
        };
        let opened = signals::shielded(|| providers.open(&self.backend, device));
        let (backend, reasons) = ranks.agree(opened.map_err(Error::from))?;
        warn_of_fallback(context, &*backend, &reasons)?;
        if self.threads != Some(1) && !backend.device().is_some_and(|device| device.info().is_gpu) {
            ranks.warn_of_binding();
        }
        Ok(backend)
    }

    /// Whether `job` is to be given a backend. One that can do without gets none for `auto` and `cpu`.
    pub fn is_opened_for(&self, job: &Job) -> bool {
        job.needs_backend() || self.device.is_some() || !matches!(&*self.backend, AUTO | "cpu")
    }

    pub fn open_for(&self, job: &Job, context: &Context) -> Result<Option<Arc<dyn Backend>>> {
        self.is_opened_for(job).then(|| self.open(context)).transpose()
    }

    /// Sizes rayon's pool, unless it is running already.
    pub fn start_threads(&self, ranks: &Ranks) -> Result<()> {
        // For 0, rayon takes all cores or RAYON_NUM_THREADS.
        let threads = self.threads.map_or(if ranks.count > 1 { ranks.threads() } else { 0 }, usize::from);
        match signals::shielded(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()) {
            Err(error) if std::error::Error::source(&error).is_some() => {
                Err(Error::Usage(format!("cannot start the threads: {error}\n  help: ask for fewer with --threads")))
            }
            _ => Ok(()),
        }
    }
}

/// Warns if `auto` has left some ranks on a slower backend than others, since all then go at their pace.
fn warn_of_fallback(context: &Context, backend: &dyn Backend, reasons: &[sim_core::Error]) -> Result<()> {
    let (ranks, speed) = (context.ranks, context.providers.preference(backend.name()));
    let [fastest, ..] = ranks.poll([speed as u64, 0, 0, 0])?;
    let own = reasons.first().filter(|_| (speed as u64) < fastest).map(|reason| {
        format!(
            "rank {} on {} runs on {}, and holds the others up: {reason}",
            ranks.rank,
            system::host_name(),
            backend.name()
        )
    });
    if let Some(warning) = ranks.first_text(own.as_deref())? {
        tracing::warn!("{warning}\n  help: a backend that --backend names never falls back");
    }
    Ok(())
}
