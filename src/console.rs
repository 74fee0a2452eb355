//! The terminal: results go to standard output, and messages, logged through `tracing`, to standard error.
//!
//! Neither panics when its reader has gone away, as `println!` would.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::sync::{Mutex, PoisonError};

use indicatif::ProgressBar;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber, span};

use crate::{Error, Result};

/// The progress bar on the screen, which steps aside for a message.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Prints a command's result, and a line end.
pub(crate) fn print(text: impl fmt::Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Failed(format!("cannot print: {error}"))),
        _ => Ok(()),
    }
}

/// Prints a message whatever the level of logging, in one piece so that `mpirun` cannot tear it.
pub(crate) fn tell(text: impl fmt::Display) {
    let write = || drop(io::stderr().write_all(format!("{text}\n").as_bytes()));
    match &*BAR.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

pub(crate) fn set_bar(bar: Option<ProgressBar>) {
    *BAR.lock().unwrap_or_else(PoisonError::into_inner) = bar;
}

/// Shows what is logged up to `level`, or up to the level that `SIM_LOG` names.
pub(crate) fn show_log(level: LevelFilter) {
    let level = std::env::var("SIM_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(level);
    // A program that embeds this one may have its own subscriber already.
    let _ = tracing::subscriber::set_global_default(Log(level));
}

struct Log(LevelFilter);

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata) -> bool {
        !metadata.is_span() && *metadata.level() <= self.0
    }

    fn event(&self, event: &Event) {
        let mut line = String::from(if *event.metadata().level() <= Level::WARN { "warning: " } else { "" });
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ =
                if field.name() == "message" { write!(line, "{value:?}") } else { write!(line, " {field}={value:?}") };
        });
        tell(line);
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

/// Rows as columns, each as wide as its widest entry.
pub(crate) fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; COLUMNS] = std::array::from_fn(width);
    let line = |row: &[String; COLUMNS]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        cells.trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The progress bar asks this to learn of `--quiet`.
    #[test]
    fn the_log_tells_which_levels_it_shows() {
        let shown = || [tracing::enabled!(Level::INFO), tracing::enabled!(Level::DEBUG)];
        assert_eq!(tracing::subscriber::with_default(Log(LevelFilter::INFO), shown), [true, false]);
    }
}
