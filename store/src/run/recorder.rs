//! Numbering snapshots as they are taken, which is ahead of their being written.

use sim_core::{Grid, Region};

use super::part::frame_stem;
use super::{Header, Kind, Moment, Restart, Row};

/// Collects diagnostics and describes each new snapshot.
pub struct Recorder {
    parts: Vec<Region>,
    generation: u64,
    frames: usize,
    /// The rows since the last frame. Checkpoints are deleted in time, so each holds them all.
    rows: Vec<Row>,
    closing_row: bool,
    saved_step: Option<u64>,
}

impl Recorder {
    /// Records a run on all parts of `grid`, afresh or from a `restart`. The first rank gives the `rows` that
    /// [`History::rewind`](super::History::rewind) has returned.
    pub fn new(grid: &Grid, restart: Option<&Restart>, rows: Vec<Row>) -> Self {
        let parts = (0..grid.parts().iter().product()).map(|rank| grid.part_of(rank)).collect();
        let (generation, frames) = restart.map_or((0, 0), |restart| (restart.generation, restart.frames));
        // A closing frame's files are replaced by the next frame's.
        let saved_step =
            restart.filter(|restart| restart.name() != frame_stem(frames)).map(|restart| restart.moment.step);
        Self { parts, generation, frames, rows, closing_row: false, saved_step }
    }

    /// Adds a row of diagnostics; a `closing` one is taken only because the run ends.
    pub fn add_row(&mut self, row: Row, closing: bool) {
        self.rows.push(row);
        self.closing_row = closing;
    }

    /// Whether the run has no frame yet.
    pub fn is_empty(&self) -> bool {
        self.frames == 0
    }

    /// The step of the newest state that stays saved whatever is written next.
    pub fn saved_step(&self) -> Option<u64> {
        self.saved_step
    }

    /// Whether the diagnostics have been taken at this step since the last frame.
    pub fn has_row_at(&self, step: u64) -> bool {
        self.rows.last().is_some_and(|row| row.step == step)
    }

    /// Describes the next snapshot.
    pub fn header(&mut self, kind: Kind, moment: Moment) -> Header {
        let number = self.frames;
        self.saved_step = Some(moment.step);
        let rows = if kind == Kind::Frame { std::mem::take(&mut self.rows) } else { self.rows.clone() };
        self.frames += usize::from(kind == Kind::Frame);
        let (generation, closing_row, parts) = (self.generation, self.closing_row, self.parts.clone());
        Header { kind, moment, generation, number, rows, closing_row, parts }
    }
}
