//! The finished snapshots of a run.

use std::path::{Path, PathBuf};

use sim_core::Region;

use super::folder::{remove_index, remove_parts};
use super::source::{Assembler, Source};
use super::{Header, Kind, Moment, Restart, Row};
use crate::{Layout, Result};

/// A frame that all ranks have written.
pub(super) struct Frame {
    pub moment: Moment,
    pub source: Source,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub frames: usize,
    pub rows: usize,
}

/// What a run's folder holds: frames, diagnostics and the state to continue from.
pub struct History {
    pub(super) folder: PathBuf,
    pub(super) layout: Layout,
    pub(super) frames: Vec<Frame>,
    pub(super) rows: Vec<Row>,
    /// What no later snapshot repeats or replaces.
    pub(super) settled: Counts,
    /// The newest state that a longer run passes through, and what that run keeps.
    pub(super) restart: Option<(Restart, Counts)>,
    /// The checkpoints on the disk, oldest first, each with the number of states saved since.
    checkpoints: Vec<(String, usize)>,
    /// Whether there is anything that `run.h5` lacks.
    pub(super) unpacked: bool,
    /// Sound snapshots that follow a lost frame. They stay until the run has written them again, or has been packed.
    spared: Vec<String>,
}

impl History {
    /// A checkpoint stays until this many later states are saved, in case the newest turns out damaged.
    const STATES_KEPT: usize = 2;

    /// The history of a run that has written nothing yet.
    pub fn new(folder: &Path, layout: Layout) -> Self {
        let (frames, rows, checkpoints, spared) = Default::default();
        let settled = Counts::default();
        Self {
            folder: folder.into(),
            layout,
            frames,
            rows,
            settled,
            restart: None,
            checkpoints,
            unpacked: false,
            spared,
        }
    }

    /// The run's grid, names and config.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The number of frames.
    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    /// When the newest frame was taken.
    pub fn last_frame(&self) -> Option<&Moment> {
        self.frames.last().map(|frame| &frame.moment)
    }

    /// When each frame was taken.
    pub fn moments(&self) -> impl Iterator<Item = &Moment> {
        self.frames.iter().map(|frame| &frame.moment)
    }

    /// A box of one field in one frame, wherever that lies.
    pub fn read(&self, field: &str, frame: usize, cells: &Region) -> Result<Vec<f64>> {
        Assembler::new(&self.folder, &self.layout).read(&self.frames[frame].source.field(field, &self.layout), cells)
    }

    /// Keeps [`rewind`](Self::rewind) from deleting these snapshots.
    pub fn spare(&mut self, snapshots: &[Header]) {
        self.spared.extend(snapshots.iter().map(Header::stem));
    }

    /// The state to continue from.
    pub fn restart(&self) -> Option<&Restart> {
        self.restart.as_ref().map(|(restart, _)| restart)
    }

    /// Adds a snapshot that all ranks have written, and deletes the checkpoints that it makes needless.
    pub fn commit(&mut self, header: Header) -> Result<()> {
        self.push(header);
        let needless = self.checkpoints.extract_if(.., |(_, since)| *since >= Self::STATES_KEPT);
        let needless: Vec<_> = needless.map(|(stem, _)| stem).collect();
        if needless.is_empty() {
            return Ok(());
        }
        remove_parts(&self.folder, |stem| needless.iter().any(|needless| needless == stem))
    }

    /// Prepares to continue from the [`restart`](Self::restart) as `layout` describes: forgets and deletes what came
    /// after it. Returns the diagnostics that the next snapshot must hold.
    pub fn rewind(&mut self, layout: Layout) -> Result<Vec<Row>> {
        let kept = self.restart.as_ref().map_or(Counts::default(), |(_, kept)| *kept);
        self.layout = layout;
        self.frames.truncate(kept.frames);
        self.rows.truncate(kept.rows);
        remove_index(&self.folder)?;
        let sources =
            self.frames.iter().map(|frame| &frame.source).chain(self.restart().map(|restart| &restart.source));
        let checkpoints = self.checkpoints.iter().map(|(stem, _)| stem).chain(&self.spared).map(String::as_str);
        let in_use: std::collections::HashSet<_> = sources.filter_map(Source::stem).chain(checkpoints).collect();
        remove_parts(&self.folder, |stem| !in_use.contains(stem))?;
        Ok(self.rows[self.settled.rows.min(kept.rows)..].to_vec())
    }

    pub(super) fn push(&mut self, header: Header) {
        let restart = Restart::unpacked(&self.folder, &header);
        self.unpacked = true;
        self.frames.truncate(self.settled.frames);
        self.rows.truncate(self.settled.rows);
        self.rows.extend(header.rows);
        if header.kind != Kind::Checkpoint {
            self.frames.push(Frame { moment: header.moment, source: restart.source.clone() });
        }
        if header.kind == Kind::Landing {
            return;
        }

        let kept = Counts {
            frames: self.settled.frames + usize::from(header.kind == Kind::Frame),
            rows: self.rows.len() - usize::from(header.closing_row),
        };
        self.checkpoints.iter_mut().for_each(|(_, since)| *since += 1);
        match header.kind {
            Kind::Frame => self.settled = kept,
            Kind::Checkpoint => self.checkpoints.push((restart.name().into(), 0)),
            Kind::Closing | Kind::Landing => {}
        }
        self.restart = Some((restart, kept));
    }
}
