//! `sim bench`.

mod measure;
mod report;

use std::path::{Path, PathBuf};

use self::measure::{Bench, whole_step};
use self::report::Report;
use super::{BackendArgs, ConfigArgs, Context, ScheduleArgs};
use crate::fmm::{self, Fmm};
use crate::run::Needs;
use crate::tuning::{self, Effort};
use crate::{Error, Result, Scenario};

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
        let config = self.config.load()?;
        if fmm::is_chosen(&config, context.registry)? {
            self.schedule.refuse_for_fmm(self.variants || self.emit.is_some() || self.after > 0)?;
            return Fmm::new(config)?.without_slips()?.bench(context, &self.backend);
        }
        let mut scenario = Scenario::new(config, context.registry)?.without_slips()?;
        self.schedule.force(&mut scenario.schedule);
        // Which kernels have their variants listed must not depend on the state.
        scenario.schedule.fusion = scenario.schedule.fusion.or(self.variants.then_some(false));
        let (backend, forced, program) =
            (self.backend.open(context.ranks)?, scenario.schedule.clone(), scenario.program());
        scenario.schedule = tuning::with_winners(&forced, &*backend, &program);
        let layout = scenario.layout(&*backend);
        Needs::of(&scenario, &layout, &*backend).check_memory(&scenario, &*backend, 1)?;
        if let Some(folder) = &self.emit {
            std::fs::create_dir_all(folder)
                .map_err(|error| Error::Usage(format!("cannot make {}: {error}", folder.display())))?;
        }

        let roofline = backend.roofline(program.precision())?;
        let operator_outputs = scenario.model.operator_outputs();
        let mut case = scenario.start(&*backend)?;
        case.advance(self.after)?;
        let effort = self.schedule.tune.then_some(if self.exhaustive { Effort::Exhaustive } else { Effort::Descent });
        if let Some(effort) = effort {
            case.keeping_state(|case| tuning::tune(case, &*backend, &forced, effort))?;
        }
        let may_store = tuning::has_room_to_store(&*backend, &program);
        let bench = Bench {
            backend: backend.clone(),
            roofline,
            rounds: self.rounds.into(),
            forced,
            variants: self.variants,
            effort,
            may_store,
        };
        let step = match operator_outputs {
            Some(_) => measure::operator_rounds(&mut case)?,
            None => case.keeping_state(|case| whole_step(case, bench.rounds))?,
        };
        measure::settle_form(&mut case)?;
        let kernels = tuning::probe_step(&mut case, move |probe| bench.kernel(probe))?;
        let report = Report::new(&layout, self.after, roofline, kernels, step, operator_outputs);
        if let Some(folder) = &self.emit {
            emit(folder, &report)?;
        }
        context.print(&report, &report)
    }
}

fn emit(folder: &Path, report: &Report) -> Result<()> {
    let mut written = Vec::new();
    for (row, (text, extension)) in report.rows().filter_map(|row| Some((row, row.source.as_ref()?))) {
        // A kernel may be named after a user's field.
        let name: String =
            row.file_stem().chars().map(|letter| if letter.is_alphanumeric() { letter } else { '_' }).collect();
        let repeats = written.iter().filter(|earlier| **earlier == name).count();
        let path = folder.join(if repeats == 0 {
            format!("{name}.{extension}")
        } else {
            format!("{name}_{}.{extension}", repeats + 1)
        });
        std::fs::write(&path, text)
            .map_err(|error| Error::Failed(format!("cannot write {}: {error}", path.display())))?;
        written.push(name);
    }
    if written.is_empty() {
        tracing::warn!("this backend generates no source");
    }
    Ok(())
}
