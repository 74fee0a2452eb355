//! The whole program, with the models and backends that another crate adds.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use sim_core::Backend;
use sim_core::backend::Provider;
use sim_models::{Physics, Registry};

use crate::providers::Providers;
use crate::{DeviceChoice, cli};

/// The `sim` command, to which a crate adds models and backends of its own.
///
/// ```no_run
/// # fn with<Decay: sim::models::Physics>(rows: impl sim::core::backend::Provider + 'static) -> std::process::ExitCode {
/// sim::App::new().model::<Decay>().backend(rows).main()
/// # }
/// ```
pub struct App {
    registry: Registry,
    providers: Providers,
}

impl Default for App {
    fn default() -> Self {
        Self::new()
    }
}

impl App {
    /// The built-in models and backends.
    pub fn new() -> Self {
        Self { registry: Registry::built_in(), providers: Providers::built_in() }
    }

    /// Adds a model, in place of any other of its name.
    #[must_use]
    pub fn model<P: Physics>(mut self) -> Self {
        self.registry.add::<P>();
        self
    }

    /// Adds a backend. If it lists a GPU, `auto` prefers it to the built-in ones.
    ///
    /// Its name must be new. Otherwise [`App::main`] and [`App::open`] fail, and say so.
    #[must_use]
    pub fn backend(mut self, provider: impl Provider + 'static) -> Self {
        self.providers.add(Box::new(provider));
        self
    }

    /// Its models, for [`Job::new`](crate::Job::new) and [`Scenario::new`](crate::Scenario::new).
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Opens a backend as `--backend` and `--device` do. The CPU backends use rayon's current thread pool.
    pub fn open(&self, backend: &str, device: DeviceChoice) -> sim_core::Result<Arc<dyn Backend>> {
        self.providers.open(backend, device).map(|(backend, _)| backend)
    }

    /// Does what the process's arguments say. It takes over its signals and thread pool.
    pub fn main(&self) -> ExitCode {
        self.main_with(std::env::args_os()).into()
    }

    /// The same with other arguments, of which the first is the program's name. It returns the exit status.
    #[doc(hidden)]
    pub fn main_with(&self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
        cli::execute(&self.registry, &self.providers, arguments.into_iter().map(Into::into).collect())
    }
}

/// [`App::main`] for the models in `registry` and the built-in backends.
pub fn main(registry: &Registry) -> ExitCode {
    cli::execute(registry, &Providers::built_in(), std::env::args_os().collect()).into()
}
