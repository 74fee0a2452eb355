//! Scheil's path: freezing with a well-mixed melt and no diffusion in the solids.

use super::liquidus::COLDEST;
use crate::equilibrium::{Member, Mixture};
use crate::error::{Error, Result};
use crate::matrix::{add_scaled, difference, distance, dot, least_by};
use crate::system::{Isotherm, System};

/// Steps are powers of two between 1 K and this, so that the path passes through every whole kelvin.
const SHORTEST_STEP: f64 = 1.0 / 16384.0;
/// The same while the phases stay the same. A few ppm of solute freeze within a thousandth of a kelvin.
const SHORTEST_SMOOTH_STEP: f64 = SHORTEST_STEP / 256.0;
/// The share of the melt that may freeze in a step.
const MOST_FROZEN: f64 = 0.03;
const LAST_MELT: f64 = 0.001;
/// The solvent is what the solutes leave, so less than this has few digits.
const LAST_SOLVENT: f64 = 1e-6;
const MAX_STEPS: usize = 10_000;
/// A mole fraction that moves a melting point by about 0.05 K.
const TRACE: f64 = 5e-5;

/// The melt at one temperature of the Scheil path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScheilPoint {
    /// In K.
    pub temperature: f64,
    /// The melt's share of all atoms.
    pub melt_fraction: f64,
    /// The melt's mole fractions.
    pub composition: Vec<f64>,
}

/// Why the path goes no further.
#[derive(Clone, Debug)]
pub enum End {
    /// The rest of the melt freezes at once, to these solids.
    Invariant(Mixture),
    /// Next to no melt or solvent is left, or it is as cold as was asked for.
    Spent,
    SecondMelt,
    Failed(Error),
}

#[derive(Clone, Debug)]
pub struct Path {
    pub points: Vec<ScheilPoint>,
    /// At each point, what the melt of the point before has become.
    pub mixtures: Vec<Mixture>,
    pub end: End,
    melt: usize,
    /// The least that [`Self::tangent`] holds of each solute.
    traces: Vec<f64>,
}

impl Path {
    /// The path from `start`, where `mixture` is the melt and its first solid, to its end or just past `lowest`.
    pub fn new(system: &System, melt: usize, start: ScheilPoint, mixture: Mixture, lowest: f64) -> Self {
        let mut path = Self { points: vec![start], mixtures: vec![mixture], end: End::Spent, melt, traces: Vec::new() };
        path.end = path.follow(system, lowest.max(COLDEST)).unwrap_or_else(End::Failed);
        path.traces = path.traces();
        path
    }

    pub fn last(&self) -> &ScheilPoint {
        &self.points[self.points.len() - 1]
    }

    fn follow(&mut self, system: &System, lowest: f64) -> Result<End> {
        let liquidus = self.points[0].temperature;
        let (mut undercooling, mut step) = (0.0, 1.0);
        let goes_on = |point: &ScheilPoint| {
            point.melt_fraction > LAST_MELT
                && point.temperature > lowest
                && 1.0 - point.composition.iter().sum::<f64>() > LAST_SOLVENT
        };
        while goes_on(self.last()) {
            let (last, before) = (self.last(), &self.mixtures[self.mixtures.len() - 1]);
            let isotherm = system.at(liquidus - (undercooling + step))?;
            if self.points.len() > MAX_STEPS {
                return Err(isotherm.no_convergence("end of the Scheil path", &last.composition));
            }
            // The search for new phases costs most, and is wasted on a step that is too long without them.
            let mut trial = before.clone();
            let balanced = isotherm.balance(&last.composition, &mut trial).is_some();
            let melt_left = trial.of_phase(self.melt).map(|melt| melt.amount).sum::<f64>();
            let is_smooth = balanced && trial.members.iter().all(|member| member.amount > 0.0);
            let too_long = match step > SHORTEST_STEP {
                true => !(balanced && self.is_small_change(before, &trial)),
                false => step > SHORTEST_SMOOTH_STEP && is_smooth && melt_left < 1.0 - MOST_FROZEN,
            };
            if too_long {
                step /= 2.0;
                continue;
            }
            let after = match isotherm.equilibrate(&last.composition, Some(if balanced { &trial } else { before })) {
                Ok(after) if step <= SHORTEST_STEP || self.is_small_change(before, &after) => after,
                Err(error) if step <= SHORTEST_STEP => return Err(error),
                _ => {
                    step /= 2.0;
                    continue;
                }
            };
            let point = match after.of_phase(self.melt).collect::<Vec<_>>()[..] {
                [] => return Ok(End::Invariant(after)),
                [melt] if melt.amount < 1e-9 => return Ok(End::Invariant(after)),
                // At a monotectic the melt turns into the second one within a step.
                [melt] if melt.amount > 0.5 || distance(&melt.state.c, &last.composition) < 0.02 => ScheilPoint {
                    temperature: isotherm.temperature,
                    melt_fraction: last.melt_fraction * self.share_left(before, &after, melt),
                    composition: melt.state.c.clone(),
                },
                _ => return Ok(End::SecondMelt),
            };
            self.points.push(point);
            self.mixtures.push(after);
            undercooling += step;
            if step < 1.0 && (undercooling / (2.0 * step)).fract() == 0.0 {
                step *= 2.0;
            }
        }
        Ok(End::Spent)
    }

    fn is_small_change(&self, before: &Mixture, after: &Mixture) -> bool {
        let phases = |mixture: &Mixture| {
            let mut phases: Vec<usize> = mixture.members.iter().map(|member| member.phase).collect();
            phases.sort_unstable();
            phases
        };
        phases(before) == phases(after)
            && after.of_phase(self.melt).all(|melt| melt.amount >= 1.0 - MOST_FROZEN)
            && after.members.iter().all(|member| distance(&earlier(before, member).state.c, &member.state.c) < 0.02)
    }

    /// The share of the melt that outlasts a step. The lever rule gives it to first order, the midpoint rule to second.
    fn share_left(&self, before: &Mixture, after: &Mixture, melt: &Member) -> f64 {
        let (start, frozen) = (&self.last().composition, 1.0 - melt.amount);
        if frozen < 1e-9 || !self.is_small_change(before, after) {
            return melt.amount.min(1.0);
        }
        // The melt less the solid that forms, at the middle of the step.
        let mut gap: Vec<f64> = start.iter().zip(&melt.state.c).map(|(a, b)| 0.5 * (a + b)).collect();
        for solid in after.members.iter().filter(|member| member.phase != self.melt) {
            add_scaled(&mut gap, -0.5 * solid.amount / frozen, &solid.state.c);
            add_scaled(&mut gap, -0.5 * solid.amount / frozen, &earlier(before, solid).state.c);
        }
        let share = libm::exp(-dot(&difference(&melt.state.c, start), &gap) / dot(&gap, &gap));
        // Near a congruent point the gap vanishes, and only the lever rule is left.
        if (share - melt.amount).abs() < 0.5 * frozen { share } else { melt.amount }
    }

    /// For each solute that the solids use up, the melt's share of it once no phase has more than a trace; else 0.
    ///
    /// Such a share goes on to fall by many decades, and parabolas that followed it would have no bounds.
    fn traces(&self) -> Vec<f64> {
        let trace = |k: usize| {
            let nominal = self.points[0].composition[k];
            let is_scarce = |mixture: &Mixture| mixture.members.iter().all(|member| member.state.c[k] < TRACE);
            let points = self.points.iter().zip(&self.mixtures).rev();
            let last = points.take_while(|(point, mixture)| point.composition[k] < 0.1 * nominal && is_scarce(mixture));
            last.last().map_or(0.0, |(point, _)| point.composition[k])
        };
        (0..self.last().composition.len()).map(trace).collect()
    }

    /// c*, the melt at which the parabolas touch.
    pub fn tangent(&self, system: &System, temperature: f64) -> Result<Vec<f64>> {
        Ok(self.composition(system, temperature)?.iter().zip(&self.traces).map(|(c, trace)| c.max(*trace)).collect())
    }

    /// The chemical potentials of that melt, unless it is unstable.
    pub fn potentials(&self, isotherm: &Isotherm) -> Option<Vec<f64>> {
        Some(isotherm.melt(self.melt, &self.tangent(isotherm.system, isotherm.temperature).ok()?)?.mu)
    }

    /// The index of the first point that is no warmer than `temperature`, or of the last.
    pub fn index_at(&self, temperature: f64) -> usize {
        self.points.partition_point(|point| point.temperature > temperature).min(self.points.len() - 1)
    }

    /// The melt's composition at any temperature. Between points it is that of a shorter step; beyond them, constant.
    pub fn composition(&self, system: &System, temperature: f64) -> Result<Vec<f64>> {
        let index = self.index_at(temperature);
        let next = &self.points[index];
        if index == 0 || next.temperature >= temperature {
            return Ok(next.composition.clone());
        }
        let previous = &self.points[index - 1];
        let mut mixture = self.mixtures[index].clone();
        if self.is_small_change(&self.mixtures[index - 1], &mixture)
            && system.at(temperature)?.balance(&previous.composition, &mut mixture).is_some()
            && let Some(melt) = mixture.of_phase(self.melt).next()
        {
            return Ok(melt.state.c.clone());
        }
        // Phases change within the shortest step only.
        let share = (previous.temperature - temperature) / (previous.temperature - next.temperature);
        Ok(previous.composition.iter().zip(&next.composition).map(|(a, b)| a + share * (b - a)).collect())
    }
}

/// What a member was a step before, or itself if it is new.
fn earlier<'a>(before: &'a Mixture, member: &'a Member) -> &'a Member {
    least_by(before.of_phase(member.phase), |other| distance(&other.state.c, &member.state.c)).unwrap_or(member)
}
