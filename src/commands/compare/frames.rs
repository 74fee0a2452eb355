//! All frames of a grid model's output, and whether those of two outputs match.

use std::ops::Range;
use std::path::Path;

use sim_core::Region;
use sim_store::{Gaps, History, Layout, Output};

use crate::units::extent;
use crate::{Error, Result};

/// Times and positions that differ by less than this share are the same.
const SAME: f64 = 1e-9;

pub(super) enum Frames {
    InOneFile(Box<Output>),
    /// A run with more frames than its `live.h5` shows.
    Unpacked(Box<History>),
}

impl Frames {
    pub fn open(path: &Path) -> Result<Self> {
        let output = Output::open(path)?;
        if output.first_frame() == 0 {
            return Ok(Self::InOneFile(Box::new(output)));
        }
        let folder = output.file().path().parent().unwrap_or(path);
        let (history, damage) = History::scan(folder, Gaps::Stop)?;
        damage.into_iter().try_for_each(Err)?;
        let history = history.ok_or_else(|| Error::Usage(format!("{} has lost its frames", path.display())))?;
        Ok(Self::Unpacked(Box::new(history)))
    }

    pub fn layout(&self) -> &Layout {
        match self {
            Self::InOneFile(output) => output.layout(),
            Self::Unpacked(history) => history.layout(),
        }
    }

    pub fn times(&self) -> Vec<f64> {
        match self {
            Self::InOneFile(output) => output.times().into(),
            Self::Unpacked(history) => history.moments().map(|moment| moment.time).collect(),
        }
    }

    /// The step of each frame, and how far the window has moved.
    fn places(&self) -> Result<Vec<(u64, f64)>> {
        Ok(match self {
            Self::InOneFile(output) => output.steps().iter().copied().zip(output.window_offsets()?).collect(),
            Self::Unpacked(history) => history.moments().map(|moment| (moment.step, moment.window_offset)).collect(),
        })
    }

    /// That of each field, with the time first.
    pub fn shape(&self) -> Vec<usize> {
        let grid = &self.layout().grid;
        [self.times().len()].into_iter().chain(grid.cells().into_iter().take(grid.dimensions()).rev()).collect()
    }

    pub fn read(&self, field: &str, slab: &[Range<usize>]) -> Result<Vec<f64>> {
        match self {
            Self::InOneFile(output) => Ok(output.file().slice(field, slab)?),
            Self::Unpacked(history) => {
                let with_axis = |cells: Region, (axis, range): (usize, &Range<usize>)| {
                    cells.with_range(axis, range.start as i64..range.end as i64)
                };
                let cells = slab[1..].iter().rev().enumerate().fold(Region::of_size([1; 3]), with_axis);
                let frames = slab[0].clone().map(|frame| history.read(field, frame, &cells));
                Ok(frames.collect::<Result<Vec<_>, _>>()?.concat())
            }
        }
    }
}

/// Why the frames cannot be compared cell by cell, if they cannot.
pub(super) fn mismatch([a, b]: &[Frames; 2], tolerance: f64) -> Result<Option<String>> {
    if let Some(mismatch) = grids_mismatch(a.layout(), b.layout()) {
        return Ok(Some(mismatch));
    }
    let ([times_a, times_b], [places_a, places_b]) = ([a.times(), b.times()], [a.places()?, b.places()?]);
    if times_a.len() != times_b.len() {
        return Ok(Some(format!("they have {} and {} frames", times_a.len(), times_b.len())));
    }
    let mismatch = |frame: usize| {
        let ([time_a, time_b], [(step_a, offset_a), (step_b, offset_b)]) =
            ([times_a[frame], times_b[frame]], [places_a[frame], places_b[frame]]);
        // Adaptive steps in another precision take the same step to a slightly different time.
        let slack = if step_a == step_b { tolerance } else { 0.0 };
        let is_same_time = (time_a - time_b).abs() <= slack.max(SAME * time_a);
        if !is_same_time {
            return Some(format!("frame {frame} is at the times {time_a} and {time_b}"));
        }
        ((offset_a - offset_b).abs() > SAME * offset_a)
            .then(|| format!("in frame {frame} the windows have moved by {offset_a} and {offset_b}"))
    };
    Ok((0..times_a.len()).find_map(mismatch))
}

fn grids_mismatch(a: &Layout, b: &Layout) -> Option<String> {
    let [cells_a, cells_b] = [a, b].map(|layout| extent(&layout.grid.cells()[..layout.grid.dimensions()]));
    if cells_a != cells_b {
        return Some(format!("the grids have {cells_a} and {cells_b} cells"));
    }
    if a.curvilinear || b.curvilinear {
        return (a.curvilinear != b.curvilinear).then(|| "only one of the grids is curvilinear".into());
    }
    (0..a.grid.dimensions()).find_map(|axis| {
        let [ends_a, ends_b] = [&a.grid, &b.grid]
            .map(|grid| [0, grid.cells()[axis]].map(|cells| grid.lower()[axis] + cells as f64 * grid.spacing()[axis]));
        let is_same = (0..2).all(|end| (ends_a[end] - ends_b[end]).abs() <= SAME * (ends_a[1] - ends_a[0]));
        (!is_same).then(|| format!("along {} the grids span {ends_a:?} and {ends_b:?}", ["x", "y", "z"][axis]))
    })
}
