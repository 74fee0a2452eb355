//! The flux of a passive tracer.

use sim_core::Expr;

use super::line::Line;
use super::{Scheme, central};
use crate::euler::gas::length;

impl Scheme {
    /// The mean mass fraction goes with the mass flux, and WENO carries only what differs from it. So a constant
    /// fraction stays constant, whatever flux the mass has.
    pub fn tracer_flux(&self, line: &Line, tracer: usize, mass_flux: Expr) -> Expr {
        let mean = (line[2].fractions[tracer] + line[3].fractions[tracer]) * 0.5;
        let excesses = line.each_ref().map(|point| point.density * (point.fractions[tracer] - mean));
        let area = (&line[2].area + &line[3].area) * 0.5;
        let (size, normal) = (length(&area), &area * (1.0 / length(&area)));
        let speeds = line.each_ref().map(|point| normal.dot(&point.velocity));
        let fastest = speeds.map(Expr::abs).into_iter().reduce(Expr::max).expect("there are six") * self.lf_factor;

        let impedance = (line[2].density + line[3].density) * (line[2].pressure + line[3].pressure);
        let unit = if self.is_scaled { (impedance * (0.25 * self.gas.gamma)).sqrt() } else { 1.0.into() };
        let jumps: [Expr; 5] = std::array::from_fn(|j| speeds[j + 1] * excesses[j + 1] - speeds[j] * excesses[j]);
        let split = |j: usize, alpha: Expr| alpha.mul_add(excesses[j + 1] - excesses[j], jumps[j]) * (1.0 / unit);
        let (forward, backward) = ([0, 1, 2, 3].map(|j| split(j, fastest)), [4, 3, 2, 1].map(|j| split(j, -fastest)));
        // The correction counts from the fourth-order value, which exceeds the sixth-order one by a sixtieth of this.
        let surplus = (jumps[0] - jumps[4]) + (jumps[3] - jumps[1]) * 2.0;
        let dissipation = (self.weno.correction(forward, backward) * unit + surplus * 0.4) * (size * (1.0 / 24.0));
        mean * mass_flux
            + central(std::array::from_fn(|j| line[j].area.dot(&line[j].velocity) * excesses[j]))
            + dissipation
    }
}

/// The mass flux times the mass fraction of the point that it comes from.
pub(in crate::euler) fn upwind_tracer_flux(line: &Line, tracer: usize, mass_flux: Expr) -> Expr {
    mass_flux * mass_flux.gt(0.0).select(line[2].fractions[tracer], line[3].fractions[tracer])
}
