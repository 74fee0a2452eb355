//! One request to a worker, as both sides see it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;

use crate::answer::{Answer, Failure};

/// Short enough that Ctrl-C seems to act at once.
const STRETCH: Duration = Duration::from_millis(50);

pub type Outcome = Result<Answer, Failure>;

/// The step, the time and the share that is done.
type Progress = (u64, f64, f64);

#[derive(Default)]
pub struct Shared {
    pub stop: AtomicBool,
    progress: Mutex<Option<Progress>>,
    outcome: Mutex<Option<Outcome>>,
    ended: Condvar,
}

impl Shared {
    /// Notes the progress, and tells whether to go on.
    pub fn report(&self, progress: Progress) -> bool {
        *lock(&self.progress) = Some(progress);
        !self.stop.load(Ordering::Relaxed)
    }

    pub fn end(&self, outcome: Outcome) {
        *lock(&self.outcome) = Some(outcome);
        self.ended.notify_all();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Work that is queued, running or done.
#[pyclass(frozen, module = "sim._native")]
pub struct Task(pub Arc<Shared>);

#[pymethods]
impl Task {
    /// Waits for a moment without the GIL, and tells whether the work has ended.
    fn wait(&self, py: Python<'_>) -> bool {
        py.detach(|| {
            let waited = self.0.ended.wait_timeout_while(lock(&self.0.outcome), STRETCH, |outcome| outcome.is_none());
            waited.unwrap_or_else(PoisonError::into_inner).0.is_some()
        })
    }

    /// Asks the work to end as soon as it can.
    fn stop(&self) {
        self.0.stop.store(true, Ordering::Relaxed);
    }

    /// The step, the time and the share that is done, once steps have been taken.
    fn progress(&self) -> Option<Progress> {
        *lock(&self.0.progress)
    }

    /// Hands over the answer, or raises the failure.
    fn result<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let outcome = lock(&self.0.outcome).take();
        let outcome = outcome.unwrap_or_else(|| Err(Failure::breakdown("the task has not ended")));
        outcome.map_err(|failure| failure.into_python(py))?.into_python(py)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.stop();
    }
}
