//! Stops a build that is to include HDF5 at once if its tools are missing, rather than deep in cmake's log.
//!
//! The check lives in this crate because cargo first builds what most others wait for.

use std::env;
use std::process::Command;

const OLDEST_CMAKE: (u32, u32) = (3, 18);

/// What a program prints for `--version`, if it runs.
fn version_of(program: &str) -> Option<String> {
    let output = Command::new(program).arg("--version").output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into())
}

fn cmake_release() -> Option<(u32, u32)> {
    let text = version_of(&env::var("CMAKE").unwrap_or("cmake".into()))?;
    let mut numbers = text.split_whitespace().nth(2)?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CHECK_HDF5_TOOLS").is_none() {
        return;
    }
    let (major, minor) = OLDEST_CMAKE;
    if cmake_release().is_none_or(|found| found < OLDEST_CMAKE) {
        let found = cmake_release().map_or("none".into(), |(major, minor)| format!("{major}.{minor}"));
        println!("cargo::error=sim builds its own HDF5, which needs cmake {major}.{minor} or later, and found {found}");
        println!(
            "cargo::error=install it with `apt install cmake` or `pip install cmake`, then run this command again"
        );
    } else if env::var_os("CMAKE_GENERATOR").is_none() && ["make", "gmake"].into_iter().find_map(version_of).is_none() {
        println!("cargo::error=sim builds its own HDF5, which needs make; install it, then run this command again");
    }
}
