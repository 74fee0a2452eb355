//! The reconstruction behind `advect`.

use sim_core::Expr;

/// Keeps the weights finite in f32. The differences that it is compared with are of size 1.
const SMOOTHNESS_FLOOR: f64 = 1e-12;
/// Stands in for the size of the differences where the field is flat.
const LEAST_SCALE: f64 = 1e-36;

/// The value on the face between the third and fourth of five cells, which are listed along the flow.
///
/// Fifth-order WENO with the weights of Borges, Carmona, Costa and Don, J. Comput. Phys. 227 (2008) 3191. It works on
/// differences scaled to size 1, so the result does not depend on the field's units or offset.
pub(super) fn reconstruct_weno5(cells: [Expr; 5]) -> Expr {
    let steps: [Expr; 4] = std::array::from_fn(|k| cells[k + 1] - cells[k]);
    let per_scale = 1.0 / steps.iter().fold(Expr::from(LEAST_SCALE), |largest, step| step.abs().max(largest));
    let [a, b, c, d] = steps.map(|step| step * per_scale);
    let roughness = [(b - a, 3.0 * b - a), (c - b, b + c), (d - c, 3.0 * c - d)]
        .map(|(curvature, slope)| 13.0 / 12.0 * curvature.square() + 0.25 * slope.square());
    let contrast = roughness[0] - roughness[2];
    let weights: [Expr; 3] =
        std::array::from_fn(|k| [0.1, 0.6, 0.3][k] * (1.0 + (contrast / (roughness[k] + SMOOTHNESS_FLOOR)).square()));

    let [a, b, c, d] = steps;
    let candidates = [5.0 * b - 2.0 * a, b + 2.0 * c, 4.0 * c - d];
    let per_total = (1.0 / 6.0) / weights.into_iter().sum::<Expr>();
    cells[2] + Expr::dot(&weights.map(|weight| weight * per_total), &candidates)
}
