//! Why a command did not succeed, and the exit status that tells a script so.

use sim_core::Fault;

/// The result of loading, running or any other command.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, in words for the user.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Mistakes in the config, each with its line.
    #[error(transparent)]
    Config(#[from] sim_config::Error),
    /// An option or an input that cannot be used. No work was done.
    #[error("error: {0}")]
    Usage(String),
    /// The work was begun and failed.
    #[error("error: {0}")]
    Failed(String),
    /// A run failed in a known step.
    #[error("error: {message}")]
    #[non_exhaustive]
    Fault {
        /// What went wrong, and where.
        fault: Box<Fault>,
        /// That in words, with what to try.
        message: String,
    },
    /// A backend failed, or refused a request.
    #[error("error: {0}")]
    Backend(#[from] sim_core::Error),
    /// A file could not be read or written.
    #[error("error: {0}")]
    Store(#[from] sim_store::Error),
    /// A signal stopped the run, which saved its state.
    #[error("{message}")]
    Stopped {
        /// The signal's number.
        signal: u8,
        /// Where the run stands.
        message: String,
    },
    /// Another error as it stood on another rank, or with a remark added.
    #[error("{message}")]
    Retold {
        /// Its exit status.
        status: u8,
        /// Its whole text.
        message: String,
    },
}

impl Error {
    /// 1 if the work failed, 2 for a bad config, input or usage, and 128 plus its number for a signal.
    pub fn exit_status(&self) -> u8 {
        use sim_core::Error::{Invalid, OutOfMemory, Schedule, Unavailable, Unsupported};
        use sim_store::Error::{Damaged, Write};
        match self {
            Self::Config(_) | Self::Usage(_) => 2,
            Self::Backend(
                Invalid(_) | OutOfMemory { .. } | Schedule { .. } | Unavailable { .. } | Unsupported { .. },
            ) => 2,
            Self::Failed(_) | Self::Fault { .. } | Self::Backend(_) | Self::Store(Damaged { .. } | Write { .. }) => 1,
            Self::Store(_) => 2,
            Self::Stopped { signal, .. } => 128 + signal,
            Self::Retold { status, .. } => *status,
        }
    }

    /// The text without its leading `error: `, for a program that has its own way to say that.
    pub fn message(&self) -> String {
        let text = self.to_string();
        text.strip_prefix("error: ").map(String::from).unwrap_or(text)
    }

    /// The problem, cell and step, if a run has failed in a known step.
    pub fn fault(&self) -> Option<&Fault> {
        if let Self::Fault { fault, .. } = self { Some(fault) } else { None }
    }

    pub(crate) fn faulted(fault: Fault, message: String) -> Self {
        Self::Fault { fault: Box::new(fault), message }
    }

    /// With a fault as mere text, which is how a [`Case`](crate::Case) fails.
    pub(crate) fn flattened(self) -> Self {
        if let Self::Fault { message, .. } = self { Self::Failed(message) } else { self }
    }

    /// Adds a line, such as `note: …` or `help: …`.
    pub(crate) fn remark(self, line: impl std::fmt::Display) -> Self {
        match self {
            Self::Fault { fault, message } => Self::Fault { fault, message: format!("{message}\n  {line}") },
            _ => Self::Retold { status: self.exit_status(), message: format!("{self}\n  {line}") },
        }
    }
}
