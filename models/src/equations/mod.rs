//! `model = "equations"`: time derivatives typed into the config, solved by the method of lines.

mod conditions;
mod integrator;
mod keys;
mod problem;
mod state;
mod stiffness;

use std::sync::Arc;

use sim_config::{At, Config, Entries, Formula};
use sim_core::{Action, Error, Expr, Kernel, Param, Program, Reduce, Reduction, Result, Simulation};

use crate::lowering::Inputs;
use crate::{Dataset, Diagnostics, Expressions, Model, Physics, Setup};
use integrator::{Integrator, MAX_STAGES};
use keys::{Keys, Method};
use problem::Problem;
use state::State;
use stiffness::Stiffness;

/// Allows for the stiffness growing during a step of the stabilised method.
const STAGE_MARGIN: f64 = 1.15;

pub(crate) struct Equations {
    program: Arc<Program>,
    state: State,
    fills: Vec<Action>,
    /// The kernel that sets the initial state, and each field's value in it.
    initial: Option<(Kernel, Vec<Expr>)>,
    method: Method,
    dt: Option<f64>,
    /// The stages of the stabilised method, if the config fixes them.
    stages: Option<u32>,
    integrator: Integrator,
    stiffness: Option<Stiffness>,
    /// Finds the stiffness of the present state, if the run needs it and it can change.
    stiffest: Option<Reduction>,
    diagnostics: Diagnostics,
}

impl Physics for Equations {
    const NAME: &'static str = "equations";
    type Keys = Keys;
    type Initial = Entries<Formula>;

    fn build(
        config: &Config,
        setup: &Setup,
        keys: Keys,
        initial: Option<At<Self::Initial>>,
    ) -> sim_config::Result<Self> {
        let Problem { names, scope, rates, conditions, initial, stages } = Problem::new(config, setup, &keys, initial)?;
        let mut program = setup.program();
        let (state, fills) = State::new(&mut program, &names, &conditions.fields);
        let inputs = Inputs {
            conditions: Some(conditions),
            noise_precision: setup.precision,
            ..Inputs::new(setup, state.values())
        };
        let expressions = Expressions { scope, inputs };
        let mut lowering = expressions.lowering();
        let values: Vec<Expr> = rates.iter().map(|&rate| lowering.in_cell(rate)).collect();
        let method = keys.time.method.value;
        let integrator = Integrator::new(&mut program, method, &state, &values);

        let stiffness = Stiffness::new(&expressions, &rates);
        let adapts = setup.dt.is_none() || method == Method::Stabilized && stages.is_none();
        if adapts && stiffness.is_none() {
            let error = keys.equations.error("these equations are too large for their stiffness to be estimated");
            return Err(error.help("give time.dt, and time.stages for the stabilized method"));
        }
        let stiffest =
            stiffness.as_ref().filter(|stiffness| adapts && stiffness.constant().is_none()).map(|stiffness| {
                program.reduction("stiffness", &stiffness.entries.iter().copied().map(Reduce::Max).collect::<Vec<_>>())
            });
        let initial = initial.map(|values| {
            let kernel = program.kernel("initial").auxiliary();
            (state.store_finite(kernel, &values, |name| format!("`initial.{name}`")).add(), values)
        });
        let diagnostics = Diagnostics::new(setup, &mut program, expressions, None, &[])?;
        let (program, dt) = (setup.finish(config, program)?, setup.dt);
        Ok(Self { program, state, fills, initial, method, dt, stages, integrator, stiffness, stiffest, diagnostics })
    }
}

impl Equations {
    /// The estimate of the largest eigenvalue in the present state.
    fn radius(&self, simulation: &mut Simulation) -> Result<f64> {
        let stiffness = self.stiffness.as_ref().expect("a run that adapts was refused without it");
        let Some(stiffest) = self.stiffest else { return Ok(stiffness.constant().expect("or it would be reduced")) };
        simulation.run(&self.fills)?;
        Ok(stiffness.radius(&simulation.reduce(stiffest)?))
    }

    fn longest_step(&self, radius: f64) -> f64 {
        let may_oscillate = self.stiffness.as_ref().is_some_and(|stiffness| stiffness.may_oscillate);
        integrator::reach(self.method, self.stages.unwrap_or(MAX_STAGES), may_oscillate) / radius
    }

    fn stages(&self, simulation: &mut Simulation, dt: f64) -> Result<u32> {
        let (Method::Stabilized, None) = (self.method, self.stages) else { return Ok(self.stages.unwrap_or(0)) };
        let radius = STAGE_MARGIN * self.radius(simulation)?;
        integrator::stages_for(radius * dt).ok_or_else(|| {
            Error::Invalid(format!(
                "at t = {}, a step of {dt} needs more than the limit of {MAX_STAGES} stages\n  \
                 help: lower time.dt to {:.1e} or less; if the stiffness has grown suddenly, the solution is blowing up",
                simulation.get(Param::TIME),
                self.longest_step(radius)
            ))
        })
    }
}

impl Model for Equations {
    fn program(&self) -> Arc<Program> {
        self.program.clone()
    }

    fn datasets(&self) -> Vec<Dataset> {
        let dataset = |(name, field, component): (&str, _, _)| Dataset {
            name: name.to_owned(),
            units: "1".into(),
            field,
            component,
            is_state: true,
        };
        self.state.unknowns().map(dataset).collect()
    }

    fn diagnostic_names(&self) -> Vec<String> {
        self.diagnostics.names()
    }

    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.initial.as_ref().map_or(Ok(()), |&(kernel, _)| simulation.run(&[Action::Launch(kernel)]))
    }

    fn begin(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&self.fills)
    }

    fn stable_step(&self) -> Option<f64> {
        let stiffness = self.stiffness.as_ref()?;
        let radius = stiffness.constant().or_else(|| {
            let (_, values) = self.initial.as_ref()?;
            let initial: Vec<_> = self.state.values().into_iter().zip(values.iter().copied()).collect();
            Some(stiffness.sampled(self.program.grid(), self.dt.unwrap_or(1.0), &initial))
        })?;
        Some(self.longest_step(radius)).filter(|step| step.is_finite())
    }

    fn has_cfl_limit(&self) -> bool {
        true
    }

    fn cfl_step(&mut self, simulation: &mut Simulation, cfl: f64) -> Result<Option<f64>> {
        match cfl * self.longest_step(self.radius(simulation)?) {
            step if step.is_finite() => Ok(Some(step)),
            _ => Err(Error::Invalid(format!(
                "at t = {}, stability sets no limit on the step, so time.cfl cannot choose one\n  help: give time.dt instead",
                simulation.get(Param::TIME)
            ))),
        }
    }

    fn step(&mut self, simulation: &mut Simulation, dt: f64, _may_shorten: bool) -> Result<f64> {
        let (time, stages) = (simulation.get(Param::TIME), self.stages(simulation, dt)?);
        simulation.run(&self.integrator.step(&self.fills, time, dt, stages))?;
        Ok(dt)
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        simulation.run(&self.fills)?;
        self.diagnostics.evaluate(simulation)
    }
}
