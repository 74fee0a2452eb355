//! The fields that have rates: their integrator, and what bounds its steps.

use sim_core::{Action, Expr, Kernel, ProgramBuilder, Result, Simulation};

use super::accuracy::{Accuracy, Tolerances};
use super::keys::{Keys, Stepping};
use super::problem::Problem;
use super::sample::Sample;
use super::stability::{Forecast, Stability};
use super::steady::Steady;
use super::stiffness::Stiffness;
use crate::stepping::{Integrator, State};
use crate::{Expressions, Setup, Totals};

/// If stability allows fewer steps than the first number and nothing checks their error, a run takes the second.
const BLIND_STEPS: [f64; 2] = [10.0, 100.0];

pub(super) struct Evolution {
    /// Of all fields, the steady ones included.
    fills: Vec<Action>,
    /// The reductions in the rates.
    totals: Totals,
    pub integrator: Integrator,
    stage: Kernel,
    pub is_step_fixed: bool,
    stability: Stability,
    pub accuracy: Option<Accuracy>,
    /// The end of a run whose steps are bounded by nothing but stability.
    blind_end: Option<f64>,
    pub forecast: Forecast,
}

impl Evolution {
    pub fn new(
        (setup, keys, time): (&Setup, &Keys, &Stepping),
        program: &mut ProgramBuilder,
        problem: &Problem,
        mut expressions: Expressions,
        (state, fills): (&State, &[Action]),
        sample: &Sample,
    ) -> sim_config::Result<Self> {
        let tolerances =
            setup.tolerance.as_ref().map(|given| Tolerances::new(given, problem, &time.method, setup.precision));
        let (tolerances, rates, mut totals) = (tolerances.transpose()?, &problem.rates, Totals::default());
        totals.add(program, "totals", &mut expressions, rates);
        let (mut lowering, is_inside) = (expressions.lowering(), problem.conditions.is_inside());
        let values: Vec<Expr> = rates.iter().map(|&rate| is_inside.select(lowering.in_cell(rate), 0.0)).collect();

        let (method, is_step_fixed) = (time.method.method(), setup.dt.is_some());
        let integrator = Integrator::new(program, method, state, fills);
        let kernel = program.kernel(time.method.name());
        let stage = integrator.record(kernel, &values, |kernel, values| state.require_finite(kernel, values, ""));
        let stability =
            Stability::new(program, Stiffness::new(&expressions, rates), (method, problem.stages), is_step_fixed);
        let stability = stability.ok_or_else(|| {
            let table = keys.equations.as_ref().expect("there are rates");
            let error = table.error("these equations are too large for their stiffness to be estimated");
            error.help("give time.dt, and time.stages for the stabilized method")
        })?;
        let accuracy = (!is_step_fixed && !problem.is_random())
            .then(|| Accuracy::new(program, (method, &integrator), (state, fills), &values, tolerances))
            .flatten();
        // A sample of the first state shows neither the reductions nor the steady fields.
        let is_foreseen = totals.is_empty() && problem.steady.is_empty();
        Ok(Self {
            forecast: if is_foreseen {
                stability.forecast(setup, &expressions, rates, sample)
            } else {
                Forecast::default()
            },
            blind_end: setup.end.filter(|&end| end > 0.0 && accuracy.is_none() && setup.max_dt.is_none()),
            fills: fills.into(),
            totals,
            integrator,
            stage,
            is_step_fixed,
            stability,
            accuracy,
        })
    }

    /// Brings the reductions in the rates up to the present state.
    fn refresh(&self, simulation: &mut Simulation) -> Result<()> {
        if self.totals.is_empty() {
            Ok(())
        } else {
            simulation.run(&self.fills).and_then(|()| self.totals.update(simulation))
        }
    }

    fn measure(&mut self, simulation: &mut Simulation) -> Result<()> {
        if self.stability.follows_state() {
            self.refresh(simulation)?;
        }
        self.stability.measure(simulation, &self.fills)
    }

    pub fn cfl_step(&mut self, simulation: &mut Simulation, cfl: f64) -> Result<f64> {
        self.measure(simulation)?;
        let (step, [few, enough]) = (self.stability.cfl_step(cfl), BLIND_STEPS);
        Ok(self.blind_end.filter(|end| step > end / few).map_or(step, |end| end / enough))
    }

    /// Takes all stages of a step, and leaves the solve after the last to the caller.
    pub fn step(&mut self, simulation: &mut Simulation, dt: f64, steady: &mut Steady) -> Result<()> {
        if self.is_step_fixed {
            self.measure(simulation)?;
        }
        let (stages, totals) = (self.stability.stages(simulation, dt)?, &self.totals);
        if totals.is_empty() && !steady.is_in_every_stage {
            return self.integrator.step(simulation, self.stage, dt, stages);
        }
        let mut prepare = |simulation: &mut Simulation, stage: usize| {
            // The step before has solved for the first stage.
            if stage > 0 && steady.is_in_every_stage {
                steady.solve(simulation)?;
            }
            totals.update(simulation)
        };
        self.integrator.step_in_parts(simulation, &[self.stage], (dt, stages), Some(&mut prepare))
    }

    pub fn error(&mut self, simulation: &mut Simulation) -> Result<Option<f64>> {
        self.refresh(simulation)?;
        self.accuracy.as_mut().map(|accuracy| accuracy.error(simulation)).transpose()
    }

    pub fn first_step(&mut self, simulation: &mut Simulation) -> Result<f64> {
        self.refresh(simulation)?;
        let speed = self.accuracy.as_mut().map_or(Ok(0.0), |accuracy| accuracy.speed(simulation))?;
        // A rate that is not finite is left for the step to report, with its field and cell.
        Ok(if speed.is_finite() { 1.0 / speed.max(self.stability.radius()) } else { 1.0 })
    }
}
