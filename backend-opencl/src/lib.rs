//! The OpenCL device, through ocl.

mod discovery;
mod program;
mod queue;

use std::sync::Arc;

pub use discovery::device_infos;
pub use queue::OpenCl;
use sim_codegen::gpu::Gpu;
use sim_core::{Backend, Error, Result};

/// The backend on the device with this number. GPUs come first.
pub fn open(number: usize) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(Gpu::new(Arc::new(OpenCl::open(number)?))))
}

fn unavailable(reason: impl Into<String>) -> Error {
    Error::Unavailable { backend: "opencl", reason: reason.into() }
}

/// ocl's errors fill a screen; the line with the status is what matters.
fn failure(error: impl std::fmt::Display) -> Error {
    let text = error.to_string();
    let lines: Vec<_> = text
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with("Error executing") || line.starts_with("Status error"))
        .collect();
    Error::Device(format!("OpenCL: {}", if lines.is_empty() { text.trim().into() } else { lines.join("; ") }))
}
