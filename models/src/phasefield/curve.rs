//! Coefficients as functions of θ, the temperature above the reference.

use sim_core::{Expr, Table};

/// A coefficient.
#[derive(Clone, Copy, Debug)]
pub(super) enum Curve {
    Linear(Linear),
    /// Linear between its nodes, and constant beyond them. The next column holds the rise to the next node.
    Tabulated {
        nodes: Nodes,
        table: Table,
        column: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Linear {
    pub at_reference: f64,
    pub slope: f64,
}

/// Evenly spaced values of θ.
#[derive(Clone, Copy, Debug)]
pub(super) struct Nodes {
    pub first: f64,
    pub spacing: f64,
    pub count: usize,
}

impl Nodes {
    /// All of them, or about `most` that are evenly spread.
    pub fn spread(self, most: usize) -> impl DoubleEndedIterator<Item = f64> {
        (0..self.count).step_by(self.count.div_ceil(most)).map(move |node| self.first + node as f64 * self.spacing)
    }

    /// The curves whose values at each node are the entries of a row. They share one table, unless they never change.
    pub fn curves(self, rows: &[Vec<f64>]) -> Vec<Curve> {
        let values: Vec<Vec<f64>> =
            (0..rows[0].len()).map(|entry| rows.iter().map(|row| row[entry]).collect()).collect();
        let rises = |values: &[f64]| values.windows(2).map(|pair| pair[1] - pair[0]).chain([0.0]).collect();
        let table = Table::new(&values.iter().flat_map(|values| [values.clone(), rises(values)]).collect::<Vec<_>>());
        let curve = |(number, values): (usize, &Vec<f64>)| match values.iter().all(|&value| value == values[0]) {
            true => Curve::constant(values[0]),
            false => Curve::Tabulated { nodes: self, table, column: 2 * number },
        };
        values.iter().enumerate().map(curve).collect()
    }
}

impl Curve {
    pub fn constant(value: f64) -> Self {
        Self::Linear(Linear { at_reference: value, slope: 0.0 })
    }

    pub fn linear(self) -> Option<Linear> {
        if let Self::Linear(line) = self { Some(line) } else { None }
    }

    pub fn at(self, theta: f64) -> f64 {
        match self {
            Self::Linear(line) => line.at_reference + line.slope * theta,
            Self::Tabulated { nodes, table, column } => {
                let place = ((theta - nodes.first) / nodes.spacing).clamp(0.0, (nodes.count - 1) as f64);
                let [value, rise] = [column, column + 1].map(|column| table.get(place as usize, column));
                value + place.fract() * rise
            }
        }
    }

    /// The value in a kernel. A table gives an f64 in any precision.
    pub fn in_kernel(self, theta: Expr) -> Expr {
        match self {
            Self::Linear(line) => theta * line.slope + line.at_reference,
            Self::Tabulated { nodes, table, column } => {
                let place = ((theta - nodes.first) * (1.0 / nodes.spacing)).max(0.0).min((nodes.count - 1) as f64);
                let [value, rise] = [column, column + 1].map(|column| table.look_up(place.floor(), column));
                (place - place.floor()).mul_add(rise, value)
            }
        }
    }

    /// The sum of some curves, each times a factor, in a kernel. Lines are added beforehand.
    pub fn sum(terms: &[(Self, f64)], theta: Expr) -> Expr {
        let lines = || terms.iter().filter_map(|&(curve, factor)| Some((curve.linear()?, factor)));
        let line = Linear {
            at_reference: lines().map(|(line, factor)| factor * line.at_reference).sum(),
            slope: lines().map(|(line, factor)| factor * line.slope).sum(),
        };
        let tabulated = terms.iter().filter(|(curve, _)| curve.linear().is_none());
        tabulated
            .fold(Self::Linear(line).in_kernel(theta), |sum, &(curve, factor)| sum + curve.in_kernel(theta) * factor)
    }
}
