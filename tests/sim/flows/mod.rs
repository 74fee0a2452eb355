//! The model `euler` with viscosity, the hybrid flux, walls, bodies, tracers and grid files.

mod bodies;
mod exact;
mod grid_files;
mod invariants;
mod orders;
mod reference;
mod refusals;
mod shipped;

use sim::{Case, Scenario};

use crate::support::{Result, assert_near, checkout, cpu};

/// The path of one of the small reference cases.
pub fn small_case(name: &str) -> String {
    checkout(&format!("tests/data/flows/cases/{name}.toml")).display().to_string()
}

/// A config run to its end by compiled kernels, which pays from some thousand steps on.
fn compiled(config: &str, settings: &[&str]) -> Result<Case> {
    let mut case = Scenario::parse(config, "case.toml", settings)?.start(cpu())?;
    case.finish()?;
    Ok(case)
}

#[track_caller]
fn assert_within(what: &str, found: f64, expected: f64, share: f64) {
    assert_near(what, found, expected, share * expected.abs());
}

/// Where an increasing function passes zero.
fn root(function: impl Fn(f64) -> f64, mut low: f64, mut high: f64) -> f64 {
    for _ in 0..100 {
        let middle = 0.5 * (low + high);
        *(if function(middle) < 0.0 { &mut low } else { &mut high }) = middle;
    }
    low
}
