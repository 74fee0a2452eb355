//! Large datasets, written a chunk at a time. Chunks that hold only the dataset's fill value are left out, and the
//! others are encoded here, since HDF5 would do that on one core.

use std::borrow::Cow;
use std::io::Write as _;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::{Number, Writer, sys};
use crate::error::Result;

/// A dataset whose chunks are whole along all but their slowest axis longer than 1.
pub struct Chunked<'a, T> {
    file: &'a Writer,
    dataset: hdf5::Dataset,
    chunk_values: usize,
    fill: T,
    compression: u8,
}

impl<'a, T: Number> Chunked<'a, T> {
    /// Creates it, deflated at a `compression` level from 0 (not at all) to 9.
    pub fn create(
        file: &'a Writer,
        name: &str,
        [shape, chunk]: [Vec<usize>; 2],
        fill: T,
        compression: u8,
    ) -> Result<Self> {
        let chunk_values = chunk.iter().product();
        let dataset = file.edit(|file| {
            let dataset = file.new_dataset::<T>().chunk(chunk).fill_value(fill);
            let dataset = if compression > 0 { dataset.shuffle().deflate(compression) } else { dataset };
            dataset.shape(shape).create(name)
        })?;
        Ok(Self { file, dataset, chunk_values, fill, compression })
    }

    /// What the file stores of a chunk's values, if anything. The last chunk along an axis may have fewer.
    pub fn encode<'v>(&self, values: &'v [T]) -> Option<Cow<'v, [u8]>> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        // Bytes that equal themselves shifted by one value repeat that value.
        let size = size_of::<T>();
        if bytes.starts_with(bytemuck::bytes_of(&self.fill)) && bytes[size..] == bytes[..bytes.len() - size] {
            return None;
        }
        let mut bytes = Cow::Borrowed(bytes);
        if values.len() < self.chunk_values {
            bytes.to_mut().resize(self.chunk_values * size, 0);
        }
        Some(if self.compression > 0 { deflated(&shuffled(&bytes, size), self.compression).into() } else { bytes })
    }

    /// Stores the encoded chunk that starts at the indices `corner`.
    pub fn store(&self, corner: impl IntoIterator<Item = usize>, encoded: &[u8]) -> Result<()> {
        let corner: Vec<_> = corner.into_iter().map(|index| index as u64).collect();
        self.file.edit(|_| sys::write_chunk(&self.dataset, &corner, encoded))
    }
}

/// HDF5's shuffle filter: the first bytes of all values, then the second ones, and so on.
fn shuffled(bytes: &[u8], size: usize) -> Vec<u8> {
    let mut planes = Vec::with_capacity(bytes.len());
    (0..size).for_each(|place| planes.extend(bytes.chunks_exact(size).map(|value| value[place])));
    planes
}

fn deflated(bytes: &[u8], level: u8) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(level.into()));
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory does not fail")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Reader;

    #[test]
    fn hdf5_reads_back_left_out_ragged_and_deflated_chunks() -> std::result::Result<(), Box<dyn std::error::Error>> {
        let folder = tempfile::tempdir()?;
        // Only the first chunk is all fill: the next ones hold a negative zero, one other value, and too few.
        let values = [[0.0; 6], [0.0, 0.0, 0.0, 0.0, 0.0, -0.0], [2.5; 6], [0.1, 0.2, 0.3, 0.0, 0.0, 0.0]];
        let values = &values.as_flattened()[..21];
        for (fill, compression) in [(0.0, 0), (0.0, 1), (2.5, 0), (2.5, 9)] {
            let path = folder.path().join("chunks.h5");
            let file = Writer::create(&path)?;
            let dataset = Chunked::<f64>::create(&file, "u", [vec![7, 3], vec![2, 3]], fill, compression)?;
            let encoded: Vec<_> = values.chunks(6).map(|chunk| dataset.encode(chunk)).collect();
            assert_eq!(encoded.iter().flatten().count(), 3);
            for (index, encoded) in encoded.iter().enumerate() {
                encoded.iter().try_for_each(|encoded| dataset.store([2 * index, 0], encoded))?;
            }
            drop(dataset);
            file.finish()?;
            let found = Reader::open(&path)?.values::<f64>("u")?;
            assert_eq!(bytemuck::cast_slice::<_, u64>(&found), bytemuck::cast_slice::<_, u64>(values));
        }
        Ok(())
    }
}
