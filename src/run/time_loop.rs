//! The time loop: steps, frames, diagnostics and checkpoints, until the end or a reason to stop.

use std::time::{Duration, Instant};

use sim_core::Real;
use sim_store::{History, Kind, Layout, Number, Recorder, Row};

use super::progress::{Observer, Watch};
use super::signals::Deferral;
use super::writer::{Snapshot, Writer};
use crate::case::Sample;
use crate::ranks::Ranks;
use crate::{Case, Result, units};

/// The time between polls, each of which waits for the device and the other ranks.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// At a poll all ranks wait for the slowest, so with slow steps they poll only after this many, or after this long.
const RANKS_POLL_STEPS: f64 = 10.0;
const RANKS_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The most that the steps between polls grow from one poll to the next.
const POLL_GROWTH: u64 = 4;

/// Why a run has stopped before its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    WallTime,
    Observer,
    Signal(u8),
}

/// The limits in wall-clock time.
#[derive(Clone, Copy)]
pub(super) struct Deadlines {
    pub stop: Option<Instant>,
    pub between_checkpoints: Duration,
}

/// How a time loop has ended.
pub(super) struct Ending {
    pub outcome: Result<Option<Stop>>,
    pub history: Option<History>,
    pub loop_time: Duration,
    pub output_time: Duration,
}

pub(super) struct TimeLoop<'a, T> {
    case: &'a mut Case,
    ranks: &'a Ranks,
    layout: &'a Layout,
    recorder: Recorder,
    writer: Writer<T>,
    deadlines: Deadlines,
    saved_at: Instant,
    /// The step and wall-clock time of the last poll.
    polled: (u64, Instant),
    next_poll: u64,
    output_time: Duration,
    has_warned: bool,
}

impl<'a, T: Real + Number> TimeLoop<'a, T> {
    pub fn new(
        case: &'a mut Case,
        ranks: &'a Ranks,
        layout: &'a Layout,
        recorder: Recorder,
        writer: Writer<T>,
        deadlines: Deadlines,
    ) -> Self {
        let now = (case.step(), Instant::now());
        let (saved_at, polled, next_poll, output_time) = (now.1, now, now.0 + 1, Duration::ZERO);
        Self {
            case,
            ranks,
            layout,
            recorder,
            writer,
            deadlines,
            saved_at,
            polled,
            next_poll,
            output_time,
            has_warned: false,
        }
    }

    /// Runs, and then gets all that was saved onto the disk, however the run has ended.
    pub fn run(mut self, observer: Option<&Observer>) -> Ending {
        let (signals, began) = (Deferral::begin(), Instant::now());
        self.case.simulation().forbid_writes(true);
        let is_fresh = self.recorder.is_empty();
        let outcome = self.output(if is_fresh { Self::save_first_frame } else { Self::close_if_finished });
        let outcome = outcome.and_then(|()| self.take_steps(&signals, observer));
        let loop_time = began.elapsed().saturating_sub(self.output_time);
        self.case.simulation().forbid_writes(false);
        let outcome = self.ranks.agree(outcome);

        self.writer.drain();
        let committed = self.commit([0; 3]);
        let (history, written) = self.writer.finish();
        let outcome = self.ranks.agree(outcome.and_then(|stop| committed.and(written).map(|()| stop)));
        Ending { outcome, history, loop_time, output_time: self.output_time }
    }

    fn save_first_frame(&mut self) -> Result<()> {
        self.add_row(false)?;
        let nodes = self.layout.nodes(&self.case.simulation().grid().part());
        let mesh = if self.layout.curvilinear { self.case.nodes(nodes)? } else { Vec::new() };
        self.save(Kind::Frame, mesh)
    }

    /// A run that is resumed with an earlier end may find its checkpoint beyond it, and ends there.
    fn close_if_finished(&mut self) -> Result<()> {
        if !self.case.is_finished() {
            return Ok(());
        }
        if !self.recorder.has_row_at(self.case.step()) {
            self.add_row(true)?;
        }
        self.save(Kind::Closing, Vec::new())
    }

    fn take_steps(&mut self, signals: &Deferral, observer: Option<&Observer>) -> Result<Option<Stop>> {
        let mut watch = Watch::begin(self.case.clock(), self.layout.grid.whole().len(), observer);
        while !self.case.is_finished() {
            self.step()?;
            if self.case.step() == self.next_poll && !self.case.is_finished() {
                if let Some(stop) = self.poll(signals.received())? {
                    return Ok(Some(stop));
                }
                if watch.update(self.case.clock()).is_break() {
                    return self.checkpoint().map(|()| Some(Stop::Observer));
                }
            }
        }
        Ok(None)
    }

    fn step(&mut self) -> Result<()> {
        let stride = self.case.stride()?;
        if stride.only_for_end {
            // A run continued to a later end takes this step in full, so it starts from here.
            self.checkpoint()?;
        }
        let due = self.case.take(stride)?;
        let has_landed = self.case.is_finished() && stride.only_for_end;
        if due.diagnostics || self.case.is_finished() {
            self.output(|this| this.add_row(has_landed || !due.diagnostics))?;
        }
        let kind = match (has_landed, due.frame, self.case.is_finished()) {
            (true, _, _) => Kind::Landing,
            (_, true, _) => Kind::Frame,
            (_, _, true) => Kind::Closing,
            _ => return Ok(()),
        };
        self.output(|this| this.save(kind, Vec::new()))
    }

    /// Has the ranks agree on whether to stop or save, and on the step of their next poll.
    fn poll(&mut self, signal: u8) -> Result<Option<Stop>> {
        self.case.check()?;
        self.writer.written();
        self.writer.check()?;
        let (now, steps) = (Instant::now(), self.case.step() - self.polled.0);
        let steps_in = |time: Duration| steps as f64 * time.div_duration_f64(now - self.polled.1);
        let least = if self.ranks.count > 1 { steps_in(RANKS_POLL_INTERVAL).min(RANKS_POLL_STEPS) } else { 0.0 };
        let fitting = steps_in(POLL_INTERVAL).max(least);
        let steps_to_next = (fitting as u64).clamp(1, steps * POLL_GROWTH);
        let is_late = self.deadlines.stop.is_some_and(|deadline| now >= deadline);
        let wants_checkpoint = now - self.saved_at >= self.deadlines.between_checkpoints;

        let stop = 2 * u64::from(signal) + u64::from(is_late);
        let [stop, wants_checkpoint, steps_to_next] = self.commit([stop, wants_checkpoint.into(), !steps_to_next])?;
        self.polled = (self.case.step(), now);
        self.next_poll = self.case.step() + !steps_to_next;
        if stop != 0 || wants_checkpoint != 0 {
            self.checkpoint()?;
        }
        Ok((stop != 0).then_some(if stop == 1 { Stop::WallTime } else { Stop::Signal((stop / 2) as u8) }))
    }

    /// Polls for the greatest of each of the `words`, and for the snapshots that all ranks have written. A least value
    /// travels as its complement.
    fn commit(&mut self, [a, b, c]: [u64; 3]) -> Result<[u64; 3]> {
        let [written, words @ ..] = self.ranks.poll([!self.writer.written(), a, b, c])?;
        self.writer.commit(!written);
        Ok(words)
    }

    fn checkpoint(&mut self) -> Result<()> {
        if self.recorder.saved_step() == Some(self.case.step()) {
            Ok(())
        } else {
            self.output(|this| this.save(Kind::Checkpoint, Vec::new()))
        }
    }

    /// Waits for the steps so far, so that no faulty state is written and their time is not counted as output's.
    fn output(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.case.check()?;
        let began = Instant::now();
        let outcome = work(self);
        self.output_time += began.elapsed();
        outcome
    }

    fn add_row(&mut self, closing: bool) -> Result<()> {
        let Sample { values, condition } = if closing { self.case.closing_sample() } else { self.case.due_sample() }?;
        let row = Row { step: self.case.step(), time: self.case.time(), values };
        match condition.filter(|_| self.case.is_finished()) {
            Some(true) if row.step == 0 => tracing::warn!("time.until holds in the first state, so no step is taken"),
            Some(true) => tracing::info!("time.until holds at step {} (t = {})", row.step, units::number(row.time)),
            Some(false) => tracing::warn!("the run has reached its end, but time.until does not hold"),
            None => {}
        }
        if let Some((name, value)) =
            self.layout.diagnostics.iter().zip(&row.values).find(|(_, value)| !value.is_finite())
            && !std::mem::replace(&mut self.has_warned, true)
        {
            tracing::warn!("the diagnostic `{name}` is {value} at step {}", row.step);
        }
        self.recorder.add_row(row, closing);
        Ok(())
    }

    fn save(&mut self, kind: Kind, mesh: Vec<Vec<f64>>) -> Result<()> {
        let Layout { state, fields: shown, .. } = self.layout;
        let derived: Vec<_> = shown.iter().filter(|name| kind != Kind::Checkpoint && !state.contains(name)).collect();
        if !derived.is_empty() {
            self.case.derive()?;
        }
        let listings = Some(self.case.listings()?).filter(|_| self.ranks.is_first()).unwrap_or_default();
        self.writer.make_room();
        let mut fields = Vec::new();
        for name in state.iter().chain(derived) {
            let mut values = self.writer.buffer();
            self.case.read(name, &mut values)?;
            fields.push((name.clone(), values));
        }
        self.writer.write(Snapshot { header: self.recorder.header(kind, self.case.moment()), fields, mesh, listings });
        self.saved_at = Instant::now();
        Ok(())
    }
}
