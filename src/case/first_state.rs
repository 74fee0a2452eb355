//! The copy of the state at t = 0 that some sides need. Snapshots hold it as hidden state.

use sim_models::{Dataset, Model};
use sim_store::{Layout, Restart};

use super::Case;
use super::datasets::SLAB_CELLS;
use crate::Result;

const PREFIX: &str = "first_";
/// Marks a snapshot that holds the copy. Those of a run that sim 0.1.0 began do not.
const IS_SAVED: &str = "has_first_state";

pub(super) fn datasets(model: &dyn Model) -> Vec<Dataset> {
    let named = |copy: Dataset| Dataset { name: format!("{PREFIX}{}", copy.name), ..copy };
    model.first_state().into_iter().map(named).collect()
}

pub(crate) fn first_state_names(model: &dyn Model) -> Vec<String> {
    datasets(model).into_iter().map(|dataset| dataset.name).collect()
}

/// Lets a run that began without the copy go on without, so that all its snapshots are alike.
pub(crate) fn omit_unsaved_first_state(model: &dyn Model, restart: &Restart, layout: &mut Layout) {
    let names = first_state_names(model);
    layout.state.retain(|name| restart.moment.scalars.contains_key(IS_SAVED) || !names.contains(name));
}

impl Case {
    /// Copies the present state.
    pub(super) fn keep_first_state(&mut self) -> Result<()> {
        for copy in self.model.first_state() {
            let &Dataset { field, component, .. } = self.dataset(&copy.name)?;
            for slab in self.simulation.grid().part().slabs(SLAB_CELLS) {
                let mut values = vec![0.0; slab.len()];
                self.simulation.read::<f64>(field, component, slab, &mut values)?;
                self.simulation.write(copy.field, copy.component, slab, &values)?;
            }
        }
        Ok(())
    }

    /// Loads a saved state. If it lacks the copy, the config's formulas give that, or else the saved state itself.
    pub(super) fn load_with_first_state(&mut self, restart: &Restart, layout: &Layout) -> Result<()> {
        let (copies, read) = (datasets(&*self.model), |name: &str, cells: &_| restart.read(layout, name, cells));
        self.saves_first_state = restart.moment.scalars.contains_key(IS_SAVED);
        if self.saves_first_state {
            self.write_datasets(&copies, read)?;
        } else if !copies.is_empty() {
            self.write_state(read)?;
            self.model.initialize(&mut self.simulation)?;
            self.keep_first_state()?;
        }
        self.write_state(read)
    }

    pub(super) fn first_state_mark(&self) -> Option<(String, f64)> {
        (self.saves_first_state && !self.model.first_state().is_empty()).then(|| (IS_SAVED.into(), 1.0))
    }
}
