//! How well the parabolas stand for the database when the melt is not exactly on the Scheil path.

use super::Freezing;
use super::row::driving_force;

use crate::equilibrium::Mixture;
use crate::error::Result;

/// The undercooling by curvature that is tried, and the distance between the temperatures that are, in K.
const UNDERCOOLING: f64 = 1.0;

impl Freezing {
    /// The largest error between two temperatures, in K, in the melting point of a solid that is forming. The melts
    /// that are tried are that of a curved front and that of the lever rule.
    pub fn fit_error(&self, lowest: f64, highest: f64) -> Result<f64> {
        let liquidus = self.liquidus.temperature;
        // Further down the undercooled melt is that of the path's end, for which the parabolas are exact.
        let bottom = lowest.max(self.path.last().temperature - UNDERCOOLING);
        let inner = (1..).map(|k| liquidus - f64::from(k) * UNDERCOOLING).take_while(|&t| t > bottom);
        let ends = |t: f64| (bottom..liquidus).contains(&t).then_some(t);
        let temperatures = ends(highest).into_iter().chain(inner.filter(|&t| t < highest)).chain(ends(bottom));

        let mut lever: Option<Mixture> = Some(self.path.mixtures[0].clone());
        let mut largest = 0.0_f64;
        for temperature in temperatures.filter(|&t| t <= highest) {
            // A table ends where there is no row, and says so.
            let (Ok(isotherm), Ok(row)) = (self.system.at(temperature), self.row(temperature)) else { break };
            let mut compare = |phase: usize, c: &[f64], exact: f64| {
                if let Some(force) = driving_force(&row, self.melt, phase, c) {
                    largest = largest.max(row.phases[phase].in_kelvin(force - exact));
                }
            };
            let forming = |phase: &usize| {
                let stretch = self.stretches[*phase].as_ref().filter(|stretch| stretch.forms);
                stretch.is_some_and(|stretch| (stretch.span()[0]..=stretch.span()[1]).contains(&temperature))
            };
            let c = self.path.tangent(&self.system, temperature + UNDERCOOLING)?;
            if let Some(melt) = isotherm.melt(self.melt, &c) {
                for phase in (0..row.phases.len()).filter(forming) {
                    if let Some(solid) = self.solid_state(&isotherm, phase, &melt.mu) {
                        compare(phase, &c, solid.psi - melt.state.psi);
                    }
                }
            }
            // A binary's melt is on the path by the lever rule too.
            if self.system.solutes() > 1
                && let Some(near) = lever.take()
            {
                let mixture = isotherm.equilibrate(self.nominal(), Some(&near))?;
                let Some(melt) = mixture.of_phase(self.melt).next() else { continue };
                for phase in mixture.members.iter().map(|member| member.phase).filter(forming) {
                    compare(phase, &melt.state.c, 0.0);
                }
                lever = Some(mixture);
            }
        }
        Ok(largest)
    }
}
