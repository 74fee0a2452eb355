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

/// What a folder holds.
pub struct Findings {
    /// The run, if it has a frame.
    pub history: Option<History>,
    /// What is damaged or missing.
    pub damage: Vec<Error>,
    /// The sound snapshots that [`Gaps::Stop`] has left out, the oldest first.
    pub later: Vec<Header>,
    /// Each different description that a sound file gives of the run, with that file. The newest comes last.
    pub layouts: Vec<(String, Layout)>,
}

impl Findings {
    /// Reads and verifies a folder.
    pub fn of(folder: &Path, gaps: Gaps) -> Result<Self> {
        let mut history = folder.join(RUN_FILE).exists().then(|| History::packed(folder)).transpose()?;
        let (mut snapshots, mut damage) = verified_snapshots(folder)?;
        snapshots.sort_by_key(|(header, _)| (header.moment.step, header.kind == Kind::Checkpoint));
        let file_of = |header: &Header| part_file(&header.stem(), 0);
        let packed = history.iter().map(|history| (RUN_FILE.into(), &history.layout));
        let mut layouts: Vec<_> =
            packed.chain(snapshots.iter().map(|(header, layout)| (file_of(header), layout))).collect();
        layouts.dedup_by_key(|(_, layout)| *layout);
        let layouts = layouts.into_iter().map(|(file, layout)| (file, layout.clone())).collect();

        let stray = |header: &Header| {
            let remedy = "help: the folder holds files of two runs; move those of one away";
            Error::content(
                &folder.join(file_of(header)),
                format!("it does not follow the frames before it\n  {remedy}"),
            )
        };
        let restart = history.as_ref().and_then(History::restart);
        let generation = restart.map_or(0, |restart| restart.generation);
        let moments = history.iter().flat_map(History::last_frame).chain(restart.map(|restart| &restart.moment));
        let packed_step = moments.map(|moment| moment.step).max().unwrap_or(0);
        let (mut expected, mut later) = (history.as_ref().map_or(0, |history| history.settled.frames), Vec::new());
        for (header, layout) in snapshots {
            if header.generation < generation {
                if header.moment.step > packed_step {
                    return Err(stray(&header));
                }
                continue;
            }
            if later.is_empty() && header.number > expected {
                damage.extend(missing_frame(folder, expected, &damage));
            }
            if gaps == Gaps::Stop && (header.number > expected || !later.is_empty()) {
                later.push(header);
                continue;
            }
            if header.number < expected && header.kind != Kind::Checkpoint {
                return Err(stray(&header));
            }
            expected = header.number + usize::from(header.kind == Kind::Frame);
            let history = history.get_or_insert_with(|| History::new(folder, layout.clone()));
            history.layout = layout;
            history.push(header);
        }
        history.iter_mut().for_each(History::show_lone_checkpoint);
        Ok(Self { history: history.filter(|history| !history.frames.is_empty()), damage, later, layouts })
    }
}

impl History {
    /// Reads and verifies a folder. Returns its history, if it has a frame, and what was found damaged or missing.
    pub fn scan(folder: &Path, gaps: Gaps) -> Result<(Option<Self>, Vec<Error>)> {
        Findings::of(folder, gaps).map(|findings| (findings.history, findings.damage))
    }

    /// Where every frame is lost, a checkpoint becomes the first, if it holds all that a frame shows.
    fn show_lone_checkpoint(&mut self) {
        let Layout { fields, state, curvilinear, .. } = &self.layout;
        if let Some((restart, kept)) = &mut self.restart
            && self.frames.is_empty()
            && !curvilinear
            && fields.iter().all(|name| state.contains(name))
        {
            self.frames.push(Frame { moment: restart.moment.clone(), source: restart.source.clone() });
            kept.frames = 1;
        }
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
        let [own, first] = [&file, &first].map(|file| file.number::<u64>("/", "config_hash").ok());
        if own != first || found != (header.moment.step, header.moment.time, [part.lower, part.upper].concat()) {
            return Ok(None);
        }
    }
    // A copy of a snapshot under another's name is not that other snapshot.
    Ok((header.stem() == stem).then_some((header, layout)))
}
