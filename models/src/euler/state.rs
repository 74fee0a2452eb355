//! States that a config gives by expressions, and the check that a state is admissible.

use sim_config::{All, Formula, Place, Result};
use sim_core::{Expr, Fault, Field, KernelBuilder, Vector};

use super::gas::{Gas, admissibility, join, kinetic_energy};
use super::keys::StateKeys;
use crate::vector_components;

const PROBLEMS: [&str; 2] = ["`density` is not a positive number", "`pressure` is not a positive number"];

/// A state, and where its density and its pressure were given.
pub(super) struct GivenState {
    pub values: Vec<Expr>,
    places: [Place; 2],
}

impl GivenState {
    pub fn new(
        keys: &StateKeys,
        gas: Gas,
        dimensions: usize,
        mut lower: impl FnMut(&Formula) -> Result<Expr>,
    ) -> Result<Self> {
        let thermal = keys.pressure.as_ref().or(keys.energy.as_ref()).expect("one of the two is required");
        let (density, thermal_value, velocity, momentum) = (
            lower(&keys.density),
            lower(thermal),
            vector_components([&keys.velocity_x, &keys.velocity_y, &keys.velocity_z], dimensions, &mut lower),
            vector_components([&keys.momentum_x, &keys.momentum_y, &keys.momentum_z], dimensions, &mut lower),
        )
            .all()?;
        for (formula, value) in [(&keys.density, density), (thermal, thermal_value)] {
            if let Some(value) = value.as_constant().filter(|value| !(value.is_finite() && *value > 0.0)) {
                return Err(formula.error(format!("`{}` must be positive, but is {value:?}", formula.place().key())));
            }
        }
        let momentum = density * Vector::from(velocity) + momentum;
        let mut values = join(density, momentum, thermal_value);
        if keys.pressure.is_some() {
            values[dimensions + 1] = gas.internal_energy(thermal_value) + kinetic_energy(&values);
        }
        Ok(Self { values, places: [keys.density.place().clone(), thermal.place().clone()] })
    }

    /// The values where they are admissible, and NaN elsewhere, for ghost cells, in which no kernel can check them.
    pub fn or_nan(&self) -> Vec<Expr> {
        let is_admissible = Expr::all(admissibility(&self.values));
        self.values.iter().map(|&value| is_admissible.select(value, f64::NAN)).collect()
    }

    /// The mistake of a density (0) or a pressure (1) that is not positive in a cell.
    pub fn refusal(&self, quantity: usize, cell: &[usize]) -> sim_config::Error {
        let error = self.places[quantity].error(format!("at the start, {} in cell {cell:?}", PROBLEMS[quantity]));
        match quantity {
            0 => error,
            _ => {
                error.note("a velocity that is not finite, or whose kinetic energy swamps the pressure, does this too")
            }
        }
    }

    /// The same for the fault of a kernel from [`require_admissible`].
    pub fn refusal_for(&self, fault: &Fault) -> sim_config::Error {
        self.refusal(usize::from(fault.problem == PROBLEMS[1]), &fault.cell)
    }
}

/// Makes it a fault if the density or the pressure of a state is not positive.
pub(super) fn require_admissible<'a>(kernel: KernelBuilder<'a>, state: &[Expr]) -> KernelBuilder<'a> {
    admissibility(state)
        .into_iter()
        .zip(PROBLEMS)
        .fold(kernel, |kernel, (holds, problem)| kernel.require(holds, problem))
}

/// Makes it a fault if a cell reads a ghost that [`GivenState::or_nan`] has marked.
pub(super) fn require_valid_ghosts(kernel: KernelBuilder<'_>, state: Field, dimensions: usize) -> KernelBuilder<'_> {
    let offsets = (0..dimensions).flat_map(|axis| (-3..=3).map(move |cells| sim_core::along(axis, cells)));
    let is_valid = Expr::all(offsets.map(|offset| state.at(0, offset).is_finite()));
    kernel.require(is_valid, "the density or pressure of the inflow is not positive near the boundary")
}
