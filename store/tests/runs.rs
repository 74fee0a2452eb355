//! A run's folder through writing, killing, damage, packing and continuing, with made-up fields.

use std::fs;
use std::path::Path;

use sim_core::{Grid, Precision, Region};
use sim_store::{Error, FieldFile, Folder, Gaps, History, Kind, Layout, Moment, Output, PartWriter, Provenance};
use sim_store::{Recorder, Restart, Row, Writer};
use tempfile::tempdir;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const SHOWN: &str = "φ 5%";

fn layout(cells: &[usize]) -> Result<Layout> {
    Ok(Layout {
        provenance: Provenance { model: "made up".into(), ..Provenance::default() },
        grid: Grid::with_unit_spacing(cells)?,
        curvilinear: true,
        moving_window: true,
        precision: Precision::F64,
        fields: vec![SHOWN.into()],
        units: Default::default(),
        state: vec![SHOWN.into(), "hidden".into()],
        diagnostics: vec!["twice".into()],
    })
}

fn values(step: u64, cells: &Region) -> Vec<f64> {
    let value = |[x, y, z]: [i64; 3]| (x + 100 * y + 10_000 * z) as f64 + 1e6 * step as f64;
    (0..cells.len()).map(|index| value(cells.cell(index))).collect()
}

struct Run {
    history: History,
    recorder: Recorder,
    parts: Vec<Region>,
}

impl Run {
    /// Starts or continues the run in a folder.
    fn open(folder: &Path, layout: &Layout, split: [usize; 3]) -> Result<Self> {
        let grid = layout.grid.split(split, 0)?;
        let parts: Vec<_> = (0..split.iter().product()).map(|rank| grid.part_of(rank)).collect();
        let mut history = History::scan(folder, Gaps::Stop)?.0.unwrap_or_else(|| History::new(folder, layout.clone()));
        let rows = history.rewind(layout.clone())?;
        let restart = history.restart().map(|restart| Restart::open(folder, restart.name())).transpose()?;
        let recorder = Recorder::new(&grid, restart.as_ref(), rows);
        Ok(Self { history, recorder, parts })
    }

    fn save(&mut self, folder: &Path, kind: Kind, step: u64) -> Result {
        let time = step as f64 / 2.0;
        if kind != Kind::Checkpoint {
            self.recorder.add_row(Row { step, time, values: vec![2.0 * step as f64] }, kind != Kind::Frame);
        }
        let moment = Moment { step, time, window_offset: step as f64, scalars: [("dt".into(), 0.1)].into() };
        let (header, layout) = (self.recorder.header(kind, moment), self.history.layout());
        for (rank, part) in self.parts.iter().enumerate() {
            let file = PartWriter::create(folder, layout, &header, rank)?;
            file.field(SHOWN, &values(step, part))?;
            file.field("hidden", &values(step + 1, part))?;
            if step == 0 {
                file.mesh(&vec![values(7, &layout.nodes(part)); layout.grid.dimensions()])?;
            }
            file.finish(false)?;
        }
        Ok(self.history.commit(header)?)
    }

    fn frames(mut self, folder: &Path, steps: &[u64]) -> Result<Self> {
        steps.iter().try_for_each(|&step| self.save(folder, Kind::Frame, step))?;
        Ok(self)
    }
}

fn assert_frames(path: &Path, steps: &[u64]) -> Result {
    let output = Output::open(path)?;
    let (layout, whole) = (output.layout(), output.layout().grid.whole());
    assert_eq!(output.steps(), steps);
    for (frame, &step) in steps.iter().enumerate() {
        assert!(output.read::<f64>(SHOWN, frame, &whole)? == values(step, &whole), "step {step}");
        assert_eq!((output.times()[frame], output.window_offsets()?[frame]), (step as f64 / 2.0, step as f64));
    }
    assert_eq!(output.nodes(0, &layout.nodes(&whole))?, values(7, &layout.nodes(&whole)));
    let twice: Vec<_> = steps.iter().map(|&step| 2.0 * step as f64).collect();
    assert_eq!(output.diagnostic("twice")?[output.first_frame()..], twice);
    Ok(())
}

fn assert_restart(folder: &Path, step: u64) -> Result {
    let history = History::scan(folder, Gaps::Stop)?.0.ok_or("no history")?;
    let restart = history.restart().ok_or("no restart")?;
    let cells = history.layout().grid.whole().with_range(0, 1..4);
    assert_eq!((restart.moment.step, restart.moment.scalars["dt"]), (step, 0.1));
    assert_eq!(restart.read::<f64>(history.layout(), SHOWN, &cells)?, values(step, &cells));
    assert_eq!(restart.read::<f64>(history.layout(), "hidden", &cells)?, values(step + 1, &cells));
    Ok(())
}

fn names(folder: &Path) -> Result<Vec<String>> {
    let mut names: Vec<_> =
        fs::read_dir(folder)?.flatten().map(|entry| entry.file_name().display().to_string()).collect();
    names.sort();
    Ok(names)
}

#[test]
fn parts_make_whole_frames_in_the_index_and_when_packed() -> Result {
    // The last grid takes two chunks, which straddle its parts.
    for (cells, split) in [(&[13][..], [3, 1, 1]), (&[7, 5], [2, 2, 1]), (&[91, 79, 75], [2, 1, 3])] {
        let folder = tempdir()?;
        let folder = folder.path();
        let run = Run::open(folder, &layout(cells)?, split)?.frames(folder, &[0, 10, 20])?;
        run.history.write_index()?;
        assert_frames(&folder.join("live.h5"), &[0, 10, 20])?;
        assert_restart(folder, 20)?;
        assert_frames(&run.history.pack(u8::from(cells.len() == 2))?, &[0, 10, 20])?;
        assert_restart(folder, 20)?;
        assert_eq!(names(folder)?, ["frames", "run.h5", "run.xdmf2"]);
        assert!(names(&folder.join("frames"))?.is_empty());
    }
    Ok(())
}

#[test]
fn a_continued_run_drops_what_was_written_only_because_it_ended() -> Result {
    for (ending, packed) in
        [(Kind::Closing, true), (Kind::Closing, false), (Kind::Landing, true), (Kind::Landing, false)]
    {
        let (folder, layout) = (tempdir()?, layout(&[7, 5])?);
        let folder = folder.path();
        let mut run = Run::open(folder, &layout, [1, 2, 1])?.frames(folder, &[0, 10])?;
        run.save(folder, Kind::Checkpoint, 14)?;
        run.save(folder, ending, 15)?;
        if packed {
            assert_frames(&run.history.pack(0)?, &[0, 10, 15])?;
        }
        assert_restart(folder, if ending == Kind::Closing { 15 } else { 14 })?;

        let run = Run::open(folder, &layout, [3, 1, 1])?.frames(folder, &[20, 30])?;
        run.history.write_index()?;
        assert_frames(folder, &[0, 10, 20, 30])?;
        assert_frames(&History::scan(folder, Gaps::Stop)?.0.ok_or("no history")?.pack(0)?, &[0, 10, 20, 30])?;
    }
    Ok(())
}

#[test]
fn a_change_to_any_byte_of_a_frame_is_caught() -> Result {
    let folder = tempdir()?;
    let folder = folder.path();
    Run::open(folder, &layout(&[7, 5])?, [2, 1, 1])?.frames(folder, &[0, 10, 20])?;
    let victim = folder.join("frames/000001.r1.h5");
    let whole = fs::read(&victim)?;
    let flipped = (0..whole.len()).step_by(211).map(|at| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat());
    for bytes in flipped.chain([Vec::new(), whole[..whole.len() - 1].to_vec()]) {
        fs::write(&victim, bytes)?;
        let (history, damage) = History::scan(folder, Gaps::Stop)?;
        assert!(matches!(&damage[..], [Error::Damaged { path, .. }] if *path == victim), "{damage:?}");
        assert_eq!(history.map(|history| history.frame_count()), Some(1));
    }
    assert_frames(&History::scan(folder, Gaps::Skip)?.0.ok_or("no history")?.pack(0)?, &[0, 20])
}

#[test]
fn a_frame_that_a_rank_did_not_finish_is_no_damage() -> Result {
    let folder = tempdir()?;
    let folder = folder.path();
    Run::open(folder, &layout(&[7, 5])?, [2, 1, 1])?.frames(folder, &[0, 10, 20])?;
    fs::remove_file(folder.join("frames/000002.r1.h5"))?;
    assert!(History::scan(folder, Gaps::Stop)?.1.is_empty());
    assert_restart(folder, 10)
}

#[test]
fn snapshots_left_by_a_killed_packing_are_ignored() -> Result {
    let folder = tempdir()?;
    let folder = folder.path();
    let run = Run::open(folder, &layout(&[7])?, [1; 3])?.frames(folder, &[0, 10, 20])?;
    let leftover = folder.join("frames/000001.r0.h5");
    let bytes = fs::read(&leftover)?;
    run.history.pack(0)?;
    fs::write(&leftover, bytes)?;
    assert_restart(folder, 20)
}

#[test]
fn only_the_two_newest_states_keep_their_checkpoints() -> Result {
    let folder = tempdir()?;
    let folder = folder.path();
    let mut run = Run::open(folder, &layout(&[7])?, [1; 3])?.frames(folder, &[0])?;
    [1, 2, 3].into_iter().try_for_each(|step| run.save(folder, Kind::Checkpoint, step))?;
    assert_eq!(names(&folder.join("frames"))?, ["000000.r0.h5", "checkpoint-2.r0.h5", "checkpoint-3.r0.h5"]);
    fs::write(folder.join("frames/checkpoint-3.r0.h5"), "lost")?;
    assert_restart(folder, 2)
}

#[test]
fn the_index_counts_files_and_says_which_frames_it_shows() -> Result {
    let folder = tempdir()?;
    let folder = folder.path();
    let run = Run::open(folder, &layout(&[80])?, [80, 1, 1])?.frames(folder, &[0, 1, 2])?;
    run.history.write_index()?;
    assert_eq!(Output::open(folder)?.first_frame(), 1);
    assert_frames(folder, &[1, 2])
}

#[test]
fn a_folder_has_one_owner_who_deletes_only_its_own_files() -> Result {
    let folder = tempdir()?;
    let folder = folder.path();
    let owner = Folder::lock(folder)?;
    assert!(matches!(Folder::lock(folder), Err(Error::Locked { .. })));
    Run::open(folder, &layout(&[7])?, [1; 3])?.frames(folder, &[0])?.history.write_index()?;
    fs::write(folder.join("frames/notes.r0.h5"), "mine")?;
    owner.clear()?;
    drop(owner);
    assert_eq!((names(folder)?, names(&folder.join("frames"))?), (vec!["frames".into()], vec!["notes.r0.h5".into()]));

    Writer::create(folder.join("run.h5"))?.finish()?;
    assert!(matches!(Folder::lock(folder)?.clear(), Err(Error::Foreign { .. })));
    Ok(())
}

#[test]
fn a_starting_state_may_be_of_any_type_and_must_fit() -> Result {
    let folder = tempdir()?;
    let path = folder.path().join("start.h5");
    let file = Writer::create(&path)?;
    file.write("series", &[2, 2, 3], &(0..12).collect::<Vec<i16>>())?;
    file.write("holed", &[2, 3], &[0.0, 0.0, 0.0, 0.0, 0.0, f32::NAN])?;
    file.write("transposed", &[3, 2], &[0_u8; 6])?;
    file.finish()?;

    let grid = Grid::with_unit_spacing(&[3, 2])?;
    let read = |name, frame| FieldFile::open(&path, &grid, frame)?.read(name, &grid.whole().with_range(0, 2..3));
    assert_eq!((read("series", None)?, read("series", Some(0))?), (vec![8.0, 11.0], vec![2.0, 5.0]));
    for (name, frame, complaint) in [
        ("series", Some(2), "has 2 frames"),
        ("holed", None, "NaN in cell [2, 1]"),
        ("transposed", None, "transpose it"),
        ("absent", None, "there are holed, series, transposed"),
    ] {
        let error = read(name, frame).expect_err(name).to_string();
        assert!(error.contains(complaint), "{error}");
    }
    Ok(())
}
