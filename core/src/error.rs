//! What can go wrong while setting up or running a program.

/// A failure of a backend or of a request made of it. Mistakes in a model's own code panic instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The machine lacks a driver, platform, device or compiler.
    #[error("the {backend} backend is unavailable: {reason}")]
    Unavailable {
        /// The backend's name, as `--backend` spells it.
        backend: &'static str,
        /// What is missing.
        reason: String,
    },
    /// An allocation failed.
    #[error("cannot allocate {bytes} bytes on {device}")]
    OutOfMemory {
        /// The size of the request.
        bytes: u64,
        /// Where it was made.
        device: String,
    },
    /// A compiler rejected a kernel.
    #[error("a kernel failed to compile:\n{log}")]
    Compile {
        /// The compiler's messages.
        log: String,
    },
    /// A kernel cannot be launched as its schedule asks.
    #[error("kernel `{kernel}` cannot run with this schedule: {reason}")]
    Schedule {
        /// The kernel's name.
        kernel: String,
        /// The limit that it exceeds.
        reason: String,
    },
    /// A backend cannot run something that a kernel needs.
    #[error("the {backend} backend lacks {operation}, which kernel `{kernel}` needs")]
    Unsupported {
        /// The backend's name.
        backend: &'static str,
        /// The kernel's name.
        kernel: String,
        /// What is missing, in words.
        operation: String,
    },
    /// A model cannot go on, as when a solve does not converge.
    #[error("{message}")]
    Fault {
        /// Where and when.
        fault: Box<crate::Fault>,
        /// The whole text, with what to try.
        message: String,
    },
    /// A grid, shape, index or argument is not valid.
    #[error("{0}")]
    Invalid(String),
    /// A driver, or the link to another rank, reported a failure.
    #[error("{0}")]
    Device(String),
}

/// The result of anything that talks to a backend.
pub type Result<T, E = Error> = std::result::Result<T, E>;
