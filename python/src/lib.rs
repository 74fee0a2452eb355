//! `sim._native`, on which the Python package stands. It uses only the public library.
//!
//! A `Worker` does the work on threads of its own, which never touch the interpreter. Each request gives a `Task`,
//! for which Python waits in short stretches, so that it sees Ctrl-C and can show the progress.

mod answer;
mod messages;
mod session;
mod task;
mod worker;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{task::Task, worker::Worker};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The whole `sim` command, which takes over the process. Returns its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| sim::App::new().main_with(arguments))
    }
}
