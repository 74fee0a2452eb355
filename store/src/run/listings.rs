//! The arrays that a run holds beside its fields. The first part of every snapshot has all of them, and says so itself.

use sim_core::Listing;

use super::History;
use super::history::Frame;
use super::part::part_file;
use super::source::Source;
use crate::file::selection;
use crate::{RUN_FILE, Reader, Result, Writer};

/// The root's attribute that names them.
const NAMES: &str = "listing_names";
/// Their own attributes.
const AXES: &str = "axis_names";
const CHANGES: &str = "is_per_frame";

/// Writes a snapshot's.
pub fn write(file: &Writer, listings: &[Listing]) -> Result<()> {
    for listing in listings {
        write_values(file, listing)?;
        describe(file, listing)?;
    }
    file.set_list("/", NAMES, &listings.iter().map(|listing| listing.name.clone()).collect::<Vec<_>>())
}

fn shape(listing: &Listing) -> Vec<usize> {
    listing.axes.iter().map(|&(_, length)| length).collect()
}

fn write_values(file: &Writer, listing: &Listing) -> Result<()> {
    if listing.labels.is_empty() {
        return file.write(&listing.name, &shape(listing), &listing.values);
    }
    file.write(&listing.name, &shape(listing), &listing.values.iter().map(|&value| value as i32).collect::<Vec<_>>())
}

fn describe(file: &Writer, listing: &Listing) -> Result<()> {
    file.set_list(&listing.name, AXES, &listing.axes.iter().map(|(axis, _)| axis.clone()).collect::<Vec<_>>())?;
    file.set_list(&listing.name, Listing::LABELS, &listing.labels)?;
    file.set_number(&listing.name, CHANGES, u8::from(listing.changes))
}

/// The file that has a frame's, and the frame's index there if it is packed.
fn place(frame: &Frame) -> (String, Option<usize>) {
    match frame.source {
        Source::Parts { ref stem, .. } => (part_file(stem, 0), None),
        Source::PackedFrame(index) => (RUN_FILE.into(), Some(index)),
        Source::PackedState { frames, .. } => (RUN_FILE.into(), Some(frames - 1)),
    }
}

/// All of an array's shape, or of one frame's if it has several.
fn ranges(shape: &[usize], frame: Option<usize>) -> Vec<std::ops::Range<usize>> {
    frame.map(|frame| frame..frame + 1).into_iter().chain(shape.iter().map(|&length| 0..length)).collect()
}

fn read(file: &Reader, name: String, frame: Option<usize>) -> Result<Listing> {
    let changes = file.number::<u8>(&name, CHANGES)? != 0;
    let (frame, shape) = (frame.filter(|_| changes), file.shape(&name)?);
    let shape = shape.get(usize::from(frame.is_some())..).unwrap_or_default();
    Ok(Listing {
        axes: file.list(&name, AXES)?.into_iter().zip(shape.iter().copied()).collect(),
        values: file.slice(&name, &ranges(shape, frame))?,
        labels: file.list(&name, Listing::LABELS)?,
        changes,
        name,
    })
}

impl History {
    /// Gives a file that has the time axis of some frames their listings. Those that change are copied, or else are
    /// virtual datasets.
    pub(super) fn add_listings(&self, file: &Writer, frames: &[Frame], copies: bool) -> Result<()> {
        let Some((last, index)) = frames.last().map(place) else { return Ok(()) };
        let source = Reader::open(self.folder.join(last))?;
        // Users trim their files.
        let names: Vec<_> = source.list("/", NAMES)?.into_iter().filter(|name| source.contains(name)).collect();
        for name in &names {
            let listing = read(&source, name.clone(), index)?;
            match (listing.changes, copies) {
                (false, _) => write_values(file, &listing)?,
                (true, true) => self.copy_frames(file, &listing, frames)?,
                (true, false) => show_frames(file, &listing, frames)?,
            }
            describe(file, &listing)?;
            attach_scales(file, &listing)?;
        }
        file.set_list("/", NAMES, &names)
    }

    fn copy_frames(&self, file: &Writer, listing: &Listing, frames: &[Frame]) -> Result<()> {
        let (name, shape) = (listing.name.as_str(), shape(listing));
        let dataset =
            file.edit(|file| file.new_dataset::<f64>().shape([&[frames.len()], &shape[..]].concat()).create(name))?;
        for (number, (path, index)) in frames.iter().map(place).enumerate() {
            let values: Vec<f64> = Reader::open(self.folder.join(path))?.slice(name, &ranges(&shape, index))?;
            file.edit(|_| {
                let values = ndarray::ArrayView::from_shape([&[1], &shape[..]].concat(), &values)?;
                dataset.write_slice(values, selection(&ranges(&shape, Some(number))))
            })?;
        }
        Ok(())
    }
}

fn show_frames(file: &Writer, listing: &Listing, frames: &[Frame]) -> Result<()> {
    let (name, shape) = (listing.name.as_str(), shape(listing));
    let whole = [&[frames.len()], &shape[..]].concat();
    file.edit(|file| {
        let mut dataset = file.new_dataset::<f64>().fill_value(f64::NAN);
        for (number, (path, index)) in frames.iter().map(place).enumerate() {
            let (from, to) = (ranges(&shape, index), ranges(&shape, Some(number)));
            let extent: Vec<_> = from.iter().map(|range| range.end).collect();
            dataset = dataset.virtual_map(path, name, extent, selection(&from), &whole[..], selection(&to));
        }
        dataset.shape(&whole[..]).create(name).map(drop)
    })
}

/// Its axes count from 0, in scales that the listings of a group share.
fn attach_scales(file: &Writer, listing: &Listing) -> Result<()> {
    let group = listing.name.rsplit_once('/').map_or("", |(group, _)| group);
    let mut scales: Vec<String> = listing.changes.then(|| "time".into()).into_iter().collect();
    for (axis, length) in &listing.axes {
        let scale = format!("{group}/{axis}");
        if !file.edit(|file| Ok(file.link_exists(&scale)))? {
            file.write_scale(&scale, &(0..*length as i32).collect::<Vec<_>>())?;
        }
        scales.push(scale);
    }
    file.attach_scales(&listing.name, &scales.iter().map(String::as_str).collect::<Vec<_>>())
}
