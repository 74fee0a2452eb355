//! The model `euler`, and the operator `compute_flux_derivatives`.

mod behaviour;
mod operator;
mod problems;
mod reference;
mod units;

use ndarray::ArrayD;
use sim_store::Reader;

use crate::support::{Result, checkout, max_abs};

const WEIGHTS: [&str; 2] = ["js", "z"];

fn data(file: &str) -> Result<Reader> {
    Ok(Reader::open(checkout(&format!("tests/data/euler/{file}.h5")))?)
}

/// The greatest difference, over the greatest expected value.
fn relative_error(found: &ArrayD<f64>, expected: &ArrayD<f64>) -> f64 {
    assert_eq!(found.shape(), expected.shape());
    max_abs(&(found - expected)) / max_abs(expected)
}

fn state_names(dimensions: usize) -> Vec<&'static str> {
    [&["density"], &["momentum_x", "momentum_y", "momentum_z"][..dimensions], &["energy"]].concat()
}

/// The map of a wavy grid between two corners.
fn wavy_map(amplitude: f64, lower: &[f64], upper: &[f64]) -> String {
    let length = |axis: usize| upper[axis] - lower[axis];
    let angle = |axis: usize| format!("2*pi*({} - {:?})/{:?}", ["x", "y", "z"][axis], lower[axis], length(axis));
    let moved = |axis: usize| {
        let others: String = (0..lower.len()).filter(|&b| b != axis).map(|b| format!(" * sin({})", angle(b))).collect();
        format!("{} + {:?} * sin({} + 1){others}", ["x", "y", "z"][axis], amplitude * length(axis), angle(axis))
    };
    format!("grid.map={:?}", (0..lower.len()).map(moved).collect::<Vec<_>>())
}
