//! `model = "equations"`: time derivatives and steady equations typed into the config, solved by the method of lines.

mod accuracy;
mod conditions;
mod domain;
mod eigenvalues;
mod evolution;
mod keys;
mod oscillation;
mod problem;
mod sample;
mod stability;
mod state;
mod steady;
mod stiffness;

use std::collections::BTreeMap;
use std::sync::Arc;

use sim_config::language::as_mask;
use sim_config::{All, At, Config, Entries, Formula};
use sim_core::{Action, Expr, Kernel, Param, Program, Result, Simulation, Vector};

use crate::lowering::Inputs;
use crate::stepping::{State, Stepper};
use crate::{Dataset, DefinedFields, Diagnostics, Expressions, Model, Physics, Setup};
use accuracy::Accuracy;
use domain::Domain;
use evolution::Evolution;
use keys::Keys;
use problem::Problem;
use sample::Sample;
use steady::Steady;

pub(crate) struct Equations {
    program: Arc<Program>,
    datasets: Vec<Dataset>,
    fills: Vec<Action>,
    domain: Option<Domain>,
    /// Sets the first state, unless a file gives it.
    initial: Option<Kernel>,
    check: Kernel,
    /// `None` without rates, or without `[time]`.
    evolution: Option<Evolution>,
    has_time: bool,
    steady: Steady,
    ambiguities: Vec<String>,
    diagnostics: Diagnostics,
    defined: DefinedFields,
}

impl Physics for Equations {
    const NAME: &'static str = "equations";
    type Keys = Keys;
    type Initial = Entries<Formula>;

    fn needs_time(keys: &Keys) -> bool {
        keys.steady.is_none()
    }

    fn build(
        config: &Config,
        setup: &Setup,
        keys: Keys,
        initial: Option<At<Self::Initial>>,
    ) -> sim_config::Result<Self> {
        let mut program = setup.program();
        let problem = Problem::new(config, setup, &keys, initial, &mut program)?;
        steady::check(config, setup, &keys, &problem)?;
        let Problem { names, rates, conditions, initial, .. } = &problem;
        let (mut fields, mut fills) = state::allocate(&mut program, &names[..rates.len()], conditions);
        let evolving = State::gathered(&program, &fields, &names[..rates.len()]);
        let groups = steady::allocate(&mut program, &problem)?;
        fields.extend(groups.iter().map(|group| group.field));
        fills.extend(groups.iter().map(|group| group.fill));
        let state = State::gathered(&program, &fields, names);
        let inputs = Inputs {
            conditions: Some(conditions.clone()),
            symmetry: keys.grid.symmetry.value,
            noise_precision: setup.precision,
            ..Inputs::new(setup, state.values().to_vec())
        };
        let expressions = Expressions { scope: problem.scope.clone(), inputs };
        let mut lowering = expressions.lowering();
        let balances = rates.iter().copied().chain(steady::lone_equations(&groups).map(|equation| equation.term));
        let ambiguities = balances.flat_map(|balance| lowering.ambiguities(balance, names)).collect();
        let domain = problem.inside.map(|inside| {
            Domain::new(&mut program, conditions, as_mask(lowering.in_cell(inside)), &state, &problem.is_material)
        });

        let sample = sample(setup, &expressions.inputs, &state, domain.as_ref(), initial.as_deref());
        let evolution = keys.time.as_ref().filter(|_| !rates.is_empty()).map(|time| {
            Evolution::new(
                (setup, &keys, time),
                &mut program,
                &problem,
                expressions.clone(),
                (&evolving, &fills),
                &sample,
            )
        });
        let may_undo = evolution.is_some() && setup.dt.is_none();
        let steady = Steady::new(&mut program, &keys, &problem, &expressions, &groups, may_undo);
        let (evolution, steady) = (evolution.transpose(), steady).all()?;

        let initial = initial.as_ref().map(|values| {
            let values = domain.as_ref().map_or(Vector::of(values), |domain| domain.confined(&state, values));
            state.require_finite(state.store(program.kernel("initial").auxiliary(), &values), &values, "initial.").add()
        });
        let datasets = datasets(&state, domain.as_ref());
        Ok(Self {
            check: state.require_finite(program.kernel("check").auxiliary(), &state.values(), "").add(),
            defined: DefinedFields::new(setup, &mut program, &expressions, None, &datasets)?,
            diagnostics: Diagnostics::new(setup, &mut program, expressions, None, &[])?,
            program: setup.finish(config, program)?,
            has_time: keys.time.is_some(),
            datasets,
            fills,
            domain,
            initial,
            evolution,
            steady,
            ambiguities,
        })
    }
}

fn sample(setup: &Setup, inputs: &Inputs, state: &State, domain: Option<&Domain>, initial: Option<&[Expr]>) -> Sample {
    let mark = domain
        .zip(initial)
        .map(|(domain, values)| (domain.field.get(0), domain.holds_with(state, values).select(1.0, 0.0)));
    let initial = state.values().into_iter().zip(initial.into_iter().flatten().copied()).chain(mark).collect();
    Sample::new(inputs, setup.dt.unwrap_or(1.0), initial)
}

fn datasets(state: &State, domain: Option<&Domain>) -> Vec<Dataset> {
    let dataset = |(name, field, component): (&str, _, _)| Dataset {
        name: name.to_owned(),
        units: "1".into(),
        field,
        component,
        is_state: true,
    };
    let inside = domain.iter().flat_map(|domain| Dataset::all_of(domain.field, ["inside"], false));
    state.unknowns().map(dataset).chain(inside).collect()
}

impl Equations {
    fn accuracy(&self) -> Option<&Accuracy> {
        self.evolution.as_ref()?.accuracy.as_ref()
    }

    fn accuracy_mut(&mut self) -> Option<&mut Accuracy> {
        self.evolution.as_mut()?.accuracy.as_mut()
    }
}

impl Model for Equations {
    fn program(&self) -> Arc<Program> {
        self.program.clone()
    }

    fn datasets(&self) -> Vec<Dataset> {
        [self.datasets.clone(), self.defined.datasets()].concat()
    }

    fn diagnostic_names(&self) -> Vec<String> {
        self.diagnostics.names()
    }

    fn warnings(&self) -> Vec<String> {
        let forecast = self.evolution.iter().flat_map(|evolution| &evolution.forecast.warning);
        forecast.chain(&self.ambiguities).cloned().collect()
    }

    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(self.initial.map(Action::Launch).as_slice())
    }

    fn begin(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.steady.forget();
        self.domain.iter().try_for_each(|domain| domain.begin(simulation))?;
        simulation.run(&[Action::Launch(self.check)])?;
        simulation.run(&self.fills)
    }

    fn settle(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.steady.solve(simulation)
    }

    fn solver_cycles(&self) -> Option<u64> {
        self.steady.cycles()
    }

    fn stable_step(&self) -> Option<f64> {
        self.evolution.as_ref()?.forecast.stable_step
    }

    fn stability_remark(&self) -> Option<String> {
        self.evolution.as_ref().map_or(Some("any step is stable".into()), |evolution| evolution.forecast.remark.clone())
    }

    fn has_cfl_limit(&self) -> bool {
        self.evolution.is_some()
    }

    fn cfl_step(&mut self, simulation: &mut Simulation, cfl: f64) -> Result<Option<f64>> {
        self.evolution.as_mut().map(|evolution| evolution.cfl_step(simulation, cfl)).transpose()
    }

    /// Without `[time]`, which a run takes no steps of, it solves afresh. That is what `sim bench` times.
    fn step(&mut self, simulation: &mut Simulation, dt: f64, _may_shorten: bool) -> Result<f64> {
        let start = simulation.get(Param::TIME);
        self.steady.keep(simulation)?;
        if let Some(evolution) = &mut self.evolution {
            evolution.step(simulation, dt, &mut self.steady)?;
        }
        if !self.has_time {
            self.initialize(simulation)?;
            self.steady.forget();
        }
        if !self.steady.is_empty() {
            simulation.set(Param::TIME, if self.has_time { start + dt } else { 0.0 });
            simulation.run(&self.fills)?;
            self.steady.solve(simulation)?;
        }
        Ok(dt)
    }

    fn stepper(&mut self) -> Option<&mut dyn Stepper> {
        self.evolution.is_some().then_some(self)
    }

    fn remedy(&self, _fault: &sim_core::Fault) -> String {
        let (shorter, what) = match &self.evolution {
            Some(evolution) if evolution.is_step_fixed => {
                ("take shorter steps: lower time.dt, or give time.cfl; ", "rate")
            }
            Some(_) => ("", "rate"),
            None => ("", "equation"),
        };
        let guess =
            if self.steady.is_empty() { "" } else { "; a steady field starts from 0 unless [initial] has a guess" };
        format!(
            "{shorter}check that no {what} takes the root or logarithm of a negative number, or divides by zero{guess}"
        )
    }

    fn derive(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.defined.derive(simulation, &self.fills)
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        simulation.run(&self.fills)?;
        self.diagnostics.evaluate(simulation)
    }

    fn config_diagnostics(&self) -> Option<&Diagnostics> {
        Some(&self.diagnostics)
    }

    fn saved_numbers(&self) -> BTreeMap<String, f64> {
        self.accuracy().map(Accuracy::saved).unwrap_or_default()
    }

    fn restore_numbers(&mut self, numbers: &BTreeMap<String, f64>) {
        self.accuracy_mut().into_iter().for_each(|accuracy| accuracy.restore(numbers));
    }
}

impl Stepper for Equations {
    fn undo(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.steady.undo(simulation)?;
        self.evolution.iter().try_for_each(|evolution| evolution.integrator.undo(simulation))
    }

    fn rate_evaluations(&self) -> u64 {
        let stages = self.evolution.as_ref().map_or(0, |evolution| evolution.integrator.evaluations());
        stages + self.accuracy().map_or(0, |accuracy| accuracy.evaluations)
    }

    fn error(&mut self, simulation: &mut Simulation) -> Result<Option<f64>> {
        self.evolution.as_mut().map_or(Ok(None), |evolution| evolution.error(simulation))
    }

    fn meets_tolerance(&self) -> bool {
        self.accuracy().is_some_and(Accuracy::meets_tolerance)
    }

    fn first_step(&mut self, simulation: &mut Simulation) -> Result<f64> {
        self.evolution.as_mut().map_or(Ok(f64::INFINITY), |evolution| evolution.first_step(simulation))
    }

    fn accept(&mut self) {
        self.accuracy_mut().into_iter().for_each(Accuracy::accept);
    }

    fn doubts(&self) -> Vec<String> {
        self.accuracy().map(Accuracy::doubts).unwrap_or_default()
    }
}
