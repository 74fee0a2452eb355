//! How much memory and disk a problem takes, before its tree is known.

use sim_fmm::{Counts, Orders, laplace};

use super::input::Size;
use crate::{Error, Result, system, units};

/// A position, a radius or charge, and the sort key and row of the tree.
const BYTES_PER_POINT: f64 = 44.0;
/// A node, its hull, its counts and its costs.
const BYTES_PER_BOX: f64 = 400.0;
/// The 27 or so datasets of a box.
const FILE_BYTES_PER_BOX: f64 = 220.0;

/// For each target of the Laplace FMM: what its check takes, and the sums and copies of a gradient.
const BYTES_PER_CHECK: f64 = 24.0;
const BYTES_PER_GRADIENT: f64 = 144.0;
/// Less than this is taken without asking, which costs a small problem too much of its time.
const SMALL: f64 = 4e6;

/// Leaves are about a quarter full in 3D and nearly half in 2D. An automatic leaf size is rarely below 30.
fn boxes(size: Size, leaf_size: Option<usize>) -> f64 {
    let per_leaf_size = if size.dimensions == 2 { 2.9 } else { 3.5 };
    1.0 + size.points() as f64 * (per_leaf_size / leaf_size.unwrap_or(30) as f64).min(1.8)
}

/// The memory of the cost model.
pub(super) fn estimate(size: Size, leaf_size: Option<usize>) -> f64 {
    BYTES_PER_POINT * size.points() as f64 + BYTES_PER_BOX * boxes(size, leaf_size)
}

/// The same once the positions have been read.
pub(super) fn beside_points(size: Size, leaf_size: Option<usize>) -> f64 {
    estimate(size, leaf_size) - (size_of::<[f64; 3]>() * size.points()) as f64
}

/// The size of `run.h5` without the datasets that have a row for each particle.
pub(super) fn estimate_file(size: Size, leaf_size: Option<usize>) -> f64 {
    FILE_BYTES_PER_BOX * boxes(size, leaf_size)
}

pub(super) fn require_for_solver(counts: &Counts, orders: &Orders, gradient: bool) -> Result<()> {
    let per_target = BYTES_PER_CHECK + if gradient { BYTES_PER_GRADIENT } else { 0.0 };
    let targets = counts.tree().target_order().len() as f64;
    require(laplace::bytes_needed(counts, orders) + per_target * targets, "the Laplace FMM")
}

/// Refuses work that would only be killed for want of memory.
pub(super) fn require(bytes: f64, work: &str) -> Result<()> {
    match (bytes > SMALL).then(system::memory_for_this_process).flatten().filter(|&free| bytes > free as f64) {
        None => Ok(()),
        Some(free) => Err(Error::Usage(format!(
            "{work} needs about {} of memory, but {} is free\n  \
             help: take fewer particles, or a larger fmm.max_particles_in_box",
            units::bytes(bytes),
            units::bytes(free as f64)
        ))),
    }
}
