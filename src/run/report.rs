//! What a run says when it is over.

use std::path::PathBuf;

use super::Stop;
use super::progress::rate;
use crate::units::{counted, number, seconds};
use crate::{Error, Result};

/// The object that `--json` prints.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub(crate) struct Report {
    pub backend: String,
    pub device: String,
    pub ranks: usize,
    pub threads: usize,
    pub cells: usize,
    /// 0 unless resumed.
    pub first_step: u64,
    /// Taken now.
    pub steps: u64,
    /// Undone and taken shorter, beside those.
    pub rejected_steps: u64,
    /// Of the right-hand side, if the model counts them.
    pub rate_evaluations: Option<u64>,
    /// Of multigrid, if there are steady equations. A fresh run counts those of its first state.
    pub solver_cycles: Option<u64>,
    pub time: f64,
    pub frames: usize,
    /// The time loop without set-up, compiling and output.
    pub loop_seconds: f64,
    /// The time for which frames, checkpoints and diagnostics held the loop up.
    pub output_seconds: f64,
    pub finished: bool,
    #[serde(serialize_with = "as_text")]
    pub output: PathBuf,
    #[serde(skip)]
    pub stop: Option<Stop>,
}

impl Report {
    /// Tells the user how the run has ended. A signal's stop is an error, so that it sets the exit status.
    pub fn conclude(&self) -> Result<()> {
        let place = format!("step {} (t = {})", self.first_step + self.steps, number(self.time));
        let saved = format!("the state is saved, and --resume continues; {} shows the frames", self.output.display());
        match self.stop {
            Some(Stop::Signal(signal)) => {
                return Err(Error::Stopped {
                    signal,
                    message: format!("stopped by signal {signal} at {place}: {saved}"),
                });
            }
            Some(Stop::WallTime) => tracing::info!("stopped by --max-wall-time at {place}: {saved}"),
            Some(Stop::Observer) => tracing::info!("stopped at {place}: {saved}"),
            None if self.steps == 0 => tracing::info!("finished at {place}: {}", self.result()),
            None => tracing::info!(
                "finished at {place}: {} in {}, {}\n{}",
                counted(self.steps, "step"),
                seconds(self.loop_seconds),
                rate(self.steps as f64 * self.cells as f64, self.loop_seconds),
                self.result()
            ),
        }
        Ok(())
    }

    fn result(&self) -> String {
        format!("{} in {}", counted(self.frames, "frame"), self.output.display())
    }
}

/// JSON cannot hold every path, but a finished run must not fail over that.
fn as_text<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
