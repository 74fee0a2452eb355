//! How far a run has come: told to an observer, or else a bar on a terminal, or else a plain line now and then.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use tracing::Level;

use crate::clock::Clock;
use crate::{console, units};

const BAR_LENGTH: u64 = 1000;
/// Lines start this often and grow rarer, so that a log of days stays readable.
const FIRST_LINE_AFTER: Duration = Duration::from_secs(5);
const LONGEST_SILENCE: Duration = Duration::from_secs(600);

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The steps taken, those before a restart included.
    pub step: u64,
    /// The time reached.
    pub time: f64,
    /// The share of the run that is done, from 0 to 1.
    pub share: f64,
}

/// Is called between steps, about ten times a second. If it breaks, the run saves its state and stops.
pub type Observer = dyn Fn(&Progress) -> ControlFlow<()> + Send + Sync;

pub(super) struct Watch<'a> {
    observer: Option<&'a Observer>,
    bar: Option<ProgressBar>,
    cells: f64,
    began: Instant,
    first_step: u64,
    first_share: f64,
    next_line: Duration,
}

impl<'a> Watch<'a> {
    pub fn begin(clock: &Clock, cells: usize, observer: Option<&'a Observer>) -> Self {
        let bar = (observer.is_none() && tracing::enabled!(Level::INFO)).then(|| {
            let style = ProgressStyle::with_template("{bar:24} {wide_msg}").expect("the template is valid");
            ProgressBar::new(BAR_LENGTH).with_style(style)
        });
        // The bar is hidden unless standard error is a terminal that can redraw a line.
        let bar = bar.filter(|bar| !bar.is_hidden());
        console::set_bar(bar.clone());
        let (first_step, first_share) = (clock.step(), clock.progress());
        let (cells, began) = (cells as f64, Instant::now());
        Self { observer, bar, cells, began, first_step, first_share, next_line: FIRST_LINE_AFTER }
    }

    pub fn update(&mut self, clock: &Clock) -> ControlFlow<()> {
        if let Some(observer) = self.observer {
            return observer(&Progress { step: clock.step(), time: clock.shown_time(), share: clock.progress() });
        }
        let elapsed = self.began.elapsed();
        if let Some(bar) = &self.bar {
            bar.set_position((clock.progress() * BAR_LENGTH as f64) as u64);
            bar.set_message(self.line(clock, elapsed.as_secs_f64()));
        } else if elapsed >= self.next_line {
            tracing::info!("{}", self.line(clock, elapsed.as_secs_f64()));
            self.next_line = elapsed + (elapsed / 2).clamp(FIRST_LINE_AFTER, LONGEST_SILENCE);
        }
        ControlFlow::Continue(())
    }

    fn line(&self, clock: &Clock, seconds: f64) -> String {
        let left = seconds * (1.0 - clock.progress()) / (clock.progress() - self.first_share);
        let speed = rate((clock.step() - self.first_step) as f64 * self.cells, seconds);
        let line = format!("step {}  t = {}  {speed}", clock.step(), units::number(clock.time()));
        // A run that only its condition ends has no share.
        match left.is_finite() {
            true => format!("{:3.0}%  {line}  {} left", (100.0 * clock.progress()).floor(), units::seconds(left)),
            false => line,
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        console::set_bar(None);
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// Million cell updates each second.
pub(super) fn rate(cell_updates: f64, seconds: f64) -> String {
    format!("{:.1} MLUP/s", cell_updates / seconds.max(1e-9) / 1e6)
}
