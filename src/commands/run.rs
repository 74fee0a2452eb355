//! `sim run`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sim_config::Config;
use sim_core::Backend;

use super::{BackendArgs, ConfigArgs, Context, ScheduleArgs};
use crate::fmm::{self, Fmm};
use crate::ranks::split;
use crate::run::{Earlier, Report, Run};
use crate::{Result, Scenario, tuning, units};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    options: Options,
}

/// The options that `sim sweep` passes on to each of its runs.
#[derive(clap::Args)]
pub(crate) struct Options {
    /// The folder for the output [default: out/<config name>]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub backend: BackendArgs,
    #[command(flatten)]
    pub schedule: ScheduleArgs,
    /// Continue from the newest saved state, also to a later end; start afresh if there is none
    #[arg(long)]
    pub resume: bool,
    /// Replace an earlier output. Only files that sim wrote are deleted
    #[arg(long, conflicts_with = "resume")]
    pub force: bool,
    /// Save and stop after this long, as in 3600, 45m, 1h30m or 11:50:00
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    max_wall_time: Option<Duration>,
    /// The parts that each axis is cut into under mpirun, as in 2x2x1 [default: the least surface]
    #[arg(long, value_name = "XxYxZ", value_parser = split::parse)]
    ranks: Option<[usize; 3]>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        let Self { config, options } = self;
        let folder = options.out.clone().unwrap_or_else(|| config.default_folder());
        let earlier = match (options.resume, options.force) {
            (true, _) => Earlier::Resume,
            (_, true) => Earlier::Replace,
            _ => Earlier::Refuse,
        };
        options.backend.start_threads(context.ranks)?;
        let config = config.load()?;
        if fmm::is_chosen(&config, context.registry)? {
            options.schedule.refuse_for_fmm(false)?;
            let report = Fmm::new(config)?.without_slips()?.run(context, &options.backend, &folder, earlier)?;
            return context.print(&report.object, report.text);
        }
        let scenario = options.scenario(context, config)?.without_slips()?;
        let report = options.run(context, scenario, &*options.backend.open(context.ranks)?, &folder, earlier)?;
        context.print_json(&report)?;
        report.conclude()
    }
}

impl Options {
    /// This rank's part of a config.
    pub fn scenario(&self, context: &Context, config: Config) -> Result<Scenario> {
        let scenario = Scenario::new(config, context.registry)?;
        let program = scenario.program();
        let parts = split::choose(program.grid(), program.halo(), context.ranks.count, self.ranks)?;
        scenario.split(context.registry, parts, context.ranks.rank)
    }

    /// When `--max-wall-time` runs out.
    pub fn deadline(&self, context: &Context) -> Option<Instant> {
        self.max_wall_time.and_then(|limit| context.began.checked_add(limit))
    }

    pub fn run(
        &self,
        context: &Context,
        mut scenario: Scenario,
        backend: &dyn Backend,
        folder: &Path,
        earlier: Earlier,
    ) -> Result<Report> {
        let deadline = self.deadline(context);
        self.schedule.force(&mut scenario.schedule);
        let tune = self.schedule.tune.then(|| scenario.schedule.clone());
        scenario.schedule = tuning::with_winners(&scenario.schedule, backend, &scenario.program());
        Run { folder, earlier, backend, ranks: context.ranks, deadline, tune }.execute(scenario)
    }
}
