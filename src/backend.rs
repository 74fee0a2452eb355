//! Finding and opening backends.

use std::sync::Arc;

use sim_backend_cpu::{Cpu, Reference};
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
    pub fn open_device(self, device: DeviceChoice) -> Result<Arc<dyn Backend>> {
        match self {
            Self::Auto => self.open_explained(device).map(|(backend, _)| backend),
            Self::Reference => device.among(1, "reference").map(|_| Arc::new(Reference) as _),
            Self::Cpu => device.among(1, "cpu").and_then(|_| Ok(Arc::new(Cpu::new()?) as _)),
            #[cfg(feature = "cuda")]
            Self::Cuda => sim_backend_cuda::open(device.among(self.device_count()?, "cuda")?),
            #[cfg(feature = "opencl")]
            Self::Opencl => sim_backend_opencl::open(match device {
                // Ranks share the GPUs, if there are any, rather than have one of them run on the processor.
                DeviceChoice::ForLocalRank(_) => device.among(opencl_gpus().max(1), "opencl")?,
                DeviceChoice::Number(_) => device.among(self.device_count()?, "opencl")?,
            }),
            #[cfg(not(all(feature = "cuda", feature = "opencl")))]
            _ => Err(self.not_built()),
        }
    }

    /// As [`open_device`](Self::open_device), with the reasons for which `auto` has passed over a backend.
    pub(crate) fn open_explained(self, device: DeviceChoice) -> Result<(Arc<dyn Backend>, Vec<Error>)> {
        if self == Self::Auto { open_best(device) } else { Ok((self.open_device(device)?, Vec::new())) }
    }

    /// How many devices the backend has, or why it has none.
    pub(crate) fn device_count(self) -> Result<usize> {
        match self {
            Self::Auto | Self::Reference | Self::Cpu => Ok(1),
            #[cfg(feature = "cuda")]
            Self::Cuda => sim_backend_cuda::device_count(),
            #[cfg(feature = "opencl")]
            Self::Opencl => Ok(sim_backend_opencl::device_infos()?.len()),
            #[cfg(not(all(feature = "cuda", feature = "opencl")))]
            _ => Err(self.not_built()),
        }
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

    #[cfg(not(all(feature = "cuda", feature = "opencl")))]
    fn not_built(self) -> Error {
        Error::Unavailable {
            backend: self.name(),
            reason: format!("this binary was built without `--features {}`", self.name()),
        }
    }
}

fn opencl_gpus() -> usize {
    #[cfg(feature = "opencl")]
    return sim_backend_opencl::device_infos()
        .map_or(0, |devices| devices.iter().filter(|device| device.is_gpu).count());
    #[cfg(not(feature = "opencl"))]
    0
}

/// Whether the machine has no NVIDIA GPU, as against one whose driver fails.
fn lacks_cuda_gpu() -> bool {
    #[cfg(feature = "cuda")]
    return sim_backend_cuda::has_no_gpu();
    #[cfg(not(feature = "cuda"))]
    true
}

/// The first of CUDA, an OpenCL GPU, `cpu` and `reference` that works. Passing over one that is there is worth a warning.
fn open_best(device: DeviceChoice) -> Result<(Arc<dyn Backend>, Vec<Error>)> {
    use BackendChoice::{Cpu, Cuda, Opencl, Reference};
    let mut reasons = Vec::new();
    for choice in [Cuda, Opencl, Cpu] {
        let opened = match if choice == Opencl { Ok(opencl_gpus()) } else { choice.device_count() } {
            Ok(0) => continue,
            Ok(count) => device.among(count, choice.name()).map(|_| choice.open_device(device))?,
            Err(error) if lacks_cuda_gpu() => {
                reasons.push(error);
                continue;
            }
            Err(error) => Err(error),
        };
        match opened {
            Ok(backend) => return Ok((backend, reasons)),
            Err(error) => {
                tracing::warn!("{error}");
                reasons.push(error);
            }
        }
    }
    Ok((Reference.open_device(device)?, reasons))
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
    fn among(self, count: usize, backend: &str) -> Result<usize> {
        match self {
            Self::Number(number) if number < count => Ok(number),
            Self::Number(number) => {
                Err(Error::Invalid(format!("the {backend} backend has no device {number}; `sim devices` lists them")))
            }
            Self::ForLocalRank(rank) => Ok(rank % count),
        }
    }
}
