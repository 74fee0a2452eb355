//! Reading and comparing outputs.

use ndarray::{ArrayD, Axis};
use sim_store::Output;

/// All frames of a field, indexed `[time, z, y, x]` without the unused axes.
#[track_caller]
pub fn field(output: &Output, name: &str) -> ArrayD<f64> {
    output.file().read(name).unwrap_or_else(|error| panic!("{error}"))
}

/// A field in the last frame.
#[track_caller]
pub fn last_field(output: &Output, name: &str) -> ArrayD<f64> {
    field(output, name).index_axis_move(Axis(0), output.times().len() - 1)
}

/// Asserts that two outputs have the same bits in every frame, coordinate and diagnostic.
#[track_caller]
pub fn assert_same_output(found: &Output, expected: &Output, what: &str) {
    assert_eq!(found.steps(), expected.steps(), "{what}: the frames' steps");
    assert_eq!(datasets(found), datasets(expected), "{what}: the datasets");
    for name in datasets(expected) {
        let (found, expected) = (field(found, &name), field(expected, &name));
        assert_eq!(found.shape(), expected.shape(), "{what}: the shape of {name}");
        let difference = found.indexed_iter().zip(&expected).find(|((_, a), b)| a.to_bits() != b.to_bits());
        if let Some(((index, found), expected)) = difference {
            panic!("{what}: {name}[{index:?}] is {found:e}, not {expected:e}");
        }
    }
}

fn datasets(output: &Output) -> Vec<String> {
    let within = |group: &'static str| {
        output.file().datasets(group).unwrap_or_default().into_iter().map(move |name| format!("{group}{name}"))
    };
    ["/", "/diagnostics/", "/mesh/", "/grains/"].into_iter().flat_map(within).collect()
}
