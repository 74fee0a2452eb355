//! Named arrays and attributes in one HDF5 file.

mod carry;
mod chunks;
mod draft;
mod heap;
mod inquiry;
mod reader;
mod sys;
mod writer;

use std::ops::Range;

pub(crate) use chunks::Chunked;
pub use draft::write_whole;
pub(crate) use draft::{DRAFT_SUFFIX, Draft, remove_if_present};
pub use reader::Reader;
pub use writer::Writer;

/// A primitive integer or float. Reading converts to it from whatever numeric type the file holds.
pub trait Number: hdf5::H5Type + bytemuck::Pod + Default {}

impl<T: hdf5::H5Type + bytemuck::Pod + Default> Number for T {}

pub(crate) fn selection(ranges: &[Range<usize>]) -> hdf5::Selection {
    hdf5::Hyperslab::from(ranges.iter().cloned().map(hdf5::SliceOrIndex::from).collect::<Vec<_>>()).into()
}

/// The group or dataset at `name`, to which attributes attach.
fn location(file: &hdf5::File, name: &str) -> hdf5::Result<hdf5::Location> {
    match file.group(name) {
        Ok(group) => Ok(hdf5::Location::clone(&group)),
        Err(_) => Ok(hdf5::Location::clone(&*file.dataset(name)?)),
    }
}
