//! Compiled kernels and tuned schedules, kept between runs.
//!
//! An entry is its content followed by a checksum of it. It appears by atomic rename, and one that is damaged is built
//! again. Without a usable folder everything still works, only slower. Beyond its limit the cache drops the entries
//! that were used longest ago.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

const CHECKSUM_BYTES: usize = 16;
/// The extensions of entries.
const KINDS: [&str; 4] = ["so", "cubin", "clbin", "schedule"];
const DEFAULT_LIMIT_MB: u64 = 500;
/// The folder is listed only when a process has written this fraction of the limit, for which it leaves room.
const TRIMS_PER_LIMIT: u64 = 16;

/// The most bytes of all entries.
static LIMIT: LazyLock<u64> = LazyLock::new(|| {
    let parse = |text: String| {
        let warn = |_: &_| tracing::warn!("SIM_CACHE_MB is `{text}`, not a whole number; {DEFAULT_LIMIT_MB} stands in");
        text.trim().parse::<u64>().inspect_err(warn).ok()
    };
    let chosen = std::env::var("SIM_CACHE_MB").ok().filter(|text| !text.is_empty()).and_then(parse);
    chosen.unwrap_or(DEFAULT_LIMIT_MB).saturating_mul(1_000_000)
});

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
        debug_assert!(KINDS.contains(&extension), "trimming would miss it");
        let mut hash = Xxh3::new();
        for part in key {
            hash.update(&part.len().to_le_bytes());
            hash.update(part.as_bytes());
        }
        Self(folder().map(|folder| folder.join(format!("{:032x}.{extension}", hash.digest128()))))
    }

    /// The content, if the entry exists and is whole.
    pub fn read(&self) -> Option<Vec<u8>> {
        let path = self.0.as_ref()?;
        let mut content = std::fs::read(path).ok()?;
        // Many file systems keep no time of access. A cache that cannot be written is never trimmed either.
        _ = std::fs::File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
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
            make_room(folder, (content.len() + CHECKSUM_BYTES) as u64)?;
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

/// Trims a folder before this process first writes there, and whenever the room that this left is used up.
fn make_room(folder: &Path, bytes: u64) -> std::io::Result<()> {
    static ROOM: AtomicU64 = AtomicU64::new(0);
    if ROOM.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(bytes)).is_ok() {
        return Ok(());
    }
    let room = bytes.max(*LIMIT / TRIMS_PER_LIMIT);
    trim(folder, LIMIT.checked_sub(room).ok_or(std::io::ErrorKind::FileTooLarge)?)?;
    ROOM.store(room - bytes, Ordering::Relaxed);
    Ok(())
}

/// Deletes the oldest entries beyond so many bytes. The folder is the user's choice, so other files in it stay.
fn trim(folder: &Path, most: u64) -> std::io::Result<()> {
    let is_entry = |path: &PathBuf| {
        let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or("");
        let is_known = path.extension().is_some_and(|extension| KINDS.iter().any(|kind| extension == *kind));
        is_known && stem.len() == 32 && stem.bytes().all(|letter| letter.is_ascii_hexdigit())
    };
    let describe = |path: PathBuf| path.metadata().and_then(|about| Ok((about.modified()?, about.len(), path))).ok();
    let paths = std::fs::read_dir(folder)?.filter_map(|file| Some(file.ok()?.path()));
    let (mut entries, mut total) = (paths.filter(is_entry).filter_map(describe).collect::<Vec<_>>(), 0);
    entries.sort();
    for (_, bytes, path) in entries.into_iter().rev() {
        total += bytes;
        if total > most {
            // Another process may have been first.
            _ = std::fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trimming_keeps_what_was_used_last_and_the_files_of_others() -> std::io::Result<()> {
        let folder = tempfile::tempdir()?;
        let entries = [1, 2, 3].map(|number| folder.path().join(format!("{number:032x}.so")));
        let others = ["notes.so".into(), format!("{:032x}.png", 4)].map(|name: String| folder.path().join(name));
        for (age, path) in (0..).zip(entries.iter().chain(&others)) {
            assert!(Entry(Some(path.clone())).write(&[0; 100 - CHECKSUM_BYTES]));
            std::fs::File::open(path)?.set_modified(SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(age))?;
        }
        Entry(Some(entries[0].clone())).read();
        trim(folder.path(), 200)?;
        assert_eq!(entries.each_ref().map(|path| path.exists()), [true, false, true]);
        assert!(others.iter().all(|path| path.exists()));
        Ok(())
    }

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
