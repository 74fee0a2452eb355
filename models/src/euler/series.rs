//! The diagnostics of a run: the model's own, and then the config's.

use sim_core::expr::Type;
use sim_core::{Expr, ProgramBuilder, Reduce, Reduction, Result, Simulation};

use super::fluxes::Fluxes;
use super::gas::{kinetic_energy, vector_names};
use super::loads::Loads;
use crate::{Diagnostics, Expressions, Setup};

pub(super) struct Series {
    /// Of the totals and then the loads. `None` where the config has a diagnostic of that name, which takes its place.
    names: Vec<Option<String>>,
    totals: Reduction,
    loads: Loads,
    pub diagnostics: Diagnostics,
}

impl Series {
    /// `expressions` knows the model's quantities.
    pub fn new(
        setup: &Setup,
        program: &mut ProgramBuilder,
        fluxes: Fluxes,
        scalings: &[bool],
        expressions: Expressions,
    ) -> sim_config::Result<Self> {
        let last = ["energy", "kinetic_energy", "min_density", "min_pressure"].map(String::from);
        let always = [vec!["mass".into()], vector_names("momentum", setup.grid.dimensions()), last.into()].concat();
        let (totals, loads) = (record_totals(program, &fluxes), Loads::new(program, fluxes, scalings)?);
        let diagnostics = Diagnostics::new(setup, program, expressions, fluxes.geometry.volume(), &always)?;

        let masses = fluxes.tracers.names.iter().map(|name| format!("mass_{name}"));
        let names = always.into_iter().chain(masses).chain(loads.names());
        let names = names.map(|name| (!diagnostics.names().contains(&name)).then_some(name)).collect();
        Ok(Self { names, totals, loads, diagnostics })
    }

    pub fn names(&self) -> Vec<String> {
        self.names.iter().flatten().cloned().chain(self.diagnostics.names()).collect()
    }

    /// The ghosts must be filled.
    pub fn evaluate(&self, simulation: &mut Simulation, is_scaled: bool) -> Result<Vec<f64>> {
        let own = [simulation.reduce(self.totals)?, self.loads.evaluate(simulation, is_scaled)?].concat();
        let shown = own.into_iter().zip(&self.names).filter(|(_, name)| name.is_some()).map(|(value, _)| value);
        Ok(shown.chain(self.diagnostics.evaluate(simulation)?).collect())
    }
}

fn record_totals(program: &mut ProgramBuilder, fluxes: &Fluxes) -> Reduction {
    let (state, volume, holds_gas) = (fluxes.state.all(), fluxes.geometry.volume_in_f64(), fluxes.holds_gas());
    let integral = |value: Expr| Reduce::Sum(holds_gas.select(value.cast(Type::F64) * volume, 0.0));
    let least =
        [state[0], fluxes.fluid.gas.pressure(&state)].map(|value| Reduce::Min(holds_gas.select(value, f64::INFINITY)));
    let integrals = state.iter().copied().chain([kinetic_energy(&state)]).map(integral);
    let items: Vec<_> = integrals.chain(least).chain(fluxes.tracers.densities().into_iter().map(integral)).collect();
    program.reduction("totals", &items)
}
