//! What can go wrong, as data from which a caller can tell which input is at fault.

/// The result of anything in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure. It prints as `file:line: cause`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{file}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
#[non_exhaustive]
pub struct Error {
    /// Which input is at fault.
    pub kind: ErrorKind,
    /// What the caller named the database.
    pub file: String,
    /// Where the command at fault begins, counted from 1.
    pub line: Option<usize>,
    /// What is wrong, in the user's terms.
    pub cause: String,
}

/// Which input is at fault. Elements are counted with the solvent as 0, and phases as the caller listed them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is no database, or a command in it cannot be read.
    Broken,
    /// The database lacks an element.
    UnknownElement {
        /// Which element.
        index: usize,
        /// Those that it has.
        known: Vec<String>,
    },
    /// The database lacks a phase.
    UnknownPhase {
        /// Which phase.
        index: usize,
        /// Those that it has.
        known: Vec<String>,
    },
    /// A phase cannot be modelled, or uses a broken command.
    RefusedPhase {
        /// Which phase.
        index: usize,
    },
    /// The lists of elements or phases are empty, too long or hold a name twice.
    Selection,
    /// A composition is impossible, or out of the phases' reach.
    Composition,
    /// A temperature is impossible, or the database has no finite energy at it.
    Temperature,
    /// No solid forms from a uniform melt of this composition.
    NoLiquidus,
    /// An iteration found no answer.
    NoConvergence,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, file: &str, cause: impl Into<String>) -> Self {
        Self { kind, file: file.to_owned(), line: None, cause: cause.into() }
    }
}

/// A cause and its line, before it is known whether it matters.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub line: usize,
    pub cause: String,
}

impl Fault {
    pub fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }

    pub fn into_error(self, kind: ErrorKind, file: &str) -> Error {
        Error { line: Some(self.line), ..Error::new(kind, file, self.cause) }
    }
}

/// The start of a piece of the database, short and printable enough to quote.
pub(crate) fn excerpt(text: &str) -> String {
    let mut words = text.trim().chars();
    let start: String = words.by_ref().take(40).collect();
    let start = start.split_whitespace().collect::<Vec<_>>().join(" ");
    if words.next().is_some() { format!("`{start}...`") } else { format!("`{start}`") }
}
