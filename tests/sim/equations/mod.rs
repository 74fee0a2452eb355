//! `model = "equations"`, against analytic answers and published results.

mod benchmarks;
mod boundaries;
mod noise;
mod oscillations;
mod properties;
mod refusals;
mod reproducibility;
mod shapes;
mod stencils;
mod time;
mod walls;

use sim::Case;

use crate::support::Result;
use crate::support::inline::{finished, started};

/// A config on the unit line, square or cube, which each test completes through `--set`.
fn unit_box(cells: &[usize], side: &str) -> String {
    let upper = vec![1; cells.len()];
    let sides: String =
        ["x", "y", "z"][..cells.len()].iter().map(|axis| format!("boundary.{axis} = {side}\n")).collect();
    format!(
        "model = 'equations'\ngrid = {{ cells = {cells:?}, upper = {upper:?} }}\ntime = {{ dt = 1, steps = 0 }}\n{sides}"
    )
}

const PERIODIC: &str = "'periodic'";
const NO_FLUX: &str = "'no_flux'";

fn series(case: &mut Case, name: &str) -> Result<f64> {
    Ok(case.diagnostics()?[name])
}

/// Asserts that halving the spacing or the step divides the error by at least `2^(order - 0.15)`.
#[track_caller]
fn assert_order([coarse, fine]: [f64; 2], order: f64, what: &str) {
    let found = (coarse / fine).log2();
    assert!(found > order - 0.15, "{what}: the errors {coarse:e} and {fine:e} give order {found:.2}, not {order}");
}
