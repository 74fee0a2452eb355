//! What can go wrong with a file.

use std::io;
use std::path::{Path, PathBuf};

pub(crate) const NOT_HDF5: &str = "not an HDF5 file";

/// The result of reading or writing a file.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure to read or write, with the file it concerns.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: String },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: String },
    #[error("{}: {problem}", path.display())]
    Content { path: PathBuf, problem: String },
    #[error("{} is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("another run is writing to {}\n  help: wait for it, or choose another folder with --out", path.display())]
    Locked { path: PathBuf },
    #[error(
        "{} was not written by sim, so it is left alone\n  help: move it away, or choose another folder with --out",
        path.display()
    )]
    Foreign { path: PathBuf },
    #[error(
        "{} does not open, and may not be sim's, so it is left alone\n  \
         help: move or delete it, or choose another folder with --out; `h5clear -s` repairs a file whose writer crashed",
        path.display()
    )]
    Unrecognised { path: PathBuf },
}

impl Error {
    pub(crate) fn content(path: &Path, problem: impl Into<String>) -> Self {
        Self::Content { path: path.into(), problem: problem.into() }
    }

    pub(crate) fn damaged(path: &Path, cause: impl Into<String>) -> Self {
        Self::Damaged { path: path.into(), cause: cause.into() }
    }
}

/// A lower-level error, put into words for the user.
pub(crate) trait Cause {
    fn describe(&self) -> String;
}

impl Cause for io::Error {
    fn describe(&self) -> String {
        match self.kind() {
            io::ErrorKind::StorageFull => format!("the disk is full: {self}"),
            _ => self.to_string(),
        }
    }
}

impl Cause for hdf5::Error {
    /// HDF5 buries a system error among buffer addresses and offsets; only the system error helps the user.
    fn describe(&self) -> String {
        let Self::HDF5(stack) = self else { return self.to_string() };
        let Ok(frames) = stack.clone().expand() else { return self.to_string() };
        let errno =
            frames.iter().find_map(|frame| frame.desc().split_once("errno = ")?.1.split(',').next()?.parse().ok());
        match (errno, frames.last()) {
            (Some(errno), _) => io::Error::from_raw_os_error(errno).describe(),
            (None, Some(innermost)) if innermost.desc().contains("signature not found") => NOT_HDF5.into(),
            (None, Some(innermost)) if innermost.desc().contains("bad version number") => format!(
                "{}: it is damaged, or in the format of HDF5 2.0, which h5py writes with `libver=\"latest\"`; \
                 save it without that option, or with `libver=\"v114\"`",
                innermost.desc()
            ),
            (None, Some(innermost)) if innermost.desc().contains("checksum") => {
                format!("it is damaged: {}", innermost.desc())
            }
            (None, _) => frames.description().into(),
        }
    }
}

/// Attaches the file to a lower-level error.
pub(crate) trait InFile<T> {
    fn reading(self, path: &Path) -> Result<T>;
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T, E: Cause> InFile<T> for std::result::Result<T, E> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Read { path: path.into(), cause: error.describe() })
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Write { path: path.into(), cause: error.describe() })
    }
}
