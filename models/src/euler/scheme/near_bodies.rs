//! The flux of the first order beside a no-slip body.

use sim_core::{Expr, Vector, along};

use super::Direction;
use crate::euler::gas::{Gas, flux, join, length, split, velocity};

impl Direction {
    /// Damps sound at its own speed, and all else only at the speed of the gas, which spares a boundary layer.
    pub fn gentle_flux(&self, gas: Gas) -> Vec<Expr> {
        let area = self.face_area();
        let states = [-1, 0].map(|cells| Vector::from(self.state.all_at(along(self.axis, cells))));
        let pressures = states.each_ref().map(|state| gas.pressure(state));
        let speeds = states.each_ref().map(|state| velocity(state).dot(&area));
        let [below, above] = [0, 1].map(|j| Vector::from(flux(&states[j], pressures[j], &area, speeds[j])));
        let [wave_below, wave_above] = [0, 1].map(|j| {
            let (density, _, energy) = split(&states[j]);
            Vector::from(join(1.0.into(), velocity(&states[j]), (energy + pressures[j]) / density))
        });
        let carried = speeds[0].abs().max(speeds[1].abs()) * (&states[1] - &states[0]);
        let sound = length(&area) * (pressures[1] - pressures[0]) / gas.sound(&states[0]).max(gas.sound(&states[1]));
        ((below + above - carried - (wave_below + wave_above) * (sound * 0.5)) * 0.5).to_vec()
    }
}
