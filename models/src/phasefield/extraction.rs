//! `heat.extraction` as the host sees it before a run: in a box of one phase and one temperature.

use sim_config::language::{Reduction, Uses};
use sim_config::{Formula, Result};
use sim_core::expr::Op;
use sim_core::{Expr, Param, Region};

use super::alloy::Alloy;
use super::dataset_names;
use super::formulas::Formulas;
use super::temperature::Temperature;
use crate::host::HostFunction;
use crate::totals::reductions;

/// The slope by the temperature is taken over this share of it.
const SECANT: f64 = 1e-3;

pub(super) struct Extraction {
    pub formula: Formula,
    /// Its value if each phase in turn fills the box.
    by_phase: HostFunction,
    temperature: Param,
    cells: Region,
}

impl Extraction {
    pub fn new(formula: &Formula, formulas: Formulas, alloy: &Alloy, first: &Temperature) -> Result<Self> {
        let setup = formulas.setup;
        let (temperature, cells) = (setup.program().param(), setup.grid.whole());
        let in_phase = |own: usize| {
            let phi = (0..alloy.phases.len()).map(|phase| f64::from(phase == own));
            let composition = alloy.phases[own].composition.iter().map(|curve| curve.at(first.at_top()));
            let values = phi.chain(alloy.mu_far.iter().copied()).chain(composition).map(Expr::from);
            let quantities = dataset_names(alloy).concat().into_iter().zip(values).collect();
            let mut expressions = formulas.thermal(quantities, Some(temperature.expr()))?;
            let root = expressions.scope.scalar(formula, Uses::SPACE | Uses::TIME | Uses::FIELDS | Uses::REDUCTIONS)?;
            for (total, kind, of) in reductions(expressions.scope.graph(), root) {
                let extent =
                    if kind == Reduction::Integral { cells.len() as f64 * setup.grid.cell_volume() } else { 1.0 };
                let value = expressions.lower(of) * extent;
                expressions.inputs.totals.insert(total, value);
            }
            Ok(expressions.lower(root))
        };
        let by_phase = (0..alloy.phases.len()).map(in_phase).collect::<Result<Vec<_>>>()?;
        Ok(Self { formula: formula.clone(), by_phase: setup.parameters.on_host(&by_phase), temperature, cells })
    }

    /// The most that any phase loses, and the steepest rise of that with the temperature. They are taken in a cell that
    /// `sample` picks, and the rise also in the first and the last, which between them touch every side.
    pub fn at(&self, sample: u32, time: f64, temperature: f64) -> [f64; 2] {
        let scattered =
            ((f64::from(sample) * std::f64::consts::FRAC_1_SQRT_2).fract() * self.cells.len() as f64) as usize;
        let in_cell = |number: usize, temperature: f64| {
            self.by_phase.evaluate(|input| match input {
                Op::Index { axis, offset } => (self.cells.cell(number)[axis] + i64::from(offset)) as f64,
                Op::Param(Param::TIME) => time,
                Op::Param(param) if param == self.temperature => temperature,
                _ => f64::NAN,
            })
        };
        let slopes = [scattered, 0, self.cells.len() - 1].into_iter().flat_map(|number| {
            let [here, warmer] = [1.0, 1.0 + SECANT].map(|factor| in_cell(number, temperature * factor));
            here.into_iter().zip(warmer).map(move |(here, warmer)| (warmer - here) / (SECANT * temperature))
        });
        // A formula may divide by the amount of a phase that the box lacks.
        let most =
            |values: Vec<f64>| values.into_iter().filter(|value| value.is_finite()).reduce(f64::max).unwrap_or(0.0);
        [most(in_cell(scattered, temperature)), most(slopes.collect()).max(0.0)]
    }
}
