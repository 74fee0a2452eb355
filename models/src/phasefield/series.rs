//! The diagnostics: the model's own, and then the config's.

use sim_core::{Expr, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation};

use super::alloy::Alloy;
use super::grains::census::{self, Census};
use super::prefixed;
use super::scheme::Scheme;
use super::temperature::Temperature;
use super::tip::{self, Tip};
use crate::{Diagnostics, Expressions, Setup};

/// A parabola lets a concentration dip a little below zero, but not this far.
const LEAST_MOLE_FRACTION: f64 = -0.01;

pub(super) struct Series {
    own_names: Vec<String>,
    /// The sum of each φ, of each concentration, and of θ if its mean is recorded.
    totals: Reduction,
    has_heat: bool,
    /// The least mole fraction of a real alloy, until that has been warned of.
    least_fraction: Option<Reduction>,
    pub tip: Option<Tip>,
    pub census: Option<Census>,
    pub asked: Diagnostics,
}

impl Series {
    pub fn new(
        setup: &Setup,
        program: &mut ProgramBuilder,
        scheme: &Scheme,
        expressions: Expressions,
        has_heat: bool,
        reference: f64,
        census: Option<Census>,
    ) -> sim_config::Result<Self> {
        let (alloy, concentration) = (scheme.alloy, scheme.concentration());
        let (is_real, has_mean) = (alloy.is_real(), alloy.is_real() || has_heat);
        let mut own_names: Vec<String> =
            census::NAMES.into_iter().filter(|_| census.is_some()).map(String::from).collect();
        own_names
            .extend(["front_height", "front_undercooling"].into_iter().filter(|_| alloy.has_melt).map(String::from));
        own_names.extend([prefixed("fraction", &alloy.phase_names()), prefixed("solute", &alloy.components)].concat());
        own_names.extend(has_mean.then(|| "mean_temperature".into()));
        own_names.extend(tip::NAMES.into_iter().filter(|_| is_real).map(String::from));

        let summed =
            scheme.phi.iter().copied().chain(concentration.clone()).chain(has_mean.then_some(scheme.theta.now));
        let solvent = 1.0 - concentration.iter().copied().sum::<Expr>();
        let least = Reduce::Min(concentration.into_iter().fold(solvent, Expr::min));
        let seed = census.as_ref().map_or(0.0.into(), |census| census.seed);
        Ok(Self {
            totals: program.reduction("totals", &summed.map(Reduce::Sum).collect::<Vec<_>>()),
            has_heat,
            least_fraction: is_real.then(|| program.reduction("least_fraction", &[least])),
            tip: is_real.then(|| Tip::new(program, scheme, setup, reference, seed)),
            asked: Diagnostics::new(setup, program, expressions, None, &own_names)?,
            census,
            own_names,
        })
    }

    pub fn names(&self) -> Vec<String> {
        [self.own_names.clone(), self.asked.names()].concat()
    }

    /// The present values, when the window has moved by `offset` layers.
    pub fn evaluate(
        &mut self,
        simulation: &mut Simulation,
        alloy: &Alloy,
        temperature: &Temperature,
        offset: u64,
    ) -> Result<Vec<f64>> {
        self.watch_concentrations(simulation)?;
        let (grid, totals) = (simulation.grid().clone(), simulation.reduce(self.totals)?);
        let (amounts, rest) = totals.split_at(alloy.phases.len());
        let (solutes, theta) = rest.split_at(alloy.components.len());
        let mean = |total: &f64| total / grid.whole().len() as f64;
        let (fractions, theta): (Vec<f64>, _) = (amounts.iter().map(mean).collect(), theta.first().map(mean));
        let (axis, melt) = (grid.dimensions() - 1, fractions.get(alloy.melt()).copied().unwrap_or(0.0));
        let layers = (1.0 - melt) * grid.cells()[axis] as f64 + offset as f64;
        let height = grid.lower()[axis] + layers * grid.spacing()[axis];
        let time = simulation.get(Param::TIME);
        let imposed = || temperature.at_height(height, time);

        let mut values =
            self.census.as_mut().map_or(Ok(Vec::new()), |census| census.evaluate(simulation).map(Vec::from))?;
        if alloy.has_melt {
            values.extend([height, -theta.filter(|_| self.has_heat).unwrap_or_else(imposed)]);
        }
        values.extend(fractions.into_iter().chain(solutes.iter().map(|sum| sum * grid.cell_volume())));
        values.extend(theta.map(|theta| theta + temperature.reference));
        if let Some((tip, theta)) = self.tip.as_mut().zip(theta) {
            values.extend(tip.measure(simulation, offset, melt < 0.5, theta)?);
        }
        Ok([values, self.asked.evaluate(simulation)?].concat())
    }

    /// Warns once if a real alloy has a mole fraction that is clearly negative.
    pub fn watch_concentrations(&mut self, simulation: &mut Simulation) -> Result<()> {
        let Some(reduction) = self.least_fraction else { return Ok(()) };
        let least = simulation.reduce(reduction)?[0];
        if least < LEAST_MOLE_FRACTION {
            self.least_fraction = None;
            tracing::warn!(
                "a mole fraction is {least:.3} at t = {:.3e} s, so the fields are wrong there\n  \
                 help: the free energies hold only near the Scheil path; start nearer to it, or lower phasefield.epsilon",
                simulation.get(Param::TIME)
            );
        }
        Ok(())
    }
}
