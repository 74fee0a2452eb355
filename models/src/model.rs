//! What the driver needs of a grid model.

use std::collections::BTreeMap;
use std::sync::Arc;

use sim_core::{Fault, Field, Listing, Program, Region, Result, Simulation};

use crate::Diagnostics;
use crate::stepping::Stepper;

/// One scalar that a model can write.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// Its name in the output.
    pub name: String,
    /// Its units, or `"1"`. One whose units are `"id"` is written as 32-bit integers.
    pub units: String,
    /// The field that holds it: at any time if it is state, and else after [`Model::derive`].
    pub field: Field,
    /// Its component of that field.
    pub component: usize,
    /// Whether a restart needs it, and `initial.file` gives it.
    pub is_state: bool,
}

impl Dataset {
    /// The first components of a field, one for each name, without units.
    pub fn all_of(field: Field, names: impl IntoIterator<Item = impl Into<String>>, is_state: bool) -> Vec<Self> {
        let dataset = |(component, name): (usize, String)| Self { name, units: "1".into(), field, component, is_state };
        names.into_iter().map(Into::into).enumerate().map(dataset).collect()
    }
}

/// Physics on a grid. The driver owns the clock, and sets `Param::STEP`, `TIME` and `DT` before each call.
///
/// The first seven methods are required. The others add one feature each, alone or as a pair:
///
/// | to have | implement |
/// |---|---|
/// | fields that never change | [`set_up`](Self::set_up) |
/// | fields that are solved for | [`settle`](Self::settle), [`solver_cycles`](Self::solver_cycles) |
/// | sides that read the first state | [`first_state`](Self::first_state) |
/// | a warning of too long a step | [`stable_step`](Self::stable_step) |
/// | `time.cfl` | [`has_cfl_limit`](Self::has_cfl_limit), [`cfl_step`](Self::cfl_step) |
/// | steps that are checked and retried | [`stepper`](Self::stepper) |
/// | datasets that are not state | [`derive`](Self::derive) |
/// | expressions that a library or Python evaluates | [`config_diagnostics`](Self::config_diagnostics) |
/// | advice to the user | [`warnings`](Self::warnings), [`remedy`](Self::remedy) |
/// | a curvilinear grid | [`is_curvilinear`](Self::is_curvilinear), [`nodes`](Self::nodes) |
/// | a moving window | [`window_offset`](Self::window_offset), [`set_window_offset`](Self::set_window_offset) |
/// | numbers that outlast a step | [`saved_numbers`](Self::saved_numbers), [`restore_numbers`](Self::restore_numbers) |
///
/// A restart gives the same bits only if nothing is kept between steps but the state, the window's offset and
/// [`Model::saved_numbers`]. So ghosts that depend on time are filled at the start of a step: the next `TIME` need not
/// be `TIME + DT` exactly.
pub trait Model {
    /// The fields and kernels.
    fn program(&self) -> Arc<Program>;

    /// What it can write.
    fn datasets(&self) -> Vec<Dataset>;

    /// The names of the values of [`Model::diagnostics`].
    fn diagnostic_names(&self) -> Vec<String>;

    /// Sets the state from the config. It is not called if a file or a frame gives the state.
    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()>;

    /// Checks the state, wherever it came from, and fills its ghosts.
    fn begin(&mut self, simulation: &mut Simulation) -> Result<()>;

    /// Takes one step, and returns its length, which is below `dt` only if `may_shorten` allows a retry of
    /// its own. A model with a [`Model::stepper`] leaves that to the driver.
    ///
    /// It should only queue work: the driver takes the simulation's fault now and then, and before each frame.
    fn step(&mut self, simulation: &mut Simulation, dt: f64, may_shorten: bool) -> Result<f64>;

    /// The present values of its diagnostics.
    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>>;

    // The start.

    /// Fills the fields that never change, such as metrics. It is called first, on a fresh start and on a restart.
    fn set_up(&mut self, _simulation: &mut Simulation) -> Result<()> {
        Ok(())
    }

    /// Completes a first state that is not a restart's, after [`Model::begin`], as by solving for its steady fields.
    fn settle(&mut self, _simulation: &mut Simulation) -> Result<()> {
        Ok(())
    }

    /// Where the driver is to copy the state at t = 0, before [`Model::begin`], each part under the name of its dataset.
    /// The copies are saved for a restart, and never shown.
    fn first_state(&self) -> Vec<Dataset> {
        Vec::new()
    }

    // The length of a step.

    /// An estimate of the longest stable step that needs no fields. `sim check` prints it, and a longer `time.dt`
    /// gets a warning. A model that knows a strict bound refuses such a step itself.
    fn stable_step(&self) -> Option<f64> {
        None
    }

    /// Whether [`Model::cfl_step`] gives a limit, so that `time.cfl` may be used.
    fn has_cfl_limit(&self) -> bool {
        false
    }

    /// The longest step that the CFL number allows in the present state, if the model has such a limit.
    fn cfl_step(&mut self, _simulation: &mut Simulation, _cfl: f64) -> Result<Option<f64>> {
        Ok(None)
    }

    /// If the model can undo a step, the means by which the driver checks and retries the steps that it chooses.
    fn stepper(&mut self) -> Option<&mut dyn Stepper> {
        None
    }

    // Output and messages.

    /// Computes the datasets that are not state, into fields that are idle between steps.
    fn derive(&mut self, _simulation: &mut Simulation) -> Result<()> {
        Ok(())
    }

    /// The config's diagnostics. They know the model's quantities, and so let a caller evaluate any expression.
    fn config_diagnostics(&self) -> Option<&Diagnostics> {
        None
    }

    /// The cycles that its [solvers](crate::solver) have taken, if it has any.
    fn solver_cycles(&self) -> Option<u64> {
        None
    }

    /// What is doubtful about the config. The driver prints each once.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the user might change to avoid a fault in a step.
    fn remedy(&self, _fault: &Fault) -> String {
        "take shorter steps: lower time.dt or time.cfl".into()
    }

    // Other grids.

    /// Whether the cells are moved from the uniform grid, to the corners that [`Model::nodes`] gives.
    fn is_curvilinear(&self) -> bool {
        false
    }

    /// One list for each axis, x fastest, with the position of the lowest corner of these cells. They are this rank's,
    /// and one more layer at the grid's upper sides. It is called after [`Model::set_up`], by every rank.
    fn nodes(&mut self, _simulation: &mut Simulation, _cells: Region) -> Result<Vec<Vec<f64>>> {
        Ok(Vec::new())
    }

    /// How many cells the grid has moved along its last axis, if it has a moving window.
    fn window_offset(&self) -> Option<u64> {
        None
    }

    /// Restores [`Model::window_offset`], before [`Model::begin`].
    fn set_window_offset(&mut self, _cells: u64) {}

    // Restarts.

    /// The numbers that a restart needs beside the fields, by names that are valid for HDF5 attributes.
    fn saved_numbers(&self) -> BTreeMap<String, f64> {
        BTreeMap::new()
    }

    /// Restores [`Model::saved_numbers`], before [`Model::begin`]. The list may hold others, and one that an earlier
    /// release wrote may lack some.
    fn restore_numbers(&mut self, _numbers: &BTreeMap<String, f64>) {}

    // For the built-in models only.

    /// The datasets that frames show only if `output.fields` names them.
    #[doc(hidden)]
    fn optional_datasets(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the output holds beside its fields, in the present state. Every rank is asked, and gives all of it.
    #[doc(hidden)]
    fn listings(&mut self, _simulation: &mut Simulation) -> Result<Vec<Listing>> {
        Ok(Vec::new())
    }

    /// Reads all of the files that its own keys name, to check them. Returns the numbers that it has taken from
    /// `initial.file` beside the state, by which that file is known too.
    #[doc(hidden)]
    fn survey_inputs(&self) -> sim_config::Result<Vec<f64>> {
        Ok(Vec::new())
    }

    /// Why there is no [`Model::stable_step`], if `sim check` should say more than that it depends on the state.
    #[doc(hidden)]
    fn stability_remark(&self) -> Option<String> {
        None
    }

    /// The length of every step, if the model turns `time.cfl` into one before the run.
    #[doc(hidden)]
    fn fixed_step(&self) -> Option<f64> {
        None
    }

    /// If a step is one call of an operator that is benchmarked by its output, the numbers that it gives for each cell.
    #[doc(hidden)]
    fn operator_outputs(&self) -> Option<usize> {
        None
    }

    /// If its material comes from a CALPHAD database, what `sim alloy` reports.
    #[doc(hidden)]
    fn alloy_study(&self) -> Option<&crate::AlloyStudy> {
        None
    }
}
