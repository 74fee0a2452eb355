//! Keeps density and pressure positive by blending a face's flux with a first-order one.
//!
//! After Hu, Adams & Shu, J. Comput. Phys. 242 (2013) 169, with floors that are relative, and for any grid.

use sim_core::{Expr, Side, Vector, along, when};

use super::points::{Point, Stencil};
use super::{Direction, central};
use crate::euler::gas::{Gas, flux, length, reflected};

/// The part of its first-order value that a density or a pressure keeps at least.
const FLOOR: f64 = 0.01;

/// The limiter of one axis.
pub(in crate::euler) struct Limiter {
    /// Twice the time step, over this axis's share of the CFL number, and over the current cell's volume.
    pub reach: Expr,
}

/// The local Lax-Friedrichs flux, and then the flux of each of the face's two points through the same area.
fn first_order(points: &[Point; 6]) -> (Vector, [Vector; 2]) {
    let sides = [&points[2], &points[3]];
    let area: Vec<Expr> = match points[0].own_flux.is_empty() {
        true => points[0].area.clone(),
        false => (0..points[0].area.len()).map(|i| central(points.each_ref().map(|point| point.area[i]))).collect(),
    };
    let own = sides.map(|side| Vector::from(flux(&side.state, side.pressure, &area, side.speed_along(&area))));
    let [below, above] = sides.map(|side| side.speed_along(&area).abs() + side.sound * length(&area));
    ((&own[0] + &own[1] - below.max(above) * (Vector::of(&sides[1].state) - &sides[0].state)) * 0.5, own)
}

impl Direction {
    /// The flux that the limiter falls back on.
    pub fn first_order_flux(&self, gas: Gas) -> Vec<Expr> {
        first_order(&Stencil::new(gas, self).points()).0.to_vec()
    }
}

impl Limiter {
    /// Any flux through the current cell's lower face, as far as it is safe.
    ///
    /// `walls` tells where that face is a no-slip wall, and on which side of the grid. Its ghost may be far denser than
    /// the gas, so the first-order flux is there that to the gas's mirror image, which carries neither mass nor energy.
    pub fn limit(&self, gas: Gas, direction: &Direction, walls: &[(Expr, Side)], flux: Vec<Expr>) -> Vec<Expr> {
        let (mut points, area) = (Stencil::new(gas, direction).points(), direction.face_area());
        for &(is_wall, side) in walls {
            let ([.., below, above, _, _], is_lower) = (&mut points, side == Side::Lower);
            let (ghost, inner) = if is_lower { (below, above) } else { (above, below) };
            let image = Vector::from(reflected(&inner.state, &area));
            ghost.state = image.with(&ghost.state, |image, own| is_wall.select(image, own)).to_vec();
            ghost.lightness = is_wall.select(inner.lightness, ghost.lightness);
            ghost.sound = is_wall.select(inner.sound, ghost.sound);
        }
        self.apply(gas, direction.axis, &points, flux)
    }

    fn apply(&self, gas: Gas, axis: usize, points: &[Point; 6], high: Vec<Expr>) -> Vec<Expr> {
        let (states, (low, own)) = ([2, 3].map(|j| Vector::of(&points[j].state)), first_order(points));

        // A forward Euler step is a convex combination of these states, one for each face of the cell.
        let reaches = [-self.reach.shifted(along(axis, -1)), self.reach];
        let partial_step = |side: usize, flux: &[Expr]| &states[side] + reaches[side] * (Vector::of(flux) - &own[side]);
        let limited = |high: &[Expr], quantity: &dyn Fn(&[Expr]) -> Expr| {
            let ends = [0, 1].map(|side| [&low[..], high].map(|flux| quantity(&partial_step(side, flux))));
            let [below, above] = ends.map(|[safe, bold]| share(safe, bold));
            let blend = &low + below.min(above) * (Vector::of(high) - &low);
            when(Expr::any(ends.map(|[safe, bold]| !safe.gt(0.0) | bold.lt(safe * FLOOR))), &blend, high)
        };
        limited(&limited(&high, &|state| state[0]), &|state| gas.pressure(state))
    }
}

/// How far to go from a safe value toward a bold one.
fn share(safe: Expr, bold: Expr) -> Expr {
    safe.gt(0.0).select(bold.lt(safe * FLOOR).select(safe * (1.0 - FLOOR) / (safe - bold), 1.0), 0.0)
}
