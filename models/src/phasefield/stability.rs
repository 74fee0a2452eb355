//! The longest stable time step, by the linear analysis of docs/phasefield-method.md.

use std::ops::RangeInclusive;

use sim_calphad::common_modes;
use sim_config::{Config, Result};
use sim_core::{Grid, Precision};

use super::alloy::{Alloy, Interface};
use super::dense::dot;
use super::heat::Heat;
use super::temperature::Temperature;
use crate::Setup;

/// The mixtures of each pair of phases that are tried, less one.
const MIXTURES: u32 = 100;
/// The temperatures that are tried if the coefficients are linear, less one.
const LINEAR_SAMPLES: u32 = 8;
/// The most nodes of a table that are tried.
const TABLE_SAMPLES: usize = 2048;
/// The mean of (∂h/∂φ)² across an interface, over its greatest value: the coupling of a box full of interfaces to its
/// one temperature.
const MEAN_COUPLING: f64 = 0.25;
/// A temperature that shortens the step by more than this is pointed out.
const STIFF_RATIO: f64 = 10.0;
/// If conduction shortens the step by more than this, f32 rounds away much of what a step changes.
const MOST_SHORTENING_IN_F32: f64 = 30.0;

/// The time step of a run.
pub(super) struct Step {
    /// The longest that is stable at all of the run's temperatures.
    pub bound: f64,
    /// The θ that sets it, if that is far stiffer than the run's temperature nearest to the liquidus.
    pub stiff_at: Option<f64>,
    /// The one that `time.cfl` gives.
    pub derived: Option<f64>,
    /// The least and the greatest θ that the run is expected to reach. The greatest may be infinite.
    pub span: [f64; 2],
    /// The values of θ at which the step is stable and the susceptibilities are positive definite.
    pub safe: RangeInclusive<f64>,
}

pub(super) struct Stability<'a> {
    pub alloy: &'a Alloy,
    pub grid: &'a Grid,
    pub heat: Option<&'a Heat>,
    pub temperature: &'a Temperature,
    pub has_window: bool,
}

impl Stability<'_> {
    pub fn choose_step(&self, config: &Config, setup: &Setup) -> Result<Step> {
        let cfl = setup.cfl.unwrap_or(1.0);
        if cfl > 1.0 {
            let cause = format!("`time.cfl` is a fraction of the longest stable step, but is {cfl}");
            return Err(config.error_at("time.cfl", cause).help("0.8 suits"));
        }
        let at_start = self.span(0.0)?;
        self.check_tau(config, at_start)?;
        // Later temperatures can only shorten the step, so a number of steps ends no later than this.
        let longest = || setup.dt.unwrap_or_else(|| cfl * self.bound(at_start));
        let end = setup.end.unwrap_or_else(|| setup.steps.unwrap_or(0) as f64 * longest());
        let span = self.span(end)?;
        self.check_tau(config, span)?;
        let of_mixtures = self.bound(span);
        // The rates add. That of the extraction counts twice, so that no step cools beyond its aim.
        let relaxation =
            self.heat.map_or(0.0, |heat| heat.outlook(self.alloy.path.as_ref(), at_start[0], end).relaxation);
        let bound = of_mixtures / (1.0 + of_mixtures * relaxation);
        setup.dt.map_or(Ok(()), |dt| self.check_step(config, dt, bound))?;
        let without_heat = || Self { heat: None, ..*self }.bound(span);
        if setup.precision == Precision::F32 && self.heat.is_some() && bound * MOST_SHORTENING_IN_F32 < without_heat() {
            let cause = "the balance of heat makes the step so short that f32 would round its changes away";
            return Err(config.error_at("precision", cause).help("use f64, or leave out `heat.conductivity`"));
        }
        let safe = self.safe_range(span, setup.dt.unwrap_or(cfl * bound));
        let stiff_at = self.alloy.path.as_ref().and_then(|path| {
            let usual = self.bound_at(path.released[0].0.clamp(span[0], span[1]));
            let is_stiff = of_mixtures * STIFF_RATIO < usual;
            is_stiff.then(|| self.samples(span).into_iter().find(|&theta| self.bound_at(theta) == of_mixtures))?
        });
        Ok(Step { bound, stiff_at, derived: setup.cfl.map(|cfl| cfl * bound), span, safe })
    }

    /// The temperatures of a run up to a time.
    fn span(&self, end: f64) -> Result<[f64; 2]> {
        let (temperature, last_axis) = (self.temperature, self.grid.dimensions() - 1);
        let moves_with_front = self.has_window && temperature.in_cell.variation().along(last_axis);
        let [least, greatest] = temperature.span(if moves_with_front { 0.0 } else { end })?;
        let Some(path) = &self.alloy.path else { return Ok([least, greatest]) };
        // Where the run decides, this is an estimate. The kernels stop a run that goes on to where its step is unstable.
        let least =
            if moves_with_front { least - (greatest - least) - temperature.cooling_rate() * end } else { least };
        let least = self.heat.map_or(least, |heat| heat.outlook(Some(path), least, end).coldest);
        // Samples of an expression can miss a small hot spot.
        let is_open =
            moves_with_front || self.heat.is_some() || temperature.pulled.is_none() && temperature.varies_in_space();
        Ok([least, if is_open { f64::INFINITY } else { greatest }])
    }

    /// The temperatures that stand for a span.
    fn samples(&self, [least, greatest]: [f64; 2]) -> Vec<f64> {
        let Some(path) = &self.alloy.path else {
            let gaps = if least < greatest { LINEAR_SAMPLES } else { 0 };
            let samples = (0..=gaps).map(|gap| least + (greatest - least) * f64::from(gap) / f64::from(LINEAR_SAMPLES));
            // The run ends with a message before it passes the others.
            return samples.filter(|&theta| self.alloy.phases.iter().all(|phase| phase.is_stable_at(theta))).collect();
        };
        let inner = path.nodes.spread(TABLE_SAMPLES).filter(|theta| (least..greatest).contains(theta));
        inner.chain([least, greatest].into_iter().filter(|end| end.is_finite())).collect()
    }

    fn check_tau(&self, config: &Config, span: [f64; 2]) -> Result<()> {
        let samples = self.samples(span);
        for front in self.alloy.fronts() {
            if let Some(tau) = samples.iter().map(|&theta| front.tau_at(theta)).find(|tau| tau.is_nan() || *tau <= 0.0)
            {
                let cause = format!("the derived `tau` of `{}` is {tau}", self.alloy.phases[front.between[0]].name);
                return Err(config
                    .error_at("phasefield.interfaces", cause)
                    .note("it is 0 for a solid with the melt's composition, and NaN for a melt that is not stable at the reference")
                    .help("give that interface a `tau` or a `kinetic_coefficient`"));
            }
        }
        Ok(())
    }

    fn check_step(&self, config: &Config, dt: f64, bound: f64) -> Result<()> {
        let (limit, reason) = match self.diffusion_bound() {
            Some(limit) => {
                (limit, "spacing² / (2 × axes × D), where D is the greatest `diffusivity` or `energy` / `tau`")
            }
            None if self.heat.is_some() => {
                (bound, "that of the stiffest mixture of two phases, with the balance of heat")
            }
            None => (bound, "that of the stiffest mixture of two phases, at the temperatures of the run"),
        };
        if dt <= limit * (1.0 + 1e-12) {
            return Ok(());
        }
        let short = |value: f64| format!("{value:.3e}").parse::<f64>().unwrap_or(value);
        Err(config
            .error_at(
                "time.dt",
                format!("`time.dt` is {dt:?}, which is above the stability bound of {:?}", short(limit)),
            )
            .note(format!("the bound is {reason}"))
            .help(format!("write cfl = 0.8 in its place, which gives dt = {:?}", short(0.8 * bound))))
    }

    /// The bound of diffusion alone, if every coefficient is typed in. Configs of that kind have been allowed all
    /// steps up to it, so between the two bounds they get only a warning.
    fn diffusion_bound(&self) -> Option<f64> {
        let is_typed_in = !self.alloy.is_real() && self.alloy.fronts().all(|front| !front.is_in_equilibrium);
        let solute = self.alloy.phases.iter().map(|phase| phase.diffusivity);
        let fastest = solute.chain(self.alloy.interfaces.iter().map(|pair| pair.diffusivity(0.0))).fold(0.0, f64::max);
        (is_typed_in && self.heat.is_none()).then(|| 2.0 / (self.sharpest_mode() * fastest))
    }

    /// The greatest eigenvalue of the negated Laplacian.
    fn sharpest_mode(&self) -> f64 {
        4.0 * self.grid.dimensions() as f64 / self.grid.spacing()[0].powi(2)
    }

    fn bound(&self, span: [f64; 2]) -> f64 {
        self.samples(span).into_iter().map(|theta| self.bound_at(theta)).fold(f64::INFINITY, f64::min)
    }

    fn bound_at(&self, theta: f64) -> f64 {
        let alloy = self.alloy;
        let potentials = match &alloy.path {
            Some(path) => vec![path.potential.iter().map(|curve| curve.at(theta)).collect()],
            None if alloy.mu_far.iter().all(|&far| far == 0.0) => vec![alloy.mu_far.clone()],
            None => vec![vec![0.0; alloy.mu_far.len()], alloy.mu_far.clone()],
        };
        let rates =
            potentials.iter().flat_map(|mu| alloy.interfaces.iter().map(|pair| self.fastest_decay(pair, theta, mu)));
        2.0 / rates.fold(0.0, f64::max)
    }

    /// The greatest rate at which φ and μ relax together in a mixture of a pair.
    fn fastest_decay(&self, interface: &Interface, theta: f64, mu: &[f64]) -> f64 {
        let [a, b] = interface.between.map(|phase| &self.alloy.phases[phase]);
        let [chi_a, chi_b] = [a, b].map(|phase| phase.susceptibility_at(theta));
        let gap = |i: usize| {
            a.composition[i].at(theta) - b.composition[i].at(theta) + dot(&chi_a[i], mu) - dot(&chi_b[i], mu)
        };
        let modes = common_modes(&chi_b, &chi_a, &(0..mu.len()).map(gap).collect::<Vec<_>>());
        let modes = modes.expect("only temperatures at which the phases are stable are tried");
        let (latent, conduction) = self.heat.map_or((0.0, 0.0), |heat| {
            let coupling =
                (a.entropy.at(theta) - b.entropy.at(theta)).powi(2) * (theta + heat.reference) / heat.capacity;
            heat.conductivity
                .map_or((MEAN_COUPLING * coupling, 0.0), |conductivity| (coupling, conductivity / heat.capacity))
        });
        let (x, drag) =
            (self.sharpest_mode() * interface.diffusivity(theta), interface.least_tau(theta) * self.alloy.epsilon);
        let rate = |p: f64| {
            let (q, total) = (1.0 - p, p * p + (1.0 - p) * (1.0 - p));
            let (mut stiffness, mut diffusivity) = (latent, conduction);
            for &(ratio, gap) in &modes {
                let chi = (p * p * ratio + q * q) / total;
                stiffness += gap * gap / chi;
                diffusivity = diffusivity.max((p * a.diffusivity * ratio + q * b.diffusivity) / chi);
            }
            let (y, z) = (
                (2.0 * p * q / (total * total)).powi(2) * stiffness / (2.0 * drag),
                self.sharpest_mode() * diffusivity,
            );
            0.5 * (x + y + z + ((x + y + z).powi(2) - 4.0 * x * z).max(0.0).sqrt())
        };
        (0..=MIXTURES).map(|step| rate(f64::from(step) / f64::from(MIXTURES))).fold(0.0, f64::max)
    }

    fn safe_range(&self, [least, greatest]: [f64; 2], dt: f64) -> RangeInclusive<f64> {
        let Some(path) = &self.alloy.path else {
            let ranges = self.alloy.phases.iter().map(|phase| phase.stable_range(self.temperature.at_top()));
            let common = ranges.reduce(|a, b| a.start().max(*b.start())..=a.end().min(*b.end()));
            return common.expect("an alloy has phases");
        };
        let is_unstable = |theta: &f64| self.bound_at(*theta) < dt;
        let below = path.nodes.spread(TABLE_SAMPLES).rev().filter(|&theta| theta < least).find(is_unstable);
        let above = path.nodes.spread(TABLE_SAMPLES).filter(|&theta| theta > greatest).find(is_unstable);
        below.unwrap_or(f64::NEG_INFINITY).max(-self.temperature.reference)..=above.unwrap_or(f64::INFINITY)
    }
}
