//! Choosing a built-in backend, and a device.

use std::sync::Arc;

use sim_core::{Backend, Error, Result};

use crate::providers::Providers;

/// Which built-in backend to run on. [`App::open`](crate::App::open) knows the added ones too.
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
    pub fn open_device(self, device: DeviceChoice) -> Result<Arc<dyn Backend>> {
        Providers::built_in().open(self.name(), device).map(|(backend, _)| backend)
    }

    /// The name that `--backend` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Reference => "reference",
            Self::Cuda => "cuda",
            Self::Opencl => "opencl",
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

impl DeviceChoice {
    pub(crate) fn among(self, count: usize, backend: &str) -> Result<usize> {
        match self {
            _ if count == 0 => Err(Error::Invalid(format!("the {backend} backend has no devices"))),
            Self::Number(number) if number < count => Ok(number),
            Self::Number(number) => {
                Err(Error::Invalid(format!("the {backend} backend has no device {number}; `sim devices` lists them")))
            }
            Self::ForLocalRank(rank) => Ok(rank % count),
        }
    }
}
