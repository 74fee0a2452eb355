//! A central flux that neither makes nor destroys kinetic energy, and the sensor that blends WENO into it.
//!
//! The split form is that of Pirozzoli, J. Comput. Phys. 229 (2010) 7180, with the flux between two points of Shima,
//! Kuya, Tamaki & Kawai, J. Comput. Phys. 427 (2021) 110060.

use sim_core::program::Inliner;
use sim_core::{Expr, Vector, when};

use super::gradients::{FaceGradients, specific_volume};
use super::line::Line;
use super::{Direction, Scheme};
use crate::euler::gas::{Gas, join, split};
use crate::euler::geometry::FaceMetrics;

sim_config::choice! {
    /// What tells where WENO is needed.
    pub enum Sensor {
        /// Jumps in density or pressure: shocks and contacts.
        Jump = "jump",
        /// The same, but only as far as the gas is compressed rather than turned.
        Ducros = "ducros",
    }
}

/// The central flux, with WENO where a sensor asks for it.
#[derive(Clone, Copy)]
pub(in crate::euler) struct Hybrid {
    pub sensor: Option<Sensor>,
    /// The roughness at which WENO begins. At twice that it has taken over.
    pub threshold: f64,
}

/// The pairs of points that lie on either side of a face, with their weights for the sixth order.
const PAIRS: [(usize, usize, f64); 6] =
    [(2, 3, 1.5), (1, 3, -0.3), (2, 4, -0.3), (0, 3, 1.0 / 30.0), (1, 4, 1.0 / 30.0), (2, 5, 1.0 / 30.0)];

/// The weighted sum of the fluxes between the pairs. Each pair carries the mean of its velocities, so momentum is summed
/// point by point.
fn central_flux(gas: Gas, line: &Line) -> Vector {
    let zero = Expr::from(0.0);
    // Half of the mass that flows between each point and its partners.
    let mut masses = [zero; 6];
    let (mut momentum, mut kinetic, mut internal, mut work) = (line[0].velocity.map(|_| zero), zero, zero, zero);
    for (i, j, weight) in PAIRS {
        let (below, above) = (&line[i], &line[j]);
        let area = (&below.area + &above.area) * 0.5;
        let speeds = [below, above].map(|point| area.dot(&point.velocity));
        let (speed, pressures) = ((speeds[0] + speeds[1]) * (weight / 8.0), below.pressure + above.pressure);
        let mass = (below.density + above.density) * speed;
        (masses[i], masses[j]) = (masses[i] + mass, masses[j] + mass);
        momentum = momentum + area * (weight / 2.0) * pressures;
        kinetic += mass * below.velocity.dot(&above.velocity);
        internal += pressures * speed;
        work += (below.pressure * speeds[1] + above.pressure * speeds[0]) * (weight / 2.0);
    }
    let momentum = line.iter().zip(masses).fold(momentum, |sum, (point, mass)| sum + &point.velocity * mass);
    let energy = kinetic + work + internal * (2.0 / (gas.gamma - 1.0));
    join((masses[0] + masses[1] + masses[2]) * 2.0, momentum, energy).into()
}

/// The size of the fourth difference of density and of pressure in the two points of the face, each with its scale.
fn roughnesses(line: &Line) -> [(Expr, Expr); 4] {
    let quantities = [line.each_ref().map(|point| point.density), line.each_ref().map(|point| point.pressure)];
    [(0, 2), (0, 3), (1, 2), (1, 3)].map(|(quantity, k)| {
        let q = quantities[quantity];
        let (even, odd) = (q[k].mul_add(6.0, q[k - 2] + q[k + 2]), q[k - 1] + q[k + 1]);
        (odd.mul_add(-4.0, even).abs(), odd.mul_add(4.0, even))
    })
}

/// How much of the velocity's gradient is compression. After Ducros et al., J. Comput. Phys. 152 (1999) 517.
fn compression_share(direction: &Direction, line: &Line, metrics: &FaceMetrics) -> Expr {
    let state = direction.state.all();
    let velocity = Vector::of(split(&state).1) * specific_volume(state[0]);
    let divergence_and_curl = |gradients: &[Vector]| {
        let curl = (0..gradients.len()).flat_map(|b| (0..b).map(move |c| gradients[b][c] - gradients[c][b]));
        [(0..gradients.len()).map(|b| gradients[b][b]).sum()].into_iter().chain(curl).collect()
    };
    let parts = FaceGradients::new(direction.axis, metrics, &velocity, &[], divergence_and_curl).values;
    let across = &metrics.index_gradients[direction.axis];
    let sound = line[2].pressure / line[2].density + line[3].pressure / line[3].density;
    let compression = parts[0].square() + across.dot(across) * sound * 1e-8;
    compression / (compression + Expr::dot(&parts[1..], &parts[1..]))
}

impl Hybrid {
    /// The flux through the current cell's lower face. Where `needs_weno` holds, it is WENO's whatever the sensor says.
    pub fn face_flux(
        &self,
        scheme: &Scheme,
        direction: &Direction,
        line: &Line,
        metrics: impl FnOnce() -> FaceMetrics,
        needs_weno: Expr,
    ) -> Vec<Expr> {
        let central = central_flux(scheme.gas, line);
        // A stage of WENO's own would be computed in all cells, also behind a guard.
        let weno = Inliner::everything(&scheme.face_flux(direction));
        let Some(sensor) = self.sensor else { return when(needs_weno, &weno, &central) };

        let roughnesses = roughnesses(line);
        let is_rough = Expr::any(roughnesses.map(|(size, scale)| size.gt(scale * self.threshold)));
        let roughness = roughnesses.map(|(size, scale)| size / scale).into_iter().reduce(Expr::max);
        let roughness = roughness.expect("there are four");
        let share = |factor: Expr| {
            needs_weno.select(1.0, (factor * roughness * (1.0 / self.threshold) - 1.0).max(0.0).min(1.0))
        };
        let blend = |share: Expr| (&central + share * (Vector::of(&weno) - &central)).to_vec();
        let blended = match sensor {
            Sensor::Jump => blend(share(1.0.into())),
            Sensor::Ducros => {
                let share = share(compression_share(direction, line, &metrics()));
                when(share.gt(0.0), &blend(share), &central)
            }
        };
        when(is_rough | needs_weno, &blended, &central)
    }
}
