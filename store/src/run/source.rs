//! Reading boxes of a field back from wherever a snapshot lies.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sim_core::Region;

use super::part::part_file;
use crate::{Layout, Number, RUN_FILE, Reader, Result, region};

/// Where a snapshot's fields are stored.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// In one file for each rank that wrote it.
    Parts { stem: String, parts: Arc<[Region]> },
    /// In a frame of `run.h5`.
    PackedFrame(usize),
    /// In the `restart` group of `run.h5`, and where that lacks a field, in the last of its `frames`.
    PackedState { frames: usize, own: Vec<String> },
}

/// A box of values that one dataset holds.
pub struct Piece {
    /// The file's path from the run's folder.
    pub file: String,
    pub dataset: String,
    pub frame: Option<usize>,
    pub cells: Region,
}

impl Source {
    pub fn file_count(&self) -> usize {
        if let Self::Parts { parts, .. } = self { parts.len() } else { 1 }
    }

    pub fn stem(&self) -> Option<&str> {
        if let Self::Parts { stem, .. } = self { Some(stem) } else { None }
    }

    /// The pieces that together make up a field.
    pub fn field(&self, name: &str, layout: &Layout) -> Vec<Piece> {
        let packed = |dataset, frame| vec![Piece { file: RUN_FILE.into(), dataset, frame, cells: layout.grid.whole() }];
        match self {
            Self::Parts { stem, parts } => {
                let piece =
                    |(rank, &cells)| Piece { file: part_file(stem, rank), dataset: name.into(), frame: None, cells };
                parts.iter().enumerate().map(piece).collect()
            }
            Self::PackedFrame(frame) => packed(name.into(), Some(*frame)),
            Self::PackedState { own, .. } if own.iter().any(|own| own == name) => {
                packed(format!("restart/{name}"), None)
            }
            Self::PackedState { frames, .. } => packed(name.into(), Some(frames - 1)),
        }
    }

    /// The pieces that make up a coordinate of the mesh, which the first frame holds.
    pub fn mesh(&self, name: &str, layout: &Layout) -> Vec<Piece> {
        let nodes = |piece: Piece| Piece { frame: None, cells: layout.nodes(&piece.cells), ..piece };
        self.field(name, layout).into_iter().map(nodes).collect()
    }
}

/// Assembles boxes from pieces, and keeps a few of their files open meanwhile.
pub struct Assembler {
    folder: PathBuf,
    dimensions: usize,
    open: HashMap<String, Reader>,
}

impl Assembler {
    const MAX_OPEN_FILES: usize = 64;

    pub fn new(folder: &Path, layout: &Layout) -> Self {
        Self { folder: folder.into(), dimensions: layout.grid.dimensions(), open: HashMap::new() }
    }

    pub fn read<T: Number>(&mut self, pieces: &[Piece], wanted: &Region) -> Result<Vec<T>> {
        let mut assembled = Vec::new();
        for piece in pieces {
            let common = piece.cells.intersection(wanted);
            if common.is_empty() {
                continue;
            }
            let ranges = region::ranges(&common.relative_to(piece.cells.lower), self.dimensions, piece.frame);
            let values = self.file(&piece.file)?.slice(&piece.dataset, &ranges)?;
            if common == *wanted {
                return Ok(values);
            }
            assembled.resize(wanted.len(), T::default());
            region::place(&common, &values, wanted, &mut assembled);
        }
        Ok(assembled)
    }

    fn file(&mut self, name: &str) -> Result<&Reader> {
        if self.open.len() == Self::MAX_OPEN_FILES && !self.open.contains_key(name) {
            self.open.clear();
        }
        Ok(match self.open.entry(name.into()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Reader::open(self.folder.join(name))?),
        })
    }
}
