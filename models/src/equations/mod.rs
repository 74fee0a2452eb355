//! `model = "equations"`: time derivatives typed into the config, solved by the method of lines.

mod accuracy;
mod conditions;
mod domain;
mod eigenvalues;
mod keys;
mod oscillation;
mod problem;
mod sample;
mod stability;
mod state;
mod stiffness;

use std::collections::BTreeMap;
use std::sync::Arc;

use sim_config::language::as_mask;
use sim_config::{At, Config, Entries, Formula};
use sim_core::{Action, Expr, Kernel, Program, Result, Simulation, Vector};

use crate::lowering::Inputs;
use crate::stepping::{Integrator, State, Stepper};
use crate::{Dataset, Diagnostics, Expressions, Model, Physics, Setup};
use accuracy::{Accuracy, Tolerances};
use domain::Domain;
use keys::Keys;
use problem::Problem;
use sample::Sample;
use stability::{Forecast, Stability};
use stiffness::Stiffness;

/// If stability allows fewer steps than the first number and nothing checks their error, a run takes the second.
const BLIND_STEPS: [f64; 2] = [10.0, 100.0];

pub(crate) struct Equations {
    program: Arc<Program>,
    state: State,
    fills: Vec<Action>,
    domain: Option<Domain>,
    /// Sets the first state, unless a file gives it.
    initial: Option<Kernel>,
    check: Kernel,
    integrator: Integrator,
    stage: Kernel,
    is_step_fixed: bool,
    stability: Stability,
    accuracy: Option<Accuracy>,
    /// The end of a run whose steps are bounded by nothing but stability.
    blind_end: Option<f64>,
    forecast: Forecast,
    ambiguities: Vec<String>,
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
        let mut program = setup.program();
        let problem = Problem::new(config, setup, &keys, initial, &mut program)?;
        let tolerances =
            setup.tolerance.as_ref().map(|given| Tolerances::new(given, &problem, &keys.time.method, setup.precision));
        let (tolerances, is_random) = (tolerances.transpose()?, problem.is_random());
        let Problem { names, scope, rates, is_material, conditions, inside, initial, stages } = problem;
        let (state, fills) = state::allocate(&mut program, &names, &conditions);
        let inputs = Inputs {
            conditions: Some(conditions.clone()),
            symmetry: keys.grid.symmetry.value,
            noise_precision: setup.precision,
            ..Inputs::new(setup, state.values().to_vec())
        };
        let expressions = Expressions { scope, inputs };
        let mut lowering = expressions.lowering();
        let values: Vec<Expr> =
            rates.iter().map(|&rate| conditions.is_inside().select(lowering.in_cell(rate), 0.0)).collect();
        let ambiguities = rates.iter().flat_map(|&rate| lowering.ambiguities(rate, &names)).collect();
        let domain = inside.map(|inside| {
            Domain::new(&mut program, &conditions, as_mask(lowering.in_cell(inside)), &state, &is_material)
        });

        let (method, is_step_fixed) = (keys.time.method.method(), setup.dt.is_some());
        let integrator = Integrator::new(&mut program, method, &state, &fills);
        let kernel = program.kernel(keys.time.method.name());
        let stage = integrator.record(kernel, &values, |kernel, values| state.require_finite(kernel, values, ""));
        let stability =
            Stability::new(&mut program, Stiffness::new(&expressions, &rates), (method, stages), is_step_fixed);
        let stability = stability.ok_or_else(|| {
            let error = keys.equations.error("these equations are too large for their stiffness to be estimated");
            error.help("give time.dt, and time.stages for the stabilized method")
        })?;
        let accuracy = (!is_step_fixed && !is_random)
            .then(|| Accuracy::new(&mut program, (method, &integrator), (&state, &fills), &values, tolerances));

        let sample = sample(setup, &state, domain.as_ref(), initial.as_deref());
        let forecast = stability.forecast(setup, &expressions, &rates, &sample);
        let initial = initial.map(|values| {
            let values = domain.as_ref().map_or(Vector::of(&values), |domain| domain.confined(&state, &values));
            state.require_finite(state.store(program.kernel("initial").auxiliary(), &values), &values, "initial.").add()
        });
        let accuracy = accuracy.flatten();
        Ok(Self {
            check: state.require_finite(program.kernel("check").auxiliary(), &state.values(), "").add(),
            blind_end: setup.end.filter(|&end| end > 0.0 && accuracy.is_none() && setup.max_dt.is_none()),
            diagnostics: Diagnostics::new(setup, &mut program, expressions, None, &[])?,
            program: setup.finish(config, program)?,
            accuracy,
            state,
            fills,
            domain,
            initial,
            integrator,
            stage,
            is_step_fixed,
            stability,
            forecast,
            ambiguities,
        })
    }
}

fn sample(setup: &Setup, state: &State, domain: Option<&Domain>, initial: Option<&[Expr]>) -> Sample {
    let mark = domain
        .zip(initial)
        .map(|(domain, values)| (domain.field.get(0), domain.holds_with(state, values).select(1.0, 0.0)));
    let initial = state.values().into_iter().zip(initial.into_iter().flatten().copied()).chain(mark).collect();
    Sample { grid: setup.grid.clone(), dt: setup.dt.unwrap_or(1.0), initial }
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
        let inside = self.domain.iter().flat_map(|domain| Dataset::all_of(domain.field, ["inside"], false));
        self.state.unknowns().map(dataset).chain(inside).collect()
    }

    fn diagnostic_names(&self) -> Vec<String> {
        self.diagnostics.names()
    }

    fn warnings(&self) -> Vec<String> {
        self.forecast.warning.iter().chain(&self.ambiguities).cloned().collect()
    }

    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(self.initial.map(Action::Launch).as_slice())
    }

    fn begin(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.domain.iter().try_for_each(|domain| domain.begin(simulation))?;
        simulation.run(&[Action::Launch(self.check)])?;
        simulation.run(&self.fills)
    }

    fn stable_step(&self) -> Option<f64> {
        self.forecast.stable_step
    }

    fn stability_remark(&self) -> Option<String> {
        self.forecast.remark.clone()
    }

    fn has_cfl_limit(&self) -> bool {
        true
    }

    fn cfl_step(&mut self, simulation: &mut Simulation, cfl: f64) -> Result<Option<f64>> {
        self.stability.measure(simulation, &self.fills)?;
        let (step, [few, enough]) = (self.stability.cfl_step(cfl), BLIND_STEPS);
        Ok(Some(self.blind_end.filter(|end| step > end / few).map_or(step, |end| end / enough)))
    }

    fn step(&mut self, simulation: &mut Simulation, dt: f64, _may_shorten: bool) -> Result<f64> {
        if self.is_step_fixed {
            self.stability.measure(simulation, &self.fills)?;
        }
        let stages = self.stability.stages(simulation, dt)?;
        self.integrator.step(simulation, self.stage, dt, stages).map(|()| dt)
    }

    fn stepper(&mut self) -> Option<&mut dyn Stepper> {
        Some(self)
    }

    fn remedy(&self, _fault: &sim_core::Fault) -> String {
        let shorter = if self.is_step_fixed { "take shorter steps: lower time.dt, or give time.cfl; " } else { "" };
        format!("{shorter}check that no rate takes the root or logarithm of a negative number, or divides by zero")
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        simulation.run(&self.fills)?;
        self.diagnostics.evaluate(simulation)
    }

    fn saved_numbers(&self) -> BTreeMap<String, f64> {
        self.accuracy.as_ref().map(Accuracy::saved).unwrap_or_default()
    }

    fn restore_numbers(&mut self, numbers: &BTreeMap<String, f64>) {
        self.accuracy.iter_mut().for_each(|accuracy| accuracy.restore(numbers));
    }
}

impl Stepper for Equations {
    fn undo(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.integrator.undo(simulation)
    }

    fn rate_evaluations(&self) -> u64 {
        self.integrator.evaluations() + self.accuracy.as_ref().map_or(0, |accuracy| accuracy.evaluations)
    }

    fn error(&mut self, simulation: &mut Simulation) -> Result<Option<f64>> {
        self.accuracy.as_mut().map(|accuracy| accuracy.error(simulation)).transpose()
    }

    fn meets_tolerance(&self) -> bool {
        self.accuracy.as_ref().is_some_and(Accuracy::meets_tolerance)
    }

    fn first_step(&mut self, simulation: &mut Simulation) -> Result<f64> {
        let speed = self.accuracy.as_mut().map_or(Ok(0.0), |accuracy| accuracy.speed(simulation))?;
        // A rate that is not finite is left for the step to report, with its field and cell.
        Ok(if speed.is_finite() { 1.0 / speed.max(self.stability.radius()) } else { 1.0 })
    }

    fn accept(&mut self) {
        self.accuracy.iter_mut().for_each(Accuracy::accept);
    }

    fn doubts(&self) -> Vec<String> {
        self.accuracy.as_ref().map(Accuracy::doubts).unwrap_or_default()
    }
}
