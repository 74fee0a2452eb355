//! The few HDF5 calls that the safe API lacks.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::path::Path;

use hdf5::file::{FileAccess, FileCreate, LibraryVersion};
use hdf5::types::TypeDescriptor;
use hdf5::{File, Location, Result, h5check};
use hdf5_sys::{LOCK, h5a, h5f, h5p, h5t};

pub fn open(path: &Path) -> Result<File> {
    let (name, access) = (c_path(path)?, without_locking(FileAccess::try_new()?)?);
    let _library = LOCK.lock();
    // SAFETY: the library is locked, both arguments outlive the call, and the new id gets one owner.
    unsafe { hdf5::from_id(h5check(h5f::H5Fopen(name.as_ptr(), h5f::H5F_ACC_RDONLY, access.id()))?) }
}

/// Creates a file whose first `reserved` bytes HDF5 leaves alone.
pub fn create(path: &Path, reserved: u64) -> Result<File> {
    // Buffered values would be written when a dataset is dropped, where a full disk goes unnoticed.
    let unbuffered = FileAccess::build()
        .libver_bounds(LibraryVersion::V18, LibraryVersion::V110)
        .sieve_buf_size(0)
        .chunk_cache(1, 0, 1.0)
        .finish()?;
    let (name, access) = (c_path(path)?, without_locking(unbuffered)?);
    let creation = FileCreate::build().userblock(reserved).finish()?;
    let _library = LOCK.lock();
    // SAFETY: as in `open`.
    unsafe { hdf5::from_id(h5check(h5f::H5Fcreate(name.as_ptr(), h5f::H5F_ACC_TRUNC, creation.id(), access.id()))?) }
}

/// No file changes once it has its name, so locks protect nothing. They would let a reader stop a run, and many
/// cluster file systems lack them.
fn without_locking(access: FileAccess) -> Result<FileAccess> {
    let _library = LOCK.lock();
    // SAFETY: the library is locked and the list is alive.
    h5check(unsafe { h5p::H5Pset_file_locking(access.id(), 0, 1) })?;
    Ok(access)
}

/// Writes a fixed-length ASCII attribute, the only kind of string that VTK and dimension scales accept.
pub fn write_keyword(object: &Location, name: &str, word: &str, terminated: bool) -> Result<()> {
    let bytes = c_string(word.as_bytes())?;
    let length = word.len() + usize::from(terminated);
    let padding = if terminated { h5t::H5T_str_t::H5T_STR_NULLTERM } else { h5t::H5T_str_t::H5T_STR_NULLPAD };
    let datatype = hdf5::Datatype::from_descriptor(&TypeDescriptor::FixedAscii(length))?;
    let (name, scalar) = (c_string(name.as_bytes())?, hdf5::Dataspace::try_new(())?);
    let _library = LOCK.lock();
    // SAFETY: the library is locked, every id is alive, the new id gets one owner, and `bytes` holds `length` bytes.
    unsafe {
        h5check(h5t::H5Tset_strpad(datatype.id(), padding))?;
        let default = h5p::H5P_DEFAULT;
        let id = h5check(h5a::H5Acreate2(object.id(), name.as_ptr(), datatype.id(), scalar.id(), default, default))?;
        let attribute: hdf5::Attribute = hdf5::from_id(id)?;
        h5check(h5a::H5Awrite(attribute.id(), datatype.id(), bytes.as_ptr().cast()))?;
    }
    Ok(())
}

fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_encoded_bytes())
}

fn c_string(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes).map_err(|_| "the name holds a zero byte".into())
}
