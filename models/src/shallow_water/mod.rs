//! The shallow-water equations with wetting and drying.
//!
//! This is the worked example of docs/adding-a-model.md. It uses only public items, so a copy of this folder compiles
//! in any other crate.

mod keys;
mod scheme;
mod sides;

use std::sync::Arc;

use sim_config::{All, At, Config};
use sim_core::{Action, Expr, Fault, Field, Kernel, KernelBuilder, Param, Program, ProgramBuilder, Reduce};
use sim_core::{Reduction, Result, Side, Simulation, Vector};
use sim_models::stepping::Stepper;
use sim_models::{Dataset, DefinedFields, Diagnostics, Expressions, Model, Physics, Setup, Sides, Totals};

use keys::{BedKeys, Keys, SchemeKeys, SideKind, WaterKeys};
use scheme::Scheme;

const STATE: [&str; 3] = ["depth", "discharge_x", "discharge_y"];
const SERIES: [&str; 3] = ["volume", "energy", "wet_area"];

/// The model `shallow_water`.
pub struct ShallowWater {
    program: Arc<Program>,
    state: Field,
    /// The water at the start of the run, if an outflow needs it.
    first: Option<Field>,
    /// The ghosts that never change.
    steady_fills: Vec<Action>,
    fills: Vec<Action>,
    initial: Option<Kernel>,
    check: Kernel,
    /// The two stages of Heun's method, which keeps the depth positive.
    stages: [[Action; 2]; 2],
    /// The reductions in the rain.
    rain_totals: Totals,
    /// Where a step leaves the state that it started from, unless the steps are fixed.
    start: Field,
    evaluations: u64,
    wave_rates: Reduction,
    totals: Reduction,
    diagnostics: Diagnostics,
    datasets: Vec<Dataset>,
    defined: DefinedFields,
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
        let (mut scheme, sides) =
            (scheme(&keys.shallow_water, &mut expressions, bed, setup), Sides::new(&keys.boundary, &mut expressions))
                .all()?;
        // In the rain a definition hides a quantity of its name.
        let (mut visible, mut rain_totals) = (quantities(&scheme, state), Totals::default());
        visible.retain(|(name, _)| !config.defines(name));
        let mut of_water = Expressions::with_quantities(config, setup, &visible)?;
        scheme.rain = of_water.source(&keys.shallow_water.rain, &mut program, &mut rain_totals)?;
        let all_sides = || (0..dimensions).flat_map(|axis| Side::BOTH.map(|side| (axis, side)));
        let has_outflow = |(axis, side)| sides.kinds(axis, side).any(|kind| matches!(kind.value, SideKind::Outflow));
        let first = all_sides().any(has_outflow).then(|| program.twin(state));
        let initial = initial.map(|keys| record_initial(&mut program, &keys, &mut expressions, [state, bed]));
        let (boundary, initial) =
            (sides::water(&sides, &mut expressions, &scheme, first), initial.transpose()).all()?;
        scheme.inlets = sides::inlets(&sides, &mut expressions, &scheme)?;

        let mut steady_fills = vec![Action::Fill(program.fill(bed, &sides::bed(&sides, &scheme)?))];
        let mut fills = vec![Action::Fill(program.fill(state, &boundary))];
        for (axis, side) in all_sides().filter(|&(a, s)| sides.kinds(a, s).any(|kind| kind.value.continues_the_bed())) {
            program.reserve_halo(std::array::from_fn(|own| if own == axis { sides::DEPTH_READ } else { 0 }));
            // Which kind applies may change with time, and the bed beyond with it.
            if sides.kinds(axis, side).count() > 1 {
                fills.splice(..0, steady_fills.drain(..));
            }
        }
        let nearest = sides.boundary(|_, _, _| Ok(sim_core::GhostRule::nearest()))?;
        steady_fills.extend(first.map(|first| Action::Fill(program.fill(first, &nearest))));

        let start = program.twin(state);
        let end = if setup.dt.is_some() { start } else { program.twin(state) };
        let wave_rates: Vec<_> = (0..dimensions).map(|axis| Reduce::Max(scheme.wave_rate(state, axis))).collect();
        let expressions = Expressions::with_quantities(config, setup, &quantities(&scheme, state))?;
        let own = [state, bed].map(|field| Dataset::all_of(field, program.component_names(field), true)).concat();
        let defined = DefinedFields::new(setup, &mut program, &expressions, None, &own)?;
        Ok(Self {
            datasets: [own, defined.datasets()].concat(),
            defined,
            rain_totals,
            check: record_check(&mut program, state, bed),
            stages: record_stages(&mut program, &scheme, [state, start, end]),
            wave_rates: program.reduction("wave_rates", &wave_rates),
            totals: program.reduction("totals", &totals(&scheme, state)),
            diagnostics: Diagnostics::new(setup, &mut program, expressions, None, &SERIES.map(String::from))?,
            program: setup.finish(config, program)?,
            state,
            first,
            steady_fills,
            fills,
            start,
            evaluations: 0,
            initial,
        })
    }
}

fn scheme(keys: &SchemeKeys, expressions: &mut Expressions, bed: Field, setup: &Setup) -> sim_config::Result<Scheme> {
    let theta = keys.theta.value;
    if !(1.0..=2.0).contains(&theta) {
        return Err(keys.theta.error(format!("`theta` must lie between 1 and 2, but is {theta}")));
    }
    let manning = expressions.steady(&keys.manning)?;
    if setup.parameters.value_of(manning).is_some_and(|manning| manning < 0.0) {
        return Err(keys.manning.error("`manning` cannot be negative"));
    }
    let (gravity, dry_depth, grid) = (keys.gravity.0, keys.dry_depth.0, setup.grid.clone());
    Ok(Scheme { gravity, theta, dry_depth, manning, rain: 0.0.into(), bed, inlets: Vec::new(), grid })
}

fn record_initial(
    program: &mut ProgramBuilder,
    (water, ground): &(WaterKeys, BedKeys),
    expressions: &mut Expressions,
    [state, bed]: [Field; 2],
) -> sim_config::Result<Kernel> {
    let height = expressions.initial(&ground.bed)?;
    let water = water.state(height, program.grid().dimensions(), expressions, Expressions::initial)?;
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

/// The first stage steps into a twin, and swaps the start there. The second steps on, and averages that with the start
/// into `end`, which may be the same field if no step is undone.
fn record_stages(program: &mut ProgramBuilder, scheme: &Scheme, [state, start, end]: [Field; 3]) -> [[Action; 2]; 2] {
    let stepped = scheme.advanced(state, Param::DT.expr());
    let averaged = (Vector::from(start.all()) + &stepped) * 0.5;
    let is_rainless = scheme.rain.as_constant() == Some(0.0);
    if is_rainless {
        program.rest_states(state, &[vec![0.0; state.components()]]);
    }
    [("predictor", stepped, start), ("corrector", averaged, end)].map(|(name, values, twin)| {
        let kernel = require_water(program.kernel(name).store(twin, &scheme.stilled(&values)), &values);
        // Dry land stays dry, whatever its bed.
        let kernel = if is_rainless { kernel.keeps_rest() } else { kernel }.add();
        [Action::Launch(kernel), Action::Swap(state, twin)]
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
    let energy = depth * (velocity.dot(&velocity) * 0.5 + (scheme.bed.get(0) + depth * 0.5) * scheme.gravity);
    [depth, energy, depth.gt(scheme.dry_depth).select(1.0, 0.0)].map(Reduce::Sum)
}

impl Model for ShallowWater {
    fn program(&self) -> Arc<Program> {
        self.program.clone()
    }

    fn datasets(&self) -> Vec<Dataset> {
        self.datasets.clone()
    }

    fn first_state(&self) -> Vec<Dataset> {
        self.first.map_or(Vec::new(), |first| Dataset::all_of(first, self.program.component_names(first), false))
    }

    fn diagnostic_names(&self) -> Vec<String> {
        SERIES.into_iter().map(String::from).chain(self.diagnostics.names()).collect()
    }

    fn initialize(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(self.initial.map(Action::Launch).as_slice())
    }

    fn begin(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[&[Action::Launch(self.check)], &self.steady_fills[..], &self.fills].concat())
    }

    fn has_cfl_limit(&self) -> bool {
        true
    }

    fn cfl_step(&mut self, simulation: &mut Simulation, cfl: f64) -> Result<Option<f64>> {
        simulation.run(&self.fills)?;
        Ok(Some(cfl / simulation.reduce(self.wave_rates)?.iter().sum::<f64>()))
    }

    fn step(&mut self, simulation: &mut Simulation, dt: f64, _may_shorten: bool) -> Result<f64> {
        let at_end = Action::Set(Param::TIME, simulation.get(Param::TIME) + dt);
        // As one list, a step is never cut by the end of a batch, so batches recur.
        let mut actions = Vec::new();
        for (before, stage) in [None, Some(at_end)].into_iter().zip(self.stages) {
            actions.extend(before.iter().chain(&self.fills));
            if !self.rain_totals.is_empty() {
                simulation.run(&std::mem::take(&mut actions))?;
                self.rain_totals.update(simulation)?;
            }
            actions.extend(stage);
        }
        simulation.run(&actions)?;
        self.evaluations += 2;
        Ok(dt)
    }

    fn stepper(&mut self) -> Option<&mut dyn Stepper> {
        Some(self)
    }

    fn remedy(&self, _fault: &Fault) -> String {
        "lower time.dt, or give time.cfl = 0.45; check that no inflow's depth, discharge or rain is negative".into()
    }

    fn derive(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.defined.derive(simulation, &self.fills)
    }

    fn config_diagnostics(&self) -> Option<&Diagnostics> {
        Some(&self.diagnostics)
    }

    fn diagnostics(&mut self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        simulation.run(&self.fills)?;
        let totals = simulation.reduce(self.totals)?.into_iter().map(|sum| sum * self.program.grid().cell_volume());
        Ok(totals.chain(self.diagnostics.evaluate(simulation)?).collect())
    }
}

impl Stepper for ShallowWater {
    fn undo(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[Action::Swap(self.state, self.start)])
    }

    fn rate_evaluations(&self) -> u64 {
        self.evaluations
    }
}
