//! An expression that is given while a model runs.
//!
//! It becomes a small program of its own, on copies of the fields that it reads. That fills their ghosts itself, since
//! its stencils may reach further than the model's.

use std::sync::Arc;

use sim_config::Formula;
use sim_config::language::Uses;
use sim_core::{Action, Backend, Boundary, Expr, Field, Kernel, Program, Result, Schedule, Simulation};

use crate::host::HostFunction;
use crate::{Expressions, Totals};

/// What gives any formula its meaning in a model.
pub(crate) struct Context {
    pub expressions: Expressions,
    /// That of the current cell, if the grid is curvilinear.
    pub volume: Option<Expr>,
    pub boundaries: Vec<(Field, Boundary)>,
}

/// A formula that is ready to be evaluated.
#[doc(hidden)]
pub struct Query {
    program: Arc<Program>,
    fills: Vec<Action>,
    totals: Totals,
    answer: Answer,
}

enum Answer {
    Number(HostFunction),
    Array(Kernel, Field),
}

impl Query {
    pub(crate) fn new(context: &Context, formula: &Formula, running: &Program) -> sim_config::Result<Self> {
        let (mut expressions, mut totals) = (context.expressions.clone(), Totals::new(context.volume));
        let root = expressions.scope.scalar(formula, Uses::CELL | Uses::TIME | Uses::REDUCTIONS)?;
        expressions.refuse_stencils(formula, root, &totals)?;
        let mut program = running.beside();
        totals.add(&mut program, "query", &mut expressions, &[root]);
        let value = expressions.lower(root);
        let answer = if expressions.scope.graph().uses(root).any(Uses::CELL) {
            let (field, value) = (program.field("query", ["query"]), expressions.inputs.is_inside().select(value, 0.0));
            Answer::Array(program.kernel("query").store(field, &[value]).auxiliary().add(), field)
        } else {
            Answer::Number(HostFunction::new(&[value]))
        };
        let mut filled: Vec<&(Field, Boundary)> = Vec::new();
        for entry in context.boundaries.iter().filter(|(field, _)| program.uses(*field)) {
            filled.extend(filled.iter().all(|(field, _)| *field != entry.0).then_some(entry));
        }
        let fills = filled.into_iter().map(|(field, boundary)| Action::Fill(program.fill(*field, boundary))).collect();
        let program = program.finish().map_err(|error| formula.error(error.to_string()))?;
        Ok(Self { program: Arc::new(program.without_idle_fields()), fills, totals, answer })
    }

    /// Whether it is one number for the whole grid.
    pub fn is_number(&self) -> bool {
        matches!(self.answer, Answer::Number(_))
    }

    /// That number, or the value in each cell, in the present state of a simulation that has the whole grid.
    pub fn evaluate(&self, running: &mut Simulation, backend: &dyn Backend) -> Result<Vec<f64>> {
        let mut simulation = Simulation::new(backend, self.program.clone(), &Schedule::default())?;
        running.program().params().for_each(|param| simulation.set(param, running.get(param)));
        for field in self.program.fields().take(running.program().fields().count()) {
            let cells = running.program().field_layout(field, 1).padded();
            let mut values = vec![0.0; if field.components() > 0 { cells.len() } else { 0 }];
            for component in 0..field.components() {
                running.read::<f64>(field, component, cells, &mut values)?;
                simulation.write(field, component, cells, &values)?;
            }
        }
        simulation.run(&self.fills)?;
        self.totals.update(&mut simulation)?;
        match &self.answer {
            Answer::Number(function) => Ok(function.with_params_of(&simulation)),
            &Answer::Array(kernel, field) => {
                simulation.run(&[Action::Launch(kernel)])?;
                Ok(simulation.array(field, 0)?.into_raw_vec_and_offset().0)
            }
        }
    }
}
