//! The first state: setting it from the config, and checking it wherever it came from.

use sim_config::{All, Place};
use sim_core::{Action, Expr, Kernel, ProgramBuilder, Result, Simulation, Vector};

use super::fluid::{Fluid, NEGATIVE_VISCOSITY};
use super::fluxes::Fluxes;
use super::keys::StateKeys;
use super::state::{GivenState, require_valid_ghosts};
use super::stepping::{Equations, Steps};
use super::tracers::Tracers;
use super::{refusal, survey};
use crate::Expressions;

/// The table `[initial]`.
pub(super) struct Initial {
    pub gas: GivenState,
    fractions: Vec<Expr>,
}

impl Initial {
    pub fn new(
        keys: &StateKeys,
        fluid: &Fluid,
        tracers: &Tracers,
        expressions: &mut Expressions,
    ) -> sim_config::Result<Self> {
        let grid = expressions.grid().clone();
        let (gas, fractions) = (
            GivenState::new(&keys.gas, fluid.gas, expressions, Expressions::initial),
            tracers.given(&keys.tracers, |formula| expressions.initial(formula)),
        )
            .all()?;
        survey::check_admissible(&gas, &grid)?;
        survey::check_viscosity(&gas, fluid, &grid)?;
        Ok(Self { gas, fractions })
    }
}

pub(super) struct Start {
    initial: Option<(GivenState, Kernel)>,
    check: Kernel,
    check_ghosts: Option<Kernel>,
    viscosity: Option<Place>,
}

impl Start {
    /// `reads_edges` tells whether the fluxes read ghosts beyond two sides at once.
    pub fn new(
        program: &mut ProgramBuilder,
        equations: &Equations,
        initial: Option<Initial>,
        reads_edges: bool,
    ) -> Self {
        let Fluxes { state, tracers, fluid, sides, .. } = equations.fluxes;
        let initial = initial.map(|Initial { gas, fractions }| {
            let (kernel, densities) = (program.kernel("initial").auxiliary(), Vector::from(fractions) * gas.values[0]);
            let kernel = tracers
                .field
                .iter()
                .fold(kernel.store(state, &gas.values), |kernel, &field| kernel.store(field, &densities));
            (gas, kernel.add())
        });
        let values = [state.all(), tracers.densities()].concat();
        let check = equations.require_valid(program.kernel("check").auxiliary(), &values).add();
        let check_ghosts = (!sides.suspects.is_empty()).then(|| {
            let kernel =
                require_valid_ghosts(program.kernel("check_ghosts").auxiliary(), state, reads_edges, &sides.suspects);
            fluid.require_valid(kernel, &state.all(), state.components() - 2).add()
        });
        Self {
            initial,
            check,
            check_ghosts,
            viscosity: fluid.viscosity.as_ref().map(|viscosity| viscosity.place.clone()),
        }
    }

    /// Sets the state, and refuses one that fails a check at the key which is to blame.
    pub fn initialize(&self, simulation: &mut Simulation) -> Result<()> {
        let Some((gas, kernel)) = &self.initial else { return Ok(()) };
        simulation.run(&[Action::Launch(*kernel), Action::Launch(self.check)])?;
        let Some(fault) = simulation.take_fault()? else { return Ok(()) };
        let cause = format!("at the start, {} in cell {:?}", fault.problem, fault.cell);
        Err(refusal(gas.refusal_for(&fault).unwrap_or_else(|| match &self.viscosity {
            Some(place) if fault.problem == NEGATIVE_VISCOSITY => place.error(cause),
            _ => sim_config::Error::new(cause),
        })))
    }

    /// Queues the checks of the state, the filling of its ghosts, and their checks.
    pub fn begin(&self, simulation: &mut Simulation, steps: &Steps) -> Result<()> {
        simulation.run(&[&[Action::Launch(self.check)], &steps.fills[..]].concat())?;
        simulation.run(self.check_ghosts.map(Action::Launch).as_slice())
    }
}
