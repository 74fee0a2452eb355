//! States that a config gives by expressions, and the check that a state is admissible.

use sim_config::{All, Formula, Place, Result};
use sim_core::{Expr, Fault, Field, KernelBuilder, Vector, along};

use super::gas::{Gas, admissibility, join, kinetic_energy};
use super::keys::GasKeys;
use crate::{Expressions, Parameters, vector_components};

const PROBLEMS: [&str; 2] = ["`density` is not a positive number", "`pressure` is not a positive number"];

/// One of the ways in which [`Expressions`] gives a formula its value.
type Lower = fn(&mut Expressions, &Formula) -> Result<Expr>;

/// A state, and where its density and its pressure were given.
pub(super) struct GivenState {
    pub values: Vec<Expr>,
    /// Those that the values may read.
    pub parameters: Parameters,
    /// See [`Setup::thinning`](crate::Setup::thinning).
    pub thinning: usize,
    places: [Place; 2],
}

/// The value of a formula, unless it is a constant that is not positive.
pub(super) fn positive(formula: &Formula, expressions: &mut Expressions, lower: Lower) -> Result<Expr> {
    let value = lower(expressions, formula)?;
    match expressions.parameters().value_of(value).filter(|value| !(value.is_finite() && *value > 0.0)) {
        Some(value) => Err(formula.error(format!("`{}` must be positive, but is {value:?}", formula.place().key()))),
        None => Ok(value),
    }
}

impl GivenState {
    /// `keys` must have a pressure or an energy.
    pub fn new(keys: &GasKeys, gas: Gas, expressions: &mut Expressions, lower: Lower) -> Result<Self> {
        let thermal = keys.pressure.as_ref().or(keys.energy.as_ref()).expect("one of the two is required");
        let (thermal_value, mut values) =
            (positive(thermal, expressions, lower), Self::motion(keys, expressions, lower)).all()?;
        values[expressions.grid().dimensions() + 1] = match keys.pressure {
            Some(_) => gas.internal_energy(thermal_value) + kinetic_energy(&values),
            None => thermal_value,
        };
        let places = [keys.density.place().clone(), thermal.place().clone()];
        Ok(Self { values, parameters: expressions.parameters().clone(), thinning: expressions.inputs.thinning, places })
    }

    /// A state with the given density and momentum, and no energy.
    pub fn motion(keys: &GasKeys, expressions: &mut Expressions, lower: Lower) -> Result<Vec<Expr>> {
        let (dimensions, density) = (expressions.grid().dimensions(), positive(&keys.density, expressions, lower));
        let mut lower = |formula: &Formula| lower(expressions, formula);
        let (density, velocity, momentum) = (
            density,
            vector_components([&keys.velocity_x, &keys.velocity_y, &keys.velocity_z], dimensions, &mut lower),
            vector_components([&keys.momentum_x, &keys.momentum_y, &keys.momentum_z], dimensions, &mut lower),
        )
            .all()?;
        Ok(join(density, density * Vector::from(velocity) + momentum, 0.0.into()))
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

    /// The same for a fault of [`require_admissible`], unless it is another check's.
    pub fn refusal_for(&self, fault: &Fault) -> Option<sim_config::Error> {
        Some(self.refusal(PROBLEMS.iter().position(|problem| fault.problem == *problem)?, &fault.cell))
    }
}

/// Makes it a fault if the density or the pressure of a state is not positive.
pub(super) fn require_admissible<'a>(kernel: KernelBuilder<'a>, state: &[Expr]) -> KernelBuilder<'a> {
    admissibility(state)
        .into_iter()
        .zip(PROBLEMS)
        .fold(kernel, |kernel, (holds, problem)| kernel.require(holds, problem))
}

/// Makes it a fault if a cell reads a ghost that its side has marked by NaN, because one of the `suspects` is not positive.
pub(super) fn require_valid_ghosts<'a>(
    kernel: KernelBuilder<'a>,
    state: Field,
    reads_edges: bool,
    suspects: &[&str],
) -> KernelBuilder<'a> {
    let dimensions = state.components() - 2;
    let lines = (0..dimensions).flat_map(|axis| (-3..=3).map(move |cells| along(axis, cells)));
    let planes = (0..dimensions).flat_map(|a| (0..a).map(move |b| (a, b))).filter(|_| reads_edges);
    let edges = planes.flat_map(|(a, b)| {
        [[-3, -3], [-3, 3], [3, -3], [3, 3]].map(|[i, j]| [0, 1, 2].map(|axis| along(a, i)[axis] + along(b, j)[axis]))
    });
    let is_valid = Expr::all(lines.chain(edges).map(|offset| state.at(0, offset).is_finite()));
    kernel.require(is_valid, format!("{} is not positive near the boundary", suspects.join(", or ")))
}
