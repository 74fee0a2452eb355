//! Compressible flow of an ideal gas by finite-difference WENO5: the model of docs/euler.md.

mod boundary;
mod gas;
mod geometry;
mod keys;
mod operator;
mod scheme;
mod state;
mod stepping;
mod survey;
mod units;

use std::collections::BTreeMap;
use std::sync::Arc;

use sim_config::{All, At, Config, Mistakes};
use sim_core::expr::Type;
use sim_core::{Action, Error, Expr, Fault, Field, GhostRule, Kernel, Program, ProgramBuilder};
use sim_core::{Reduce, Reduction, Region, Result, Simulation, Vector};

use crate::stepping::Stepper;
use crate::{Dataset, Diagnostics, Expressions, Model, Physics, Setup, Sides, vector_components};
use gas::{Gas, join, kinetic_energy, split, state_names, vector_names, velocity};
use geometry::Geometry;
use keys::{Keys, SideKind, SolverKeys, StateKeys};
pub(crate) use operator::FluxDerivatives;
pub use operator::{FluxInputs, FluxOptions, compute_flux_derivatives};
pub use scheme::Weights;
use state::{GivenState, require_admissible, require_valid_ghosts};
use stepping::{Equations, Steps};
use units::Units;

/// A mistake in the config that only shows once the fields exist.
fn refusal(mistake: sim_config::Error) -> Error {
    Error::Invalid(mistake.to_string().trim_start_matches("error: ").into())
}

/// The model `euler`.
pub(crate) struct Euler {
    program: Arc<Program>,
    geometry: Geometry,
    state: Field,
    /// The state at the start of the run, if an outflow needs it, and the filling of its ghosts.
    first: Option<(Field, Action)>,
    steps: Steps,
    units: Units,
    initial: Option<(GivenState, Kernel)>,
    stable_step: Option<f64>,
    check: Kernel,
    check_inflow: Option<Kernel>,
    derive: Kernel,
    totals: Reduction,
    diagnostics: Diagnostics,
}

fn derived_names(dimensions: usize) -> Vec<String> {
    [vec!["pressure".into()], vector_names("velocity", dimensions)].concat()
}

fn series_names(dimensions: usize) -> Vec<String> {
    let last = ["energy", "kinetic_energy", "min_density", "min_pressure"].map(String::from);
    [vec!["mass".into()], vector_names("momentum", dimensions), last.into()].concat()
}

impl Physics for Euler {
    const NAME: &'static str = "euler";
    type Keys = Keys;
    type Initial = StateKeys;

    fn build(config: &Config, setup: &Setup, keys: Keys, initial: Option<At<StateKeys>>) -> sim_config::Result<Self> {
        let (dimensions, (flux_keys, solver), mut program) = (setup.grid.dimensions(), &keys.euler, setup.program());
        // The sides are read twice: the map needs to know the periodic ones, and the others need the map.
        let sides = Sides::new(&keys.boundary, &mut Expressions::new(config, setup)?);
        let (scheme, sides) = (flux_keys.scheme(setup.precision), sides).all()?;
        let geometry =
            Geometry::new(config, setup, &keys.grid, &mut program, [0, 1, 2].map(|axis| sides.is_periodic(axis)))?;
        let mut of_place = Expressions::new(config, setup)?.with_position(geometry.position.clone());
        let sides = Sides::new(&keys.boundary, &mut of_place)?;

        let (gas, state) = (scheme.gas, program.field("state", state_names(dimensions)));
        let derived = [&[gas.pressure(&state.all())], &velocity(&state.all())[..]].concat();
        let names = [state_names(dimensions), derived_names(dimensions)].concat();
        let quantities: Vec<_> = names.into_iter().zip([state.all(), derived.clone()].concat()).collect();
        let mut of_state =
            Expressions::with_quantities(config, setup, &quantities)?.with_position(geometry.position.clone());
        let inflows = boundary::sides_with(&sides, |kind| matches!(kind, SideKind::Inflow(_)));
        let outflows = boundary::sides_with(&sides, |kind| matches!(kind, SideKind::Outflow));
        let first = (geometry.volume().is_some() && !outflows.is_empty()).then(|| program.twin(state));
        let (boundary, source, initial) = (
            boundary::boundary(&sides, &mut of_place, gas, &geometry, first),
            source(solver, &mut of_state, &state.all()),
            initial
                .map(|keys| GivenState::new(&keys, gas, dimensions, |formula| of_place.initial(formula)))
                .transpose(),
        )
            .all()?;
        initial.iter().try_for_each(|initial| survey::check_admissible(initial, &setup.grid))?;

        let peaks = initial.as_ref().and_then(|initial| survey::peaks(initial, gas, &setup.grid));
        let units = Units::new(&mut program, flux_keys.epsilon.is_some(), peaks, [state.get(0), derived[0]]);
        let is_limited = solver.positivity_limiter;
        let equations = Equations { scheme, geometry: &geometry, state, is_limited, source, inflows: &inflows };
        let steps = Steps::new(&mut program, &equations, &boundary, &units.candidates(), setup.dt.is_some());
        let derive = steps.integrator.scratch().store(program.kernel("derive").auxiliary(), &derived).add();
        let nearest = sides.boundary(|_, _, _| Ok(GhostRule::nearest()))?;
        Ok(Self {
            derive,
            first: first.map(|first| (first, Action::Fill(program.fill(first, &nearest)))),
            stable_step: initial.as_ref().and_then(|initial| survey::stable_step(initial, gas, &geometry)),
            initial: initial.map(|initial| {
                let kernel = program.kernel("initial").store(state, &initial.values).auxiliary().add();
                (initial, kernel)
            }),
            check: require_admissible(program.kernel("check").auxiliary(), &state.all()).add(),
            check_inflow: (!inflows.is_empty())
                .then(|| require_valid_ghosts(program.kernel("check_inflow").auxiliary(), state, dimensions).add()),
            totals: record_totals(&mut program, gas, &state.all(), geometry.volume()),
            diagnostics: Diagnostics::new(setup, &mut program, of_state, geometry.volume(), &series_names(dimensions))?,
            program: setup.finish(config, program)?,
            geometry,
            state,
            steps,
            units,
        })
    }
}

/// Gravity with its work, and the config's own terms.
fn source(keys: &SolverKeys, expressions: &mut Expressions, state: &[Expr]) -> sim_config::Result<Vec<Expr>> {
    let ((density, momentum, _), terms) = (split(state), &keys.source);
    let mut lower = |formula: &_| expressions.value(formula);
    let gravity = keys.gravity.as_ref().map_or(Ok(vec![0.0.into(); momentum.len()]), |gravity| {
        gravity.expect_length(momentum.len(), "one for each axis")?;
        Mistakes::collect(gravity.iter().map(&mut lower))
    });
    let force =
        vector_components([&terms.momentum_x, &terms.momentum_y, &terms.momentum_z], momentum.len(), &mut lower);
    let [mass, heat] = [&terms.density, &terms.energy].map(|term| term.as_ref().map_or(Ok(0.0.into()), &mut lower));
    let (gravity, force, mass, heat) = (gravity, force, mass, heat).all()?;
    Ok(join(mass, density * Vector::of(&gravity) + force, Expr::dot(momentum, &gravity) + heat))
}

/// The values of [`series_names`].
fn record_totals(program: &mut ProgramBuilder, gas: Gas, state: &[Expr], volume: Option<Expr>) -> Reduction {
    let volume = volume.unwrap_or(program.grid().cell_volume().into()).cast(Type::F64);
    let integrals =
        state.iter().copied().chain([kinetic_energy(state)]).map(|value| Reduce::Sum(value.cast(Type::F64) * volume));
    let items: Vec<_> = integrals.chain([Reduce::Min(state[0]), Reduce::Min(gas.pressure(state))]).collect();
    program.reduction("totals", &items)
}

impl Model for Euler {
    fn program(&self) -> Arc<Program> {
        self.program.clone()
    }

    fn datasets(&self) -> Vec<Dataset> {
        let dimensions = self.program.grid().dimensions();
        let (_, scratch, _) = self.steps.integrator.scratch().unknowns().next().expect("a state has unknowns");
        [
            Dataset::all_of(self.state, state_names(dimensions), true),
            Dataset::all_of(scratch, derived_names(dimensions), false),
        ]
        .concat()
    }

    fn first_state(&self) -> Vec<Dataset> {
        self.first.map_or(Vec::new(), |(first, _)| Dataset::all_of(first, self.program.component_names(first), false))
    }

    fn diagnostic_names(&self) -> Vec<String> {
        [series_names(self.program.grid().dimensions()), self.diagnostics.names()].concat()
    }

    fn set_up(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.geometry.set_up(simulation)
    }

    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()> {
        let Some((state, kernel)) = &self.initial else { return Ok(()) };
        simulation.run(&[Action::Launch(*kernel), Action::Launch(self.check)])?;
        simulation.take_fault()?.map_or(Ok(()), |fault| Err(refusal(state.refusal_for(&fault))))
    }

    fn begin(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.units.decide(simulation)?;
        simulation.run(self.first.map(|(_, fill)| fill).as_slice())?;
        simulation.run(&[Action::Launch(self.check), self.steps.fill])?;
        simulation.run(self.check_inflow.map(Action::Launch).as_slice())
    }

    fn stable_step(&self) -> Option<f64> {
        self.stable_step
    }

    fn has_cfl_limit(&self) -> bool {
        true
    }

    fn cfl_step(&mut self, simulation: &mut Simulation, cfl: f64) -> Result<Option<f64>> {
        Ok(Some(cfl * self.steps.measure_speeds(simulation)?))
    }

    fn step(&mut self, simulation: &mut Simulation, dt: f64, _may_shorten: bool) -> Result<f64> {
        self.steps.advance(simulation, dt, self.units.is_scaled()).map(|()| dt)
    }

    fn stepper(&mut self) -> Option<&mut dyn Stepper> {
        Some(&mut self.steps)
    }

    fn remedy(&self, _fault: &Fault) -> String {
        let first = match self.steps.is_limited() {
            true => "use a smaller time.dt, or give time.cfl = 0.5, which retries a failed step",
            false => "turn on the limiter with euler.positivity_limiter = true, or use a smaller time.dt or time.cfl",
        };
        format!("{first}; check that no source or inflow takes away more than a cell holds")
    }

    fn saved_numbers(&self) -> BTreeMap<String, f64> {
        self.units.saved()
    }

    fn restore_numbers(&mut self, numbers: &BTreeMap<String, f64>) {
        self.units.restore(numbers);
    }

    fn derive(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[Action::Launch(self.derive)])
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        simulation.run(&[self.steps.fill])?;
        Ok([simulation.reduce(self.totals)?, self.diagnostics.evaluate(simulation)?].concat())
    }

    fn is_curvilinear(&self) -> bool {
        self.geometry.volume().is_some()
    }

    fn nodes(&mut self, _simulation: &mut Simulation, cells: Region) -> Result<Vec<Vec<f64>>> {
        self.geometry.corners(cells)
    }
}
