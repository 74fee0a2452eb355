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

use std::sync::Arc;

use sim_config::{All, At, Config, Mistakes};
use sim_core::expr::Type;
use sim_core::{Action, Error, Expr, Fault, Field, Kernel, Param, Program, ProgramBuilder};
use sim_core::{Reduce, Reduction, Region, Result, Side, Simulation};

use crate::{Dataset, Diagnostics, Expressions, Model, Physics, Setup, Sides, vector_components};
use gas::{Gas, join, kinetic_energy, split, state_names, vector_names, velocity};
use geometry::Geometry;
use keys::{Keys, SideKind, SolverKeys, StateKeys};
pub(crate) use operator::FluxDerivatives;
pub use operator::{FluxInputs, FluxOptions, compute_flux_derivatives};
pub use scheme::Weights;
use state::{GivenState, require_admissible, require_valid_ghosts};
use stepping::{Equations, Stepper};

/// How often a step that loses positivity is halved and taken again.
const RETRIES: usize = 10;

/// A mistake in the config that only shows once the fields exist.
fn refusal(mistake: sim_config::Error) -> Error {
    Error::Invalid(mistake.to_string().trim_start_matches("error: ").into())
}

/// The model `euler`.
pub(crate) struct Euler {
    program: Arc<Program>,
    geometry: Geometry,
    state: Field,
    stepper: Stepper,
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
        let derived = [vec![gas.pressure(&state.all())], velocity(&state.all())].concat();
        let names = [state_names(dimensions), derived_names(dimensions)].concat();
        let quantities: Vec<_> = names.into_iter().zip([state.all(), derived.clone()].concat()).collect();
        let mut of_state =
            Expressions::with_quantities(config, setup, &quantities)?.with_position(geometry.position.clone());
        let (boundary, source, initial) = (
            boundary::boundary(&sides, &mut of_place, gas, &geometry),
            source(solver, &mut of_state, &state.all()),
            initial
                .map(|keys| GivenState::new(&keys, gas, dimensions, |formula| of_place.initial(formula)))
                .transpose(),
        )
            .all()?;
        initial.iter().try_for_each(|initial| survey::check_admissible(initial, &setup.grid))?;

        let equations = Equations { scheme, geometry: &geometry, state, is_limited: solver.positivity_limiter, source };
        let stepper = Stepper::new(&mut program, &equations, &boundary);
        let derive =
            derived.iter().enumerate().fold(program.kernel("derive").auxiliary(), |kernel, (component, &value)| {
                kernel.store_component(stepper.next, component, value)
            });
        Ok(Self {
            derive: derive.add(),
            stable_step: initial.as_ref().and_then(|initial| survey::stable_step(initial, gas, &geometry)),
            initial: initial.map(|initial| {
                let kernel = program.kernel("initial").store(state, &initial.values).auxiliary().add();
                (initial, kernel)
            }),
            check: require_admissible(program.kernel("check").auxiliary(), &state.all()).add(),
            check_inflow: has_inflow(&sides)
                .then(|| require_valid_ghosts(program.kernel("check_inflow").auxiliary(), state, dimensions).add()),
            totals: record_totals(&mut program, gas, &state.all(), geometry.volume()),
            diagnostics: Diagnostics::new(setup, &mut program, of_state, geometry.volume(), &series_names(dimensions))?,
            program: setup.finish(config, program)?,
            geometry,
            state,
            stepper,
        })
    }
}

fn has_inflow(sides: &Sides<SideKind>) -> bool {
    let mut kinds = (0..3).flat_map(|axis| Side::BOTH.into_iter().flat_map(move |side| sides.kinds(axis, side)));
    kinds.any(|kind| matches!(kind.value, SideKind::Inflow(_)))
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
    let forces = gravity.iter().zip(force).map(|(&gravity, force)| density * gravity + force);
    Ok(join(mass, forces, Expr::dot(momentum, &gravity) + heat))
}

/// The values of [`series_names`].
fn record_totals(program: &mut ProgramBuilder, gas: Gas, state: &[Expr], volume: Option<Expr>) -> Reduction {
    let volume = volume.unwrap_or(program.grid().cell_volume().into()).cast(Type::F64);
    let integrals =
        state.iter().copied().chain([kinetic_energy(state)]).map(|value| Reduce::Sum(value.cast(Type::F64) * volume));
    let items: Vec<_> = integrals.chain([Reduce::Min(state[0]), Reduce::Min(gas.pressure(state))]).collect();
    program.reduction("totals", &items)
}

impl Euler {
    /// Takes the step, halving it for as long as it loses positivity.
    fn step_with_retries(&self, simulation: &mut Simulation, mut dt: f64) -> Result<f64> {
        let time = simulation.get(Param::TIME);
        for retries in 0.. {
            self.stepper.advance(simulation, time, dt)?;
            let Some(fault) = simulation.take_fault()? else { break };
            if retries == RETRIES {
                return Err(Error::Invalid(format!(
                    "{fault}, even with the limiter and a step {RETRIES} times halved\n  \
                     help: check that no source or inflow takes away more than a cell holds"
                )));
            }
            self.stepper.undo(simulation)?;
            dt *= 0.5;
        }
        Ok(dt)
    }
}

impl Model for Euler {
    fn program(&self) -> Arc<Program> {
        self.program.clone()
    }

    fn datasets(&self) -> Vec<Dataset> {
        let dimensions = self.program.grid().dimensions();
        [
            Dataset::all_of(self.state, state_names(dimensions), true),
            Dataset::all_of(self.stepper.next, derived_names(dimensions), false),
        ]
        .concat()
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
        simulation.run(&[Action::Launch(self.check), Action::Fill(self.stepper.fill)])?;
        simulation.run(self.check_inflow.map(Action::Launch).as_slice())
    }

    fn stable_step(&self) -> Option<f64> {
        self.stable_step
    }

    fn has_cfl_limit(&self) -> bool {
        true
    }

    fn cfl_step(&mut self, simulation: &mut Simulation, cfl: f64) -> Result<Option<f64>> {
        Ok(Some(cfl * self.stepper.measure_speeds(simulation)?))
    }

    fn step(&mut self, simulation: &mut Simulation, dt: f64, may_shorten: bool) -> Result<f64> {
        if self.stepper.is_limited() {
            if may_shorten {
                return self.step_with_retries(simulation, dt);
            }
            self.stepper.measure_speeds(simulation)?;
        }
        self.stepper.advance(simulation, simulation.get(Param::TIME), dt).map(|()| dt)
    }

    fn remedy(&self, _fault: &Fault) -> String {
        match self.stepper.is_limited() {
            true => {
                "use a smaller time.dt, or give time.cfl = 0.5, with which the limiter retries a failed step".into()
            }
            false => {
                "turn on the limiter with euler.positivity_limiter = true, or use a smaller time.dt or time.cfl".into()
            }
        }
    }

    fn derive(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[Action::Launch(self.derive)])
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        simulation.run(&[Action::Fill(self.stepper.fill)])?;
        Ok([simulation.reduce(self.totals)?, self.diagnostics.evaluate(simulation)?].concat())
    }

    fn is_curvilinear(&self) -> bool {
        self.geometry.volume().is_some()
    }

    fn nodes(&mut self, _simulation: &mut Simulation, cells: Region) -> Result<Vec<Vec<f64>>> {
        self.geometry.corners(cells)
    }
}
