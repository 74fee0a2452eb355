//! `run.h5`: all frames copied into one file, a chunk at a time.

use std::path::PathBuf;

use ndarray::{ArrayView, IxDyn};
use sim_core::{Precision, Region};

use super::folder::{remove_index, remove_parts};
use super::part::part_file;
use super::source::{Assembler, Piece, Source};
use super::{History, SLAB_BYTES, seal, series, vtk, xdmf};
use crate::file::selection;
use crate::region::even_slab;
use crate::{Error, Number, RUN_FILE, Reader, Result, Writer};

impl History {
    /// Writes `run.h5`, deflated at a `compression` level from 0 (not at all) to 9, and only then deletes the
    /// snapshots and `live.h5`. What a user has added to an earlier `run.h5` is kept. Returns its path.
    pub fn pack(self, compression: u8) -> Result<PathBuf> {
        let path = self.folder.join(RUN_FILE);
        if self.unpacked {
            let file = Writer::create(&path)?;
            let files = Assembler::new(&self.folder, &self.layout);
            let mut packer = Packer { history: &self, file: &file, files, compression };
            match self.layout.precision {
                Precision::F32 => packer.copy_all::<f32>()?,
                Precision::F64 => packer.copy_all::<f64>()?,
            }
            drop(packer);
            series::describe(&file, &self.layout, &self.frames, &self.rows)?;
            if path.exists() {
                file.carry_over(&Reader::open(&path)?, &["restart", vtk::VTK])?;
            }
            file.finish()?;
        }
        xdmf::write(&path, &self.layout, &self.frames)?;
        vtk::link(&path, &self.layout);
        remove_index(&self.folder)?;
        remove_parts(&self.folder, |_| true)?;
        Ok(path)
    }

    /// As [`pack`](Self::pack), even if `run.h5` holds everything already.
    pub fn pack_again(mut self, compression: u8) -> Result<PathBuf> {
        self.unpacked = true;
        self.pack(compression)
    }
}

struct Packer<'a> {
    history: &'a History,
    file: &'a Writer,
    files: Assembler,
    compression: u8,
}

impl Packer<'_> {
    fn copy_all<T: Number>(&mut self) -> Result<()> {
        let History { layout, frames, .. } = self.history;
        let whole = layout.grid.whole();
        let create = |name: &String| self.create::<T>(name, &whole, Some(frames.len()));
        let datasets = layout.fields.iter().map(create).collect::<Result<Vec<_>>>()?;
        for (index, frame) in frames.iter().enumerate() {
            self.verify(&frame.source)?;
            for (name, dataset) in layout.fields.iter().zip(&datasets) {
                self.copy::<T>(&frame.source.field(name, layout), &whole, dataset, Some(index))?;
            }
        }
        let nodes = layout.nodes(&whole);
        for name in layout.mesh_datasets() {
            let dataset = self.create::<f64>(&name, &nodes, None)?;
            self.copy::<f64>(&frames[0].source.mesh(&name, layout), &nodes, &dataset, None)?;
        }
        self.copy_restart::<T>()
    }

    /// Stores what a restart needs and the last frame does not show.
    fn copy_restart<T: Number>(&mut self) -> Result<()> {
        let History { layout, frames, restart, folder, .. } = self.history;
        let (restart, kept) = restart.as_ref().ok_or_else(|| Error::content(folder, "no whole state is left in it"))?;
        let is_last_frame = frames.last().is_some_and(|frame| frame.source == restart.source);
        if !is_last_frame {
            self.verify(&restart.source)?;
        }
        let is_in_last_frame = |name: &String| match (&restart.source, frames.last()) {
            (Source::PackedState { frames, own }, Some(last)) => {
                last.source == Source::PackedFrame(frames - 1) && !own.contains(name)
            }
            _ => is_last_frame && layout.fields.contains(name),
        };
        for name in layout.state.iter().filter(|name| !is_in_last_frame(name)) {
            let dataset = self.create::<T>(&format!("restart/{name}"), &layout.grid.whole(), None)?;
            self.copy::<T>(&restart.source.field(name, layout), &layout.grid.whole(), &dataset, None)?;
        }
        restart.moment.write(self.file, "restart")?;
        self.file.set_number("restart", "generation", restart.generation + 1)?;
        self.file.set_number("restart", "kept_frames", kept.frames)?;
        self.file.set_number("restart", "kept_rows", kept.rows)?;
        self.file.set_number("restart", "checksum", restart.checksum(layout)?)
    }

    fn verify(&self, source: &Source) -> Result<()> {
        let Some(stem) = source.stem() else { return Ok(()) };
        (0..source.file_count()).try_for_each(|rank| seal::verify(&self.history.folder.join(part_file(stem, rank))))
    }

    fn create<T: Number>(&self, name: &str, whole: &Region, frames: Option<usize>) -> Result<hdf5::Dataset> {
        let layout = &self.history.layout;
        let chunk = layout.shape(&even_slab(whole, SLAB_BYTES / size_of::<T>()), frames.map(|_| 1));
        self.file.edit(|file| {
            let dataset = file.new_dataset::<T>().chunk(chunk).fill_time(hdf5::dataset::FillTime::Never);
            let dataset = if self.compression > 0 { dataset.shuffle().deflate(self.compression) } else { dataset };
            dataset.shape(layout.shape(whole, frames)).create(name)
        })
    }

    fn copy<T: Number>(
        &mut self,
        pieces: &[Piece],
        whole: &Region,
        to: &hdf5::Dataset,
        frame: Option<usize>,
    ) -> Result<()> {
        let layout = &self.history.layout;
        for slab in whole.slabs(even_slab(whole, SLAB_BYTES / size_of::<T>()).len()) {
            let values = self.files.read::<T>(pieces, &slab)?;
            self.file.edit(|_| {
                let values = ArrayView::from_shape(IxDyn(&layout.shape(&slab, frame.map(|_| 1))), &values)?;
                to.write_slice(values, selection(&layout.ranges(&slab, frame)))
            })?;
        }
        Ok(())
    }
}
