//! Finding and opening backends.

use std::sync::Arc;

use sim_core::{Backend, Error, Result};

/// Which backend to run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum BackendChoice {
    /// A GPU if there is one, else `cpu`.
    #[default]
    Auto,
    /// Generated SIMD code on all cores. It needs a C compiler.
    Cpu,
    /// The interpreter that defines every result.
    Reference,
    /// An NVIDIA GPU.
    Cuda,
    /// Any OpenCL device, GPUs first.
    Opencl,
}

impl BackendChoice {
    /// Every backend that can be asked for by name.
    pub const NAMED: [BackendChoice; 4] = [Self::Reference, Self::Cpu, Self::Cuda, Self::Opencl];

    /// Opens the backend's first device. The CPU backends use rayon's current thread pool.
    pub fn open(self) -> Result<Arc<dyn Backend>> {
        self.open_device(DeviceChoice::Number(0))
    }

    /// Opens one of the backend's devices. A backend that is asked for by name never falls back to another.
    pub fn open_device(self, _device: DeviceChoice) -> Result<Arc<dyn Backend>> {
        let missing = |backend| Err(Error::Unavailable { backend, reason: "this build lacks it".into() });
        match self {
            Self::Reference => Ok(Arc::new(sim_backend_cpu::Reference)),
            Self::Auto | Self::Cpu => Ok(Arc::new(sim_backend_cpu::Cpu::new()?)),
            Self::Cuda => missing("cuda"),
            Self::Opencl => missing("opencl"),
        }
    }
}

/// Which of a backend's devices to open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The one with this number in `sim devices`.
    Number(usize),
    /// The one for the process with this rank on its node. Ranks share devices if there are too few.
    ForLocalRank(usize),
}
