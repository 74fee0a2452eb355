//! Compiled kernels and tuned schedules, kept between runs.
//!
//! An entry is its content followed by a checksum of it. It appears by atomic rename, and one that is damaged is built
//! again. Without a usable folder everything still works, only slower.

use std::io::Write;
use std::path::PathBuf;

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

const CHECKSUM_BYTES: usize = 16;

/// `SIM_CACHE_DIR`, or else `sim` in the user's cache folder.
pub fn folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("SIM_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("sim")))
}

/// The place of one entry.
pub struct Entry(Option<PathBuf>);

impl Entry {
    /// `key` must hold everything on which the content depends.
    pub fn new(extension: &str, key: &[&str]) -> Self {
        let mut hash = Xxh3::new();
        for part in key {
            hash.update(&part.len().to_le_bytes());
            hash.update(part.as_bytes());
        }
        Self(folder().map(|folder| folder.join(format!("{:032x}.{extension}", hash.digest128()))))
    }

    /// The content, if the entry exists and is whole.
    pub fn read(&self) -> Option<Vec<u8>> {
        let mut content = std::fs::read(self.0.as_ref()?).ok()?;
        let checksum = content.split_off(content.len().checked_sub(CHECKSUM_BYTES)?);
        (checksum == xxh3_128(&content).to_le_bytes()).then_some(content)
    }

    /// The file, if the entry exists and is whole.
    pub fn verified_path(&self) -> Option<&PathBuf> {
        self.read().and(self.0.as_ref())
    }

    /// Saves the content, and tells whether that worked.
    pub fn write(&self, content: &[u8]) -> bool {
        let save = |path: &PathBuf| -> std::io::Result<()> {
            let folder = path.parent().ok_or(std::io::ErrorKind::NotFound)?;
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(content)?;
            file.write_all(&xxh3_128(content).to_le_bytes())?;
            Ok(file.persist(path).map(drop)?)
        };
        self.0
            .as_ref()
            .is_some_and(|path| save(path).inspect_err(|error| tracing::debug!(?path, %error, "not cached")).is_ok())
    }

    /// The content, built and saved first if need be.
    pub fn get_or_build<E>(&self, build: impl FnOnce() -> Result<Vec<u8>, E>) -> Result<Vec<u8>, E> {
        self.read().map_or_else(|| build().inspect(|content| _ = self.write(content)), Ok)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_entry_is_built_again() -> std::io::Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("new folder/kernel");
        let get = |content: &[u8]| Entry(Some(path.clone())).get_or_build(|| Ok::<_, std::io::Error>(content.to_vec()));
        assert_eq!(get(b"first")?, b"first");
        assert_eq!(get(b"second")?, b"first");
        let whole = std::fs::read(&path)?;
        for damaged in [&whole[..3], &whole[1..], &[]] {
            std::fs::write(&path, damaged)?;
            assert_eq!(get(b"rebuilt")?, b"rebuilt");
        }
        Ok(())
    }
}
