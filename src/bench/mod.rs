//! Timing the kernels and the whole step of a scenario.

mod measure;
mod report;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sim_core::{Backend, Placement};

use self::measure::{Bench, whole_step};
use self::report::Report;
use crate::run::Needs;
use crate::summary::Summary;
use crate::tuning::{self, Effort};
use crate::{Error, Result, Scenario, schedule};

/// What is timed, and how.
pub(crate) struct Options {
    pub placement: Option<Placement>,
    /// Of tuning, if there is any.
    pub effort: Option<Effort>,
    /// The steps that are taken first.
    pub after: u64,
    pub rounds: usize,
    pub variants: bool,
    /// The folder for the kernels' source.
    pub emit: Option<PathBuf>,
}

impl Options {
    /// Whether it asks for anything that only a grid's kernels have.
    pub fn concerns_kernels(&self) -> bool {
        self.placement.is_some() || self.effort.is_some() || self.after > 0 || self.variants || self.emit.is_some()
    }

    pub fn time(&self, mut scenario: Scenario, backend: Arc<dyn Backend>) -> Result<Summary> {
        schedule::force(&mut scenario.schedule, self.placement);
        // Which kernels have their variants listed must not depend on the state.
        scenario.schedule.fusion = scenario.schedule.fusion.or(self.variants.then_some(false));
        let (forced, program) = (scenario.schedule.clone(), scenario.program());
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
        if let Some(effort) = self.effort {
            case.keeping_state(|case| tuning::tune(case, &*backend, &forced, effort))?;
        }
        let may_store = tuning::has_room_to_store(&*backend, &program);
        let bench = Bench {
            backend: backend.clone(),
            roofline,
            rounds: self.rounds,
            forced,
            variants: self.variants,
            effort: self.effort,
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
        Summary::new(&report, &report)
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
