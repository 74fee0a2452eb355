//! How long a step may be, before the run and during it.

use sim_config::language::Term;
use sim_core::{Action, Error, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation};

use super::oscillation::Oscillations;
use super::sample::Sample;
use super::stiffness::Stiffness;
use crate::stepping::{MAX_STAGES, Method, stages_for};
use crate::{Expressions, Setup};

/// Allows for the stiffness growing during a step of the stabilised method.
const STAGE_MARGIN: f64 = 1.15;
const FOR_WAVES: &str = "time.method = \"rk3\" or \"rk4\"";

pub(super) struct Stability {
    method: Method,
    /// The stages of the stabilised method, if the config fixes them.
    stages: Option<u32>,
    stiffness: Option<Stiffness>,
    /// Finds the stiffness of the present state, if the run needs it and it can change.
    stiffest: Option<Reduction>,
    /// The estimate of the largest eigenvalue, when it was last measured.
    radius: f64,
}

/// What can be said before the run.
#[derive(Default)]
pub(super) struct Forecast {
    pub stable_step: Option<f64>,
    /// Why no step is called stable.
    pub remark: Option<String>,
    pub warning: Option<String>,
}

impl Stability {
    /// `None` if the run needs the stiffness, and the equations are too large for that.
    pub fn new(
        program: &mut ProgramBuilder,
        stiffness: Option<Stiffness>,
        (method, stages): (Method, Option<u32>),
        is_fixed: bool,
    ) -> Option<Self> {
        let mut stability = Self { method, stages, stiffness, stiffest: None, radius: 0.0 };
        if !is_fixed || stability.fits_stages() {
            let stiffness = stability.stiffness.as_ref()?;
            let entries: Vec<_> = stiffness.entries.iter().copied().map(Reduce::Max).collect();
            match stiffness.constant() {
                Some(radius) => stability.radius = radius,
                None => stability.stiffest = Some(program.reduction("stiffness", &entries)),
            }
        }
        Some(stability)
    }

    /// Whether each step takes as many stages as the state needs.
    pub fn fits_stages(&self) -> bool {
        self.method == Method::Stabilized && self.stages.is_none()
    }

    /// Whether [`Stability::measure`] looks at the state.
    pub fn follows_state(&self) -> bool {
        self.stiffest.is_some()
    }

    pub fn measure(&mut self, simulation: &mut Simulation, fills: &[Action]) -> Result<()> {
        if let Some((stiffest, stiffness)) = self.stiffest.zip(self.stiffness.as_ref()) {
            simulation.run(fills)?;
            self.radius = stiffness.radius(&simulation.reduce(stiffest)?);
        }
        Ok(())
    }

    pub fn radius(&self) -> f64 {
        self.radius
    }

    /// The longest step that a CFL number allows in the state that was last measured.
    pub fn cfl_step(&self, cfl: f64) -> f64 {
        let share = if self.fits_stages() { cfl.min(0.999) / STAGE_MARGIN } else { cfl };
        share * self.longest_step(self.radius)
    }

    /// The stages of a step from that state.
    pub fn stages(&self, simulation: &Simulation, dt: f64) -> Result<u32> {
        self.stages_at(self.radius, dt).ok_or_else(|| {
            Error::Invalid(format!(
                "at t = {}, a step of {dt} needs more than the limit of {MAX_STAGES} stages\n  \
                 help: lower time.dt to {:.1e} or less; if the stiffness has grown suddenly, the solution is blowing up",
                simulation.get(Param::TIME),
                self.longest_step(STAGE_MARGIN * self.radius)
            ))
        })
    }

    fn stages_at(&self, radius: f64, dt: f64) -> Option<u32> {
        if self.fits_stages() { stages_for(STAGE_MARGIN * radius * dt) } else { Some(self.stages.unwrap_or(0)) }
    }

    fn may_oscillate(&self) -> bool {
        self.stiffness.as_ref().is_some_and(|stiffness| stiffness.may_oscillate)
    }

    fn longest_step(&self, radius: f64) -> f64 {
        self.method.reach(self.stages.unwrap_or(MAX_STAGES), self.may_oscillate()) / radius
    }

    pub fn forecast(&self, setup: &Setup, expressions: &Expressions, rates: &[Term], sample: &Sample) -> Forecast {
        let radius = self.stiffness.as_ref().and_then(|stiffness| stiffness.sampled(sample));
        let Some(radius) = radius.filter(|&radius| self.longest_step(radius).is_finite()) else {
            return Forecast::default();
        };
        let longest = self.longest_step(radius);
        if self.method.follows_waves() || !self.may_oscillate() {
            return Forecast { stable_step: Some(longest), ..Forecast::default() };
        }
        let Some(oscillations) = Oscillations::find(expressions, rates, sample) else { return Forecast::default() };
        let stable =
            oscillations.stable_step(self.method, longest, |dt| self.stages_at(radius, dt).unwrap_or(MAX_STAGES));
        let is_unsuited = stable < longest && oscillations.are_lasting();
        if oscillations.may_set_in && !is_unsuited && setup.dt.is_none_or(|dt| dt <= stable) {
            let remark = format!("the equations will oscillate once their flow sets in, which suits {FOR_WAVES}");
            return Forecast { remark: Some(remark), ..Forecast::default() };
        }

        // A tolerance holds the growth down, and the driver warns of a fixed step above the stable one.
        let step = setup.dt.filter(|_| is_unsuited).or(setup.cfl.map(|cfl| cfl.min(1.0) * longest));
        let warning = step.filter(|&step| step > stable && setup.tolerance.is_none()).map(|step| {
            format!(
                "these equations oscillate, and the method is unstable for them at a step of {step:.3e}\n  \
                 help: use {FOR_WAVES}"
            )
        });
        let remark =
            is_unsuited.then(|| format!("the equations oscillate, for which this method is not made: use {FOR_WAVES}"));
        Forecast { stable_step: (!is_unsuited).then_some(stable), remark, warning }
    }
}
