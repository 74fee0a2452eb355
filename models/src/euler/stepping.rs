//! The right-hand side, its three-stage Runge-Kutta step, and the wave speeds that limit that.

use sim_core::{Action, Boundary, Expr, Field, Kernel, Param, ProgramBuilder, Reduce, Reduction, Result, Side};
use sim_core::{Simulation, Stage, Vector, along, when};

use super::geometry::Geometry;
use super::scheme::{Direction, Limiter, Scheme};
use super::state::require_admissible;
use crate::stepping::{Integrator, Method, State, Stepper};

/// The right-hand side of the equations.
pub(super) struct Equations<'a> {
    pub scheme: Scheme,
    pub geometry: &'a Geometry,
    pub state: Field,
    pub is_limited: bool,
    pub source: Vec<Expr>,
    /// The sides whose ghosts may be faster than any cell.
    pub inflows: &'a [(usize, Side)],
}

pub(super) struct Steps {
    pub integrator: Integrator,
    pub fill: Action,
    /// The kernels with an absolute and with a scaled `epsilon`, as far as they are needed.
    kernels: [Option<Kernel>; 2],
    /// For each axis, the greatest wave speed in cells per time.
    rates: Reduction,
    rates_read_ghosts: bool,
    /// For each axis, the sum of the rates over its own. Only the limiter has them.
    shares: Vec<Param>,
    /// Whether the step is fixed, so that the driver does not ask for the speeds.
    is_fixed: bool,
}

impl Steps {
    /// `scalings` are the values of [`Scheme::is_scaled`] that a step may ask for.
    pub fn new(
        program: &mut ProgramBuilder,
        equations: &Equations,
        boundary: &Boundary,
        scalings: &[bool],
        is_fixed: bool,
    ) -> Self {
        let (state, geometry) = (equations.state, equations.geometry);
        let (fill, unknowns) = (Action::Fill(program.fill(state, boundary)), State::of(program, state));
        let integrator = Integrator::new(program, Method::Rk3, &unknowns, &[fill]);
        let directions: Vec<_> = (0..geometry.grid().dimensions())
            .map(|axis| Direction { axis, state, area: geometry.area(axis), fluxes: None })
            .collect();
        let shares: Vec<Param> = directions.iter().filter(|_| equations.is_limited).map(|_| program.param()).collect();
        let kernels = [false, true].map(|is_scaled| {
            scalings.contains(&is_scaled).then(|| {
                let change = equations.change(Scheme { is_scaled, ..equations.scheme }, &directions, &shares);
                integrator.record_changes(program.kernel("rhs"), &change, require_admissible)
            })
        });
        let inflows = if is_fixed { &[] } else { equations.inflows };
        let rates: Vec<_> =
            directions.iter().map(|direction| Reduce::Max(equations.rate(direction, inflows))).collect();
        let rates = program.reduction("wave_speeds", &rates);
        Self { integrator, fill, kernels, rates, rates_read_ghosts: !inflows.is_empty(), shares, is_fixed }
    }

    pub fn is_limited(&self) -> bool {
        !self.shares.is_empty()
    }

    /// The step with a CFL number of 1. It also tells the limiter each axis's share of that number.
    pub fn measure_speeds(&self, simulation: &mut Simulation) -> Result<f64> {
        simulation.run(self.rates_read_ghosts.then_some(self.fill).as_slice())?;
        let rates = simulation.reduce(self.rates)?;
        let total: f64 = rates.iter().sum();
        self.shares.iter().zip(&rates).for_each(|(&share, rate)| simulation.set(share, total / rate));
        Ok(1.0 / total)
    }

    /// Queues a step.
    pub fn advance(&mut self, simulation: &mut Simulation, dt: f64, is_scaled: bool) -> Result<()> {
        if self.is_fixed && self.is_limited() {
            self.measure_speeds(simulation)?;
        }
        let kernel = self.kernels[usize::from(is_scaled)].expect("each candidate has its kernel");
        self.integrator.step(simulation, kernel, dt, 0)
    }
}

impl Stepper for Steps {
    fn undo(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.integrator.undo(simulation)
    }

    fn rate_evaluations(&self) -> u64 {
        self.integrator.evaluations()
    }
}

impl Equations<'_> {
    /// The right-hand side times the step.
    fn change(&self, scheme: Scheme, directions: &[Direction], shares: &[Param]) -> Vector {
        directions.iter().fold(Vector::of(&self.source) * Param::DT, |change, direction| {
            let per_volume = self.geometry.inverse_volume(direction.axis) * Param::DT;
            let limiter = shares.get(direction.axis).map(|share| Limiter { reach: per_volume * (share.expr() * 2.0) });
            let faces = Stage::on_faces(direction.axis, &scheme.face_flux(direction, limiter.as_ref()));
            let outflow: Vector = (0..change.len()).map(|variable| faces.difference(variable)).collect();
            change - outflow * per_volume
        })
    }

    /// The fastest wave along an axis in cells per time, in the current cell or in an inflow's ghost beside it.
    fn rate(&self, direction: &Direction, inflows: &[(usize, Side)]) -> Expr {
        let (axis, area) = (direction.axis, direction.area_or_unit());
        let speed = |cell| self.scheme.gas.spectral_radius(&self.state.all_at(along(axis, cell)), &area);
        let fastest = inflows.iter().filter(|(own, _)| *own == axis).fold(speed(0), |fastest, &(_, side)| {
            let last = if side == Side::Lower { 0 } else { self.geometry.grid().cells()[axis] - 1 };
            when(Expr::index(axis).equals(last as f64), &[speed(side.outward())], &[0.0.into()])[0].max(fastest)
        });
        fastest * self.geometry.inverse_volume(axis)
    }
}
