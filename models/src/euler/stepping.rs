//! The right-hand side, its three-stage Runge-Kutta step, and the wave speeds that limit that.

use sim_core::{Action, Expr, Kernel, KernelBuilder, Param, ProgramBuilder, Reduce, Reduction, Result, Side};
use sim_core::{Simulation, Stage, Vector, along, when};

use super::fluxes::Fluxes;
use super::gas::{join, state_names};
use super::scheme::{Direction, Hybrid, Limiter, Sensor};
use super::state::require_admissible;
use crate::Totals;
use crate::stepping::{Integrator, Method, State, Stepper};

/// The right-hand side of the equations.
pub(super) struct Equations<'a> {
    pub fluxes: Fluxes<'a>,
    pub is_limited: bool,
    /// Of the state and then of the tracers.
    pub source: Vec<Expr>,
}

pub(super) struct Steps {
    pub integrator: Integrator,
    /// Of the state, and then of the tracers.
    pub fills: Vec<Action>,
    /// The kernels with an absolute and with a scaled `epsilon`, as far as they are needed.
    kernels: [Option<Kernel>; 2],
    /// Adds diffusion, unless the limiter must see the whole flux.
    viscous: Option<Kernel>,
    /// For each axis, the greatest wave speed in cells per time.
    rates: Reduction,
    rates_read_ghosts: bool,
    /// For each axis, the sum of the rates over its own. Only the limiter has them.
    shares: Vec<Param>,
    /// The reductions in the source.
    totals: Totals,
    /// Whether the step is fixed, so that the driver does not ask for the speeds.
    is_fixed: bool,
}

impl Steps {
    /// `scalings` are the values of [`Scheme::is_scaled`](super::scheme::Scheme::is_scaled) that a step may ask for.
    pub fn new(
        program: &mut ProgramBuilder,
        equations: &Equations,
        scalings: &[bool],
        totals: Totals,
        is_fixed: bool,
    ) -> Self {
        let Fluxes { state, tracers, sides, fluid, .. } = equations.fluxes;
        let (directions, fields) = (equations.fluxes.directions(), [Some(state), tracers.field]);
        let fields: Vec<_> = fields.into_iter().flatten().collect();
        let filled = fields.iter().zip([&sides.of_state, &sides.of_tracers]);
        let fills: Vec<_> = filled.map(|(&field, boundary)| Action::Fill(program.fill(field, boundary))).collect();
        let names = [state_names(directions.len()), tracers.state_names()].concat();
        let unknowns = State::gathered(program, &fields, &names);
        let integrator = Integrator::new(program, Method::Rk3, &unknowns, &fills);
        let shares: Vec<Param> = directions.iter().filter(|_| equations.is_limited).map(|_| program.param()).collect();

        // Together, convection and diffusion would need more registers and shared memory than a GPU has.
        let is_split = fluid.viscosity.is_some() && !equations.is_limited;
        // Tracers, the limiter and the gradients of Ducros's sensor are costly on every face.
        let is_plain = |hybrid: Hybrid| hybrid.sensor != Some(Sensor::Ducros) && tracers.field.is_none();
        let is_light = equations.fluxes.hybrid.is_some_and(is_plain) && !equations.is_limited;
        let kernels = [false, true].map(|is_scaled| {
            scalings.contains(&is_scaled).then(|| {
                let change = equations.change(equations.fluxes.scaled(is_scaled), &shares);
                let checks =
                    |kernel, values: &_| if is_split { kernel } else { equations.require_valid(kernel, values) };
                integrator.record_changes(program.kernel("rhs").rare_guards(is_light), &change, checks)
            })
        });
        let viscous = is_split.then(|| {
            let checks = |kernel, values: &_| equations.require_valid(kernel, values);
            integrator.record_further_changes(program.kernel("viscous"), &equations.diffusive_change(), checks)
        });
        let inflows = if is_fixed { &[] } else { &sides.inflows[..] };
        let rates: Vec<_> =
            directions.iter().map(|direction| Reduce::Max(equations.rate(direction, inflows))).collect();
        let (rates, rates_read_ghosts) = (program.reduction("wave_speeds", &rates), !inflows.is_empty());
        Self { integrator, fills, kernels, viscous, rates, rates_read_ghosts, shares, totals, is_fixed }
    }

    pub fn is_limited(&self) -> bool {
        !self.shares.is_empty()
    }

    /// The step with a CFL number of 1. It also tells the limiter each axis's share of that number.
    pub fn measure_speeds(&self, simulation: &mut Simulation) -> Result<f64> {
        simulation.run(self.rates_read_ghosts.then_some(self.fills[0]).as_slice())?;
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
        let mut update = |simulation: &mut Simulation, _| self.totals.update(simulation);
        let prepare = (!self.totals.is_empty()).then_some(&mut update as _);
        self.integrator.step_in_parts(simulation, &[&[kernel], self.viscous.as_slice()].concat(), (dt, 0), prepare)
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
    /// The right-hand side times the step. It has diffusion only if it has the limiter.
    fn change(&self, fluxes: Fluxes, shares: &[Param]) -> Vector {
        let (directions, mut source) = (fluxes.directions(), Vector::of(&self.source));
        if let Some(bodies) = fluxes.bodies {
            let push = join(0.0.into(), bodies.push(fluxes.scheme.gas, fluxes.geometry, &directions), 0.0.into());
            source.iter_mut().zip(push).for_each(|(source, push)| *source -= push);
        }
        let change = directions.iter().fold(source * Param::DT, |change, direction| {
            let per_volume = fluxes.geometry.inverse_volume(direction.axis) * Param::DT;
            let limiter = shares.get(direction.axis).map(|share| Limiter { reach: per_volume * (share.expr() * 2.0) });
            let diffusive = limiter.as_ref().and_then(|_| fluxes.diffusive(direction.axis));
            let faces = Stage::on_faces(direction.axis, &fluxes.total(direction, diffusive, limiter.as_ref()));
            let outflow: Vector = (0..change.len()).map(|variable| faces.difference(variable)).collect();
            change - outflow * per_volume
        });
        self.in_gas(&change)
    }

    fn diffusive_change(&self) -> Vector {
        let axes = 0..self.fluxes.geometry.grid().dimensions();
        let changes = axes.filter_map(|axis| self.fluxes.diffusive_change(axis, Param::DT.expr()));
        self.in_gas(&changes.reduce(|sum, change| sum + change).expect("the gas has a viscosity"))
    }

    /// Zeros in a solid cell.
    fn in_gas(&self, values: &Vector) -> Vector {
        let holds_gas = self.fluxes.holds_gas();
        values.map(|value| holds_gas.select(value, 0.0))
    }

    /// Checks the state and the tracers that a stage gives.
    pub fn require_valid<'a>(&self, kernel: KernelBuilder<'a>, values: &[Expr]) -> KernelBuilder<'a> {
        let (state, tracers) = values.split_at(self.fluxes.state.components());
        let kernel = self.fluxes.fluid.require_valid(require_admissible(kernel, state), state, 0);
        let named = tracers.iter().zip(&self.fluxes.tracers.names);
        named.fold(kernel, |kernel, (value, name)| kernel.require(value.is_finite(), format!("`{name}` is not finite")))
    }

    /// The fastest wave along an axis in cells per time, in the current cell or in an inflow's ghost beside it, with
    /// what diffusion adds.
    fn rate(&self, direction: &Direction, inflows: &[(usize, Side)]) -> Expr {
        let Fluxes { state, fluid, geometry, .. } = self.fluxes;
        let (axis, area) = (direction.axis, direction.area_or_unit());
        let speed = |cell| fluid.gas.spectral_radius(&state.all_at(along(axis, cell)), &area);
        let fastest = inflows.iter().filter(|(own, _)| *own == axis).fold(speed(0), |fastest, &(_, side)| {
            let last = if side == Side::Lower { 0 } else { geometry.grid().cells()[axis] - 1 };
            when(Expr::index(axis).equals(last as f64), &[speed(side.outward())], &[0.0.into()])[0].max(fastest)
        });
        let diffusive = fluid.diffusive_rate(&state.all()) * (Expr::dot(&area, &area) * geometry.inverse_volume(axis));
        self.fluxes.holds_gas().select((fastest + diffusive) * geometry.inverse_volume(axis), 0.0)
    }
}
