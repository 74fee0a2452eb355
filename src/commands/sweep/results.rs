//! A sweep's CSV file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Instant;

use toml::Value;

use super::combinations::Combination;
use crate::{Error, Result};

const STATUS: &str = "run.status";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Finished,
    Failed,
    /// Stopped by a signal or the wall-clock limit, or not begun because of one.
    Unfinished,
}

/// What has become of one combination.
#[derive(serde::Serialize)]
pub(super) struct Outcome {
    pub folder: String,
    pub status: Status,
    pub error: Option<String>,
    /// The step, the time and the diagnostics at the end.
    #[serde(skip)]
    pub last: Vec<(String, f64)>,
}

/// The file, which is written anew as the runs finish.
pub(super) struct Table {
    pub path: PathBuf,
    rests_until: Instant,
}

impl Table {
    /// Writing this many rows costs nothing beside a run.
    const FEW_ROWS: usize = 200;
    /// After writing more, this many times as long passes before they are written again.
    const REST: u32 = 20;

    pub fn in_folder(folder: &Path) -> Self {
        Self { path: folder.join("sweep.csv"), rests_until: Instant::now() }
    }

    /// Fails if someone else's file has its name.
    pub fn require_own(&self) -> Result<()> {
        let mut start = Vec::new();
        _ = File::open(&self.path).and_then(|file| file.take(1 << 16).read_to_end(&mut start));
        if self.path.exists() && !String::from_utf8_lossy(&start).contains(STATUS) {
            return Err(sim_store::Error::Foreign { path: self.path.clone() }.into());
        }
        Ok(())
    }

    pub fn write_if_due(&mut self, combinations: &[Combination], outcomes: &[Outcome]) -> Result<()> {
        let began = Instant::now();
        if outcomes.len() <= Self::FEW_ROWS || began >= self.rests_until {
            self.write(combinations, outcomes)?;
            self.rests_until = Instant::now() + Self::REST * began.elapsed();
        }
        Ok(())
    }

    pub fn write(&self, combinations: &[Combination], outcomes: &[Outcome]) -> Result<()> {
        let bytes = csv(combinations, outcomes);
        let bytes = bytes.map_err(|error| Error::Failed(format!("cannot write {}: {error}", self.path.display())))?;
        Ok(sim_store::write_whole(&self.path, &bytes)?)
    }
}

fn csv(combinations: &[Combination], outcomes: &[Outcome]) -> csv::Result<Vec<u8>> {
    // Combinations may differ in their diagnostics, as when the phases are varied.
    let mut series: Vec<&str> = Vec::new();
    for (name, _) in outcomes.iter().flat_map(|outcome| &outcome.last) {
        series.extend((!series.contains(&name.as_str())).then_some(name.as_str()));
    }
    let keys = combinations.iter().take(1).flat_map(|combination| &combination.0).map(|(key, _)| *key);
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(
        keys.chain([STATUS]).chain(series.iter().copied()).chain(["run.folder", "run.error"]).map(text),
    )?;
    for (combination, outcome) in combinations.iter().zip(outcomes) {
        let mut cells: Vec<_> = combination.0.iter().map(|(_, value)| cell(value)).collect();
        cells.push(format!("{:?}", outcome.status).to_lowercase());
        let last = |name: &&str| outcome.last.iter().find(|(found, _)| found == name).map(|(_, value)| exact(*value));
        cells.extend(series.iter().map(|name| last(name).unwrap_or_default()));
        cells.extend([&outcome.folder, outcome.error.as_deref().unwrap_or_default()].map(text));
        table.write_record(cells)?;
    }
    Ok(table.into_inner().map_err(|error| error.into_error())?)
}

/// The shortest digits that read back as the same number.
fn exact(value: f64) -> String {
    let digits = format!("{value:?}");
    digits.strip_suffix(".0").unwrap_or(&digits).into()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Integer(_) | Value::Float(_) => value.to_string(),
        Value::String(string) => text(string),
        _ => text(&value.to_string()),
    }
}

/// With an apostrophe before what a spreadsheet would run as a formula.
fn text(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.into() }
}
