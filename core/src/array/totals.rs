//! The sum and the extremes of an array.

use std::sync::PoisonError;

use super::{DeviceArray, Runner};
use crate::backend::Access;
use crate::{Real, Reduce, Result};

/// The reductions in the order in which they are recorded.
enum Total {
    Sum,
    Min,
    Max,
}

impl<T: Real, const N: usize> DeviceArray<T, N> {
    /// The [sum](Reduce::Sum) of the interior, which is the same on every backend. It waits for the queued work.
    pub fn sum(&self) -> Result<f64> {
        self.total(Total::Sum)
    }

    /// The least value of the interior, or NaN if there is one.
    pub fn min(&self) -> Result<f64> {
        self.total(Total::Min)
    }

    /// The greatest value of the interior, or NaN if there is one.
    pub fn max(&self) -> Result<f64> {
        self.total(Total::Max)
    }

    fn total(&self, total: Total) -> Result<f64> {
        let mut compiled = self.totals.lock().unwrap_or_else(PoisonError::into_inner);
        let runner = compiled.take().map_or_else(|| self.compile_totals(), Ok)?;
        let runner = compiled.insert(runner);
        let definition = runner.program().reductions[total as usize][0].clone();
        let keys = runner.reduce(definition.extremes, vec![Access::Shared(&*self.storage)])?;
        definition.scales(&keys).into_iter().for_each(|(param, scale)| runner.set(param, scale));
        let digits = definition.sums.map(|sums| runner.reduce(sums, vec![Access::Shared(&*self.storage)]));
        Ok(definition.results(&keys, &digits.transpose()?.unwrap_or_default())[0])
    }

    fn compile_totals(&self) -> Result<Runner> {
        let mut program = self.program();
        let value = program.field("array", ["array"]).get(0);
        for total in [Reduce::Sum, Reduce::Min, Reduce::Max] {
            program.reduction("total", &[total(value)]);
        }
        Runner::new(&*self.backend, program.finish()?)
    }
}
