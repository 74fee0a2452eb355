//! Owning an output folder, and deleting from it only what `sim` wrote.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::part::parse_part_name;
use super::{FRAMES_FOLDER, VTK_LINK, xdmf};
use crate::error::InFile;
use crate::file::{DRAFT_SUFFIX, Draft, remove_if_present};
use crate::{Error, LIVE_FILE, PREVIEW_FILE, RUN_FILE, Reader, Result};

const LOCK_FILE: &str = ".sim-lock";

/// An output folder that no other run can take while this lives. The system frees it when the process dies.
pub struct Folder {
    path: PathBuf,
    created: bool,
    _lock: File,
}

impl Folder {
    /// Creates the folder if need be, and takes it.
    pub fn lock(path: &Path) -> Result<Self> {
        let (created, lock_path) = (!path.exists(), path.join(LOCK_FILE));
        loop {
            fs::create_dir_all(path).writing(path)?;
            let lock = OpenOptions::new().write(true).create(true).truncate(false).open(&lock_path).writing(path)?;
            match lock.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Err(Error::Locked { path: path.into() }),
                // Some cluster file systems are mounted without locks, and runs must still work there.
                Err(TryLockError::Error(error)) => {
                    tracing::warn!("cannot lock {} ({error}): start no second run in it", path.display());
                }
            }
            // The previous owner may have removed the file between our opening and our locking it.
            let held = lock.metadata().reading(&lock_path)?;
            if fs::metadata(&lock_path).is_ok_and(|current| current.ino() == held.ino()) {
                return Ok(Self { path: path.into(), created, _lock: lock });
            }
        }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether an earlier run has left anything in it. Fails if someone else's file has an output's name.
    pub fn has_output(&self) -> Result<bool> {
        let results = [RUN_FILE, LIVE_FILE].map(|name| self.path.join(name));
        if let Some(path) = results.iter().find(|path| path.exists() && !is_ours(path)) {
            return Err(Error::Foreign { path: path.clone() });
        }
        Ok(results.iter().any(|path| path.exists()) || list_parts(&self.path)?.iter().any(|part| !part.is_draft))
    }

    /// Deletes an earlier run's files, and no others.
    pub fn clear(&self) -> Result<()> {
        if self.has_output()? {
            remove_if_present(&self.path.join(PREVIEW_FILE))?;
        }
        remove_index(&self.path)?;
        // Without `run.h5` the snapshots that continue it would pass for a damaged run, so they go first.
        remove_parts(&self.path, |_| true)?;
        remove_result(&self.path.join(RUN_FILE))?;
        let link = self.path.join(VTK_LINK);
        if fs::read_link(&link).is_ok_and(|target| target == Path::new(RUN_FILE)) {
            remove_if_present(&link)?;
        }
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.path.join(LOCK_FILE));
        // These succeed only on empty folders.
        let _ = fs::remove_dir(self.path.join(FRAMES_FOLDER));
        if self.created {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

/// An HDF5 file that no longer opens counts as ours: it has our name and is of no use to anyone.
fn is_ours(path: &Path) -> bool {
    if let Ok(file) = Reader::open(path) {
        return file.has_attribute("/", "format_version");
    }
    let mut signature = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut signature)).is_ok() && signature == *b"\x89HDF"
}

pub(super) struct PartFile {
    pub stem: String,
    path: PathBuf,
    is_draft: bool,
}

pub(super) fn list_parts(folder: &Path) -> Result<Vec<PartFile>> {
    let frames = folder.join(FRAMES_FOLDER);
    let entries = match fs::read_dir(&frames) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.and_then(Iterator::collect::<io::Result<Vec<_>>>).reading(&frames)?,
    };
    let part = |entry: &fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (stem, _) = parse_part_name(name.strip_suffix(DRAFT_SUFFIX).unwrap_or(&name))?;
        Some(PartFile { stem: stem.into(), path: entry.path(), is_draft: name.ends_with(DRAFT_SUFFIX) })
    };
    Ok(entries.iter().filter_map(part).collect())
}

/// Deletes the files of the snapshots whose stem is `chosen`, the newest frame first: what a kill leaves has no gap.
pub(super) fn remove_parts(folder: &Path, chosen: impl Fn(&str) -> bool) -> Result<()> {
    let mut parts = list_parts(folder)?;
    parts.sort_by(|a, b| b.stem.cmp(&a.stem));
    parts.iter().filter(|part| chosen(&part.stem)).try_for_each(|part| remove_if_present(&part.path))
}

pub(super) fn remove_index(folder: &Path) -> Result<()> {
    remove_result(&folder.join(LIVE_FILE))
}

fn remove_result(path: &Path) -> Result<()> {
    let sidecar = xdmf::sidecar(path);
    if xdmf::is_ours(&sidecar) {
        remove_if_present(&sidecar)?;
    }
    drop([Draft::of(&sidecar), Draft::of(path)]);
    remove_if_present(path)
}
