//! Owning an output folder, and deleting from it only what `sim` wrote.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::part::parse_part_name;
use super::{FRAMES_FOLDER, vtk, xdmf};
use crate::error::InFile;
use crate::file::{DRAFT_SUFFIX, Draft, remove_if_present};
use crate::{Error, LIVE_FILE, PREVIEW_FILE, Provenance, RUN_FILE, Reader, Result};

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
        results.iter().filter(|path| path.exists()).try_for_each(|path| require_ours(path))?;
        Ok(results.iter().any(|path| path.exists()) || Self::has_frames(&self.path)?)
    }

    /// Whether a folder holds snapshots that are not packed.
    pub fn has_frames(folder: &Path) -> Result<bool> {
        Ok(list_parts(folder)?.iter().any(|part| !part.is_draft))
    }

    /// Deletes an earlier run's files, and no others.
    pub fn clear(&self) -> Result<()> {
        if self.has_output()? && !Self::has_foreign_preview(&self.path) {
            remove_if_present(&self.path.join(PREVIEW_FILE))?;
        }
        remove_index(&self.path)?;
        // Without `run.h5` the snapshots that continue it would pass for a damaged run, so they go first.
        remove_parts(&self.path, |_| true)?;
        remove_result(&self.path.join(RUN_FILE))
    }

    /// Whether a new run in `folder` would delete or replace this file, by whatever links either is reached.
    pub fn would_replace(folder: &Path, file: &Path) -> bool {
        let Ok(file) = file.canonicalize() else { return false };
        let is_in = |folder: &Path| folder.canonicalize().is_ok_and(|folder| file.parent() == Some(&folder));
        match file.file_name().and_then(|name| name.to_str()) {
            Some(RUN_FILE | LIVE_FILE) => is_in(folder),
            name => name.and_then(parse_part_name).is_some() && is_in(&folder.join(FRAMES_FOLDER)),
        }
    }

    /// Whether someone else's file has the name of the preview.
    pub fn has_foreign_preview(folder: &Path) -> bool {
        // Every version's previews have 8-bit RGB, no chunk before the pixels, and the quick encoder's fixed code.
        let is_ours =
            |start: [u8; 49]| start[24..26] == [8, 2] && start[37..] == *b"IDAT\x78\x01\xed\xc0\x03\xa0\x24\x59";
        let (path, mut start) = (folder.join(PREVIEW_FILE), [0; 49]);
        path.exists()
            && !(path.is_file()
                && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && is_ours(start))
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

/// A file that no longer opens may be one that its owner can repair, so it takes some other sign that it is ours.
fn require_ours(path: &Path) -> Result<()> {
    let is_signed = |start: &[u8]| start.starts_with(b"\x89HDF");
    let ends = ends_of(path).unwrap_or_default();
    let has_sign = || {
        let holds = |word: &[u8]| ends.windows(word.len()).any(|bytes| bytes == word);
        vtk::is_linked(path) || xdmf::is_ours(&xdmf::sidecar(path)) || (holds(b"format_version") && holds(b"backend"))
    };
    match Reader::open(path) {
        Ok(file) if Provenance::is_in(&file) => Ok(()),
        Ok(file) if file.list("/", "format_version").is_ok() || !has_sign() => {
            Err(Error::Foreign { path: path.into() })
        }
        Err(_) if !is_signed(&ends) => Err(Error::Foreign { path: path.into() }),
        Err(_) if !has_sign() => Err(Error::Unrecognised { path: path.into() }),
        _ => Ok(()),
    }
}

/// The start and the end of a file, where the names of its root's attributes lie.
fn ends_of(path: &Path) -> io::Result<Vec<u8>> {
    const BYTES: u64 = 1 << 18;
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(BYTES).read_to_end(&mut bytes)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES)))?;
    file.take(BYTES).read_to_end(&mut bytes).map(|_| bytes)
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
    if vtk::is_linked(path) {
        remove_if_present(&vtk::link_to(path))?;
    }
    drop([Draft::of(&sidecar), Draft::of(path)]);
    remove_if_present(path)
}
