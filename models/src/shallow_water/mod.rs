//! The shallow-water equations with wetting and drying.
//!
//! This is the worked example of docs/adding-a-model.md. It uses only public items, so a copy of this folder compiles
//! in any other crate.

mod keys;
mod scheme;

use std::sync::Arc;

use sim_config::{All, At, Config};
use sim_core::{Action, Boundary, Expr, Fault, Field, Fill, GhostRule, Kernel, KernelBuilder, Param, Program};
use sim_core::{ProgramBuilder, Reduce, Reduction, Result, Simulation};
use sim_models::{Dataset, Diagnostics, Expressions, Model, Physics, Setup, Sides};

use keys::{BedKeys, Keys, SchemeKeys, SideKind, WaterKeys};
use scheme::Scheme;

const STATE: [&str; 3] = ["depth", "discharge_x", "discharge_y"];
const SERIES: [&str; 3] = ["volume", "energy", "wet_area"];

/// The model `shallow_water`.
pub struct ShallowWater {
    program: Arc<Program>,
    state: Field,
    bed: Field,
    /// The ghosts of the state and of the bed.
    fills: [Fill; 2],
    initial: Option<Kernel>,
    check: Kernel,
    /// The two stages of Heun's method, which keeps the depth positive.
    stages: [Vec<Action>; 2],
    wave_rates: Reduction,
    totals: Reduction,
    diagnostics: Diagnostics,
}

impl Physics for ShallowWater {
    const NAME: &'static str = "shallow_water";
    type Keys = Keys;
    type Initial = (WaterKeys, BedKeys);

    fn build(
        config: &Config,
        setup: &Setup,
        keys: Keys,
        initial: Option<At<Self::Initial>>,
    ) -> sim_config::Result<Self> {
        let (dimensions, mut program) = (setup.grid.dimensions(), setup.program());
        if dimensions > 2 {
            return Err(config.error_at("grid.cells", "shallow water has one or two axes").help("remove the third"));
        }
        let (state, bed) = (program.field("water", STATE[..=dimensions].to_vec()), program.field("bed", ["bed"]));
        let mut expressions = Expressions::new(config, setup)?;
        let (scheme, sides) =
            (scheme(&keys.shallow_water, bed, setup), Sides::new(&keys.boundary, &mut expressions)).all()?;
        let initial = initial.map(|keys| record_initial(&mut program, &keys, &mut expressions, [state, bed]));
        let (boundary, initial) = (boundary(&sides, &mut expressions, &scheme), initial.transpose()).all()?;
        let fills =
            [program.fill(state, &boundary), program.fill(bed, &sides.boundary(|_, _, _| Ok(GhostRule::mirrored()))?)];

        let wave_rates: Vec<_> = (0..dimensions).map(|axis| Reduce::Max(scheme.wave_rate(state, axis))).collect();
        let expressions = Expressions::with_quantities(config, setup, &quantities(&scheme, state))?;
        Ok(Self {
            check: record_check(&mut program, state, bed),
            stages: record_stages(&mut program, &scheme, state, fills[0]),
            wave_rates: program.reduction("wave_rates", &wave_rates),
            totals: program.reduction("totals", &totals(&scheme, state)),
            diagnostics: Diagnostics::new(setup, &mut program, expressions, None, &SERIES.map(String::from))?,
            program: setup.finish(config, program)?,
            state,
            bed,
            fills,
            initial,
        })
    }
}

fn scheme(keys: &SchemeKeys, bed: Field, setup: &Setup) -> sim_config::Result<Scheme> {
    let theta = keys.theta.value;
    if !(1.0..=2.0).contains(&theta) {
        return Err(keys.theta.error(format!("`theta` must lie between 1 and 2, but is {theta}")));
    }
    Ok(Scheme { gravity: keys.gravity.0, theta, dry_depth: keys.dry_depth.0, bed, grid: setup.grid.clone() })
}

fn boundary(sides: &Sides<SideKind>, expressions: &mut Expressions, scheme: &Scheme) -> sim_config::Result<Boundary> {
    sides.boundary(|kind, axis, _| match kind.value {
        SideKind::Outflow => Ok(GhostRule::nearest()),
        SideKind::SlipWall => Ok(GhostRule::new(move |ghost| {
            let mut image = ghost.mirrored();
            image[1 + axis] = -image[1 + axis];
            image
        })),
        SideKind::Inflow(water) => {
            let mut state =
                water.state(scheme.bed.get(0), scheme.grid.dimensions(), |formula| expressions.value(formula))?;
            // No kernel can check a ghost, so a negative depth becomes a NaN, which the next cell reports.
            state[0] = state[0].lt(0.0).select(f64::NAN, state[0]);
            Ok(GhostRule::given(state))
        }
    })
}

fn record_initial(
    program: &mut ProgramBuilder,
    (water, ground): &(WaterKeys, BedKeys),
    expressions: &mut Expressions,
    [state, bed]: [Field; 2],
) -> sim_config::Result<Kernel> {
    let height = expressions.initial(&ground.bed)?;
    let water = water.state(height, program.grid().dimensions(), |formula| expressions.initial(formula))?;
    Ok(program.kernel("initial").store(state, &water).store(bed, &[height]).auxiliary().add())
}

fn require_water<'a>(kernel: KernelBuilder<'a>, state: &[Expr]) -> KernelBuilder<'a> {
    let kernel = kernel.require(!state[0].lt(0.0), "`depth` is negative");
    STATE
        .iter()
        .zip(state)
        .fold(kernel, |kernel, (name, value)| kernel.require(value.is_finite(), format!("`{name}` is not finite")))
}

fn record_check(program: &mut ProgramBuilder, state: Field, bed: Field) -> Kernel {
    let kernel = program.kernel("check").require(bed.get(0).is_finite(), "`bed` is not finite");
    require_water(kernel, &state.all()).auxiliary().add()
}

/// The first stage steps into a twin. The second steps from there, and averages that with the start, in place.
fn record_stages(program: &mut ProgramBuilder, scheme: &Scheme, state: Field, fill: Fill) -> [Vec<Action>; 2] {
    let (twin, stepped) = (program.twin(state), scheme.advanced(state, Param::DT.expr()));
    let averaged: Vec<Expr> = twin.all().into_iter().zip(&stepped).map(|(start, &end)| (start + end) * 0.5).collect();
    [("predictor", stepped), ("corrector", averaged)].map(|(name, values)| {
        let kernel = require_water(program.kernel(name).store(twin, &scheme.stilled(&values)), &values).add();
        vec![Action::Fill(fill), Action::Launch(kernel), Action::Swap(state, twin)]
    })
}

/// What a config's diagnostics may use.
fn quantities(scheme: &Scheme, state: Field) -> Vec<(String, Expr)> {
    let velocity = ["velocity_x", "velocity_y"].into_iter().zip(scheme.velocity(&state.all()));
    let all = STATE.into_iter().zip(state.all()).chain(velocity).chain([("bed", scheme.bed.get(0))]);
    all.map(|(name, value)| (name.into(), value)).collect()
}

/// The values of [`SERIES`].
fn totals(scheme: &Scheme, state: Field) -> [Reduce; 3] {
    let (depth, velocity) = (state.get(0), scheme.velocity(&state.all()));
    let energy = depth * (Expr::dot(&velocity, &velocity) * 0.5 + (scheme.bed.get(0) + depth * 0.5) * scheme.gravity);
    [depth, energy, depth.gt(scheme.dry_depth).select(1.0, 0.0)].map(Reduce::Sum)
}

impl Model for ShallowWater {
    fn program(&self) -> Arc<Program> {
        self.program.clone()
    }

    fn datasets(&self) -> Vec<Dataset> {
        let of = |field| Dataset::all_of(field, self.program.component_names(field), true);
        [of(self.state), of(self.bed)].concat()
    }

    fn diagnostic_names(&self) -> Vec<String> {
        SERIES.into_iter().map(String::from).chain(self.diagnostics.names()).collect()
    }

    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(self.initial.map(Action::Launch).as_slice())
    }

    fn begin(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[Action::Launch(self.check), Action::Fill(self.fills[1]), Action::Fill(self.fills[0])])
    }

    fn has_cfl_limit(&self) -> bool {
        true
    }

    fn cfl_step(&mut self, simulation: &mut Simulation, cfl: f64) -> Result<Option<f64>> {
        simulation.run(&[Action::Fill(self.fills[0])])?;
        Ok(Some(cfl / simulation.reduce(self.wave_rates)?.iter().sum::<f64>()))
    }

    fn step(&mut self, simulation: &mut Simulation, dt: f64, _may_shorten: bool) -> Result<f64> {
        let at_end = Action::Set(Param::TIME, simulation.get(Param::TIME) + dt);
        simulation.run(&[&self.stages[0][..], &[at_end], &self.stages[1]].concat())?;
        Ok(dt)
    }

    fn remedy(&self, _fault: &Fault) -> String {
        "lower time.dt, or keep time.cfl below 0.5; next to an inflow, check that its depth is not negative".into()
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        simulation.run(&[Action::Fill(self.fills[0])])?;
        let totals = simulation.reduce(self.totals)?.into_iter().map(|sum| sum * self.program.grid().cell_volume());
        Ok(totals.chain(self.diagnostics.evaluate(simulation)?).collect())
    }
}
