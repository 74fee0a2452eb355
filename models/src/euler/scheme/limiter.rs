//! Keeps density and pressure positive by blending a face's flux with a first-order one.
//!
//! After Hu, Adams & Shu, J. Comput. Phys. 242 (2013) 169, with floors that are relative, and for any grid.

use sim_core::{Expr, along, when};

use super::central;
use super::points::Point;
use crate::euler::gas::{Gas, flux, length};

/// The part of its first-order value that a density or a pressure keeps at least.
const FLOOR: f64 = 0.01;

/// The limiter of one axis.
pub(in crate::euler) struct Limiter {
    /// Twice the time step, over this axis's share of the CFL number, and over the current cell's volume.
    pub reach: Expr,
}

impl Limiter {
    pub(super) fn apply(&self, gas: Gas, axis: usize, points: &[Point; 6], high: Vec<Expr>) -> Vec<Expr> {
        let (sides, variables) = ([&points[2], &points[3]], 0..high.len());
        let area: Vec<Expr> = match points[0].own_flux.is_empty() {
            true => points[0].area.clone(),
            false => (0..points[0].area.len()).map(|i| central(points.each_ref().map(|point| point.area[i]))).collect(),
        };
        let own = sides.map(|side| flux(&side.state, side.pressure, &area, side.speed_along(&area)));
        let [below, above] = sides.map(|side| side.speed_along(&area).abs() + side.sound * length(&area));
        let first_order =
            |v: usize| (own[0][v] + own[1][v] - below.max(above) * (sides[1].state[v] - sides[0].state[v])) * 0.5;
        let low: Vec<Expr> = variables.clone().map(first_order).collect();

        // A forward Euler step is a convex combination of these states, one for each face of the cell.
        let reaches = [-self.reach.shifted(along(axis, -1)), self.reach];
        let partial_step = |side: usize, flux: &[Expr]| -> Vec<Expr> {
            variables.clone().map(|v| sides[side].state[v] + reaches[side] * (flux[v] - own[side][v])).collect()
        };
        let limited = |high: &[Expr], quantity: &dyn Fn(&[Expr]) -> Expr| {
            let ends = [0, 1].map(|side| [&low[..], high].map(|flux| quantity(&partial_step(side, flux))));
            let [below, above] = ends.map(|[safe, bold]| share(safe, bold));
            let blend: Vec<Expr> = variables.clone().map(|v| low[v] + below.min(above) * (high[v] - low[v])).collect();
            when(Expr::any(ends.map(|[safe, bold]| !safe.gt(0.0) | bold.lt(safe * FLOOR))), &blend, high)
        };
        limited(&limited(&high, &|state| state[0]), &|state| gas.pressure(state))
    }
}

/// How far to go from a safe value toward a bold one.
fn share(safe: Expr, bold: Expr) -> Expr {
    safe.gt(0.0).select(bold.lt(safe * FLOOR).select(safe * (1.0 - FLOOR) / (safe - bold), 1.0), 0.0)
}
