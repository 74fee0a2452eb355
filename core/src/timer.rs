//! A scoped timer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::{Backend, Device};

/// Logs through `tracing`, when it is dropped, how long it lived.
#[must_use = "a timer measures until it is dropped, so it needs a name"]
pub struct Timer {
    label: String,
    start: Instant,
    device: Option<Arc<dyn Device>>,
}

impl Timer {
    /// Times work on the host.
    pub fn start(label: impl Into<String>) -> Self {
        Self { label: label.into(), start: Instant::now(), device: None }
    }

    /// Times work on a backend. A GPU's queue is drained at both ends, so that just this work counts, and all of it.
    pub fn on(backend: &dyn Backend, label: impl Into<String>) -> Self {
        let mut timer = Self::start(label);
        timer.device = backend.device();
        timer.start += timer.elapsed();
        timer
    }

    /// The time so far, once the queued work is done.
    pub fn elapsed(&self) -> Duration {
        // A failure of the device comes back at the next call that needs its results.
        self.device.iter().for_each(|device| _ = device.synchronize());
        self.start.elapsed()
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let milliseconds = self.elapsed().as_secs_f64() * 1e3;
        tracing::info!("{}: {milliseconds:.3} ms", self.label);
    }
}
