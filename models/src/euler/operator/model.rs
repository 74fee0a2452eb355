//! The operator as a model, so that `sim bench` can time it and `sim run` can write its result.

use std::sync::Arc;

use sim_config::{All, At, Config, Formula, Mistakes, section};
use sim_core::{Action, Expr, Fault, Kernel, Program, Result, Simulation};

use super::{GHOSTS, Operator};
use crate::euler::gas::{flux, unit_vector, velocity};
use crate::euler::keys::{FluxKeys, StateKeys};
use crate::euler::state::GivenState;
use crate::euler::survey::check_admissible;
use crate::{Dataset, DefinedFields, Diagnostics, Expressions, Model, Physics, Setup};

section! {
    /// The differences of the WENO fluxes of one state. Each step computes them again.
    pub struct Keys {
        /// The gas, the flux and the metrics.
        flux_derivatives: (FluxKeys, MetricKeys) = {},
    }
}

section! {
    /// The metrics, by expressions of the uniform grid's coordinates.
    pub struct MetricKeys {
        /// Row `a` holds the derivatives of the grid index `a` by x, y and z. It is that of the uniform grid unless
        /// given.
        metrics: Option<At<Vec<At<Vec<Formula>>>>>,
        /// One over the volume of a point. It is that of the uniform grid unless given.
        metric_jacobian: Option<Formula>,
    }
}

/// The model `flux_derivatives`.
pub(crate) struct FluxDerivatives {
    program: Arc<Program>,
    operator: Operator,
    inputs: Kernel,
    datasets: Vec<Dataset>,
    defined: DefinedFields,
    diagnostics: Diagnostics,
}

impl Physics for FluxDerivatives {
    const NAME: &'static str = "flux_derivatives";
    type Keys = Keys;
    type Initial = StateKeys;

    fn build(config: &Config, setup: &Setup, keys: Keys, initial: Option<At<StateKeys>>) -> sim_config::Result<Self> {
        let ((flux_keys, metric_keys), grid) = (&keys.flux_derivatives, &setup.grid);
        let needs_expressions = || config.error_at("initial.file", "the operator needs its state in the ghosts too");
        let initial = initial.ok_or_else(|| needs_expressions().help("give it by expressions"))?;
        let (scheme, mut expressions) = (flux_keys.scheme(setup.precision), Expressions::new(config, setup)).all()?;
        let (state, metrics, jacobian) = (
            GivenState::new(&initial.gas, scheme.gas, &mut expressions, Expressions::initial),
            metrics(metric_keys, &mut expressions, setup),
            metric_keys
                .metric_jacobian
                .as_ref()
                .map_or(Ok((1.0 / grid.cell_volume()).into()), |j| expressions.steady(j)),
        )
            .all()?;
        if state.values.iter().any(|value| value.variation().reads_memory()) {
            return Err(needs_expressions().help("give it by expressions"));
        }
        check_admissible(&state, grid)?;

        let mut program = setup.program();
        let (operator, state) = (Operator::new(&mut program, scheme), state.or_nan());
        let along = |axis: usize| {
            flux(&state, scheme.gas.pressure(&state), &unit_vector(axis, grid.dimensions()), velocity(&state)[axis])
        };
        let fluxes: Vec<Expr> =
            (0..state.len()).flat_map(|v| (0..grid.dimensions()).map(move |axis| along(axis)[v])).collect();
        let kernel = program.kernel("inputs").store(operator.states, &state).store(operator.fluxes, &fluxes);
        let kernel = kernel
            .store(operator.metrics, &metrics)
            .store(operator.jacobians, &[jacobian.gt(0.0).select(jacobian, f64::NAN)]);
        let inputs = kernel.margin(GHOSTS).auxiliary().add();

        let names = program.component_names(operator.derivatives).iter().cloned();
        let expressions =
            Expressions::with_quantities(config, setup, &names.zip(operator.derivatives.all()).collect::<Vec<_>>())?;
        let volume = Some(1.0 / operator.jacobians.get(0));
        let own = Dataset::all_of(operator.derivatives, program.component_names(operator.derivatives), true);
        let defined = DefinedFields::new(setup, &mut program, &expressions, volume, &own)?;
        let diagnostics = Diagnostics::new(setup, &mut program, expressions, volume, &[])?;
        let datasets = [own, defined.datasets()].concat();
        Ok(Self { program: setup.finish(config, program)?, operator, inputs, datasets, defined, diagnostics })
    }
}

fn metrics(keys: &MetricKeys, expressions: &mut Expressions, setup: &Setup) -> sim_config::Result<Vec<Expr>> {
    let dimensions = setup.grid.dimensions();
    let Some(rows) = &keys.metrics else {
        let row = |axis: usize| {
            unit_vector(axis, dimensions).into_iter().map(move |entry| entry / setup.grid.spacing()[axis])
        };
        return Ok((0..dimensions).flat_map(row).collect());
    };
    rows.expect_length(dimensions, "a row for each axis")?;
    Mistakes::collect(rows.iter().map(|row| row.expect_length(dimensions, "one for each axis")))?;
    Mistakes::collect(rows.iter().flat_map(|row| row.iter()).map(|formula| expressions.steady(formula)))
}

impl Model for FluxDerivatives {
    fn program(&self) -> Arc<Program> {
        self.program.clone()
    }

    fn datasets(&self) -> Vec<Dataset> {
        self.datasets.clone()
    }

    fn derive(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.defined.derive(simulation, &[])
    }

    fn diagnostic_names(&self) -> Vec<String> {
        self.diagnostics.names()
    }

    fn set_up(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[Action::Launch(self.inputs)])
    }

    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&self.operator.launches)
    }

    fn begin(&mut self, _simulation: &mut Simulation) -> Result<()> {
        Ok(())
    }

    fn step(&mut self, simulation: &mut Simulation, dt: f64, _may_shorten: bool) -> Result<f64> {
        simulation.run(&self.operator.launches).map(|()| dt)
    }

    fn operator_outputs(&self) -> Option<usize> {
        Some(self.operator.derivatives.components())
    }

    fn config_diagnostics(&self) -> Option<&Diagnostics> {
        Some(&self.diagnostics)
    }

    fn remedy(&self, _fault: &Fault) -> String {
        "keep the density, the pressure and the Jacobian positive, also three cells beyond each side".into()
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        self.diagnostics.evaluate(simulation)
    }
}
