//! The model `phasefield`.

mod alloy_command;
pub mod alloy_inputs;
mod alloy_physics;
mod behaviour;
mod heat;
mod physics;
mod properties;
mod reference;

use std::path::Path;

use crate::support::skip;

/// The path of a database that pycalphad ships, which `scripts/test` installs.
fn database(name: &str) -> Option<String> {
    let folder = std::env::var_os("SIM_TEST_DATABASES");
    if folder.is_none() {
        skip(&"SIM_TEST_DATABASES does not name pycalphad's folder of databases", false);
    }
    folder.map(|folder| Path::new(&folder).join(name).display().to_string())
}

fn borrowed(changes: &[String]) -> Vec<&str> {
    changes.iter().map(String::as_str).collect()
}
