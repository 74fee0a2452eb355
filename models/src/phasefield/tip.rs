//! What a real alloy's run measures of its front, and whether its interface is thin enough for that.

use std::collections::BTreeMap;

use sim_core::expr::Type;
use sim_core::{Expr, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation, along};

use super::scheme::Scheme;
use crate::Setup;

pub(super) const NAMES: [&str; 4] = ["tip_height", "tip_velocity", "tip_temperature", "interface_number"];
/// The names under which a [`Sample`] is saved.
const SAVED: [&str; 3] = ["tip_time", "tip_height", "tip_velocity"];
const SAVED_SEED: &str = "tip_seed";
/// The share of a run in which a seed may still be settling.
const SETTLING: f64 = 0.1;

#[derive(Clone, Copy)]
struct Sample {
    time: f64,
    height: f64,
    velocity: f64,
    /// The id of the tip's grain if a seed started it, and else 0. To a new nucleus the tip jumps at no speed.
    seed: f64,
}

/// The highest place at which the melt's φ crosses ½.
pub(super) struct Tip {
    /// Its height in layers, or -1 if there is none.
    highest: Reduction,
    layers: Param,
    /// θ, 1/d₀ and [`Sample::seed`] there.
    conditions: Reduction,
    reference: f64,
    epsilon: f64,
    diffusivity: f64,
    /// The time or the step after which a wide interface is warned of, once.
    watch_from: Option<(Param, f64)>,
    last: Option<Sample>,
}

impl Tip {
    pub fn new(program: &mut ProgramBuilder, scheme: &Scheme, setup: &Setup, reference: f64, seed: Expr) -> Self {
        let (alloy, axis, layers) = (scheme.alloy, scheme.grid.dimensions() - 1, program.param());
        let phi = |phase: usize| [0, 1].map(|cells| scheme.phi.at(phase, along(axis, cells)).cast(Type::F64));
        let [own, above] = phi(alloy.melt());
        let is_below_top = Expr::index(axis).lt(scheme.grid.cells()[axis] as f64 - 1.0);
        let crosses = ((own.lt(0.5) & above.ge(0.5)) | (own.ge(0.5) & above.lt(0.5))) & is_below_top;
        let share = (0.5 - own) / (above - own);
        let height = crosses.select(Expr::index(axis) + 0.5 + share, -1.0);

        let theta = scheme.theta.now + share * (scheme.theta.with_ghosts.shifted(along(axis, 1)) - scheme.theta.now);
        let solids: Vec<Expr> = (0..alloy.melt()).map(|solid| phi(solid).into_iter().sum()).collect();
        let sharpness: Vec<Expr> = alloy
            .fronts()
            .map(|front| alloy.phases[front.between[0]].gap_energy.in_kernel(theta) / front.energy)
            .collect();
        let sharpness = Expr::dot(&solids, &sharpness) / solids.into_iter().sum::<Expr>();
        let seed = own.lt(above).select(seed, seed.shifted(along(axis, 1))).cast(Type::F64);
        let at_tip = |value: Expr| Reduce::Max((crosses & height.equals(layers)).select(value, f64::NEG_INFINITY));
        let end = setup.end.map_or((Param::STEP, setup.steps.unwrap_or(0) as f64), |end| (Param::TIME, end));
        Self {
            highest: program.reduction("tip", &[Reduce::Max(height)]),
            conditions: program.reduction("at_tip", &[theta, sharpness, seed].map(at_tip)),
            layers,
            reference,
            epsilon: alloy.epsilon,
            diffusivity: alloy.phases[alloy.melt()].diffusivity,
            watch_from: Some((end.0, SETTLING * end.1)),
            last: None,
        }
    }

    /// The values of [`NAMES`]. Without a front the tip is the top of a solid grid or the bottom of a molten one, and
    /// has the mean θ.
    pub fn measure(&mut self, simulation: &mut Simulation, offset: u64, is_solid: bool, mean: f64) -> Result<Vec<f64>> {
        let (grid, time) = (simulation.grid().clone(), simulation.get(Param::TIME));
        let (axis, highest) = (grid.dimensions() - 1, simulation.reduce(self.highest)?[0]);
        let (layers, conditions) = if highest < 0.0 {
            (f64::from(is_solid) * grid.cells()[axis] as f64, vec![mean, 0.0, 0.0])
        } else {
            simulation.set(self.layers, highest);
            (highest, simulation.reduce(self.conditions)?)
        };
        let height = grid.lower()[axis] + (layers + offset as f64) * grid.spacing()[axis];
        let seed = conditions[2];
        let velocity = match self.last {
            Some(last) if last.time < time && last.seed == seed => (height - last.height) / (time - last.time),
            last => last.map_or(0.0, |last| last.velocity),
        };
        let number = velocity.abs() * self.epsilon.powi(2) * conditions[1] / self.diffusivity;
        if self.watch_from.take_if(|&mut (clock, from)| number > 1.0 && simulation.get(clock) > from).is_some() {
            tracing::warn!(
                "the interface is too wide for the front's speed of {:.3e} m/s at t = {time:.3e} s: its interface number \
                 is {number:.2}, and above 1 a tip grows too fast\n  \
                 help: lower phasefield.epsilon to {:.2e} or less, and the spacing with it",
                velocity.abs(),
                self.epsilon / number.sqrt(),
            );
        }
        self.last = Some(Sample { time, height, velocity, seed });
        Ok(vec![height, velocity, conditions[0] + self.reference, number])
    }

    pub fn save(&self, numbers: &mut BTreeMap<String, f64>) {
        let values = self.last.iter().flat_map(|last| [last.time, last.height, last.velocity]);
        numbers.extend(SAVED.map(String::from).into_iter().zip(values));
        numbers.extend(self.last.filter(|last| last.seed > 0.0).map(|last| (SAVED_SEED.into(), last.seed)));
    }

    pub fn restore(&mut self, numbers: &BTreeMap<String, f64>) {
        let seed = numbers.get(SAVED_SEED).copied().unwrap_or(0.0);
        self.last = match SAVED.map(|name| numbers.get(name).copied()) {
            [Some(time), Some(height), Some(velocity)] => Some(Sample { time, height, velocity, seed }),
            _ => None,
        };
    }
}
