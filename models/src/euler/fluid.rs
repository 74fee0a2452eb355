//! The temperature of the gas, and how it diffuses momentum, heat and tracers.

use sim_config::{Config, Place, Result};
use sim_core::{Expr, KernelBuilder, Param, along};

use super::gas::Gas;
use super::keys::TransportKeys;
use crate::Setup;
use crate::expressions::Law;

pub(super) const NEGATIVE_VISCOSITY: &str = "`euler.viscosity` is negative or not a number";

pub(super) struct Fluid {
    pub gas: Gas,
    pub gas_constant: f64,
    pub viscosity: Option<Viscosity>,
}

pub(super) struct Viscosity {
    pub law: Law,
    pub place: Place,
    /// The thermal conductivity over the viscosity.
    pub conduction: f64,
    /// The same for a tracer.
    pub diffusion: f64,
    /// The greatest diffusivity over the kinematic viscosity.
    fastest: f64,
}

impl Fluid {
    /// A viscosity that is zero throughout is none.
    pub fn new(config: &Config, setup: &Setup, gas: Gas, keys: &TransportKeys) -> Result<Self> {
        let mut fluid = Self { gas, gas_constant: keys.gas_constant.0, viscosity: None };
        let Some(formula) = &keys.viscosity else { return Ok(fluid) };
        let law = Law::new(config, setup, formula, "temperature")?;
        let at_any_temperature = law.at(Param::TIME.expr());
        match setup.parameters.value_of(at_any_temperature) {
            _ if at_any_temperature.as_constant() == Some(0.0) => return Ok(fluid),
            Some(value) if value < 0.0 => {
                return Err(formula.error(format!("`euler.viscosity` must be zero or more, but is {value:?}")));
            }
            _ => {}
        }
        let (heat, diffusion) = (gas.gamma / keys.prandtl.0, 1.0 / keys.schmidt.0);
        fluid.viscosity = Some(Viscosity {
            law,
            place: formula.place().clone(),
            conduction: heat * fluid.gas_constant / (gas.gamma - 1.0),
            diffusion,
            fastest: heat.max(4.0 / 3.0).max(if keys.tracer_names().is_empty() { 0.0 } else { diffusion }),
        });
        Ok(fluid)
    }

    pub fn temperature(&self, state: &[Expr]) -> Expr {
        self.gas.pressure(state) / (state[0] * self.gas_constant)
    }

    pub fn dynamic_viscosity(&self, state: &[Expr]) -> Expr {
        self.viscosity.as_ref().map_or(0.0.into(), |viscosity| viscosity.law.at(self.temperature(state)))
    }

    /// What diffusion adds to a wave speed in cells per time, for cells of width 1.
    ///
    /// Its greatest eigenvalue on an axis is (7/3)² times the diffusivity, and the time steps are stable up to 2.51.
    pub fn diffusive_rate(&self, state: &[Expr]) -> Expr {
        let rate = |viscosity: &Viscosity| self.dynamic_viscosity(state) * (2.5 * viscosity.fastest) / state[0];
        self.viscosity.as_ref().map_or(0.0.into(), rate)
    }

    /// Makes a negative viscosity a fault: in the current cell, and on its faces along the first `axes` axes, where a
    /// wall or an inflow has a say.
    pub fn require_valid<'a>(&self, kernel: KernelBuilder<'a>, state: &[Expr], axes: usize) -> KernelBuilder<'a> {
        let own = self.dynamic_viscosity(state);
        let beside = (0..axes).flat_map(|axis| [-1, 1].map(|cells| own + own.shifted(along(axis, cells))));
        match own.as_constant() {
            Some(_) => kernel,
            None => kernel.require(Expr::all(beside.chain([own]).map(|value| value.ge(0.0))), NEGATIVE_VISCOSITY),
        }
    }
}
