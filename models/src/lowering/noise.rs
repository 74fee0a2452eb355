//! Random numbers that depend only on the seed, the call, the step and the cell.

use std::f64::consts::TAU;

use sim_config::language::Distribution;
use sim_core::random::{philox, philox_in_kernel, uniform_in_kernel};
use sim_core::{Expr, Param};

use super::Inputs;

/// A draw for the current cell, or for its lower face on the axis `face`.
pub(super) fn draw(inputs: &Inputs, distribution: Distribution, stream: u32, face: Option<usize>) -> Expr {
    let site = face.map_or(0, |axis| axis as u32 + 1);
    let [key @ .., _, _] = philox([inputs.seed as u32, (inputs.seed >> 32) as u32, stream, site], [0; 2]);
    let index = |axis| if axis < inputs.grid.dimensions() { Expr::index(axis) } else { 0.0.into() };
    let words = philox_in_kernel([index(0), index(1), index(2), Param::STEP.expr()], key);
    let [first, second] = [words[0], words[1]].map(|word| uniform_in_kernel(word).cast(inputs.noise_precision));
    // Box and Muller's transform.
    let normal = || (-2.0 * first.ln()).sqrt() * (TAU * second).cos();
    match distribution {
        Distribution::Uniform => first,
        Distribution::Normal => normal(),
        Distribution::White => normal() * (1.0 / (Param::DT.expr() * inputs.grid.cell_volume()).sqrt()),
    }
}
