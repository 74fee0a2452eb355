//! The flux through a face: characteristic WENO5 with Lax-Friedrichs splitting, as in docs/euler-method.md.
//!
//! Jiang & Shu, J. Comput. Phys. 126 (1996) 202, with the frozen metrics of Nonomura et al., Comput. Fluids 107 (2015)
//! 242. It is written once for all axes: on a uniform grid the normal is a constant, and its zeros fold away.

mod gradients;
mod hybrid;
mod limiter;
mod line;
mod near_bodies;
mod points;
mod tracer;
mod viscous;
mod waves;
mod weno;

use sim_core::{Expr, Field, Vector};

use super::gas::{Gas, unit_vector};
pub(super) use hybrid::{Hybrid, Sensor};
pub(super) use limiter::Limiter;
use points::{Seen, Stencil};
pub(super) use tracer::upwind_tracer_flux;
pub(super) use viscous::Diffusion;
use waves::{Frame, Waves};
pub use weno::Weights;
pub(super) use weno::Weno;

/// The options of the flux.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scheme {
    pub gas: Gas,
    pub weno: Weno,
    /// κ, by which the speeds of the splitting are raised.
    pub lf_factor: f64,
    /// Whether each wave is measured in its natural unit, so that `epsilon` is a pure number.
    pub is_scaled: bool,
}

/// What the flux along one axis is computed from.
#[derive(Clone)]
pub(super) struct Direction {
    pub axis: usize,
    pub state: Field,
    /// The area vector of the current cell. Without one the grid is uniform, and the flux is per area.
    pub area: Option<Vec<Expr>>,
    /// The flux of each variable along each Cartesian axis, if it is given and not the gas's own.
    pub fluxes: Option<Field>,
}

impl Direction {
    fn dimensions(&self) -> usize {
        self.state.components() - 2
    }

    pub fn area_or_unit(&self) -> Vec<Expr> {
        self.area.clone().unwrap_or_else(|| unit_vector(self.axis, self.dimensions()))
    }
}

/// The weights, times 60, of the sixth-order central value between the middle two of six points.
const CENTRAL: [f64; 3] = [1.0, -8.0, 37.0];

fn central(values: [Expr; 6]) -> Expr {
    (0..3).map(|j| (values[j] + values[5 - j]) * (CENTRAL[j] / 60.0)).sum()
}

fn differences(values: [&Vector; 6]) -> [Vector; 5] {
    std::array::from_fn(|j| values[j + 1] - values[j])
}

impl Scheme {
    /// The flux through the current cell's lower face.
    pub fn face_flux(&self, direction: &Direction) -> Vec<Expr> {
        let stencil = Stencil::new(self.gas, direction);
        let points = stencil.points();
        let frame = match direction.area {
            None => Frame::along(direction.axis, direction.dimensions()),
            Some(_) => Frame::between(direction.axis, &points[2].area, &points[3].area),
        };
        let waves = Waves::between(self.gas, &points[2], &points[3], &frame);
        let seen = points.each_ref().map(|point| stencil.seen(point, &waves, &frame.normal));
        let jumps = differences(seen.each_ref().map(|point| &point.flux));
        let jumps = if direction.fluxes.is_some() { jumps.map(|jump| waves.comoving(&jump)) } else { jumps };
        let dissipation = self.dissipation(&seen, &waves, &jumps);

        match direction.area {
            None => {
                let mean = (&seen[2].flux + &seen[3].flux) * 0.5;
                waves.on_grid(&(mean + (dissipation + (&jumps[1] - &jumps[3]) * 2.0) * (1.0 / 24.0)))
            }
            // The dissipation counts from the fourth-order value, which exceeds the sixth-order one by `excess / 60`.
            Some(_) => {
                let excess = (&jumps[0] - &jumps[4]) + (&jumps[3] - &jumps[1]) * 2.0;
                let added = waves.on_grid(&(dissipation + excess * 0.4)).into_iter().enumerate();
                let own = |v: usize| central(points.each_ref().map(|point| point.own_flux[v]));
                added.map(|(v, added)| own(v) + (frame.area * (1.0 / 24.0)) * added).collect()
            }
        }
    }

    /// 24 times what upwinding adds to the fourth-order central flux per area, as a comoving vector.
    fn dissipation(&self, points: &[Seen; 6], waves: &Waves, flux_jumps: &[Vector; 5]) -> Vector {
        let flux_jumps = flux_jumps.each_ref().map(|jump| waves.amplitudes(jump));
        let state_jumps = differences(points.each_ref().map(|point| &point.state));
        let state_jumps = state_jumps.each_ref().map(|jump| waves.amplitudes(jump));

        let units = self.is_scaled.then(|| waves.units());
        let strength = |(wave, sound_sign): (usize, f64)| {
            let each = points.iter().map(|point| (point.speed + point.sound * sound_sign).abs());
            let fastest = each.reduce(Expr::max).expect("there are six points") * self.lf_factor;
            let [unit, inverse] = units.as_ref().map_or([1.0.into(); 2], |units| units[wave]);
            let split = |j: usize, alpha: Expr| alpha.mul_add(state_jumps[j][wave], flux_jumps[j][wave]) * inverse;
            let (forward, backward) =
                ([0, 1, 2, 3].map(|j| split(j, fastest)), [4, 3, 2, 1].map(|j| split(j, -fastest)));
            self.weno.correction(forward, backward) * unit
        };
        waves.combine(&waves.sound_signs().enumerate().map(strength).collect::<Vec<_>>())
    }
}
