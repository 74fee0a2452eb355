//! Unknowns that are fixed only up to a constant, whose equations must balance over the grid.

use sim_core::{Action, Expr, Kernel, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation, Vector};

use super::{Multigrid, System, update};

/// After a mean of this share of the greatest value is removed, its rounding error is worth removing too.
const LARGE_MEAN: f64 = 1e-3;

pub(super) struct Floating {
    /// For each unknown, the volume over which it floats, or `None` if it does not.
    volumes: Vec<Option<f64>>,
    means: Vec<Param>,
    /// For each unknown, its integral and the volume.
    amounts: Reduction,
    /// For each unknown, the integral of its equation and its greatest size.
    sources: Reduction,
    centre: Kernel,
    balance: Kernel,
}

/// The mean that was removed from an equation, and its greatest size before.
#[derive(Clone, Copy, Default)]
pub(super) struct Imbalance {
    pub mean: f64,
    pub size: f64,
}

impl Floating {
    pub fn new(program: &mut ProgramBuilder, system: &System, multigrid: &Multigrid) -> Self {
        let (field, rhs, volume) = (system.field, multigrid.rhs(), system.volume);
        let all = || 0..field.components();
        let means: Vec<_> = all().map(|_| program.param()).collect();
        let active = |own: usize, value: Expr| multigrid.is_active(own).select(value, 0.0);
        let amounts =
            all().flat_map(|own| [field.get(own) * volume, volume].map(|value| Reduce::Sum(active(own, value))));
        let sources = all().flat_map(|own| {
            [Reduce::Sum(active(own, rhs.get(own))), Reduce::Max(active(own, rhs.get(own).abs() / volume))]
        });
        let centred: Vector = all().map(|own| field.get(own) - active(own, means[own].expr())).collect();
        let balanced = |own: usize| {
            let share = active(own, means[own].expr() * volume);
            // What rounding leaves of a uniform source has no solution.
            let rest = rhs.get(own) - share;
            rest.abs().lt(share.abs() * (4.0 * f64::EPSILON)).select(0.0, rest)
        };
        Self {
            volumes: vec![None; field.components()],
            amounts: program.reduction("amounts", &amounts.collect::<Vec<_>>()),
            sources: program.reduction("sources", &sources.collect::<Vec<_>>()),
            centre: update(program, "centre", &[(field, &centred)]),
            balance: update(program, "balance", &[(rhs, &all().map(balanced).collect::<Vector>())]),
            means,
        }
    }

    /// Takes note of the unknowns that float under the present matrices.
    pub fn choose(&mut self, simulation: &mut Simulation, floats: &[bool]) -> Result<()> {
        let amounts = if floats.contains(&true) { simulation.reduce(self.amounts)? } else { Vec::new() };
        let volume = |own: usize| floats[own].then(|| amounts[2 * own + 1]).filter(|&volume| volume > 0.0);
        self.volumes = (0..floats.len()).map(volume).collect();
        Ok(())
    }

    pub fn is_any(&self) -> bool {
        self.volumes.iter().any(Option::is_some)
    }

    /// Removes their means from the equations, which are in the cycle's right-hand side.
    pub fn balance(&self, simulation: &mut Simulation) -> Result<Vec<Imbalance>> {
        let sources = simulation.reduce(self.sources)?;
        let means = self.remove(simulation, &sources, self.balance)?;
        let found: Vec<_> =
            means.iter().enumerate().map(|(own, &mean)| Imbalance { mean, size: sources[2 * own + 1] }).collect();
        if found.iter().any(|Imbalance { mean, size }| mean.abs() > LARGE_MEAN * size) {
            let rest = simulation.reduce(self.sources)?;
            self.remove(simulation, &rest, self.balance)?;
        }
        Ok(found)
    }

    /// Removes their means from the unknowns, and returns them.
    pub fn centre(&self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        let amounts = simulation.reduce(self.amounts)?;
        self.remove(simulation, &amounts, self.centre)
    }

    /// Every other number of `reduced` is an integral.
    fn remove(&self, simulation: &mut Simulation, reduced: &[f64], kernel: Kernel) -> Result<Vec<f64>> {
        let mean = |(volume, pair): (&Option<f64>, &[f64])| volume.map_or(0.0, |volume| pair[0] / volume);
        let means: Vec<_> = self.volumes.iter().zip(reduced.chunks(2)).map(mean).collect();
        self.means.iter().zip(&means).for_each(|(&param, &mean)| simulation.set(param, mean));
        simulation.run(&[Action::Launch(kernel)]).map(|()| means)
    }
}
