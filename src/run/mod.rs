//! Running a scenario into a folder.
//!
//! Everything that can refuse a run comes before anything that changes the folder. Only the first rank owns the
//! folder and knows its history; the others write their parts of each snapshot.

mod needs;
mod plan;
mod progress;
mod report;
mod resume;
pub(crate) mod signals;
mod time_loop;
mod writer;

use std::path::Path;
use std::time::{Duration, Instant};

use sim_core::{Backend, Precision, Real, Schedule};
use sim_store::{Folder, History, LIVE_FILE, Layout, Number, RUN_FILE, Recorder, Restart};

pub(crate) use self::needs::Needs;
pub use self::progress::{Observer, Progress};
pub(crate) use self::report::Report;
pub(crate) use self::resume::{is_finished, require_unmixed};
use self::time_loop::{Deadlines, Ending, Stop, TimeLoop};
use self::writer::{Destination, Writer};
use crate::clock::Clock;
use crate::folder::{Earlier, claim};
use crate::ranks::Ranks;
use crate::tuning::{self, Effort};
use crate::{Case, Error, Result, Scenario, case, system, units};

/// Where and on what a scenario is to run.
pub(crate) struct Run<'a> {
    pub folder: &'a Path,
    pub earlier: Earlier,
    pub backend: &'a dyn Backend,
    pub ranks: &'a Ranks,
    /// When to save and stop, finished or not.
    pub deadline: Option<Instant>,
    /// If the kernels are to be tuned first, the choices that the user has made.
    pub tune: Option<Schedule>,
    pub observer: Option<&'a Observer>,
    /// Draws the newest frame in a folder.
    pub leave_preview: fn(&Path),
}

impl Run<'_> {
    /// Runs this rank's part of a scenario. Only the first rank's report is complete.
    pub fn execute(&self, scenario: Scenario) -> Result<Report> {
        let mut layout = scenario.layout(self.backend);
        let needs = Needs::of(&scenario, &layout, self.backend);
        self.ranks.agree(needs.check_memory(&scenario, self.backend, self.ranks.node.ranks))?;
        // A resumed run needs its inputs' contents, but not their files, so a failure waits until it matters.
        let readings = self.ranks.is_first().then(|| scenario.identify_inputs());
        let (folder, history) = self.ranks.on_first(|| self.own(&scenario))?.unzip();
        layout.provenance.config = self.ranks.broadcast(&scenario.config.resolved(&scenario.schema));
        let mut history = history.flatten();

        let end = history.as_ref().and_then(|history| resume::final_frame(history, &scenario));
        if self.ranks.poll([end.is_some().into(), 0, 0, 0])?[0] != 0 {
            let (first_step, time) = end.map_or((0, 0.0), |frame| (frame.step, frame.time));
            return self.conclude(Report { first_step, time, ..self.report(&layout) }, history, scenario.compression);
        }

        let restart = self.shared_restart(history.as_ref())?;
        restart.iter().for_each(|restart| case::omit_unsaved_first_state(&*scenario.model, restart, &mut layout));
        let readings = self.ranks.agree(readings.filter(|_| restart.is_none()).transpose())?;
        self.announce(&layout, &needs, restart.as_ref());
        readings.iter().for_each(|readings| readings.tell());
        let (compression, minutes) = (scenario.compression, scenario.sections.output.checkpoint_minutes.0);
        let mut case = self.start(scenario, restart.as_ref().map(|restart| (restart, &layout)))?;
        // Another condition may hold where the earlier one ended the run.
        if let Some(saved) = restart.as_ref().filter(|saved| Clock::had_met_condition(&saved.moment.scalars))
            && self.ranks.agree(case.closing_sample())?.condition == Some(true)
        {
            let report = Report { first_step: saved.moment.step, time: saved.moment.time, ..self.report(&layout) };
            drop(case);
            return self.conclude(report, history, compression);
        }

        let rows = folder.as_ref().map_or(Ok(Vec::new()), |folder| prepare(folder, &mut history, &layout));
        let recorder = Recorder::new(&layout.grid, restart.as_ref(), self.ranks.agree(rows)?);
        let between_checkpoints = Duration::try_from_secs_f64(60.0 * minutes).unwrap_or(Duration::MAX);
        let stretch =
            Stretch { layout: &layout, recorder, history, snapshot_bytes: needs.snapshot, between_checkpoints };
        let (report, history) = match layout.precision {
            Precision::F32 => self.time_loop::<f32>(case, stretch),
            Precision::F64 => self.time_loop::<f64>(case, stretch),
        }?;
        self.conclude(report, history, compression)
    }

    fn start(&self, scenario: Scenario, saved: Option<(&Restart, &Layout)>) -> Result<Case> {
        let mut case = scenario.start_with(self.backend, self.ranks, saved)?;
        if let Some(forced) = &self.tune {
            self.ranks.agree(case.keeping_state(|case| tuning::tune(case, self.backend, forced, Effort::Descent)))?;
        }
        Ok(case)
    }

    fn own(&self, scenario: &Scenario) -> Result<(Folder, Option<History>)> {
        let folder = claim(self.folder, self.earlier, &scenario.config.inputs(&scenario.schema))?;
        let history = if self.earlier == Earlier::Resume { resume::history(self.folder, scenario)? } else { None };
        Ok((folder, history))
    }

    fn shared_restart(&self, history: Option<&History>) -> Result<Option<Restart>> {
        let name = self.ranks.broadcast(history.and_then(History::restart).map_or("", Restart::name));
        let restart = (!name.is_empty()).then(|| Restart::open(self.folder, &name)).transpose();
        self.ranks.agree(restart.map_err(Error::from))
    }

    fn announce(&self, layout: &Layout, needs: &Needs, restart: Option<&Restart>) {
        let Layout { provenance, grid, precision, .. } = layout;
        let [cells, parts] = [grid.cells(), grid.parts()].map(|counts| units::extent(&counts[..grid.dimensions()]));
        let ranks =
            if self.ranks.count > 1 { format!(", {} ranks as {parts}", self.ranks.count) } else { String::new() };
        let (model, backend, device) = (&provenance.model, &provenance.backend, &provenance.device);
        tracing::info!("{model}, {cells} cells in {precision}, on {backend} ({device}){ranks}");
        if let Some(Restart { moment, .. }) = restart {
            tracing::info!("resuming from step {} (t = {})", moment.step, units::number(moment.time));
        } else if let (Some(needed), Some(free)) = (needs.disk(), system::free_disk_space(self.folder))
            && needed > free
        {
            let (needed, free) = (units::bytes(needed), units::bytes(free));
            tracing::warn!("writing and packing the output takes up to {needed}, but the disk has {free} free");
        }
    }

    /// Takes the case, so that its fields are freed before the packing.
    fn time_loop<T: Real + Number>(&self, mut case: Case, stretch: Stretch) -> Result<(Report, Option<History>)> {
        let Stretch { layout, recorder, history, snapshot_bytes, between_checkpoints } = stretch;
        let (folder, rank, is_alone) = (self.folder.into(), self.ranks.rank, self.ranks.count == 1);
        let destination = Destination { folder, layout: layout.clone(), rank, is_alone };
        let writer = self.ranks.agree(Writer::<T>::start(destination, history, snapshot_bytes))?;
        let deadlines = Deadlines { stop: self.deadline, between_checkpoints };
        let (first_step, earlier_evaluations) = (case.step(), case.rate_evaluations().unwrap_or(0));
        let Ending { outcome, history, loop_time, output_time } =
            TimeLoop::new(&mut case, self.ranks, layout, recorder, writer, deadlines).run(self.observer);
        let report = Report {
            first_step,
            steps: case.step() - first_step,
            rejected_steps: case.rejected_steps(),
            rate_evaluations: case.rate_evaluations().map(|count| count - earlier_evaluations),
            solver_cycles: case.solver_cycles(),
            time: case.time(),
            loop_seconds: loop_time.as_secs_f64(),
            output_seconds: output_time.as_secs_f64(),
            stop: outcome.map_err(|error| self.with_survivors(error, history.as_ref()))?,
            ..self.report(layout)
        };
        Ok((report, history))
    }

    fn report(&self, layout: &Layout) -> Report {
        Report {
            backend: layout.provenance.backend.clone(),
            device: layout.provenance.device.clone(),
            ranks: self.ranks.count,
            threads: rayon::current_num_threads(),
            cells: layout.grid.whole().len(),
            ..Report::default()
        }
    }

    /// Packs a finished run, or brings a stopped one's index up to date.
    fn conclude(&self, report: Report, history: Option<History>, compression: u8) -> Result<Report> {
        let (finished, frames) = (report.stop.is_none(), history.as_ref().map_or(0, History::frame_count));
        // A slice through compressed chunks inflates them all, so their preview is drawn from the frames.
        let is_drawn =
            finished && compression > 0 && history.as_ref().is_some_and(|history| history.write_index().is_ok());
        if is_drawn {
            (self.leave_preview)(self.folder);
        }
        let close =
            |history: History| if finished { history.pack(compression).map(drop) } else { history.write_index() };
        let written = history.map_or(Ok(()), close);
        let kept = format!("note: the frames are kept in {}; --resume finishes the work", self.folder.display());
        self.ranks.agree(written.map_err(|error| Error::from(error).remark(kept)))?;
        if frames > 0 && !is_drawn {
            (self.leave_preview)(self.folder);
        }
        Ok(Report { finished, frames, output: self.folder.join(if finished { RUN_FILE } else { LIVE_FILE }), ..report })
    }

    /// Adds to the error of a failed run what is left of it.
    fn with_survivors(&self, error: Error, history: Option<&History>) -> Error {
        let Some((history, last)) = history.and_then(|history| Some((history, history.last_frame()?))) else {
            return error;
        };
        // On a full disk this fails too, and the older index stays.
        if history.write_index().is_ok() {
            (self.leave_preview)(self.folder);
        }
        error.remark(format_args!(
            "note: {} kept, up to step {} (t = {}); `sim pack {}` makes run.h5 of them",
            units::counted(history.frame_count(), "finished frame"),
            last.step,
            units::number(last.time),
            self.folder.display()
        ))
    }
}

/// What one stretch of a run starts with.
struct Stretch<'a> {
    layout: &'a Layout,
    recorder: Recorder,
    history: Option<History>,
    snapshot_bytes: u64,
    between_checkpoints: Duration,
}

/// Clears the folder for a fresh run, or rewinds a resumed one and returns the diagnostics that it carries on.
fn prepare(folder: &Folder, history: &mut Option<History>, layout: &Layout) -> Result<Vec<sim_store::Row>> {
    if let Some(history) = history {
        return Ok(history.rewind(layout.clone())?);
    }
    folder.clear()?;
    *history = Some(History::new(folder.path(), layout.clone()));
    Ok(Vec::new())
}
