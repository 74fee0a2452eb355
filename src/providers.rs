//! The backends that a program has, by name, and the choice that `auto` makes among them.

use std::sync::Arc;

use sim_backend_cpu::{CpuProvider, ReferenceProvider};
use sim_core::backend::{Processor, Provider};
use sim_core::{Backend, Error, Result};

use crate::DeviceChoice;

pub(crate) const AUTO: &str = "auto";

pub(crate) struct Providers {
    built_in: [Box<dyn Provider>; 4],
    added: Vec<Box<dyn Provider>>,
}

impl Providers {
    pub fn built_in() -> Self {
        #[cfg(feature = "cuda")]
        let cuda = sim_backend_cuda::CudaProvider;
        #[cfg(not(feature = "cuda"))]
        let cuda = NotBuilt("cuda");
        #[cfg(feature = "opencl")]
        let opencl = sim_backend_opencl::OpenClProvider;
        #[cfg(not(feature = "opencl"))]
        let opencl = NotBuilt("opencl");
        let built_in =
            [Box::new(ReferenceProvider) as _, Box::new(CpuProvider) as _, Box::new(cuda) as _, Box::new(opencl) as _];
        Self { built_in, added: Vec::new() }
    }

    pub fn add(&mut self, provider: Box<dyn Provider>) {
        self.added.push(provider);
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Provider> {
        self.built_in.iter().chain(&self.added).map(|provider| &**provider)
    }

    /// Refuses a name that `--backend` could not take, or could not tell from another.
    pub fn check_names(&self) -> Result<()> {
        let mut taken = vec![AUTO];
        for name in self.iter().map(Provider::name) {
            let is_plain = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '_');
            if !(name.starts_with(|letter: char| letter.is_ascii_lowercase()) && name.chars().all(is_plain)) {
                let rule = "a lower-case letter, and then only those, digits, `-` and `_`";
                return Err(Error::Invalid(format!("a backend is named `{name}`, but a name needs {rule}")));
            } else if taken.contains(&name) {
                return Err(Error::Invalid(format!(
                    "two backends are named `{name}`; give the added one another name"
                )));
            }
            taken.push(name);
        }
        Ok(())
    }

    /// Opens a backend, and gives the reasons for which `auto` has passed over others. A name never falls back.
    pub fn open(&self, name: &str, device: DeviceChoice) -> Result<(Arc<dyn Backend>, Vec<Error>)> {
        self.check_names()?;
        if name.eq_ignore_ascii_case(AUTO) {
            return self.open_best(device);
        }
        let Some(provider) = self.iter().find(|provider| name.eq_ignore_ascii_case(provider.name())) else {
            let names: Vec<_> = self.iter().map(Provider::name).collect();
            return Err(Error::Invalid(format!("there is no backend `{name}`, only {AUTO}, {}", names.join(", "))));
        };
        let devices = provider.devices()?;
        // Ranks share the GPUs, if there are any, rather than have one of them run on the processor.
        let is_shared = matches!(device, DeviceChoice::ForLocalRank(_)) && gpus(&devices) > 0;
        let count = if is_shared { gpus(&devices) } else { devices.len() };
        Ok((open_named(provider, device.among(count, provider.name())?)?, Vec::new()))
    }

    /// How much `auto` likes a backend, from 0.
    pub fn preference(&self, name: &str) -> usize {
        self.by_preference().rev().position(|(provider, _)| provider.name() == name).unwrap_or(0)
    }

    /// Each with whether only its GPUs count.
    fn by_preference(&self) -> impl DoubleEndedIterator<Item = (&dyn Provider, bool)> {
        let [reference, cpu, cuda, opencl] = &self.built_in;
        let for_gpus = self.added.iter().chain([cuda, opencl]).map(|provider| (&**provider, true));
        for_gpus.chain([(&**cpu, false), (&**reference, false)])
    }

    /// Passing over a backend whose hardware is there is worth a warning.
    fn open_best(&self, device: DeviceChoice) -> Result<(Arc<dyn Backend>, Vec<Error>)> {
        let mut reasons = Vec::new();
        for (provider, only_gpus) in self.by_preference() {
            let error = match provider.devices().map(|devices| if only_gpus { gpus(&devices) } else { devices.len() }) {
                Ok(0) => continue,
                Ok(count) => match open_named(provider, device.among(count, provider.name())?) {
                    Ok(backend) => return Ok((backend, reasons)),
                    Err(error) => error,
                },
                Err(error) if provider.has_hardware() => error,
                Err(error) => {
                    reasons.push(error);
                    continue;
                }
            };
            tracing::warn!("{error}");
            reasons.push(error);
        }
        unreachable!("the interpreter opens anywhere")
    }
}

fn gpus(devices: &[Processor]) -> usize {
    devices.iter().take_while(|&&device| device == Processor::Gpu).count()
}

/// Outputs record the backend's own name, so it must be the one that was asked for.
fn open_named(provider: &dyn Provider, device: usize) -> Result<Arc<dyn Backend>> {
    match provider.open(device)? {
        backend if backend.name() == provider.name() => Ok(backend),
        other => {
            Err(Error::Invalid(format!("the provider `{}` opens a backend named `{}`", provider.name(), other.name())))
        }
    }
}

/// Stands in for a backend whose feature is off.
#[cfg(not(all(feature = "cuda", feature = "opencl")))]
struct NotBuilt(&'static str);

#[cfg(not(all(feature = "cuda", feature = "opencl")))]
impl NotBuilt {
    fn refuse<T>(&self) -> Result<T> {
        let reason = format!("this binary was built without `--features {}`", self.0);
        Err(Error::Unavailable { backend: self.0, reason })
    }
}

#[cfg(not(all(feature = "cuda", feature = "opencl")))]
impl Provider for NotBuilt {
    fn name(&self) -> &'static str {
        self.0
    }

    fn description(&self) -> &'static str {
        "Not in this build"
    }

    fn devices(&self) -> Result<Vec<Processor>> {
        self.refuse()
    }

    fn open(&self, _device: usize) -> Result<Arc<dyn Backend>> {
        self.refuse()
    }
}
