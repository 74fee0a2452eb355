//! A case's diagnostics, and the condition `time.until` that is sampled with them.

use std::collections::BTreeMap;

use sim_models::{Diagnostics, Model};

use super::{Case, in_a_step};
use crate::Result;

/// The diagnostics at one step.
pub(crate) struct Sample {
    pub values: Vec<f64>,
    /// Whether `time.until` holds, if the config has it.
    pub condition: Option<bool>,
}

impl Case {
    /// The present diagnostics, by name.
    pub fn diagnostics(&mut self) -> Result<BTreeMap<String, f64>> {
        let Sample { values, .. } = self.for_caller(|case| case.catch_up().and_then(|()| case.sample()))?;
        Ok(diagnostic_names(&*self.model).into_iter().zip(values).collect())
    }

    fn sample(&mut self) -> Result<Sample> {
        let mut values = self.model.diagnostics(&mut self.simulation).map_err(in_a_step)?;
        let position = self.model.diagnostic_names().iter().position(|name| name == Diagnostics::UNTIL);
        Ok(Sample { condition: position.map(|position| values.remove(position) == 1.0), values })
    }

    /// The diagnostics where they are due. The run is finished if `time.until` holds there.
    pub(crate) fn due_sample(&mut self) -> Result<Sample> {
        let sample = self.sample()?;
        if sample.condition == Some(true) {
            if !self.is_finished() {
                self.tell_doubts();
            }
            self.clock.set_condition_met(true);
        }
        Ok(sample)
    }

    /// The diagnostics at an end that a longer run would not sample, so the model must not remember them.
    pub(crate) fn closing_sample(&mut self) -> Result<Sample> {
        let numbers = self.model.saved_numbers();
        let sample = self.sample();
        self.model.restore_numbers(&numbers);
        sample
    }

    /// Stands in for a row of diagnostics that is due, but that nobody records.
    pub(crate) fn test_condition(&mut self) -> Result<()> {
        if self.recipe.setup.until.is_none() || self.is_finished() {
            return Ok(());
        }
        self.check().and_then(|()| self.due_sample()).map(drop)
    }
}

/// The series that the output has.
pub(crate) fn diagnostic_names(model: &dyn Model) -> Vec<String> {
    model.diagnostic_names().into_iter().filter(|name| name != Diagnostics::UNTIL).collect()
}
