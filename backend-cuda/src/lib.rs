//! The CUDA device, through cudarc and NVRTC. Both libraries are loaded at run time, so it builds without a toolkit.

mod driver;
mod nvrtc;

use std::sync::Arc;

pub use driver::{Cuda, device_count};
use sim_codegen::gpu::{Gpu, Unit};
use sim_core::backend::{Processor, Provider};
use sim_core::device::{DeviceInfo, Dialect, Language};
use sim_core::{Backend, Error, Program, Result, Schedule};

fn unavailable(reason: impl Into<String>) -> Error {
    Error::Unavailable { backend: "cuda", reason: reason.into() }
}

/// Offers the `cuda` backend.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct CudaProvider;

impl Provider for CudaProvider {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn description(&self) -> &'static str {
        "An NVIDIA GPU"
    }

    fn devices(&self) -> Result<Vec<Processor>> {
        Ok(vec![Processor::Gpu; device_count()?])
    }

    fn open(&self, device: usize) -> Result<Arc<dyn Backend>> {
        open(device)
    }

    fn has_hardware(&self) -> bool {
        !driver::has_no_gpu()
    }
}

/// The backend on the GPU with this number.
pub fn open(number: usize) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(Gpu::new("cuda", Arc::new(Cuda::open(number)?))))
}

/// Compiles a program's kernels as for an H100, which needs NVRTC but no GPU. It returns the machine code of each.
#[doc(hidden)]
pub fn compile_without_gpu(program: &Program, schedule: &Schedule) -> Result<Vec<Vec<u8>>> {
    let info = DeviceInfo {
        name: "sm_90".into(),
        language: Language::Cuda,
        version: String::new(),
        is_gpu: true,
        memory: 80 << 30,
        compute_units: 132,
        max_threads: 1024,
        max_block: [1024, 1024, 64],
        max_shared_bytes: 48 << 10,
        exact_f32: true,
    };
    let units = Unit::all(program, schedule, &info, Dialect::CUDA)?;
    units
        .iter()
        .map(|unit| compile_text_without_gpu(&unit.text(Dialect::CUDA, program.precision()), unit.registers))
        .collect()
}

/// The same for a text in the language of [`sim_core::device`].
#[doc(hidden)]
pub fn compile_text_without_gpu(text: &str, registers: Option<usize>) -> Result<Vec<u8>> {
    nvrtc::Compiler::load(90, i32::MAX)?.machine_code(text, 90, registers)
}
