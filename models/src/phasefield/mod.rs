//! Solidification of an alloy: the grand-potential multi-phase-field model of docs/phasefield.md.

mod alloy;
mod build;
mod coefficients;
mod curve;
mod database;
mod dense;
mod domain;
mod doubts;
mod extraction;
mod formulas;
mod grains;
mod heat;
mod initial;
mod interfaces;
mod keys;
mod outputs;
mod scheme;
mod series;
mod shapes;
mod stability;
mod step;
mod study;
mod temperature;
mod tip;
mod validation;
mod window;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use sim_core::{Action, Error, Fault, Field, Fill, Listing, Param, Program, ProgramBuilder, Result, Simulation};

use crate::{Dataset, DefinedFields, Diagnostics, Model};
use alloy::Alloy;
pub use database::{RealAlloy, read_database};
pub use grains::orientation::orientation_color;
use grains::{Grains, Nucleation};
use heat::{Balance, SUPERHEAT};
use initial::Start;
use outputs::Outputs;
use series::Series;
use stability::Step;
pub use study::AlloyStudy;
use temperature::Temperature;
use window::Window;

/// The most phases, the melt among them.
const MAX_PHASES: usize = 32;
/// The most independent components.
const MAX_COMPONENTS: usize = 8;

/// A field of the state, the twin that a kernel writes its successor to, and the fill of its ghosts.
#[derive(Clone, Copy)]
struct Buffers {
    now: Field,
    next: Field,
    fill: Fill,
}

impl Buffers {
    fn new(program: &mut ProgramBuilder, name: &str, names: Vec<String>, boundary: &sim_core::Boundary) -> Self {
        let now = program.field(name, names);
        Self { now, next: program.twin(now), fill: program.fill(now, boundary) }
    }

    /// Makes the successor the present field, with its ghosts.
    fn advance(self) -> [Action; 2] {
        [Action::Swap(self.now, self.next), Action::Fill(self.fill)]
    }
}

/// The model `phasefield`.
pub(crate) struct PhaseField {
    alloy: Alloy,
    temperature: Temperature,
    time_step: Step,
    study: Option<AlloyStudy>,
    warnings: Vec<String>,
    program: Arc<Program>,
    grains: Option<Grains>,
    start: Option<Start>,
    /// Checks a state and fills its ghosts.
    begin: Vec<Action>,
    step_phi: Vec<Action>,
    step_mu: Vec<Action>,
    balance: Option<Balance>,
    window: Option<Window>,
    nucleation: Option<Nucleation>,
    /// The temperatures at which each phase's susceptibility is positive definite, if the host watches that.
    stable: Vec<RangeInclusive<f64>>,
    outputs: Outputs,
    defined: DefinedFields,
    series: Series,
}

fn prefixed(prefix: &str, names: &[String]) -> Vec<String> {
    names.iter().map(|name| format!("{prefix}_{name}")).collect()
}

/// The names of φ, μ and c in the output.
fn dataset_names(alloy: &Alloy) -> [Vec<String>; 3] {
    [prefixed("phi", &alloy.phase_names()), prefixed("mu", &alloy.components), prefixed("c", &alloy.components)]
}

impl PhaseField {
    fn offset(&self) -> u64 {
        self.window.as_ref().map_or(0, |window| window.offset)
    }

    /// Refuses a step that would take a part of the grid to a temperature at which a phase has no stable state.
    fn check_stability(&self, simulation: &Simulation, dt: f64) -> Result<()> {
        let time = simulation.get(Param::TIME);
        for (phase, stable) in self.alloy.phases.iter().zip(&self.stable) {
            let ends = self.temperature.at_ends(self.offset(), time + dt);
            if let Some(theta) = ends.into_iter().find(|theta| !stable.contains(theta)) {
                return Err(Error::Invalid(format!(
                    "the susceptibility of `{}` stops being positive definite at step {} (t = {time}), when the \
                     temperature drifts past {:.6}\n  \
                     help: make its `susceptibility_slope` smaller, or follow the front with `phasefield.window`",
                    phase.name,
                    simulation.get(Param::STEP),
                    theta.clamp(*stable.start(), *stable.end()) + self.temperature.reference,
                )));
            }
        }
        Ok(())
    }
}

impl Model for PhaseField {
    fn program(&self) -> Arc<Program> {
        self.program.clone()
    }

    fn datasets(&self) -> Vec<Dataset> {
        [self.outputs.datasets.clone(), self.defined.datasets()].concat()
    }

    fn optional_datasets(&self) -> Vec<String> {
        self.outputs.optional.clone()
    }

    fn listings(&mut self, simulation: &mut Simulation) -> Result<Vec<Listing>> {
        let volumes = self.series.census.as_ref().map(|census| census.listing(simulation)).transpose()?;
        Ok(self.grains.iter().flat_map(|grains| grains.listings(&self.alloy)).chain(volumes).collect())
    }

    fn survey_inputs(&self) -> sim_config::Result<Vec<f64>> {
        let listings = self.grains.iter().flat_map(|grains| grains.listings(&self.alloy));
        match &self.start {
            Some(start) => start.check(self.program.grid()).map(|()| Vec::new()),
            None => Ok(listings.flat_map(|listing| listing.values).collect()),
        }
    }

    fn diagnostic_names(&self) -> Vec<String> {
        self.series.names()
    }

    fn config_diagnostics(&self) -> Option<&Diagnostics> {
        Some(&self.series.asked)
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.balance.iter().try_for_each(|balance| balance.initialize(simulation))?;
        self.start.as_ref().map_or(Ok(()), |start| start.apply(simulation, &self.alloy))
    }

    fn begin(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.window.iter().for_each(|window| window.publish(simulation));
        self.balance.iter().for_each(|balance| balance.publish(simulation));
        simulation.run(&self.begin)
    }

    fn stable_step(&self) -> Option<f64> {
        Some(self.time_step.bound)
    }

    fn fixed_step(&self) -> Option<f64> {
        self.time_step.derived
    }

    fn step(&mut self, simulation: &mut Simulation, dt: f64, _may_shorten: bool) -> Result<f64> {
        self.check_stability(simulation, dt)?;
        match &mut self.balance {
            Some(balance) => simulation.run(&self.step_phi).and_then(|()| balance.step(simulation, &self.step_mu))?,
            // As one list, a step is never cut by the end of a batch, so batches recur.
            None => simulation.run_step(&[&self.step_phi[..], &self.step_mu].concat())?,
        }
        self.window.as_mut().map_or(Ok(()), |window| window.follow(simulation))?;
        if let Some(nucleation) = &self.nucleation {
            nucleation.follow(simulation, self.offset(), self.balance.as_mut())?;
        }
        Ok(dt)
    }

    fn remedy(&self, fault: &Fault) -> String {
        if fault.problem.starts_with(step::UNSAFE_TEMPERATURE) {
            return "check `phasefield.temperature` and `phasefield.heat`; a shorter step widens that range".into();
        }
        format!("take shorter steps than the bound of {:.4e}, and check the first state", self.time_step.bound)
    }

    fn derive(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.series.watch_concentrations(simulation)?;
        // Each step leaves the ghosts filled.
        self.defined.derive(simulation, &[])?;
        simulation.run(&[Action::Launch(self.outputs.derive)])
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        let offset = self.offset();
        self.series.evaluate(simulation, &self.alloy, &self.temperature, offset)
    }

    fn window_offset(&self) -> Option<u64> {
        Some(self.offset())
    }

    fn set_window_offset(&mut self, cells: u64) {
        self.window.iter_mut().for_each(|window| window.offset = cells);
    }

    fn saved_numbers(&self) -> BTreeMap<String, f64> {
        let mut numbers = BTreeMap::new();
        if let Some(Balance::Uniform { theta, .. }) = self.balance {
            numbers.insert(SUPERHEAT.into(), theta);
        }
        self.series.tip.iter().for_each(|tip| tip.save(&mut numbers));
        numbers
    }

    fn restore_numbers(&mut self, numbers: &BTreeMap<String, f64>) {
        if let (Some(Balance::Uniform { theta, .. }), Some(&saved)) = (&mut self.balance, numbers.get(SUPERHEAT)) {
            *theta = saved;
        }
        self.series.tip.iter_mut().for_each(|tip| tip.restore(numbers));
    }

    fn alloy_study(&self) -> Option<&AlloyStudy> {
        self.study.as_ref()
    }
}
