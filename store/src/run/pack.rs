//! `run.h5`: all frames copied into one file, a chunk at a time.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use sim_core::{Precision, Real, Region};
use xxhash_rust::xxh3::Xxh3;

use super::folder::{remove_index, remove_parts};
use super::part::part_file;
use super::source::{Assembler, Piece, Source};
use super::{History, SLAB_BYTES, seal, series, vtk, xdmf};
use crate::file::Chunked;
use crate::region::even_slab;
use crate::{Error, Number, RUN_FILE, Reader, Result, Writer};

/// The most chunks that are deflated side by side, which bounds the memory that packing takes.
const MAX_CHUNKS_AT_ONCE: usize = 32;

impl History {
    /// Writes `run.h5`, deflated at a `compression` level from 0 (not at all) to 9, and only then deletes the
    /// snapshots and `live.h5`. What a user has added to an earlier `run.h5` is kept. Returns its path.
    pub fn pack(self, compression: u8) -> Result<PathBuf> {
        let path = self.folder.join(RUN_FILE);
        if self.unpacked {
            let mut file = Writer::create(&path)?;
            file.flush_meanwhile()?;
            let files = Mutex::new(Assembler::new(&self.folder, &self.layout));
            let packer = Packer { history: &self, file: &file, files, compression };
            match self.layout.precision {
                Precision::F32 => packer.copy_all::<f32>()?,
                Precision::F64 => packer.copy_all::<f64>()?,
            }
            drop(packer);
            series::describe(&file, &self.layout, &self.frames, &self.rows)?;
            self.add_listings(&file, &self.frames, true)?;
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
    files: Mutex<Assembler>,
    compression: u8,
}

impl<'a> Packer<'a> {
    fn copy_all<T: Real + Number>(&self) -> Result<()> {
        let History { layout, frames, restart, folder, .. } = self.history;
        let nothing_left = || Error::content(folder, "no whole state is left in it");
        let ((restart, kept), last) = restart.as_ref().zip(frames.last()).ok_or_else(nothing_left)?;
        let whole = layout.grid.whole();
        let is_state_in_last_frame = |name: &String| match &restart.source {
            Source::PackedState { frames, own } => {
                last.source == Source::PackedFrame(frames - 1) && !own.contains(name)
            }
            source => last.source == *source && layout.state.contains(name),
        };

        self.verify(&frames[0].source)?;
        let create = |name: &String| self.create::<T>(name, &frames[0].source.field(name, layout), &whole, true);
        let (ids, shown): (Vec<_>, Vec<_>) = layout.fields.iter().partition(|name| layout.holds_ids(name));
        let datasets = shown.iter().copied().map(create).collect::<Result<Vec<_>>>()?;
        for (index, frame) in frames.iter().enumerate() {
            let later = frames.get(index + 1);
            // The state is copied below, where its checksum is taken on the way.
            let fields = shown.iter().copied().zip(&datasets);
            let mut fields = fields.filter(|(name, _)| later.is_some() || !is_state_in_last_frame(name));
            let copy = |(name, to)| {
                self.copy(&frame.source.field(String::as_str(name), layout), &whole, to, Some(index), |_| ())
            };
            let next = Some(later.map_or(&restart.source, |later| &later.source)).filter(|&next| *next != frame.source);
            let (copied, verified) =
                rayon::join(|| fields.try_for_each(copy), || next.map_or(Ok(()), |next| self.verify(next)));
            copied.and(verified)?;
        }

        for name in ids {
            let dataset = self.create::<i32>(name, &frames[0].source.field(name, layout), &whole, true)?;
            for (index, frame) in frames.iter().enumerate() {
                self.copy(&frame.source.field(name, layout), &whole, &dataset, Some(index), |_| ())?;
            }
        }

        let (mut checksum, mut widened) = (Xxh3::new(), Vec::<f64>::new());
        let mut hash = |values: &[T]| {
            widened.clear();
            widened.extend(values.iter().map(|&value| value.into()));
            checksum.update(bytemuck::cast_slice(&widened));
        };
        for name in &layout.state {
            let pieces = restart.source.field(name, layout);
            match shown.iter().position(|&field| field == name).filter(|_| is_state_in_last_frame(name)) {
                Some(field) => self.copy(&pieces, &whole, &datasets[field], Some(frames.len() - 1), &mut hash)?,
                None => {
                    let dataset = self.create(&format!("restart/{name}"), &pieces, &whole, false)?;
                    self.copy(&pieces, &whole, &dataset, None, &mut hash)?;
                }
            }
        }
        restart.moment.write(self.file, "restart")?;
        self.file.set_number("restart", "generation", restart.generation + 1)?;
        self.file.set_number("restart", "kept_frames", kept.frames)?;
        self.file.set_number("restart", "kept_rows", kept.rows)?;
        self.file.set_number("restart", "checksum", checksum.digest())?;

        let nodes = layout.nodes(&whole);
        layout.mesh_datasets().iter().try_for_each(|name| {
            let pieces = frames[0].source.mesh(name, layout);
            self.copy::<f64>(&pieces, &nodes, &self.create(name, &pieces, &nodes, false)?, None, |_| ())
        })
    }

    fn verify(&self, source: &Source) -> Result<()> {
        let Some(stem) = source.stem() else { return Ok(()) };
        let ranks = (0..source.file_count()).into_par_iter();
        ranks.try_for_each(|rank| seal::verify(&self.history.folder.join(part_file(stem, rank))))
    }

    /// As in a snapshot, the value in the far corner of the `pieces` is the fill value.
    fn create<T: Number>(
        &self,
        name: &str,
        pieces: &[Piece],
        whole: &Region,
        has_frames: bool,
    ) -> Result<Chunked<'a, T>> {
        let History { layout, frames, .. } = self.history;
        let chunk = layout.shape(&even_slab(whole, SLAB_BYTES / size_of::<T>()), has_frames.then_some(1));
        let shapes = [layout.shape(whole, has_frames.then_some(frames.len())), chunk];
        let corner = Region { lower: whole.upper.map(|end| end - 1), upper: whole.upper };
        let fill = self.read(pieces, &corner)?.pop().unwrap_or_default();
        Chunked::create(self.file, name, shapes, fill, self.compression)
    }

    fn read<T: Number>(&self, pieces: &[Piece], cells: &Region) -> Result<Vec<T>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner).read(pieces, cells)
    }

    /// Copies the `pieces`, and shows their values to `watch` in order.
    fn copy<T: Number + Send + Sync>(
        &self,
        pieces: &[Piece],
        whole: &Region,
        to: &Chunked<T>,
        frame: Option<usize>,
        mut watch: impl FnMut(&[T]),
    ) -> Result<()> {
        let slabs: Vec<_> = whole.slabs(even_slab(whole, SLAB_BYTES / size_of::<T>()).len()).collect();
        // HDF5 reads on one core, so without compression more chunks would only leave the cache.
        let at_once = if self.compression > 0 { MAX_CHUNKS_AT_ONCE.min(2 * rayon::current_num_threads()) } else { 1 };
        for slabs in slabs.chunks(at_once) {
            let values = slabs.iter().map(|slab| self.read(pieces, slab)).collect::<Result<Vec<Vec<T>>>>()?;
            let encoded: Vec<Option<Cow<[u8]>>> = values.par_iter().map(|values| to.encode(values)).collect();
            for ((slab, values), encoded) in slabs.iter().zip(&values).zip(encoded) {
                watch(values);
                let corner = self.history.layout.ranges(slab, frame).into_iter().map(|range| range.start);
                encoded.map_or(Ok(()), |encoded| to.store(corner, &encoded))?;
            }
        }
        Ok(())
    }
}
