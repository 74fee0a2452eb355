//! Changing a case that has been started: its fields, and its parameters.

use std::collections::BTreeMap;

use ndarray::{ArrayViewD, Dimension};
use sim_config::Config;
use sim_core::{Field, Precision};
use sim_models::{Registration, Setup};

use super::Case;
use super::datasets::SLAB_CELLS;
use crate::ranks::Ranks;
use crate::{Error, Result, Scenario};

/// What a case was built from.
pub(super) struct Recipe {
    pub config: Config,
    pub registration: Registration,
    pub setup: Setup,
    pub has_time: bool,
}

impl Case {
    /// The entries of `[parameters]`, with their present values.
    pub fn parameters(&self) -> BTreeMap<String, f64> {
        self.recipe.setup.parameters.values().map(|(name, value)| (name.into(), value)).collect()
    }

    /// Goes back to the config's first state, with other values for some of its `[parameters]`. The rest keep theirs.
    ///
    /// It compiles nothing, and what follows has the bits of a fresh start with those values, also after a failure.
    /// Fields that have been set are lost. If the config is not valid with the values, the case stays as it was.
    ///
    /// ```
    /// let decay = r#"
    ///     model = "equations"
    ///     grid = { cells = [4], spacing = 1 }
    ///     boundary.x = "periodic"
    ///     time = { dt = 0.001, end = 1 }
    ///     parameters.k = 1
    ///     equations.u = "-k * u"
    ///     initial.u = 1
    /// "#;
    /// let mut case = sim::Scenario::parse(decay, "decay.toml", &[])?.start(&*sim::BackendChoice::Reference.open()?)?;
    /// for k in [0.5, 2.0] {
    ///     case.reset(&[("k", k)])?;
    ///     case.advance_to(0.25)?;
    ///     assert!((case.field("u")?[0] - (-k * 0.25).exp()).abs() < 1e-9);
    /// }
    /// # Ok::<(), sim::Error>(())
    /// ```
    pub fn reset(&mut self, parameters: &[(&str, f64)]) -> Result<()> {
        self.for_caller(|case| {
            // Building the model again lets every check and estimate follow the values.
            let scenario = Scenario::again(case.recipe.config.with_parameters(parameters)?, case.recipe.registration)?;
            if !scenario.program().is_like(case.simulation.program()) {
                let cause = "these values, or input files that have changed, need other kernels than the case has";
                return Err(Error::Usage(format!("{cause}\n  help: start a new case")));
            }
            let origin = scenario.origin()?;
            scenario.warn(&case.model.warnings());
            case.clear_all_but(&scenario.setup.initial_fields())?;
            case.take_over(scenario)?;
            // Should the first state be refused, whatever comes next finds that out again.
            case.is_edited = true;
            case.start(&origin, &Ranks::alone())?;
            (case.is_edited, case.fault) = (false, None);
            case.test_condition()
        })
    }

    /// Replaces one field of the state. The values are indexed as those of [`Case::field`], and must be finite.
    ///
    /// The state is checked as a whole only when it is next used, so fields that must agree, such as phase fractions, can
    /// be set one by one. Steady fields are then solved for again. At step 0 the result is that of a first state with
    /// these values.
    pub fn set_field(&mut self, name: &str, values: ArrayViewD<f64>) -> Result<()> {
        self.for_caller(|case| {
            let (dataset, part) = (case.dataset(name)?.clone(), case.simulation.grid().part());
            if !dataset.is_state {
                let state = case.datasets.iter().filter(|dataset| dataset.is_state).map(|dataset| &dataset.name);
                let state = sim_config::listed(&state.collect::<Vec<_>>(), "or");
                return Err(Error::Usage(format!(
                    "`{name}` follows from the state, and cannot be set\n  help: set {state}"
                )));
            }
            case.check_values(name, &values)?;
            let (values, mut done) = (values.as_standard_layout(), 0);
            let values = values.as_slice().expect("that layout is a slice");
            (case.is_edited, case.fault) = (true, None);
            case.clock.set_condition_met(false);
            for slab in part.slabs(SLAB_CELLS) {
                case.simulation.write(dataset.field, dataset.component, slab, &values[done..][..slab.len()])?;
                done += slab.len();
            }
            Ok(())
        })
    }

    fn check_values(&self, name: &str, values: &ArrayViewD<f64>) -> Result<()> {
        let (shape, precision) = (self.shape(), self.simulation.program().precision());
        if values.shape() != shape {
            let axes = ["z", "y", "x"][3 - shape.len()..].join(", ");
            let given = values.shape();
            return Err(Error::Usage(format!("`{name}` has the shape {shape:?}, as [{axes}], but is given {given:?}")));
        }
        let fits =
            |value: f64| if precision == Precision::F32 { (value as f32).is_finite() } else { value.is_finite() };
        if values.iter().all(|&value| fits(value)) {
            return Ok(());
        }
        let (index, value) = values.indexed_iter().find(|&(_, &value)| !fits(value)).expect("there is one");
        let (index, cell): (_, Vec<_>) = (index.slice(), index.slice().iter().rev().collect());
        Err(Error::Usage(format!(
            "`{name}` must be finite in {precision}, but is given {value:?} at the index {index:?}, which is cell {cell:?}"
        )))
    }

    /// Brings all that depends on the state up to the fields that have been set, as a restart would.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        if !self.is_edited {
            return Ok(());
        }
        if self.step() == 0 {
            self.model.restore_numbers(&self.outset.numbers);
            self.control.clone_from(&self.outset.control);
            self.keep_first_state()?;
        }
        self.control.iter_mut().for_each(|control| control.limit = None);
        self.set_time();
        self.begin("the state that was set")?;
        self.settle()?;
        self.is_edited = false;
        Ok(())
    }

    /// Makes the simulation as it was when it was allocated. A failed run may have left NaN anywhere.
    fn clear_all_but(&mut self, kept: &[Field]) -> Result<()> {
        self.simulation.take_fault()?;
        self.simulation.program().params().for_each(|param| self.simulation.set(param, 0.0));
        let (fields, mut zeros): (Vec<_>, _) = (self.simulation.program().fields().collect(), Vec::new());
        for field in fields.into_iter().filter(|field| !kept.contains(field)) {
            for slab in self.simulation.program().field_layout(field, 1).padded().slabs(SLAB_CELLS) {
                zeros.resize(slab.len(), 0.0);
                (0..field.components()).try_for_each(|part| self.simulation.write::<f64>(field, part, slab, &zeros))?;
            }
        }
        Ok(())
    }
}
