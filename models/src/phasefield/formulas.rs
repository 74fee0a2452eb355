//! What the formulas of the temperature, the heat and the diagnostics may name.

use sim_config::{Config, Result};
use sim_core::Expr;

use super::keys::AlloyKeys;
use crate::{Expressions, Setup};

#[derive(Clone, Copy)]
pub(super) struct Formulas<'a> {
    pub config: &'a Config,
    pub setup: &'a Setup,
    /// That of a real alloy.
    pub liquidus: Option<f64>,
    /// Whether kernels hold numbers that are worked out from the run's temperatures.
    are_temperatures_compiled: bool,
}

impl<'a> Formulas<'a> {
    pub fn new(config: &'a Config, setup: &'a Setup, keys: &AlloyKeys, liquidus: Option<f64>) -> Self {
        let misorientation = keys.grains.as_ref().and_then(|grains| grains.misorientation.as_ref());
        let are_temperatures_compiled = keys.alloy.is_some()
            || keys.melt_composition.is_some()
            || misorientation.is_some_and(|keys| keys.settle_steps.is_none());
        Self { config, setup, liquidus, are_temperatures_compiled }
    }

    /// For formulas of some `quantities`, the temperature and the liquidus.
    pub fn of(self, mut quantities: Vec<(String, Expr)>, temperature: Option<Expr>) -> Result<Expressions> {
        let temperature = temperature.filter(|_| !self.config.defines("temperature"));
        quantities.extend(temperature.map(|temperature| ("temperature".into(), temperature)));
        quantities.extend(self.liquidus.map(|liquidus| ("liquidus".into(), liquidus.into())));
        Expressions::with_quantities(self.config, self.setup, &quantities)
    }

    /// The same, for a formula that decides the run's temperatures.
    pub fn thermal(self, quantities: Vec<(String, Expr)>, temperature: Option<Expr>) -> Result<Expressions> {
        let expressions = self.of(quantities, temperature)?;
        Ok(if self.are_temperatures_compiled { expressions.without_parameters() } else { expressions })
    }
}
