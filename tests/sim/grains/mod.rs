//! Polycrystals in the model `phasefield`.

mod alloy;
mod dense;
mod inputs;
mod output;
mod physics;
mod reference;
pub mod reproducibility;

use std::collections::BTreeMap;

use sim::Case;

use crate::support::{Result, checkout};

const INTERPRETED: &str = "--backend=reference";

/// The path of a file of reference data.
fn data(name: &str) -> String {
    checkout(&format!("tests/data/grains/{name}")).display().to_string()
}

/// Each grain's φ in every cell, from the slots' ids and fractions `[slot, cell]`.
fn by_grain(ids: &[f64], fractions: &[f64], cells: usize) -> BTreeMap<usize, Vec<f64>> {
    let mut grains = BTreeMap::new();
    for (index, (&id, &phi)) in ids.iter().zip(fractions).enumerate().filter(|(_, (id, _))| **id > 0.0) {
        grains.entry(id as usize).or_insert_with(|| vec![0.0; cells])[index % cells] += phi;
    }
    grains
}

/// The values of all the datasets whose names start alike, one after another.
fn stacked(case: &mut Case, prefix: &str) -> Result<Vec<f64>> {
    let mut values = Vec::new();
    for name in case.field_names().into_iter().filter(|name| name.starts_with(prefix)) {
        values.extend(case.field(&name)?);
    }
    Ok(values)
}

fn grains_of(case: &mut Case) -> Result<BTreeMap<usize, Vec<f64>>> {
    let cells = case.simulation().grid().whole().len();
    Ok(by_grain(&stacked(case, "slot_id_")?, &stacked(case, "slot_phi_")?, cells))
}

/// The greatest difference, or NaN if there is one.
#[track_caller]
fn distance(first: &[f64], second: &[f64]) -> f64 {
    assert_eq!(first.len(), second.len());
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// The rotation whose columns are a crystal's axes.
fn matrix([w, x, y, z]: [f64; 4]) -> [[f64; 3]; 3] {
    [
        [w * w + x * x - y * y - z * z, 2.0 * (x * y - w * z), 2.0 * (x * z + w * y)],
        [2.0 * (x * y + w * z), w * w - x * x + y * y - z * z, 2.0 * (y * z - w * x)],
        [2.0 * (x * z - w * y), 2.0 * (y * z + w * x), w * w - x * x - y * y + z * z],
    ]
}

/// The least angle in degrees by which one cube turns into another, by trying all of its 24 rotations.
fn misorientation(first: [f64; 4], second: [f64; 4]) -> f64 {
    let (a, b, mut greatest) = (matrix(first), matrix(second), -1.0_f64);
    let cosine = |i: usize, j: usize| (0..3).map(|k| a[k][i] * b[k][j]).sum::<f64>();
    for (number, axes) in [[0, 1, 2], [1, 2, 0], [2, 0, 1], [0, 2, 1], [1, 0, 2], [2, 1, 0]].into_iter().enumerate() {
        let ([x, y, z], parity) = ([0, 1, 2].map(|i| cosine(i, axes[i])), if number < 3 { 1.0 } else { -1.0 });
        for (s, t) in [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)] {
            greatest = greatest.max(s * x + t * y + parity * s * t * z);
        }
    }
    (0.5 * (greatest - 1.0)).min(1.0).acos().to_degrees()
}
