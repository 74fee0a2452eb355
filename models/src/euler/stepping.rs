//! The three-stage strong-stability-preserving Runge-Kutta step, on three copies of the state.
//!
//! Shu & Osher, J. Comput. Phys. 77 (1988) 439.

use sim_core::{
    Action, Boundary, Expr, Field, Fill, Kernel, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation, Stage,
    when,
};

use super::geometry::Geometry;
use super::scheme::{Direction, Limiter, Scheme};
use super::state::require_admissible;

/// The weight of each stage's forward step against the start of the step, and its time within the step.
const STAGES: [(f64, f64); 3] = [(1.0, 0.0), (0.25, 1.0), (2.0 / 3.0, 0.5)];

/// The right-hand side of the equations.
pub(super) struct Equations<'a> {
    pub scheme: Scheme,
    pub geometry: &'a Geometry,
    pub state: Field,
    pub is_limited: bool,
    pub source: Vec<Expr>,
}

pub(super) struct Stepper {
    state: Field,
    /// Holds the state from the start of the step during its later stages.
    start: Field,
    /// Receives each stage's result, and is idle between steps.
    pub next: Field,
    pub fill: Fill,
    kernel: Kernel,
    weight: Param,
    /// For each axis, the greatest wave speed in cells per time.
    rates: Reduction,
    /// For each axis, the sum of the rates over its own. Only the limiter has them.
    shares: Vec<Param>,
}

impl Stepper {
    pub fn new(program: &mut ProgramBuilder, equations: &Equations, boundary: &Boundary) -> Self {
        let (state, geometry) = (equations.state, equations.geometry);
        let (start, next, weight) = (program.twin(state), program.twin(state), program.param());
        let directions: Vec<_> = (0..geometry.grid().dimensions())
            .map(|axis| Direction { axis, state, area: geometry.area(axis), fluxes: None })
            .collect();
        let shares: Vec<Param> = directions.iter().filter(|_| equations.is_limited).map(|_| program.param()).collect();

        // One kernel serves all stages. The first starts from the state itself, and so need not read a second copy.
        let origin = when(weight.expr().lt(1.0), &start.all(), &state.all());
        let change = equations.change(&directions, &shares);
        let advanced: Vec<Expr> =
            (0..change.len()).map(|v| origin[v] + weight.expr() * (state.get(v) - origin[v] + change[v])).collect();
        let kernel = require_admissible(program.kernel("rhs").store(next, &advanced), &advanced).add();

        let rate = |direction: &Direction| {
            let speed = equations.scheme.gas.spectral_radius(&state.all(), &direction.area_or_unit());
            Reduce::Max(speed * geometry.inverse_volume(direction.axis))
        };
        let rates = program.reduction("wave_speeds", &directions.iter().map(rate).collect::<Vec<_>>());
        Self { state, start, next, fill: program.fill(state, boundary), kernel, weight, rates, shares }
    }

    pub fn is_limited(&self) -> bool {
        !self.shares.is_empty()
    }

    /// The step with a CFL number of 1. It also tells the limiter each axis's share of that number.
    pub fn measure_speeds(&self, simulation: &mut Simulation) -> Result<f64> {
        let rates = simulation.reduce(self.rates)?;
        let total: f64 = rates.iter().sum();
        self.shares.iter().zip(&rates).for_each(|(&share, rate)| simulation.set(share, total / rate));
        Ok(1.0 / total)
    }

    /// Queues a step from `time`.
    pub fn advance(&self, simulation: &mut Simulation, time: f64, dt: f64) -> Result<()> {
        let mut actions = vec![Action::Set(Param::DT, dt)];
        for (stage, (weight, progress)) in STAGES.into_iter().enumerate() {
            actions.extend([Action::Set(Param::TIME, time + progress * dt), Action::Set(self.weight, weight)]);
            actions.extend([Action::Fill(self.fill), Action::Launch(self.kernel)]);
            actions.extend((stage == 0).then_some(Action::Swap(self.state, self.start)));
            actions.push(Action::Swap(self.state, self.next));
        }
        simulation.run(&actions)
    }

    /// Returns to the state before the last step.
    pub fn undo(&self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[Action::Swap(self.state, self.start)])
    }
}

impl Equations<'_> {
    /// The right-hand side times the step.
    fn change(&self, directions: &[Direction], shares: &[Param]) -> Vec<Expr> {
        let mut change: Vec<Expr> = self.source.iter().map(|&source| source * Param::DT).collect();
        for direction in directions {
            let per_volume = self.geometry.inverse_volume(direction.axis) * Param::DT;
            let limiter = shares.get(direction.axis).map(|share| Limiter { reach: per_volume * (share.expr() * 2.0) });
            let faces = Stage::on_faces(direction.axis, &self.scheme.face_flux(direction, limiter.as_ref()));
            change.iter_mut().enumerate().for_each(|(v, change)| *change -= faces.difference(v) * per_volume);
        }
        change
    }
}
