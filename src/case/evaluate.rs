//! Expressions that a caller asks for.

use ndarray::ArrayD;
use sim_backend_cpu::Reference;
use sim_config::Formula;

use super::Case;
use crate::{Error, Result};

/// What an expression works out as.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// One number for the whole grid.
    Number(f64),
    /// A value in each cell, indexed as those of [`Case::field`].
    Array(ArrayD<f64>),
}

impl Case {
    /// Any scalar expression of what diagnostics know, in the present state: `"laplace(u)"` gives an array, and
    /// `"mean(u)"` a number.
    ///
    /// It has the bits that a definition or a diagnostic would have in the output. The fields that it reads are copied
    /// to the host and interpreted there, so nothing is compiled; on a large grid `[diagnostics]` is the faster way to
    /// get the same numbers often.
    pub fn evaluate(&mut self, expression: &str) -> Result<Value> {
        self.for_caller(|case| {
            case.catch_up()?;
            sim_core::expr::scoped(|| case.interpret(expression))
        })
    }

    fn interpret(&mut self, expression: &str) -> Result<Value> {
        let lack = || Error::Usage("this model evaluates no expressions: it lacks `Model::config_diagnostics`".into());
        let diagnostics = self.model.config_diagnostics().ok_or_else(lack)?;
        let query = diagnostics.query(&Formula::standalone(expression, "expression")?, self.simulation.program())?;
        let values = query.evaluate(&mut self.simulation, &Reference)?;
        Ok(if query.is_number() { Value::Number(values[0]) } else { Value::Array(self.shaped(values)) })
    }
}
