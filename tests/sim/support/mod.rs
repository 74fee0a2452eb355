//! What the tests share: the checkout's files, the backends at hand, the real binary, and reading its output.

pub mod cases;
pub mod inline;
mod library;
mod outputs;
mod process;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

pub use library::{assert_near, assert_refused, cpu, finished, max_abs, started, take_fixed_steps};
pub use outputs::{assert_same_output, field, last_field};
pub use process::{Finished, Running, Sandbox, binary, send_signal};
use sim::BackendChoice;
use sim_core::Backend;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A path in the checkout. Tests that were built on another machine find it in the folder that they start in.
pub fn checkout(path: &str) -> PathBuf {
    let built_in = Path::new(env!("CARGO_MANIFEST_DIR"));
    std::path::absolute(if built_in.exists() { built_in } else { Path::new(".") }.join(path)).expect("a working folder")
}

/// The path of a shipped scenario, such as `config("euler_sod")`.
pub fn config(name: &str) -> String {
    checkout(&format!("configs/{name}.toml")).display().to_string()
}

/// `--set` before each of the `overrides`, and then the other `options`.
pub fn setting<'a>(overrides: &[&'a str], options: &[&'a str]) -> Vec<&'a str> {
    overrides.iter().flat_map(|value| ["--set", value]).chain(options.iter().copied()).collect()
}

/// Every backend that this machine has, `reference` first. The others are reported as skipped.
pub fn backends() -> impl Iterator<Item = &'static dyn Backend> {
    static BACKENDS: LazyLock<Vec<Arc<dyn Backend>>> = LazyLock::new(|| {
        LazyLock::force(&process::OPENCL_DRIVERS);
        let open =
            |choice: BackendChoice| choice.open().inspect_err(|error| skip(error, choice == BackendChoice::Cuda)).ok();
        BackendChoice::NAMED.into_iter().filter_map(open).collect()
    });
    BACKENDS.iter().map(|backend| &**backend)
}

/// Reports a skip where the test harness does not hide it. Under CI only what needs a real GPU may be skipped.
pub fn skip(reason: &dyn std::fmt::Display, needs_gpu: bool) {
    let must_have_gpu = std::env::var("SIM_TEST_REQUIRE_GPU").is_ok_and(|value| !["", "0"].contains(&value.as_str()));
    assert!(!(needs_gpu && must_have_gpu), "SIM_TEST_REQUIRE_GPU is set, but {reason}");
    assert!(needs_gpu || !std::env::var("CI").is_ok_and(|value| value == "true"), "CI may not skip this: {reason}");
    _ = writeln!(std::io::stderr(), "skipped: {reason}");
}
