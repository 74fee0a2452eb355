//! What checking, running or timing a job has found, whatever its model.

use std::fmt;

use crate::{Error, Result};

/// A result as `--json` prints it, and as people read it.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    pub json: String,
    /// Empty if the log has said it all.
    pub text: String,
}

impl Summary {
    pub fn new(object: &impl serde::Serialize, text: impl fmt::Display) -> Result<Self> {
        let json = serde_json::to_string(object).map_err(|error| Error::Failed(error.to_string()))?;
        Ok(Self { json, text: text.to_string() })
    }
}

/// What a run will need. It prints as the table of `sim check`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The memory of the fields and the output's buffers, or an estimate for the FMM.
    pub memory_bytes: u64,
    /// The size of the output before compression, unless that depends on the length of the steps.
    pub output_bytes: Option<u64>,
    pub(crate) summary: Summary,
}

impl Plan {
    /// The object that `sim check --json` prints.
    pub fn json(&self) -> &str {
        &self.summary.json
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary.text)
    }
}
