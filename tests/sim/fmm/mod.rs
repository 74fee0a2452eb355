//! The model `fmm`.

mod commands;
mod forces;
mod input;
mod reference;

use crate::support::{Result, Sandbox};

/// A config with these lines in `[particles]` and in `[fmm]`.
fn problem(particles: &str, fmm: &str) -> String {
    format!("model = 'fmm'\n[particles]\n{particles}\n[fmm]\nmax_particles_in_box = 20\norder = 12\n{fmm}\n")
}

fn dataset(sandbox: &Sandbox, out: &str, name: &str) -> Result<Vec<f64>> {
    Ok(sim_store::Reader::open(sandbox.path(out).join("run.h5"))?.values(name)?)
}
