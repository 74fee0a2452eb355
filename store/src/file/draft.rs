//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{InFile, Result};

pub const DRAFT_SUFFIX: &str = ".sim-tmp";

/// A file being written beside its final place. It is removed unless it is published.
pub struct Draft {
    pub path: PathBuf,
    pub target: PathBuf,
}

impl Draft {
    pub fn of(target: &Path) -> Self {
        let mut path = target.as_os_str().to_owned();
        path.push(DRAFT_SUFFIX);
        Self { path: path.into(), target: target.into() }
    }

    /// Gives the file its name once its content is on the disk.
    pub fn publish(self) -> Result<()> {
        File::open(&self.path).and_then(|file| file.sync_all()).writing(&self.target)?;
        self.rename()?;
        // This makes the new name outlast a power cut. Not every file system can sync a folder.
        if let Some(Ok(folder)) = self.target.parent().map(File::open) {
            let _ = folder.sync_all();
        }
        Ok(())
    }

    /// Gives the file its name at once. It outlasts its process, but for the next seconds not its machine.
    pub fn rename(&self) -> Result<()> {
        fs::rename(&self.path, &self.target).writing(&self.target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Writes a file that appears whole or not at all, without waiting for the disk.
#[doc(hidden)]
pub fn write_whole(path: &Path, content: &[u8]) -> Result<()> {
    let draft = Draft::of(path);
    fs::write(&draft.path, content).writing(path)?;
    draft.rename()
}

pub fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.writing(path),
    }
}
