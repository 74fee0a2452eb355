//! Arrays that an output holds beside its fields.

/// Numbers that belong to things other than cells, such as a volume for each grain.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    /// Its path in the output, within a group.
    pub name: String,
    /// The name and the length of each axis, the slowest first.
    pub axes: Vec<(String, usize)>,
    pub values: Vec<f64>,
    /// If it has any, the values are whole numbers that count them from 0.
    pub labels: Vec<String>,
    /// Whether each frame has its own, so that the output gives it a time axis.
    pub changes: bool,
}

impl Listing {
    /// The attribute that holds the labels.
    pub const LABELS: &str = "labels";

    /// One that never changes.
    pub fn new(name: &str, axes: &[(&str, usize)], values: Vec<f64>) -> Self {
        let axes = axes.iter().map(|&(name, length)| (name.into(), length)).collect();
        Self { name: name.into(), axes, values, labels: Vec::new(), changes: false }
    }
}
