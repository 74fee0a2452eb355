//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::error::{InFile, Result};

pub const DRAFT_SUFFIX: &str = ".sim-tmp";
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);

/// A file being written beside its final place. It is removed unless it is published.
pub struct Draft {
    pub path: PathBuf,
    pub target: PathBuf,
    /// It flushes the file until the sender is dropped.
    flusher: Option<(Sender<()>, Flusher)>,
}

/// Only `publish` touches this thread, and that ends the draft, so no one sees what a panic leaves of it.
type Flusher = AssertUnwindSafe<JoinHandle<io::Result<()>>>;

impl Draft {
    pub fn of(target: &Path) -> Self {
        let mut path = target.as_os_str().to_owned();
        path.push(DRAFT_SUFFIX);
        Self { path: path.into(), target: target.into(), flusher: None }
    }

    /// Keeps the disk busy while the file is written, so that [`publish`](Self::publish) has little left to wait for.
    pub fn flush_meanwhile(&mut self) -> Result<()> {
        let (file, (running, stopped)) = (File::open(&self.path).writing(&self.target)?, mpsc::channel());
        let flush = move || {
            while stopped.recv_timeout(FLUSH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                file.sync_data()?;
            }
            Ok(())
        };
        self.flusher = Some((running, AssertUnwindSafe(thread::Builder::new().spawn(flush).writing(&self.target)?)));
        Ok(())
    }

    /// Gives the file its name once its content is on the disk.
    pub fn publish(mut self) -> Result<()> {
        if let Some((running, AssertUnwindSafe(flusher))) = self.flusher.take() {
            drop(running);
            // The system reports a failed write only once, so the flush below could miss it.
            flusher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).writing(&self.target)?;
        }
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
