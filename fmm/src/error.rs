/// Why an input or an option was refused. Rows and lines count from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A table without rows.
    #[error("there are no rows of numbers")]
    Empty,
    /// A value that no particle can have.
    #[error("row {row}: {problem}")]
    Row {
        /// The row of the table.
        row: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// A line of text that cannot be read, or can be read in two ways.
    #[error("line {line}: {problem}")]
    Line {
        /// The line of the file.
        line: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// Arrays or options that are out of range, or do not fit together.
    #[error("{0}")]
    Invalid(String),
    /// The result overflows, or cannot be made as accurate as was asked.
    #[error("{0}")]
    Failed(String),
    /// The caller asked the work to stop.
    #[error("the FMM was interrupted")]
    Stopped,
    /// A device failed.
    #[error(transparent)]
    Device(#[from] sim_core::Error),
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
