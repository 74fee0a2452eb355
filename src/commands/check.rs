//! `sim check`.

use super::{BackendArgs, ConfigArgs, Context};
use crate::Result;
use crate::ranks::{Launch, split};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    backend: BackendArgs,
    /// Plan for a grid cut into these parts, as in 2x2x1
    #[arg(long, value_name = "XxYxZ", value_parser = split::parse)]
    ranks: Option<[usize; 3]>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        self.backend.start_threads(context.ranks)?;
        let job = self.config.job(context)?;
        let launched = Launch::of_this_process()?.and_then(|launch| launch.count).unwrap_or(1);
        let ranks = self.ranks.map_or(launched, |parts| parts.iter().product());
        // The last part is never smaller than another.
        let job = job.split(self.ranks, ranks, ranks - 1)?;
        let (plan, fits) = job.plan(self.backend.open_for(&job, context)?)?;
        context.print_summary(&plan.summary)?;
        fits
    }
}
