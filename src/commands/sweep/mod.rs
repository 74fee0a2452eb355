//! `sim sweep`.

mod combinations;
mod results;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use sim_config::{Config, IdleOverride, Schema};
use sim_core::Backend;
use sim_core::expr::scoped;
use sim_store::{Folder, RUN_FILE};

use self::combinations::{Combination, Variation};
use self::results::{Outcome, Status, Table};
use super::{ConfigArgs, Context, run};
use crate::run::signals;
use crate::units::counted;
use crate::{Earlier, Error, Job, Result};

/// The most combinations that are looked at before the first is run.
const SAMPLED: usize = 1000;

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

/// Does work whose warnings the runs themselves will give.
fn silently<T>(work: impl FnOnce() -> T) -> T {
    tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), work)
}

fn sample<'a, 'b>(combinations: &'a [Combination<'b>]) -> impl Iterator<Item = &'a Combination<'b>> {
    combinations.iter().step_by(combinations.len().div_ceil(SAMPLED))
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        let combinations = Combination::all(&self.vary)?;
        let backend = self.options.backend.open(context)?;
        self.refuse_if_in_vain(silently(|| self.idle_in_all(context, &combinations))?)?;
        let folder = self.options.out.clone().unwrap_or_else(|| self.config.default_folder());
        let mut table = Table::in_folder(&folder);
        let _owner = context.ranks.on_first(|| {
            let owner = Folder::lock(&folder).map_err(|error| Error::Usage(error.to_string()))?;
            silently(|| self.spare_inputs(context, &combinations, &folder))?;
            table.require_own().map(|()| owner)
        })?;

        let so_far = |combination| silently(|| scoped(|| self.outcome_so_far(context, combination, &folder)));
        let mut outcomes: Vec<_> = combinations.iter().map(so_far).collect();
        let (mut signal, mut has_worked) = (Ok(()), false);
        for (index, combination) in combinations.iter().enumerate() {
            let is_late = has_worked && self.options.deadline(context).is_some_and(|end| Instant::now() >= end);
            let is_new = context.ranks.is_first() && outcomes[index].status != Status::Finished;
            let [received, is_late, is_new, _] =
                context.ranks.poll([signals::received().into(), is_late.into(), is_new.into(), 0])?;
            if received != 0 {
                let message = format!("stopped by signal {received}; the same command goes on");
                signal = Err(Error::Stopped { signal: received as u8, message });
                break;
            } else if is_late != 0 {
                tracing::info!("stopped by --max-wall-time; the same command goes on");
                break;
            }
            has_worked |= is_new != 0;
            tracing::info!("[{}/{}] {}", index + 1, combinations.len(), combination.overrides().join(" "));
            let outcome = &mut outcomes[index];
            (outcome.status, outcome.last) = (Status::Unfinished, Vec::new());
            let ended = scoped(|| self.run(context, &backend, combination, &folder.join(&outcome.folder)));
            match context.ranks.agree(ended) {
                Ok(Some(last)) => (outcome.status, outcome.last) = (Status::Finished, last),
                Ok(None) => {}
                Err(error) if error.exit_status() > 128 => signal = Err(error),
                Err(error) => {
                    tracing::warn!("{} failed\n{error}", outcome.folder);
                    let cause = error.message().lines().next().map(String::from);
                    (outcome.status, outcome.error) = (Status::Failed, cause);
                }
            }
            context.ranks.recover();
            if outcomes[index].status == Status::Unfinished {
                break;
            }
            context.ranks.on_first(|| table.write_if_due(&combinations, &outcomes))?;
        }
        context.ranks.on_first(|| table.write(&combinations, &outcomes))?;
        signal.and(conclude(context, &table.path, &outcomes))
    }

    /// What an earlier call has finished stays in the table, even if this one stops before it gets there.
    fn outcome_so_far(&self, context: &Context, combination: &Combination, sweep: &Path) -> Outcome {
        let folder = combination.folder_name();
        let path = sweep.join(&folder);
        let may_be_finished = context.ranks.is_first() && !self.options.force && path.join(RUN_FILE).exists();
        let last = may_be_finished.then(|| self.job(context, combination).ok()?.result_in(&path).ok()?).flatten();
        let status = if last.is_some() { Status::Finished } else { Status::Unfinished };
        Outcome { folder, status, error: None, last: last.unwrap_or_default() }
    }

    fn job(&self, context: &Context, combination: &Combination) -> Result<Job> {
        let overrides = [self.config.overrides.clone(), combination.overrides()].concat();
        let config = Config::load(&self.config.path, &overrides)?;
        self.options.own_part(context, Job::with_slips(config, context.registry)?)
    }

    /// Reads something from a combination's config, and keeps no memory of its model.
    fn inspect<T>(&self, context: &Context, one: &Combination, read: fn(&Config, &Schema) -> T) -> Result<T> {
        scoped(|| {
            let job = self.job(context, one)?;
            let (config, schema) = job.config_and_schema();
            Ok(read(config, &schema))
        })
    }

    /// The overrides that no run makes use of. A config that no combination makes valid is one mistake, and not a
    /// failure of every run.
    fn idle_in_all(&self, context: &Context, combinations: &[Combination]) -> Result<Vec<IdleOverride>> {
        let (mut first_error, mut idle_so_far) = (None, None::<Vec<IdleOverride>>);
        for combination in sample(combinations) {
            let here = match self.inspect(context, combination, Config::idle_overrides) {
                Ok(here) => here,
                Err(error) => {
                    first_error.get_or_insert(error);
                    continue;
                }
            };
            let is_wrong = |idle: &&IdleOverride| idle.is_new || idle.index >= self.config.overrides.len();
            let wrong: Vec<_> = here.iter().filter(is_wrong).map(|idle| idle.index).collect();
            let idle = idle_so_far.get_or_insert(here);
            idle.retain(|idle| wrong.contains(&idle.index));
            // Other numbers cannot bring a definition into use.
            if idle.is_empty() || self.vary.iter().all(Variation::is_numeric) {
                break;
            }
        }
        match (idle_so_far, first_error) {
            (None, Some(error)) => Err(error),
            (idle, _) => Ok(idle.unwrap_or_default()),
        }
    }

    /// Beside a key that does have an effect, one that has none may be meant as a label.
    fn refuse_if_in_vain(&self, idle: Vec<IdleOverride>) -> Result<()> {
        let varied = idle.iter().filter(|idle| idle.index >= self.config.overrides.len()).count();
        if varied == self.vary.len() || varied < idle.len() || idle.iter().any(|idle| idle.is_slip) {
            return Ok(sim_config::Mistakes::refuse(idle.into_iter().map(|idle| idle.error))?);
        }
        for key in idle.iter().map(|idle| &self.vary[idle.index - self.config.overrides.len()].key) {
            tracing::warn!("nothing uses `{key}`, so its values give the same runs");
        }
        Ok(())
    }

    /// Refuses to replace a run whose output another one reads.
    fn spare_inputs(&self, context: &Context, combinations: &[Combination], sweep: &Path) -> Result<()> {
        let folders = combinations.iter().filter(|_| self.options.force).map(|one| sweep.join(one.folder_name()));
        let folders: HashSet<_> = folders.filter_map(|folder| folder.canonicalize().ok()).collect();
        let sampled = sample(combinations).filter(|_| !folders.is_empty());
        for inputs in sampled.filter_map(|one| self.inspect(context, one, Config::inputs).ok()) {
            for file in inputs.iter().filter_map(|input| input.path.as_ref()?.canonicalize().ok()) {
                let mut owners = file.ancestors().filter(|folder| folders.contains(*folder));
                owners.try_for_each(|folder| crate::folder::spare_inputs(folder, &inputs))?;
            }
        }
        Ok(())
    }

    /// Runs, continues or skips one combination. Returns its last diagnostics, unless time has run out.
    fn run(
        &self,
        context: &Context,
        backend: &Arc<dyn Backend>,
        combination: &Combination,
        folder: &Path,
    ) -> Result<Option<Vec<(String, f64)>>> {
        let earlier = if self.options.force { Earlier::Replace } else { Earlier::Resume };
        let job = self.job(context, combination)?;
        let backend = self.options.backend.is_opened_for(&job).then(|| backend.clone());
        let report = job.run_on(context.ranks, folder, &self.options.for_job(context, backend, earlier))?;
        report.conclude()?;
        let figures = || if context.ranks.is_first() { report.figures() } else { Ok(Vec::new()) };
        report.finished.then(figures).transpose()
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
