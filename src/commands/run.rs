//! `sim run`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sim_core::Backend;

use super::{BackendArgs, ConfigArgs, Context, ScheduleArgs};
use crate::ranks::split;
use crate::{Earlier, Job, Result, RunOptions, units};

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
        let job = options.own_part(context, config.job(context)?)?;
        let options = options.for_job(context, options.backend.open_for(&job, context)?, earlier);
        let report = job.run_on(context.ranks, &folder, &options)?;
        context.print_summary(&report.summary)?;
        report.conclude()
    }
}

impl Options {
    /// This rank's part of a job that can follow these options.
    pub fn own_part(&self, context: &Context, job: Job) -> Result<Job> {
        job.require_kernels_if(self.schedule.tune || self.schedule.placement().is_some())?;
        job.split(self.ranks, context.ranks.count, context.ranks.rank)
    }

    /// When `--max-wall-time` runs out.
    pub fn deadline(&self, context: &Context) -> Option<Instant> {
        self.max_wall_time.and_then(|limit| context.began.checked_add(limit))
    }

    pub fn for_job(&self, context: &Context, backend: Option<Arc<dyn Backend>>, earlier: Earlier) -> RunOptions {
        let (deadline, placement, tune) = (self.deadline(context), self.schedule.placement(), self.schedule.tune);
        RunOptions { backend, earlier, deadline, placement, tune, observer: None }
    }
}
