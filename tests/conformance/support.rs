//! The backends under test.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use sim::BackendChoice;
use sim_backend_cpu::{Cpu, Reference, Vectors};
use sim_core::Backend;

/// Every backend that this machine has, except `reference`; `cpu` once for each set of vector instructions.
pub fn compiled_backends() -> &'static [Arc<dyn Backend>] {
    static BACKENDS: LazyLock<Vec<Arc<dyn Backend>>> = LazyLock::new(|| {
        let cpus = Vectors::available()
            .into_iter()
            .map(|vectors| Ok(Arc::new(Cpu::with_vectors(vectors)?) as Arc<dyn Backend>));
        let opened = cpus
            .map(|cpu| (BackendChoice::Cpu, cpu))
            .chain([BackendChoice::Opencl, BackendChoice::Cuda].map(|choice| (choice, choice.open())));
        opened
            .filter_map(|(choice, backend)| {
                backend.inspect_err(|error| skip(error, choice == BackendChoice::Cuda)).ok()
            })
            .collect()
    });
    &BACKENDS
}

/// Reports a skip where the test harness does not hide it. Under CI only what needs a real GPU may be skipped.
pub fn skip(reason: &dyn std::fmt::Display, needs_gpu: bool) {
    let must_have_gpu = std::env::var("SIM_TEST_REQUIRE_GPU").is_ok_and(|value| !["", "0"].contains(&value.as_str()));
    assert!(!(needs_gpu && must_have_gpu), "SIM_TEST_REQUIRE_GPU is set, but {reason}");
    assert!(needs_gpu || !std::env::var("CI").is_ok_and(|value| value == "true"), "CI may not skip this: {reason}");
    _ = writeln!(std::io::stderr(), "skipped: {reason}");
}

pub fn all_backends() -> impl Iterator<Item = &'static dyn Backend> {
    [&Reference as &dyn Backend].into_iter().chain(compiled_backends().iter().map(|backend| &**backend))
}
