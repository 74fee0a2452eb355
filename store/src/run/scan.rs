//! Finding out what a folder holds after a run has ended, in whatever way.

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;

use super::folder::list_parts;
use super::history::{Counts, Frame};
use super::part::{frame_stem, part_file};
use super::source::Source;
use super::{Header, History, Kind, Moment, Restart, Row, seal};
use crate::{Error, Layout, Output, RUN_FILE, Reader, Result};

/// What to do with the snapshots that follow a damaged or missing frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gaps {
    /// Leave them out, so that a resumed run writes the lost frame again.
    Stop,
    /// Keep them.
    Skip,
}

impl History {
    /// Reads and verifies a folder. Returns its history, if it has a frame, and what was found damaged or missing.
    pub fn scan(folder: &Path, gaps: Gaps) -> Result<(Option<Self>, Vec<Error>)> {
        let mut history = folder.join(RUN_FILE).exists().then(|| Self::packed(folder)).transpose()?;
        let generation = history.as_ref().and_then(Self::restart).map_or(0, |restart| restart.generation);
        let (mut snapshots, mut damage) = verified_snapshots(folder)?;
        snapshots.retain(|(header, _)| header.generation >= generation);
        snapshots.sort_by_key(|(header, _)| (header.moment.step, header.kind == Kind::Checkpoint));

        let mut expected = history.as_ref().map_or(0, |history| history.settled.frames);
        for (header, layout) in snapshots {
            if header.number > expected {
                damage.extend(missing_frame(folder, expected, &damage));
                if gaps == Gaps::Stop {
                    break;
                }
            }
            expected = header.number + usize::from(header.kind == Kind::Frame);
            let history = history.get_or_insert_with(|| Self::new(folder, layout.clone()));
            history.layout = layout;
            history.push(header);
        }
        Ok((history.filter(|history| !history.frames.is_empty()), damage))
    }

    fn packed(folder: &Path) -> Result<Self> {
        let output = Output::open(folder.join(RUN_FILE))?;
        let file = output.file();
        let (layout, restart) = (Layout::read(file)?, Restart::packed(folder, file)?);
        if restart.checksum(&layout)? != file.number::<u64>("restart", "checksum")? {
            return Err(Error::damaged(file.path(), "the checksum of its last state does not match"));
        }
        let mut history = Self::new(folder, layout);
        let moments = output.steps().iter().zip(output.times()).zip(output.window_offsets()?);
        for (index, ((&step, &time), window_offset)) in moments.enumerate() {
            let moment = Moment { step, time, window_offset, ..Moment::default() };
            history.frames.push(Frame { moment, source: Source::PackedFrame(index) });
        }
        history.rows = Row::read_all(&history.layout.diagnostics, file)?;
        history.settled = Counts { frames: restart.frames, rows: file.number("restart", "kept_rows")? };
        if history.settled.frames > history.frames.len() || history.settled.rows > history.rows.len() {
            return Err(Error::damaged(file.path(), "frames or diagnostics have been cut from it"));
        }
        history.restart = Some((restart, history.settled));
        Ok(history)
    }
}

/// The complaint about a lost frame, unless there already is one about its files.
fn missing_frame(folder: &Path, number: usize, damage: &[Error]) -> Option<Error> {
    let stem = frame_stem(number);
    let has_stem = |path: &Path| path.file_prefix().is_some_and(|prefix| prefix == stem.as_str());
    let known = damage.iter().any(|error| matches!(error, Error::Damaged { path, .. } if has_stem(path)));
    (!known).then(|| Error::damaged(&folder.join(part_file(&stem, 0)), "it, or another rank's part of it, is missing"))
}

type Described = (Header, Layout);

fn verified_snapshots(folder: &Path) -> Result<(Vec<Described>, Vec<Error>)> {
    let stems: BTreeSet<_> = list_parts(folder)?.into_iter().map(|part| part.stem).collect();
    let results: Vec<_> = stems.par_iter().map(|stem| verified_snapshot(folder, stem)).collect();
    let (mut snapshots, mut damage) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(snapshot) => snapshots.extend(snapshot),
            Err(error @ Error::Damaged { .. }) => damage.push(error),
            Err(error) => return Err(error),
        }
    }
    Ok((snapshots, damage))
}

/// A snapshot's description, or nothing if some rank did not live to write its part.
fn verified_snapshot(folder: &Path, stem: &str) -> Result<Option<Described>> {
    let open = |rank| {
        let path = folder.join(part_file(stem, rank));
        path.exists().then(|| seal::verify(&path).and_then(|()| Reader::open(&path))).transpose()
    };
    let Some(first) = open(0)? else { return Ok(None) };
    let layout = Layout::read(&first)?;
    let header = Header::read(&first, &layout.diagnostics)?;
    for (rank, part) in header.parts.iter().enumerate().skip(1) {
        let Some(file) = open(rank)? else { return Ok(None) };
        let found = (file.number("/", "step")?, file.number("/", "time")?, file.numbers("/", "part")?);
        if found != (header.moment.step, header.moment.time, [part.lower, part.upper].concat()) {
            return Ok(None);
        }
    }
    // A copy of a snapshot under another's name is not that other snapshot.
    Ok((header.stem() == stem).then_some((header, layout)))
}
