//! Writing one rank's part of a frame or checkpoint.

use std::fs;
use std::path::Path;

use sim_core::{Listing, Region};

use super::seal::{SEAL_BYTES, seal};
use super::{FRAMES_FOLDER, Header, SLAB_BYTES, listings};
use crate::error::InFile;
use crate::file::Chunked;
use crate::region::even_slab;
use crate::{Layout, Number, Result, Writer};

/// The file of one rank's part. It takes the state, and for a frame also the fields that it shows.
pub struct PartWriter<'a> {
    file: Writer,
    layout: &'a Layout,
    part: Region,
}

impl<'a> PartWriter<'a> {
    /// Starts it in a run's folder.
    pub fn create(folder: &Path, layout: &'a Layout, header: &Header, rank: usize) -> Result<Self> {
        let frames = folder.join(FRAMES_FOLDER);
        fs::create_dir_all(&frames).writing(&frames)?;
        let mut file = Writer::reserving(&folder.join(part_file(&header.stem(), rank)), SEAL_BYTES)?;
        let part = header.parts[rank];
        if part.len() > SLAB_BYTES {
            file.flush_meanwhile()?;
        }
        // These tell this part from one that an interrupted run left under the same name.
        file.set_number("/", "step", header.moment.step)?;
        file.set_number("/", "time", header.moment.time)?;
        file.set_numbers("/", "part", &[part.lower, part.upper].concat())?;
        file.set_number("/", "config_hash", xxhash_rust::xxh3::xxh3_64(layout.provenance.config.as_bytes()))?;
        if rank == 0 {
            layout.write(&file)?;
            header.write(&file, &layout.diagnostics)?;
        }
        Ok(Self { file, layout, part })
    }

    /// Writes the part's cells of a field.
    pub fn field<T: Number>(&self, name: &str, values: &[T]) -> Result<()> {
        let (layout, whole) = (self.layout, Region::of_size(self.part.size()));
        let chunk = even_slab(&whole, SLAB_BYTES / size_of::<T>());
        if chunk == whole || values.len() != whole.len() {
            return self.file.write(name, &layout.shape(&whole, None), values);
        }
        let shapes = [&whole, &chunk].map(|region| layout.shape(region, None));
        // The far corner is the likeliest to hold what fills most of the grid: melt, or dry land.
        let dataset = Chunked::create(&self.file, name, shapes, values[values.len() - 1], 0)?;
        let mut rest = values;
        for slab in whole.slabs(chunk.len()) {
            let (own, corner) = (&rest[..slab.len()], layout.ranges(&slab, None).into_iter().map(|range| range.start));
            dataset.encode(own).map_or(Ok(()), |encoded| dataset.store(corner, &encoded))?;
            rest = &rest[slab.len()..];
        }
        Ok(())
    }

    /// Writes each coordinate of the part's [`Layout::nodes`], as the first frame of a curvilinear run must.
    pub fn mesh(&self, coordinates: &[Vec<f64>]) -> Result<()> {
        let shape = self.layout.shape(&self.layout.nodes(&self.part), None);
        let datasets = self.layout.mesh_datasets();
        datasets.iter().zip(coordinates).try_for_each(|(name, values)| self.file.write(name, &shape, values))
    }

    /// Writes the run's listings, as the first rank must.
    pub fn listings(&self, all: &[Listing]) -> Result<()> {
        listings::write(&self.file, all)
    }

    /// Seals the file and gives it its name, if it is to `sync` only once it is on the disk.
    pub fn finish(self, sync: bool) -> Result<()> {
        let draft = self.file.close()?;
        seal(&draft.path).writing(&draft.target)?;
        if sync { draft.publish() } else { draft.rename() }
    }
}

pub(super) fn frame_stem(number: usize) -> String {
    format!("{number:06}")
}

/// A part's path from the run's folder.
pub(super) fn part_file(stem: &str, rank: usize) -> String {
    format!("{FRAMES_FOLDER}/{stem}.r{rank}.h5")
}

/// The stem and rank in a file's name, if it is a part's.
pub(super) fn parse_part_name(name: &str) -> Option<(&str, usize)> {
    let (stem, rank) = name.strip_suffix(".h5")?.split_once(".r")?;
    let digits = |text: &str, least| text.len() >= least && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_stem = digits(stem, 6) || stem.strip_prefix("checkpoint-").is_some_and(|step| digits(step, 1));
    Some((stem, rank.parse().ok()?)).filter(|_| is_stem && digits(rank, 1))
}
