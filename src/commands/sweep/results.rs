//! A sweep's CSV file.

use std::fs;
use std::path::Path;

use sim_store::Output;
use toml::Value;

use super::combinations::Combination;
use crate::{Error, Result};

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

/// The last row of a run's diagnostics.
pub(super) fn last_row(output: &Path) -> Result<Vec<(String, f64)>> {
    let output = Output::open(output)?;
    let names = ["step", "time"].map(String::from).into_iter().chain(output.layout().diagnostics.iter().cloned());
    names.map(|name| Ok((name.clone(), output.diagnostic(&name)?.last().copied().unwrap_or(f64::NAN)))).collect()
}

pub(super) fn write(path: &Path, combinations: &[Combination], outcomes: &[Outcome]) -> Result<()> {
    // Combinations may differ in their diagnostics, as when the phases are varied.
    let mut series: Vec<&str> = Vec::new();
    for (name, _) in outcomes.iter().flat_map(|outcome| &outcome.last) {
        series.extend((!series.contains(&name.as_str())).then_some(name.as_str()));
    }
    let keys = combinations.iter().take(1).flat_map(|combination| &combination.0).map(|(key, _)| *key);
    let mut lines = vec![
        keys.chain(["run.status"]).chain(series.iter().copied()).chain(["run.folder", "run.error"]).map(text).collect(),
    ];
    for (combination, outcome) in combinations.iter().zip(outcomes) {
        let mut cells: Vec<_> = combination.0.iter().map(|(_, value)| cell(value)).collect();
        cells.push(format!("{:?}", outcome.status).to_lowercase());
        let last = |name: &&str| outcome.last.iter().find(|(found, _)| found == name).map(|(_, value)| exact(*value));
        cells.extend(series.iter().map(|name| last(name).unwrap_or_default()));
        cells.extend([&outcome.folder, outcome.error.as_deref().unwrap_or_default()].map(text));
        lines.push(cells);
    }
    let table: String = lines.iter().map(|cells: &Vec<String>| cells.join(",") + "\n").collect();
    let draft = path.with_extension("csv.sim-tmp");
    let written = fs::write(&draft, table).and_then(|()| fs::rename(&draft, path));
    written.map_err(|error| Error::Failed(format!("cannot write {}: {error}", path.display())))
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

/// Quoted as RFC 4180 says, and with an apostrophe before what a spreadsheet would run as a formula.
fn text(text: &str) -> String {
    let text = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.into() };
    if text.contains([',', '"', '\n', '\r']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
