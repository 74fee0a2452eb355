//! How much of a face lies outside a body without friction.

use sim_core::{Expr, along};

/// A smaller part of a face than this counts as none.
const LEAST_PART: f64 = 1e-4;

/// The part of the current cell's lower face that lies outside the plane which fits `distance` there.
pub(super) fn open_share(distance: Expr, axis: usize, dimensions: usize) -> Expr {
    let lower = |value: Expr| value.shifted(along(axis, -1));
    // The harmonic mean of the two points' slopes is zero at an edge, where the faces are then open or closed.
    let [first, second] = [1, 2].map(|turn| match (axis + turn) % 3 {
        other if other < dimensions => {
            let slope = (distance.shifted(along(other, 1)) - distance.shifted(along(other, -1))) * 0.5;
            let product = lower(slope) * slope;
            product.gt(0.0).select((product * 2.0 / (lower(slope) + slope)).abs(), 0.0)
        }
        _ => 0.0.into(),
    });
    // The margin closes a face that lies in the wall, however its distance is rounded.
    let margin = ((distance - lower(distance)).abs() + first + second) * 1e-6 + 1e-100;
    let middle = (lower(distance) + distance) * 0.5 - margin * 2.0;
    let (narrow, wide) = (first.min(second) + margin, first.max(second) + margin);
    let depth = ((narrow + wide) * 0.5 - middle.abs()).max(0.0);
    let cut = depth.lt(narrow).select(depth.square() / (narrow * wide * 2.0), (depth - narrow * 0.5) / wide);
    let cut = cut.lt(LEAST_PART).select(0.0, cut);
    middle.is_finite().select(middle.gt(0.0).select(1.0 - cut, cut), f64::NAN)
}
