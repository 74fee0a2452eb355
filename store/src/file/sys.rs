//! The few HDF5 calls that the safe API lacks.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::Once;

use hdf5::file::{FileAccess, FileCreate, LibraryVersion};
use hdf5::types::TypeDescriptor;
use hdf5::{Attribute, Dataset, Datatype, File, Group, Location, Result, h5check};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::{LOCK, h5a, h5d, h5f, h5l, h5p, h5t, h5z};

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

/// Stores the bytes of the chunk that starts at `corner`, to which the dataset's filters have been applied.
pub fn write_chunk(dataset: &Dataset, corner: &[u64], bytes: &[u8]) -> Result<()> {
    assert_eq!(corner.len(), dataset.ndim());
    let (size, bytes, _library) = (bytes.len(), bytes.as_ptr().cast(), LOCK.lock());
    // SAFETY: the library is locked, `corner` has an index for each axis, and the size of `bytes` is passed with it.
    h5check(unsafe { h5d::H5Dwrite_chunk(dataset.id(), h5p::H5P_DEFAULT, 0, corner.as_ptr(), size, bytes) }).map(drop)
}

/// The very file that HDF5 reads, even if another has taken its name since.
pub fn underlying_file(file: &File) -> Result<std::fs::File> {
    let (mut handle, _library) = (null_mut(), LOCK.lock());
    // SAFETY: the library is locked. The handle of its default driver points to a descriptor, which `file` keeps open.
    let descriptor = unsafe {
        h5check(h5f::H5Fget_vfd_handle(file.id(), h5p::H5P_DEFAULT, &mut handle))?;
        BorrowedFd::borrow_raw(*handle.cast::<c_int>())
    };
    descriptor.try_clone_to_owned().map(Into::into).map_err(|error| error.to_string().into())
}

/// Where in the global heap each element of an attribute of variable length lies. The heap is not touched.
pub fn heap_ids(attribute: &Attribute) -> Result<Vec<[u8; 16]>> {
    /// Converts to an opaque type of the same size by leaving the bytes as they are.
    extern "C" fn keep(
        from: hid_t,
        to: hid_t,
        _: *mut h5t::H5T_cdata_t,
        count: usize,
        _: usize,
        _: usize,
        _: *mut c_void,
        _: *mut c_void,
        _: hid_t,
    ) -> c_int {
        // SAFETY: the library calls this while it is locked, and an id that is not valid only gives an error.
        if count > 0 || from < 0 || unsafe { h5t::H5Tget_size(from) == h5t::H5Tget_size(to) } { 0 } else { -1 }
    }
    static REGISTERED: Once = Once::new();
    let (stored, mut ids, _library) = (attribute.dtype()?, vec![[0; 16]; attribute.size()], LOCK.lock());
    // SAFETY: the library is locked, the new id gets one owner, and `ids` has 16 bytes for each element.
    unsafe {
        let opaque: Datatype = hdf5::from_id(h5check(h5t::H5Tcreate(h5t::H5T_class_t::H5T_OPAQUE, 16))?)?;
        REGISTERED.call_once(|| {
            h5t::H5Tregister(h5t::H5T_pers_t::H5T_PERS_SOFT, c"heap id".as_ptr(), stored.id(), opaque.id(), Some(keep));
        });
        h5check(h5a::H5Aread(attribute.id(), opaque.id(), ids.as_mut_ptr().cast()))?;
    }
    Ok(ids)
}

/// The bytes of each element of an attribute of fixed-length strings.
pub fn fixed_elements(attribute: &Attribute) -> Result<Vec<Vec<u8>>> {
    let datatype = attribute.dtype()?;
    let (mut bytes, _library) = (vec![0_u8; datatype.size() * attribute.size().max(1)], LOCK.lock());
    // SAFETY: the library is locked, and `bytes` has room for every element in the attribute's own type.
    h5check(unsafe { h5a::H5Aread(attribute.id(), datatype.id(), bytes.as_mut_ptr().cast()) })?;
    Ok(bytes.chunks(datatype.size().max(1)).map(Vec::from).collect())
}

/// Gives an object a copy of an attribute of any type. One that holds references would point astray, and is left out.
pub fn copy_attribute(attribute: &Attribute, name: &str, to: &Location) -> Result<()> {
    let (name, datatype, space) = (c_string(name.as_bytes())?, attribute.dtype()?, attribute.space()?);
    let mut words = vec![0_u64; (datatype.size() * attribute.size()).div_ceil(8) + 1];
    let (values, default, _library) = (words.as_mut_ptr().cast(), h5p::H5P_DEFAULT, LOCK.lock());
    // SAFETY: the library is locked, and each new id gets one owner. `words` has room for every element, and what the
    // library allocates for them is handed back.
    unsafe {
        if h5check(h5t::H5Tdetect_class(datatype.id(), h5t::H5T_class_t::H5T_REFERENCE))? > 0 {
            return Ok(());
        }
        let copy = h5check(h5a::H5Acreate2(to.id(), name.as_ptr(), datatype.id(), space.id(), default, default))?;
        let copy: Attribute = hdf5::from_id(copy)?;
        h5check(h5a::H5Aread(attribute.id(), datatype.id(), values))?;
        let written = h5check(h5a::H5Awrite(copy.id(), datatype.id(), values));
        h5t::H5Treclaim(datatype.id(), space.id(), default, values);
        written.map(drop)
    }
}

/// Copies a link that is soft or external, without following it.
pub fn copy_link(from: &Group, name: &str, is_soft: bool, to: &Group) -> Result<()> {
    // The format gives a link's value a length of 16 bits.
    let (name, mut value, default) = (c_string(name.as_bytes())?, vec![0_u8; 1 << 16], h5p::H5P_DEFAULT);
    let _library = LOCK.lock();
    // SAFETY: the library is locked, and `value` is longer than the size that is passed, so it ends in a zero.
    unsafe {
        h5check(h5l::H5Lget_val(from.id(), name.as_ptr(), value.as_mut_ptr().cast(), value.len() - 1, default))?;
        if is_soft {
            return h5check(h5l::H5Lcreate_soft(value.as_ptr().cast(), to.id(), name.as_ptr(), default, default))
                .map(drop);
        }
        // A byte of flags is followed by the names of the file and of the object.
        let (file, rest) = value[1..].split_at(value[1..].iter().position(|&byte| byte == 0).unwrap_or(0) + 1);
        let (file, object) = (file.as_ptr().cast(), rest.as_ptr().cast());
        h5check(h5l::H5Lcreate_external(file, object, to.id(), name.as_ptr(), default, default)).map(drop)
    }
}

/// The number of a filter that a dataset needs and this build lacks.
pub fn missing_filter(dataset: &Dataset) -> Option<i32> {
    let (list, _library) = (dataset.dcpl().ok()?, LOCK.lock());
    // SAFETY: the library is locked, the list is alive, and every output but the filter's number is declined.
    unsafe {
        let filter = |index| {
            h5p::H5Pget_filter2(list.id(), index, null_mut(), null_mut(), null_mut(), 0, null_mut(), null_mut())
        };
        (0..h5p::H5Pget_nfilters(list.id()).max(0) as u32).map(filter).find(|&filter| h5z::H5Zfilter_avail(filter) <= 0)
    }
}

/// The file and the dataset of each source, if a dataset is virtual.
pub fn virtual_sources(dataset: &Dataset) -> Result<Vec<(String, String)>> {
    type Getter = unsafe extern "C" fn(hid_t, usize, *mut c_char, usize) -> isize;
    let (list, mut count, _library) = (dataset.dcpl()?, 0, LOCK.lock());
    let name = |getter: Getter, index| -> Result<String> {
        let mut bytes = vec![0_u8; 4096];
        // SAFETY: the library is locked, the list is alive, and the size of `bytes` is passed with it.
        let length = h5check(unsafe { getter(list.id(), index, bytes.as_mut_ptr().cast(), bytes.len()) })?;
        Ok(String::from_utf8_lossy(&bytes[..bytes.len().min(length as usize)]).into())
    };
    // SAFETY: the library is locked and the list is alive.
    unsafe {
        if h5p::H5Pget_layout(list.id()) == h5d::H5D_layout_t::H5D_VIRTUAL {
            h5check(h5p::H5Pget_virtual_count(list.id(), &mut count))?;
        }
    }
    (0..count)
        .map(|index| Ok((name(h5p::H5Pget_virtual_filename, index)?, name(h5p::H5Pget_virtual_dsetname, index)?)))
        .collect()
}

fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_encoded_bytes())
}

fn c_string(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes).map_err(|_| "the name holds a zero byte".into())
}
