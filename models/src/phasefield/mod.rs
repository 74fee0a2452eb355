//! Solidification of an alloy: the grand-potential multi-phase-field model of docs/phasefield.md.

mod alloy;
mod domain;
mod initial;
mod keys;
mod scheme;
mod shapes;
mod validation;
mod window;

use std::ops::RangeInclusive;
use std::sync::Arc;

use sim_config::{All, At, Config};
use sim_core::{Action, Error, Expr, Fault, Field, Fill, Kernel, Param, Program, ProgramBuilder};
use sim_core::{Reduce, Reduction, Result, Simulation};

use crate::{Dataset, Diagnostics, Expressions, Model, Physics, Setup, Sides};
use alloy::Alloy;
use domain::Domain;
use initial::{InitialKeys, Start};
use keys::Keys;
use scheme::Scheme;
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
    program: Arc<Program>,
    phi: Buffers,
    mu: Buffers,
    start: Option<Start>,
    check: Kernel,
    step: Vec<Action>,
    window: Option<Window>,
    /// The temperatures at which each phase's susceptibility is positive definite.
    stable: Vec<RangeInclusive<f64>>,
    concentration: Kernel,
    /// The sum of each φ, and then of each concentration.
    totals: Reduction,
    diagnostics: Diagnostics,
}

fn prefixed(prefix: &str, names: &[String]) -> Vec<String> {
    names.iter().map(|name| format!("{prefix}_{name}")).collect()
}

fn series_names(alloy: &Alloy) -> Vec<String> {
    let front = vec!["front_height".into(), "front_undercooling".into()];
    [front, prefixed("fraction", &alloy.phase_names()), prefixed("solute", &alloy.components)].concat()
}

/// The names of φ, μ and c in the output.
fn dataset_names(alloy: &Alloy) -> [Vec<String>; 3] {
    [prefixed("phi", &alloy.phase_names()), prefixed("mu", &alloy.components), prefixed("c", &alloy.components)]
}

impl Physics for PhaseField {
    const NAME: &'static str = "phasefield";
    type Keys = Keys;
    type Initial = InitialKeys;

    fn build(config: &Config, setup: &Setup, keys: Keys, initial: Option<At<InitialKeys>>) -> sim_config::Result<Self> {
        let (grid, mut expressions) = (&setup.grid, Expressions::new(config, setup)?);
        // Philox has one word of key to spare.
        let seed = (setup.seed ^ setup.seed >> 32) as u32;
        let (alloy, sides) =
            (Alloy::new(&keys.phasefield, grid, seed), Sides::new(&keys.boundary, &mut expressions)).all()?;
        let domain = Domain::new(config, setup, &keys.phasefield, &alloy, &sides)?;

        let mut program = setup.program();
        let [phi_names, mu_names, _] = dataset_names(&alloy);
        let phi = Buffers::new(&mut program, "phi", phi_names, &domain.phi_boundary);
        let mu = Buffers::new(&mut program, "mu", mu_names, &domain.mu_boundary);
        let scheme = Scheme { alloy: &alloy, grid: grid.clone(), phi: phi.now, mu: mu.now, offset: program.param() };
        let window = keys.phasefield.window.as_ref().map(|keys| Window::new(keys, &mut program, &scheme, [phi, mu]));
        let start = initial.map(|keys| Start::new(&keys, &mut program, &mut expressions, &alloy, &domain, [phi, mu]));
        let (window, start) = (window.transpose(), start.transpose()).all()?;

        let concentration = scheme.concentration();
        let sums: Vec<_> = phi.now.all().into_iter().chain(concentration.clone()).map(Reduce::Sum).collect();
        let expressions = diagnostic_expressions(config, setup, &scheme)?;
        let theta = alloy.temperature.at_ends(grid, 0, 0.0)[0];
        Ok(Self {
            step: record_step(&mut program, &scheme, phi, mu),
            check: initial::record_check(&mut program, phi.now, mu.now),
            concentration: program.kernel("concentration").store(mu.next, &concentration).auxiliary().add(),
            totals: program.reduction("totals", &sums),
            diagnostics: Diagnostics::new(setup, &mut program, expressions, None, &series_names(&alloy))?,
            stable: alloy.phases.iter().map(|phase| phase.stable_range(theta)).collect(),
            program: setup.finish(config, program)?,
            alloy,
            phi,
            mu,
            start,
            window,
        })
    }
}

/// A config's diagnostics may use the datasets, at positions that move with the window.
fn diagnostic_expressions(config: &Config, setup: &Setup, scheme: &Scheme) -> sim_config::Result<Expressions> {
    let values = [scheme.phi.all(), scheme.mu.all(), scheme.concentration()].concat();
    let quantities: Vec<_> = dataset_names(scheme.alloy).concat().into_iter().zip(values).collect();
    Ok(Expressions::with_quantities(config, setup, &quantities)?.with_position(scheme.position()))
}

fn record_step(program: &mut ProgramBuilder, scheme: &Scheme, phi: Buffers, mu: Buffers) -> Vec<Action> {
    let next_phi = scheme.next_phi();
    // The projection bounds every number, so one test of the sum finds all that can go wrong.
    let sum: Expr = next_phi.iter().copied().sum();
    let phi_kernel =
        program.kernel("phi").store(phi.next, &next_phi).require(sum.equals(sum), "`phi` is not finite").add();
    let mu_kernel = program.kernel("mu").store_finite(mu.next, &scheme.next_mu(phi.next)).add();
    // One fill serves both twins: φ is swapped for it, and back for the μ kernel, which reads both.
    let swap_phi = Action::Swap(phi.now, phi.next);
    [&[Action::Launch(phi_kernel)], &phi.advance()[..], &[swap_phi, Action::Launch(mu_kernel), swap_phi], &mu.advance()]
        .concat()
}

impl PhaseField {
    /// Refuses a step that would take a part of the grid to a temperature at which a phase has no stable state.
    fn check_stability(&self, simulation: &Simulation, dt: f64) -> Result<()> {
        let (temperature, time) = (self.alloy.temperature, simulation.get(Param::TIME));
        let ends = temperature.at_ends(simulation.grid(), self.window_offset().unwrap_or(0), time + dt);
        for (phase, stable) in self.alloy.phases.iter().zip(&self.stable) {
            if let Some(theta) = ends.into_iter().find(|theta| !stable.contains(theta)) {
                return Err(Error::Invalid(format!(
                    "the susceptibility of `{}` stops being positive definite at step {} (t = {time}), when the \
                     temperature drifts past {:.6}\n  \
                     help: make its `susceptibility_slope` smaller, or follow the front with `phasefield.window`",
                    phase.name,
                    simulation.get(Param::STEP),
                    theta.clamp(*stable.start(), *stable.end()) + temperature.reference,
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
        let [phi, mu, c] = dataset_names(&self.alloy);
        let state = [Dataset::all_of(self.phi.now, phi, true), Dataset::all_of(self.mu.now, mu, true)].concat();
        [state, Dataset::all_of(self.mu.next, c, false)].concat()
    }

    fn diagnostic_names(&self) -> Vec<String> {
        [series_names(&self.alloy), self.diagnostics.names()].concat()
    }

    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.start.as_ref().map_or(Ok(()), |start| start.apply(simulation, &self.alloy))
    }

    fn begin(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.window.iter().for_each(|window| window.publish(simulation));
        simulation.run(&[Action::Launch(self.check), Action::Fill(self.phi.fill), Action::Fill(self.mu.fill)])
    }

    fn stable_step(&self) -> Option<f64> {
        Some(domain::stable_step(&self.alloy, self.program.grid()))
    }

    fn step(&mut self, simulation: &mut Simulation, dt: f64, _may_shorten: bool) -> Result<f64> {
        self.check_stability(simulation, dt)?;
        simulation.run(&self.step)?;
        self.window.as_mut().map_or(Ok(()), |window| window.follow(simulation))?;
        Ok(dt)
    }

    fn remedy(&self, _fault: &Fault) -> String {
        let bound = domain::stable_step(&self.alloy, self.program.grid());
        format!("lower time.dt: its bound of {bound:.4e} holds only if the phases have similar susceptibilities")
    }

    fn derive(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[Action::Launch(self.concentration)])
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        let (grid, totals) = (self.program.grid(), simulation.reduce(self.totals)?);
        let (amounts, solutes) = totals.split_at(self.alloy.phases.len());
        let fractions: Vec<f64> = amounts.iter().map(|amount| amount / grid.whole().len() as f64).collect();
        let axis = grid.dimensions() - 1;
        let layers =
            (1.0 - fractions[self.alloy.melt()]) * grid.cells()[axis] as f64 + self.window_offset().unwrap_or(0) as f64;
        let height = grid.lower()[axis] + layers * grid.spacing()[axis];
        let front = vec![height, -self.alloy.temperature.theta(height, simulation.get(Param::TIME))];
        let solutes = solutes.iter().map(|sum| sum * grid.cell_volume()).collect();
        Ok([front, fractions, solutes, self.diagnostics.evaluate(simulation)?].concat())
    }

    fn window_offset(&self) -> Option<u64> {
        Some(self.window.as_ref().map_or(0, |window| window.offset))
    }

    fn set_window_offset(&mut self, cells: u64) {
        self.window.iter_mut().for_each(|window| window.offset = cells);
    }
}
