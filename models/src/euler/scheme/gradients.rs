//! Values and gradients on a face, of the fourth order.

use sim_core::{Expr, Stage, Vector, along};

use crate::euler::gas::unit_vector;
use crate::euler::geometry::FaceMetrics;

/// One over the density, as a stage of its own: gradients read it along all axes.
pub(super) fn specific_volume(density: Expr) -> Expr {
    Stage::on_cells(&[density.recip_in_range()]).get(0)
}

/// 16 times the value between the middle two of four points. Each of these formulas leaves its divisor to the caller,
/// who has another factor to join it with.
pub(super) fn interpolated([far_below, below, above, far_above]: [Expr; 4]) -> Expr {
    (below + above) * 9.0 - (far_below + far_above)
}

/// 24 times the derivative by the index there.
pub(super) fn across([far_below, below, above, far_above]: [Expr; 4]) -> Expr {
    (above - below) * 27.0 - (far_above - far_below)
}

/// 12 times the derivative by an index in the current cell.
fn centred(value: Expr, axis: usize) -> Expr {
    let difference = |cells: i32| value.shifted(along(axis, cells)) - value.shifted(along(axis, -cells));
    difference(1) * 8.0 - difference(2)
}

/// A linear function of the gradients of some quantities, on the current cell's lower face.
pub(super) struct FaceGradients {
    /// Each quantity, and then each companion, in the four points around the face.
    pub points: Vec<[Expr; 4]>,
    pub values: Vector,
}

impl FaceGradients {
    /// `companions` are other values that the caller needs in the four points.
    pub fn new(
        axis: usize,
        metrics: &FaceMetrics,
        quantities: &[Expr],
        companions: &[Expr],
        linear: impl Fn(&[Vector]) -> Vector,
    ) -> Self {
        let dimensions = metrics.index_gradients.len();
        // Slopes are listed by quantity, and within that by index.
        let of_slopes = |slopes: &[Expr]| {
            let divisor = |n: usize| if n % dimensions == axis { 24.0 } else { 12.0 * 16.0 };
            let slopes: Vec<_> = slopes.iter().enumerate().map(|(n, &slope)| slope * (1.0 / divisor(n))).collect();
            linear(&slopes.chunks(dimensions).map(|slopes| metrics.gradient(slopes)).collect::<Vec<_>>())
        };
        let count = quantities.len() * dimensions;
        let slopes = |slope: &dyn Fn(usize, usize) -> Option<Expr>| -> Vector {
            (0..count).map(|n| slope(n / dimensions, n % dimensions).unwrap_or(0.0.into())).collect()
        };
        // With constant metrics the function is a matrix of numbers. It then costs one product for each entry, and can
        // act before the interpolation, which leaves fewer values to keep.
        let by_matrix = |slopes: Vector| {
            let columns = (0..count).map(|n| of_slopes(&unit_vector(n, count)) * slopes[n]);
            columns.reduce(|sum, column| sum + column).expect("there is a quantity")
        };
        let sideways = slopes(&|q, b| (b != axis).then(|| centred(quantities[q], b)));
        let sideways = if metrics.is_uniform() { by_matrix(sideways) } else { sideways };

        let mut points = in_four_points(axis, &[quantities, companions, &sideways].concat());
        let sideways = points.split_off(quantities.len() + companions.len());
        let sideways: Vector = sideways.into_iter().map(interpolated).collect();
        let normal = slopes(&|q, b| (b == axis).then(|| across(points[q])));
        let values = if metrics.is_uniform() { by_matrix(normal) + sideways } else { of_slopes(&(normal + sideways)) };
        Self { points, values }
    }
}

/// Values of the current cell, by a stage that leaves out the constant ones.
fn in_four_points(axis: usize, values: &[Expr]) -> Vec<[Expr; 4]> {
    let varying: Vec<Expr> = values.iter().copied().filter(|value| value.as_constant().is_none()).collect();
    let stage = Stage::on_cells(&varying);
    let points = |value: &Expr| match varying.iter().position(|own| own == value) {
        Some(component) => [-2, -1, 0, 1].map(|cells| stage.at(component, along(axis, cells))),
        None => [*value; 4],
    };
    values.iter().map(points).collect()
}
