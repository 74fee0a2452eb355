//! `sim sweep`.

mod combinations;
mod results;

use std::path::Path;

use serde_json::json;
use sim_config::Config;
use sim_core::Backend;
use sim_store::{Folder, RUN_FILE};

use self::combinations::{Combination, Variation};
use self::results::{Outcome, Status};
use super::{ConfigArgs, Context, run};
use crate::fmm::{self, Fmm};
use crate::run::Earlier;
use crate::units::counted;
use crate::{Error, Result, Scenario};

const TABLE_FILE: &str = "sweep.csv";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    /// A key and its values as a TOML list: --vary 'define.spacing=[16,24,32]'. Several give every combination
    #[arg(long, value_name = "KEY=[…]", required = true, value_parser = Variation::parse)]
    vary: Vec<Variation>,
    #[command(flatten)]
    options: run::Options,
}

/// One combination's checked config.
enum Job {
    Grid(Box<Scenario>),
    Fmm(Box<Fmm>),
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        let combinations = Combination::all(&self.vary)?;
        let backend = self.options.backend.open(context.ranks)?;
        self.refuse_if_none_is_valid(context, &combinations)?;
        let folder = self.options.out.clone().unwrap_or_else(|| self.config.default_folder());
        let _owner =
            context.ranks.on_first(|| Folder::lock(&folder).map_err(|error| Error::Usage(error.to_string())))?;

        let table = folder.join(TABLE_FILE);
        let pending = |combination: &Combination| Outcome {
            folder: combination.folder_name(),
            status: Status::Unfinished,
            error: None,
            last: Vec::new(),
        };
        let mut outcomes: Vec<_> = combinations.iter().map(pending).collect();
        let mut signal = Ok(());
        for (index, combination) in combinations.iter().enumerate() {
            tracing::info!("[{}/{}] {}", index + 1, combinations.len(), combination.overrides().join(" "));
            let outcome = &mut outcomes[index];
            match context.ranks.agree(self.run(context, &*backend, combination, &folder.join(&outcome.folder))) {
                Ok(Some(last)) => (outcome.status, outcome.last) = (Status::Finished, last),
                Ok(None) => {}
                Err(error) if error.exit_status() > 128 => signal = Err(error),
                Err(error) => {
                    tracing::warn!("{} failed\n{error}", outcome.folder);
                    let cause = error.to_string().lines().next().map(|line| line.trim_start_matches("error: ").into());
                    (outcome.status, outcome.error) = (Status::Failed, cause);
                }
            }
            context.ranks.recover();
            context.ranks.on_first(|| results::write(&table, &combinations, &outcomes))?;
            if outcomes[index].status == Status::Unfinished {
                break;
            }
        }
        signal.and(conclude(context, &table, &outcomes))
    }

    fn job(&self, context: &Context, combination: &Combination) -> Result<Job> {
        let overrides = [self.config.overrides.clone(), combination.overrides()].concat();
        let config = Config::load(&self.config.path, &overrides)?;
        if fmm::is_chosen(&config, context.registry)? {
            self.options.schedule.refuse_for_fmm(false)?;
            return Ok(Job::Fmm(Box::new(Fmm::new(config)?)));
        }
        Ok(Job::Grid(Box::new(self.options.scenario(context, config)?)))
    }

    /// A misspelt key is one mistake, and not a failure of every run.
    fn refuse_if_none_is_valid(&self, context: &Context, combinations: &[Combination]) -> Result<()> {
        const TRIED: usize = 1000;
        let check = |combination| {
            tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), || {
                self.job(context, combination).map(drop)
            })
        };
        let mut checks = combinations.iter().step_by(combinations.len().div_ceil(TRIED)).map(check);
        let first = checks.next().unwrap_or(Ok(()));
        if first.is_err() && checks.any(|check| check.is_ok()) { Ok(()) } else { first }
    }

    /// Runs, continues or skips one combination. Returns its last diagnostics, unless time has run out.
    fn run(
        &self,
        context: &Context,
        backend: &dyn Backend,
        combination: &Combination,
        folder: &Path,
    ) -> Result<Option<Vec<(String, f64)>>> {
        let earlier = if self.options.force { Earlier::Replace } else { Earlier::Resume };
        let scenario = match self.job(context, combination)? {
            Job::Grid(scenario) => *scenario,
            Job::Fmm(fmm) => {
                fmm.run(context, &self.options.backend, folder, earlier)?;
                return Ok(Some(fmm::output::figures(&folder.join(RUN_FILE))?));
            }
        };
        let report = self.options.run(context, scenario, backend, folder, earlier)?;
        report.conclude()?;
        let last_row = || if context.ranks.is_first() { results::last_row(&report.output) } else { Ok(Vec::new()) };
        report.finished.then(last_row).transpose()
    }
}

fn conclude(context: &Context, table: &Path, outcomes: &[Outcome]) -> Result<()> {
    let count = |status| outcomes.iter().filter(|outcome| outcome.status == status).count();
    let (finished, failed, runs) = (count(Status::Finished), count(Status::Failed), counted(outcomes.len(), "run"));
    context.print_json(
        &json!({ "finished": finished, "failed": failed, "runs": outcomes, "output": table.to_string_lossy() }),
    )?;
    tracing::info!("{finished} of {runs} finished: {}", table.display());
    if failed == 0 {
        Ok(())
    } else {
        Err(Error::Failed(format!("{failed} of {runs} failed; {} says why", table.display())))
    }
}
