//! From a config's formulas to `Expr`s.

use sim_config::language::{Scope, Term, Uses, Vocabulary};
use sim_config::{Config, Formula, Mistakes, Result};
use sim_core::{Expr, Grid, Param, ProgramBuilder};

use crate::lowering::{Inputs, Lowering};
use crate::totals::reductions;
use crate::{Parameters, Setup, Totals};

/// Gives formulas their meaning on a grid. Values that depend on no quantity are `f64`.
#[derive(Clone)]
pub struct Expressions {
    pub(crate) scope: Scope,
    pub(crate) inputs: Inputs,
}

impl Expressions {
    /// For formulas of the position, the time, random numbers, `[define]` and `[parameters]`.
    pub fn new(config: &Config, setup: &Setup) -> Result<Self> {
        Self::with_quantities(config, setup, &[])
    }

    /// For formulas that may also use the model's quantities, each a name and its value in the current cell.
    pub fn with_quantities(config: &Config, setup: &Setup, quantities: &[(String, Expr)]) -> Result<Self> {
        let (fields, values) = quantities.iter().cloned().unzip();
        let vocabulary = Vocabulary { dimensions: setup.grid.dimensions(), fields, ..Vocabulary::default() };
        Ok(Self { scope: Scope::new(config, vocabulary)?, inputs: Inputs::new(setup, values) })
    }

    /// Makes `x`, `y` and `z` mean these, one for each axis, instead of the uniform grid's coordinates.
    pub fn with_position(mut self, position: Vec<Expr>) -> Self {
        assert_eq!(position.len(), self.grid().dimensions(), "a position needs a coordinate for each axis");
        self.inputs.position = position;
        self
    }

    /// Refuses `[parameters]`, for formulas whose values decide what the model records.
    pub(crate) fn without_parameters(mut self) -> Self {
        self.scope.refuse_parameters();
        self
    }

    /// The entries of `[parameters]`.
    pub fn parameters(&self) -> &Parameters {
        &self.inputs.parameters
    }

    /// The value in the current cell at the time of the kernel. Random numbers are drawn anew each step.
    pub fn value(&mut self, formula: &Formula) -> Result<Expr> {
        let quantities = if self.inputs.fields.is_empty() { Uses::NOTHING } else { Uses::FIELDS };
        let term = self.scope.scalar(formula, Uses::SPACE | Uses::TIME | Uses::RANDOM | quantities)?;
        Ok(self.lower(term))
    }

    /// As [`Expressions::value`], for a rate or a source, which may also use `mean`, `integral`, `min`, `max` and `probe`.
    /// These join `totals`, which the model updates before each evaluation.
    pub fn source(&mut self, formula: &Formula, program: &mut ProgramBuilder, totals: &mut Totals) -> Result<Expr> {
        let quantities = if self.inputs.fields.is_empty() { Uses::NOTHING } else { Uses::FIELDS };
        let term =
            self.scope.scalar(formula, Uses::SPACE | Uses::TIME | Uses::RANDOM | Uses::REDUCTIONS | quantities)?;
        self.refuse_stencils(formula, term, totals)?;
        totals.add(program, "source_totals", self, &[term]);
        Ok(self.lower(term))
    }

    /// Refuses a stencil on a curvilinear grid.
    pub(crate) fn refuse_stencils(&self, formula: &Formula, root: Term, totals: &Totals) -> Result<()> {
        let graph = self.scope.graph();
        let mut parts = reductions(graph, root).into_iter().map(|(.., integrand)| integrand).chain([root]);
        match totals.is_curvilinear() && parts.any(|part| graph.uses(part).any(Uses::STENCILS)) {
            true => Err(formula.error("stencils such as grad and laplace need a uniform grid")),
            false => Ok(()),
        }
    }

    /// The value at the start of the run, where `t` is 0. For a key of `[initial]` it may be read from a file.
    pub fn initial(&mut self, formula: &Formula) -> Result<Expr> {
        self.at_start(formula, Uses::SPACE | Uses::RANDOM | Uses::TIME)
    }

    /// A value that never changes, so `t` is refused.
    pub fn steady(&mut self, formula: &Formula) -> Result<Expr> {
        self.at_start(formula, Uses::SPACE | Uses::RANDOM)
    }

    fn at_start(&mut self, formula: &Formula, allowed: Uses) -> Result<Expr> {
        if let Some(&(_, array)) = self.inputs.arrays.iter().find(|(key, _)| key == formula.place().key()) {
            return Ok(array);
        }
        let term = self.scope.scalar(formula, allowed)?;
        // Draws count as those of the step before the first, so that no step repeats them.
        let start = [(Param::TIME.expr(), 0.0), (Param::STEP.expr(), -1.0)];
        Ok(self.lower(term).substitute(|node| start.iter().find(|(param, _)| *param == node).map(|&(_, at)| at.into())))
    }

    pub(crate) fn lower(&self, term: Term) -> Expr {
        self.lowering().in_cell(term)
    }

    pub(crate) fn lowering(&self) -> Lowering<'_> {
        Lowering::new(self.scope.graph(), &self.inputs)
    }

    pub(crate) fn grid(&self) -> &Grid {
        &self.inputs.grid
    }
}

/// A vector from its keys for x, y and z, each lowered by `lower`. A key that is absent gives zero, and one for an axis
/// that the grid lacks is refused.
pub fn vector_components<const N: usize>(
    keys: [&Option<Formula>; N],
    dimensions: usize,
    mut lower: impl FnMut(&Formula) -> Result<Expr>,
) -> Result<Vec<Expr>> {
    if let Some(stray) = keys.iter().skip(dimensions).copied().flatten().next() {
        return Err(stray
            .error(format!("a {dimensions}D grid has no axis for `{}`", stray.place().key()))
            .help("remove it"));
    }
    Mistakes::collect(keys.iter().take(dimensions).map(|key| key.as_ref().map_or(Ok(0.0.into()), &mut lower)))
}

/// A formula of one of the model's quantities and nothing else, such as the law of a material.
pub(crate) struct Law {
    expressions: Expressions,
    term: Term,
}

impl Law {
    /// In the formula itself, `argument` means the quantity even if `[define]` has that name too.
    pub fn new(config: &Config, setup: &Setup, formula: &Formula, argument: &str) -> Result<Self> {
        let mut expressions = Expressions::with_quantities(config, setup, &[(argument.into(), 0.0.into())])?;
        expressions.scope.prefer_quantities();
        Ok(Self { term: expressions.scope.scalar(formula, Uses::FIELDS)?, expressions })
    }

    pub fn at(&self, argument: Expr) -> Expr {
        let inputs = Inputs { fields: vec![argument], ..self.expressions.inputs.clone() };
        Lowering::new(self.expressions.scope.graph(), &inputs).in_cell(self.term)
    }
}
