//! Reading attributes of variable length without trusting the file.
//!
//! Their values lie in HDF5's global heap, which has no checksum. One wrong size there makes the library loop for ever
//! or overrun a buffer. The layout is that of the HDF5 File Format Specification, section III.E.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::sys;

/// A collection and each of its objects start with this many bytes, the last eight of which hold a size.
const HEADER_BYTES: usize = 16;

/// The bytes of each element of an attribute that is made of strings, or of sequences of items of this size.
pub fn elements(file: &hdf5::File, attribute: &hdf5::Attribute, item_bytes: usize) -> hdf5::Result<Vec<Vec<u8>>> {
    let (bytes, base) = (sys::underlying_file(file)?, file.userblock());
    let element = |id: [u8; 16]| {
        let (length, address, index) = (word(&id[..4]) as usize, word(&id[4..12]), word(&id[12..]));
        if length == 0 && address == 0 {
            return Ok(Vec::new());
        }
        let collection = collection(&bytes, base.saturating_add(address)).ok();
        let object = collection.as_deref().and_then(|collection| object(collection, index));
        let object = object.filter(|object| object.len() == length * item_bytes);
        object
            .map(Vec::from)
            .ok_or_else(|| format!("the heap that holds the attribute `{}` is damaged", attribute.name()).into())
    };
    sys::heap_ids(attribute)?.into_iter().map(element).collect()
}

fn word(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// What follows a collection's header.
fn collection(file: &File, address: u64) -> io::Result<Vec<u8>> {
    let mut header = [0; HEADER_BYTES];
    file.read_exact_at(&mut header, address)?;
    let size = word(&header[8..]);
    if !header.starts_with(b"GCOL\x01") || size < HEADER_BYTES as u64 || size > file.metadata()?.len() - address {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut objects = vec![0; size as usize - HEADER_BYTES];
    file.read_exact_at(&mut objects, address + HEADER_BYTES as u64).map(|()| objects)
}

/// One object, if all of them fit together.
fn object(mut rest: &[u8], wanted: u64) -> Option<&[u8]> {
    let mut found = None;
    while let Some((header, body)) = rest.split_at_checked(HEADER_BYTES) {
        let (index, size) = (word(&header[..2]), usize::try_from(word(&header[8..])).ok()?);
        // The free space comes last, and counts its own header.
        if index == 0 {
            return found.filter(|_| size == rest.len());
        }
        if index == wanted {
            found = body.get(..size);
        }
        rest = body.get(size.checked_next_multiple_of(8)?..)?;
    }
    found
}
