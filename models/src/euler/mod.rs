//! Compressible flow of an ideal gas by finite differences: the model of docs/euler.md and docs/flows.md.

mod bodies;
mod boundary;
mod datasets;
mod fluid;
mod fluxes;
mod gas;
mod geometry;
mod keys;
mod loads;
mod operator;
mod scheme;
mod series;
mod start;
mod state;
mod stepping;
mod survey;
mod tracers;
mod units;
mod walls;

use std::collections::BTreeMap;
use std::sync::Arc;

use sim_config::{All, At, Config, Formula, Mistakes};
use sim_core::{Action, Error, Expr, Fault, Field, GhostRule, Program, Region, Result, Simulation, Vector};

use crate::stepping::Stepper;
use crate::{
    Dataset, DefinedFields, Diagnostics, Expressions, Model, Physics, Setup, Sides, Totals, vector_components,
};
use bodies::Bodies;
use boundary::Surroundings;
use datasets::{Datasets, Quantities};
use fluid::{Fluid, NEGATIVE_VISCOSITY};
use fluxes::Fluxes;
use gas::{join, split, state_names};
use geometry::Geometry;
use keys::{Keys, OutflowKeys, SideKind, SolverKeys, StateKeys};
pub(crate) use operator::FluxDerivatives;
pub use operator::{FluxInputs, FluxOptions, compute_flux_derivatives};
use scheme::Sensor;
pub use scheme::Weights;
use series::Series;
use start::{Initial, Start};
use stepping::{Equations, Steps};
use tracers::Tracers;
use units::Units;

/// A mistake in the config that only shows once the fields exist.
fn refusal(mistake: sim_config::Error) -> Error {
    Error::Invalid(mistake.to_string().trim_start_matches("error: ").into())
}

/// The model `euler`.
pub(crate) struct Euler {
    program: Arc<Program>,
    geometry: Geometry,
    bodies: Option<Bodies>,
    /// The state at the start of the run, if an outflow needs it, and the filling of its ghosts.
    first: Option<(Field, Action)>,
    start: Start,
    steps: Steps,
    units: Units,
    stable_step: Option<f64>,
    datasets: Datasets,
    defined: DefinedFields,
    series: Series,
}

impl Physics for Euler {
    const NAME: &'static str = "euler";
    type Keys = Keys;
    type Initial = StateKeys;

    fn build(config: &Config, setup: &Setup, keys: Keys, initial: Option<At<StateKeys>>) -> sim_config::Result<Self> {
        let ((flux_keys, (solver, transport)), mut program) = (&keys.euler, setup.program());
        // The sides are read twice: the map needs to know the periodic ones, and the others need the map.
        let sides = Sides::new(&keys.boundary, &mut Expressions::new(config, setup)?);
        let (scheme, sides) = (flux_keys.scheme(setup.precision), sides).all()?;
        let periodic = [0, 1, 2].map(|axis| sides.is_periodic(axis));
        let (mut geometry, fluid, tracers) = (
            Geometry::new(config, setup, &keys.grid, &mut program, periodic),
            Fluid::new(config, setup, scheme.gas, transport),
            Tracers::new(transport.tracer_names(), &mut program),
        )
            .all()?;
        let (hybrid, is_viscous) = (solver.hybrid(), fluid.viscosity.is_some());
        let has_gradients = is_viscous || hybrid.is_some_and(|hybrid| hybrid.sensor == Some(Sensor::Ducros));
        if has_gradients {
            geometry.keep_face_metrics(&mut program);
        }
        let mut of_place = Expressions::new(config, setup)?.with_position(geometry.position.clone());
        let sides = Sides::new(&keys.boundary, &mut of_place)?;

        let state = program.field("state", state_names(setup.grid.dimensions()));
        let outflows =
            boundary::sides_with(&sides, |kind| matches!(kind, SideKind::Outflow(OutflowKeys { pressure: None })));
        let first = (geometry.volume().is_some() && !outflows.is_empty()).then(|| program.twin(state));
        let bodies = solver.bodies.as_ref().filter(|bodies| !bodies.is_empty());
        let (conditions, bodies, initial) = (
            Surroundings { fluid: &fluid, geometry: &geometry, state, tracers: &tracers, first }
                .conditions(&sides, &mut of_place),
            bodies.map(|keys| Bodies::new(keys, &mut of_place, &geometry, &mut program, is_viscous)).transpose(),
            initial.map(|keys| Initial::new(&keys, &fluid, &tracers, &mut of_place)).transpose(),
        )
            .all()?;
        let (fluid, tracers, nearest) = (&fluid, &tracers, sides.boundary(|_, _, _| Ok(GhostRule::nearest()))?);
        let fluxes = Fluxes {
            scheme,
            hybrid,
            fluid,
            geometry: &geometry,
            state,
            tracers,
            sides: &conditions,
            bodies: bodies.as_ref(),
        };

        let quantities = Quantities::new(&fluxes);
        let visible = quantities.visible(|name| of_place.scope.defines(name));
        let mut of_state =
            Expressions::with_quantities(config, setup, &visible)?.with_position(geometry.position.clone());
        of_state.inputs.is_counted = fluxes.holds_gas();
        let mut totals = Totals::new(geometry.volume());
        let lower = |formula: &_| of_state.source(formula, &mut program, &mut totals);
        let source = source(solver, lower, &state.all(), &tracers.densities())?;
        let equations = Equations { fluxes, is_limited: solver.positivity_limiter, source };
        let peaks = initial.as_ref().and_then(|initial| survey::peaks(&initial.gas, fluid.gas, &setup.grid));
        let scales = [state.get(0), fluid.gas.pressure(&state.all())];
        let units = Units::new(&mut program, flux_keys.epsilon.is_some(), peaks, scales);
        let steps = Steps::new(&mut program, &equations, &units.candidates(), totals, setup.dt.is_some());
        let datasets = Datasets::new(&mut program, &fluxes, &quantities, &setup.asked_fields, &steps);
        Ok(Self {
            defined: DefinedFields::new(setup, &mut program, &of_state, geometry.volume(), &datasets.all)?,
            datasets,
            first: first.map(|first| (first, Action::Fill(program.fill(first, &nearest)))),
            stable_step: initial.as_ref().and_then(|initial| survey::stable_step(&initial.gas, fluid, &geometry)),
            start: Start::new(&mut program, &equations, initial, has_gradients),
            series: Series::new(setup, &mut program, fluxes, &units.candidates(), of_state)?,
            program: setup.finish(config, program)?,
            geometry,
            bodies,
            steps,
            units,
        })
    }
}

/// Gravity with its work, and the config's own terms. Mass that these add or take has the tracers of its cell.
fn source(
    keys: &SolverKeys,
    mut lower: impl FnMut(&Formula) -> sim_config::Result<Expr>,
    state: &[Expr],
    tracers: &[Expr],
) -> sim_config::Result<Vec<Expr>> {
    let ((density, momentum, _), terms) = (split(state), &keys.source);
    let gravity = keys.gravity.as_ref().map_or(Ok(vec![0.0.into(); momentum.len()]), |gravity| {
        gravity.expect_length(momentum.len(), "one for each axis")?;
        Mistakes::collect(gravity.iter().map(&mut lower))
    });
    let force =
        vector_components([&terms.momentum_x, &terms.momentum_y, &terms.momentum_z], momentum.len(), &mut lower);
    let [mass, heat] = [&terms.density, &terms.energy].map(|term| term.as_ref().map_or(Ok(0.0.into()), &mut lower));
    let (gravity, force, mass, heat) = (gravity, force, mass, heat).all()?;
    let of_gas = join(mass, density * Vector::of(&gravity) + force, Expr::dot(momentum, &gravity) + heat);
    Ok([of_gas, (Vector::of(tracers) / density * mass).to_vec()].concat())
}

impl Model for Euler {
    fn program(&self) -> Arc<Program> {
        self.program.clone()
    }

    fn datasets(&self) -> Vec<Dataset> {
        [self.datasets.all.clone(), self.defined.datasets()].concat()
    }

    fn optional_datasets(&self) -> Vec<String> {
        self.datasets.unasked.clone()
    }

    fn first_state(&self) -> Vec<Dataset> {
        self.first.map_or(Vec::new(), |(first, _)| Dataset::all_of(first, self.program.component_names(first), false))
    }

    fn diagnostic_names(&self) -> Vec<String> {
        self.series.names()
    }

    fn set_up(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.geometry.set_up(simulation)?;
        self.bodies.iter().try_for_each(|bodies| bodies.set_up(simulation))
    }

    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.start.initialize(simulation)
    }

    fn begin(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.units.decide(simulation)?;
        simulation.run(self.first.map(|(_, fill)| fill).as_slice())?;
        self.start.begin(simulation, &self.steps)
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

    fn remedy(&self, fault: &Fault) -> String {
        if fault.problem == NEGATIVE_VISCOSITY {
            return "give a law that holds at every temperature which the gas reaches".into();
        }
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
        self.defined.derive(simulation, &self.steps.fills)?;
        self.datasets.derive(simulation, &self.steps)
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        simulation.run(&self.steps.fills)?;
        self.series.evaluate(simulation, self.units.is_scaled())
    }

    fn config_diagnostics(&self) -> Option<&Diagnostics> {
        Some(&self.series.diagnostics)
    }

    fn is_curvilinear(&self) -> bool {
        self.geometry.volume().is_some()
    }

    fn nodes(&mut self, _simulation: &mut Simulation, cells: Region) -> Result<Vec<Vec<f64>>> {
        self.geometry.corners(cells)
    }
}
