//! `sim bench`.

use std::path::PathBuf;

use super::{BackendArgs, ConfigArgs, Context, ScheduleArgs};
use crate::tuning::Effort;
use crate::{Result, bench};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    backend: BackendArgs,
    #[command(flatten)]
    schedule: ScheduleArgs,
    /// Take this many steps first, to time a developed state
    #[arg(long, value_name = "STEPS", default_value_t = 0)]
    after: u64,
    /// The rounds of which the median is taken
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Time every kernel under each placement, with exact and fast math, and with and without ordering
    #[arg(long)]
    variants: bool,
    /// Have --tune try every combination of choices, which can take minutes
    #[arg(long, requires = "tune")]
    exhaustive: bool,
    /// Write the generated source of each timed kernel into this folder
    #[arg(long, value_name = "DIR")]
    emit: Option<PathBuf>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        self.backend.start_threads(context.ranks)?;
        let job = self.config.job(context)?;
        let options = bench::Options {
            placement: self.schedule.placement(),
            effort: self.schedule.tune.then_some(if self.exhaustive { Effort::Exhaustive } else { Effort::Descent }),
            after: self.after,
            rounds: self.rounds.into(),
            variants: self.variants,
            emit: self.emit,
        };
        let backend = self.backend.open_for(&job, context)?;
        context.print_summary(&job.bench(backend, &options)?)
    }
}
