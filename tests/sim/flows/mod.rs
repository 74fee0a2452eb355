//! The model `euler` with viscosity, the hybrid flux, walls, bodies, tracers and grid files.

mod reference;

use crate::support::{assert_near, checkout};

/// The path of one of the small reference cases.
pub fn small_case(name: &str) -> String {
    checkout(&format!("tests/data/flows/cases/{name}.toml")).display().to_string()
}

#[track_caller]
fn assert_within(what: &str, found: f64, expected: f64, share: f64) {
    assert_near(what, found, expected, share * expected.abs());
}
