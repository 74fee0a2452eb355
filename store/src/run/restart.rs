//! The state that a run continues from.

use std::path::{Path, PathBuf};

use sim_core::Region;
use xxhash_rust::xxh3::Xxh3;

use super::part::part_file;
use super::source::{Assembler, Source};
use super::{Header, Kind, Moment, SLAB_BYTES};
use crate::{Layout, Number, RUN_FILE, Reader, Result};

/// A saved state.
#[derive(Clone, Debug)]
pub struct Restart {
    /// When it was saved.
    pub moment: Moment,
    pub(super) folder: PathBuf,
    pub(super) source: Source,
    /// The number of frames that a run continued from here keeps.
    pub(super) frames: usize,
    /// The generation of the snapshots that follow it.
    pub(super) generation: u64,
}

impl Restart {
    /// A short text by which another rank can [`open`](Self::open) the same state.
    pub fn name(&self) -> &str {
        self.source.stem().unwrap_or(RUN_FILE)
    }

    /// Opens the state that the first rank has chosen and verified.
    pub fn open(folder: &Path, name: &str) -> Result<Self> {
        if name == RUN_FILE {
            return Self::packed(folder, &Reader::open(folder.join(RUN_FILE))?);
        }
        Ok(Self::unpacked(folder, &Header::read(&Reader::open(folder.join(part_file(name, 0)))?, &[])?))
    }

    /// A box of one of the layout's state fields. The ranks that read need not be those that wrote.
    pub fn read<T: Number>(&self, layout: &Layout, field: &str, cells: &Region) -> Result<Vec<T>> {
        Assembler::new(&self.folder, layout).read(&self.source.field(field, layout), cells)
    }

    pub(super) fn unpacked(folder: &Path, header: &Header) -> Self {
        Self {
            moment: header.moment.clone(),
            folder: folder.into(),
            source: Source::Parts { stem: header.stem(), parts: header.parts.as_slice().into() },
            frames: header.number + usize::from(header.kind == Kind::Frame),
            generation: header.generation,
        }
    }

    pub(super) fn packed(folder: &Path, file: &Reader) -> Result<Self> {
        let frames = file.shape("time")?.first().copied().filter(|&frames| frames > 0);
        let frames = frames.ok_or_else(|| file.problem("it has no frames"))?;
        Ok(Self {
            moment: Moment::read(file, "restart")?,
            folder: folder.into(),
            source: Source::PackedState { frames, own: file.datasets("restart")? },
            frames: file.number("restart", "kept_frames")?,
            generation: file.number("restart", "generation")?,
        })
    }

    /// A checksum of the state's values, whichever files hold them.
    pub(super) fn checksum(&self, layout: &Layout) -> Result<u64> {
        let (mut hasher, mut files) = (Xxh3::new(), Assembler::new(&self.folder, layout));
        for name in &layout.state {
            let pieces = self.source.field(name, layout);
            for slab in layout.grid.whole().slabs(SLAB_BYTES / size_of::<f64>()) {
                hasher.update(bytemuck::cast_slice(&files.read::<f64>(&pieces, &slab)?));
            }
        }
        Ok(hasher.digest())
    }
}
