//! A whole solve: what comes before and after the iteration.

use sim_core::{ProgramBuilder, Result, Simulation};

use super::complaints::{Complaints, require_one_sign};
use super::floating::Imbalance;
use super::iterate::Iterate;
use super::newton::Newton;
use super::{System, greatest};

/// A coefficient this small beside one of the other sign is rounding.
const ROUNDING: f64 = 1e-12;
/// In a solution, one this small is what the tolerance has left where it vanishes.
const UNDERSHOOT: f64 = 1e-3;
/// A net source above this share of an equation's greatest size is no rounding.
const NET_SOURCE: f64 = 1e-6;
/// An unknown that is this much of a constant has been held to too loose a tolerance.
const MOSTLY_MEAN: f64 = 0.9;

/// Solves a [`System`]. Nothing but the unknowns carries over from one solve to the next.
pub struct Solver {
    newton: Newton,
    complaints: Complaints,
    max_cycles: u64,
    is_constant: bool,
    is_built: bool,
    has_warned_of_source: bool,
    has_warned_of_contrast: bool,
}

impl Solver {
    /// Adds the fields, levels and kernels.
    ///
    /// # Panics
    ///
    /// If an unknown lacks its residual or matrix, or if a ghost is not linear in the unknowns.
    pub fn new(program: &mut ProgramBuilder, system: System) -> Self {
        let lengths = [system.residuals.len(), system.matrices.len(), system.may_float.len()];
        assert!(lengths == [system.field.components(); 3], "each unknown needs a residual and a matrix");
        let newton = Newton::new(program, &system);
        Self {
            complaints: Complaints::new(program, &newton.operator),
            max_cycles: system.max_cycles,
            is_constant: system.is_constant && !newton.operator.follows_unknowns,
            is_built: false,
            has_warned_of_source: false,
            has_warned_of_contrast: false,
            newton,
        }
    }

    /// The cycles of all solves so far. One for each unknown counts as one.
    pub fn cycles(&self) -> u64 {
        self.newton.operator.cycles
    }

    /// Makes the next solve take in the matrices anew, although they are constant.
    pub fn forget(&mut self) {
        self.is_built = false;
    }

    /// Replaces the unknowns by the solution, and fills their ghosts. Those of the other fields must be filled.
    ///
    /// It fails if it finds no solution. An equation that is not finite to begin with is a [`Fault`](sim_core::Fault)
    /// instead, so that a step which has led there can be retried.
    pub fn solve(&mut self, simulation: &mut Simulation) -> Result<()> {
        let operator = &mut self.newton.operator;
        operator.last_cycle = operator.cycles.saturating_add(self.max_cycles);
        if !(self.is_built && self.is_constant) {
            operator.rebuild(simulation)?;
            require_one_sign(simulation, operator, ROUNDING)?;
            self.is_built = true;
        }
        let first = self.newton.measure(simulation)?;
        if !first.is_finite {
            return self.complaints.not_finite(simulation);
        }
        let sizes: Vec<_> = first.imbalances.iter().map(|imbalance| imbalance.size).collect();
        let last = self.converge(simulation, first)?;
        if let Some(floating) = self.newton.operator.afloat() {
            let means = floating.centre(simulation)?;
            if greatest(means) > MOSTLY_MEAN * greatest(last.sizes.values) {
                let centred = self.newton.measure(simulation)?;
                self.converge(simulation, centred)?;
                self.newton.operator.afloat().map(|floating| floating.centre(simulation)).transpose()?;
            }
            self.warn_of_net_sources(simulation, &last.imbalances, &sizes)?;
        }
        self.warn_of_contrast();
        simulation.run(&[self.newton.operator.fill])
    }

    fn converge(&mut self, simulation: &mut Simulation, first: Iterate) -> Result<Iterate> {
        let Self { newton, complaints, max_cycles, .. } = self;
        let last = match newton.iterate(simulation, first)? {
            Ok(last) => last,
            Err(failure) => return Err(complaints.failure(simulation, newton, &failure, *max_cycles)?),
        };
        match last.stuck.iter().position(|&residual| residual > 0.0) {
            Some(own) => Err(complaints.dead_cell(simulation, newton, own)?),
            None => require_one_sign(simulation, &newton.operator, UNDERSHOOT).map(|()| last),
        }
    }

    /// `first_sizes` are those of the equations when the solve began.
    fn warn_of_net_sources(
        &mut self,
        simulation: &mut Simulation,
        last: &[Imbalance],
        first_sizes: &[f64],
    ) -> Result<()> {
        let is_net = |own: usize, size: f64| last[own].mean.abs() > NET_SOURCE * size.max(first_sizes[own]);
        if self.has_warned_of_source || !(0..last.len()).any(|own| is_net(own, 0.0)) {
            return Ok(());
        }
        // Near the solution an equation is small, and only its value at zero shows the size of its terms.
        let Newton { operator, unknowns, .. } = &self.newton;
        unknowns.set_aside(simulation)?;
        let at_zero = operator.evaluate(simulation)?;
        if let Some(own) = (0..last.len()).find(|&own| is_net(own, at_zero[own].size)) {
            self.has_warned_of_source = true;
            let (name, mean) = (&operator.names[own], last[own].mean);
            tracing::warn!(
                "nothing fixes the level of `{name}`, and its equation has a net source; its mean of {mean:.3e} is \
                 removed\n  help: balance the sources and inflows, or give `{name}` a `value` on some side"
            );
        }
        unknowns.restore(simulation)
    }

    fn warn_of_contrast(&mut self) {
        let operator = &self.newton.operator;
        if operator.survey.exceeds_precision() && !std::mem::replace(&mut self.has_warned_of_contrast, true) {
            let (contrast, own) = operator.survey.contrast();
            tracing::warn!(
                "the coefficient of the gradient of `{}` varies by a factor of {contrast:.0e}, so a region that only its \
                 least values surround may have a wrong level\n  help: raise those to 1e-12 of the greatest",
                operator.names[own]
            );
        }
    }
}
