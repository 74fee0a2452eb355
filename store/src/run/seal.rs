//! A checksum over a whole file, kept in front of its HDF5 content. It is checked before the HDF5 library, which
//! trusts its input, sees the file.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use xxhash_rust::xxh3::Xxh3;

use crate::error::{Error, InFile, Result};

/// The smallest block that HDF5 can leave to its user.
pub const SEAL_BYTES: u64 = 512;

pub fn seal(path: &Path) -> io::Result<()> {
    let mut file = OpenOptions::new().read(true).write(true).open(path)?;
    let seal = compute(&mut file)?;
    file.rewind()?;
    file.write_all(&seal)
}

pub fn verify(path: &Path) -> Result<()> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Error::damaged(path, "it is missing")),
        other => other.reading(path)?,
    };
    let mut stored = Vec::new();
    (&file).take(SEAL_BYTES).read_to_end(&mut stored).reading(path)?;
    if stored == compute(&mut file).reading(path)? {
        Ok(())
    } else {
        Err(Error::damaged(path, "its checksum does not match"))
    }
}

fn compute(file: &mut File) -> io::Result<Vec<u8>> {
    file.seek(SeekFrom::Start(SEAL_BYTES))?;
    let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; 1 << 17]);
    loop {
        match file.read(&mut buffer) {
            Ok(0) => break,
            Ok(count) => hasher.update(&buffer[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    let mut seal = format!("sim snapshot; XXH3-64 from byte {SEAL_BYTES} on: {:016x}\n", hasher.digest()).into_bytes();
    seal.resize(SEAL_BYTES as usize, 0);
    Ok(seal)
}
