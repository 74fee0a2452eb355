//! The OpenCL device, through ocl.

mod discovery;
mod program;
mod queue;

use std::sync::Arc;

pub use discovery::device_infos;
pub use queue::OpenCl;
use sim_codegen::gpu::Gpu;
use sim_core::backend::{Processor, Provider};
use sim_core::{Backend, Error, Result};

/// Offers the `opencl` backend.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenClProvider;

impl Provider for OpenClProvider {
    fn name(&self) -> &'static str {
        "opencl"
    }

    fn description(&self) -> &'static str {
        "Any OpenCL device, GPUs first"
    }

    fn devices(&self) -> Result<Vec<Processor>> {
        Ok(device_infos()?.iter().map(|info| if info.is_gpu { Processor::Gpu } else { Processor::Cpu }).collect())
    }

    fn open(&self, device: usize) -> Result<Arc<dyn Backend>> {
        open(device)
    }
}

/// The backend on the device with this number. GPUs come first.
pub fn open(number: usize) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(Gpu::new("opencl", Arc::new(OpenCl::open(number)?))))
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
