//! `live.h5`: the newest frames as virtual datasets over their files.

use sim_core::{Precision, Region};

use super::history::Frame;
use super::source::Piece;
use super::{History, series, vtk, xdmf};
use crate::file::selection;
use crate::{LIVE_FILE, Number, Result, Writer};

/// A reader holds every source file open, and one that it cannot open reads as NaN without an error. This many stay
/// well within the usual limit of 1,024.
const MAX_FILES: usize = 200;

impl History {
    /// Replaces `live.h5`.
    pub fn write_index(&self) -> Result<()> {
        let Some(first) = self.frames.first() else { return Ok(()) };
        let (layout, path) = (&self.layout, self.folder.join(LIVE_FILE));
        let shown = newest(&self.frames);
        let file = Writer::create(&path)?;
        for name in &layout.fields {
            let pieces = shown.iter().enumerate().flat_map(|(index, frame)| {
                frame.source.field(name, layout).into_iter().map(move |piece| (piece, Some(index)))
            });
            let shape = layout.shape(&layout.grid.whole(), Some(shown.len()));
            match layout.precision {
                _ if layout.holds_ids(name) => self.write_virtual(&file, name, -1_i32, &shape, pieces),
                Precision::F32 => self.write_virtual(&file, name, f32::NAN, &shape, pieces),
                Precision::F64 => self.write_virtual(&file, name, f64::NAN, &shape, pieces),
            }?;
        }
        for name in layout.mesh_datasets() {
            let pieces = first.source.mesh(&name, layout).into_iter().map(|piece| (piece, None));
            let shape = layout.shape(&layout.nodes(&layout.grid.whole()), None);
            self.write_virtual(&file, &name, f64::NAN, &shape, pieces)?;
        }
        series::describe(&file, layout, shown, &self.rows)?;
        self.add_listings(&file, shown, false)?;
        file.set_number("/", "first_frame", self.frames.len() - shown.len())?;
        file.set_number("/", "frame_count", self.frames.len())?;
        file.finish()?;
        vtk::link(&path, layout);
        xdmf::write(&path, layout, shown)
    }

    /// Writes a dataset that shows each piece, at the given index of its time axis if it has one.
    fn write_virtual<T: Number>(
        &self,
        file: &Writer,
        name: &str,
        missing: T,
        shape: &[usize],
        pieces: impl Iterator<Item = (Piece, Option<usize>)>,
    ) -> Result<()> {
        let layout = &self.layout;
        file.edit(|file| {
            let mut dataset = file.new_dataset::<T>().fill_value(missing);
            for (Piece { file, dataset: source, frame, cells }, index) in pieces {
                dataset = dataset.virtual_map(
                    file,
                    // HDF5 reads the name of a source as a printf format.
                    source.replace('%', "%%"),
                    layout.shape(&cells, frame.map(|frame| frame + 1)),
                    selection(&layout.ranges(&Region::of_size(cells.size()), frame)),
                    shape,
                    selection(&layout.ranges(&cells, index)),
                );
            }
            dataset.shape(shape).create(name).map(drop)
        })
    }
}

/// As many of the newest frames as fit into [`MAX_FILES`], and at least one.
fn newest(frames: &[Frame]) -> &[Frame] {
    let mut files = 0;
    let fitting = frames.iter().rev().take_while(|frame| {
        files += frame.source.file_count();
        files <= MAX_FILES
    });
    &frames[frames.len() - fitting.count().max(1)..]
}
