//! The stretch of the Scheil path along which a solid forms.

use super::refinement::REACH;
use super::scheil::{End, Path};
use crate::energy::State;
use crate::equilibrium::Member;
use crate::error::Result;
use crate::matrix::{distance, least_by};
use crate::system::System;

/// A solid follows the melt this far outside its stretch, in K, and is held beyond.
const MARGIN: f64 = 10.0;
/// A change of mole fraction between two points of the path that is no longer continuous.
const JUMP: f64 = 0.02;
/// The same for a site fraction within a kelvin.
const LOST: f64 = 0.1;
/// About how many points of the path are searched for a solid that never forms.
const APPROACHES: usize = 32;

#[derive(Clone, Debug)]
pub struct Stretch {
    /// Temperatures, falling, and the solid there. There is at least one.
    states: Vec<(f64, State)>,
    /// False if it only comes close.
    pub forms: bool,
    to_the_end: bool,
    /// The temperatures outside which the solid is held.
    pub limits: [f64; 2],
    /// Where it first forms with a second composition.
    pub splits_at: Option<f64>,
}

impl Stretch {
    pub fn new(system: &System, path: &Path, phase: usize) -> Result<Self> {
        let temperatures = path.points.iter().map(|point| point.temperature);
        let last = if let End::Invariant(solids) = &path.end { Some((path.last().temperature, solids)) } else { None };
        let mut stretch =
            Self { states: Vec::new(), forms: true, to_the_end: false, limits: [0.0; 2], splits_at: None };
        let mut formed_before = false;
        for (temperature, mixture) in temperatures.zip(&path.mixtures).chain(last) {
            let previous = stretch.states.last().map(|(_, state)| state);
            let change = |member: &&Member| previous.map_or(0.0, |state| distance(&state.c, &member.state.c));
            let nearest = least_by(mixture.of_phase(phase), change);
            if let Some(member) = nearest {
                if mixture.of_phase(phase).count() > 1 || (formed_before && change(&member) > JUMP) {
                    stretch.splits_at.get_or_insert(temperature);
                }
                stretch.states.push((temperature, member.state.clone()));
            }
            formed_before = nearest.is_some();
        }
        match stretch.states.last() {
            Some(&(temperature, _)) => stretch.to_the_end = temperature == path.last().temperature,
            None => {
                let (temperature, state) = closest_approach(system, path, phase)?;
                (stretch.forms, stretch.to_the_end) = (false, temperature == path.last().temperature);
                stretch.states.push((temperature, state));
            }
        }
        let (first, last) = (&stretch.states[0], &stretch.states[stretch.states.len() - 1]);
        let limit = |end: &(f64, State), direction: f64, margin| {
            lost_after(system, path, phase, end, direction, margin).map(|lost| end.0 + 0.5 * direction * lost)
        };
        stretch.limits = [
            match stretch.to_the_end {
                true => limit(last, -1.0, REACH).unwrap_or(f64::NEG_INFINITY),
                false => limit(last, -1.0, MARGIN).unwrap_or(last.0 - MARGIN),
            },
            limit(first, 1.0, MARGIN).unwrap_or(first.0 + MARGIN),
        ];
        Ok(stretch)
    }

    /// The temperatures between which it forms. One that forms to the end of the path goes on below.
    pub fn span(&self) -> [f64; 2] {
        [if self.to_the_end { f64::NEG_INFINITY } else { self.states[self.states.len() - 1].0 }, self.states[0].0]
    }

    /// Site fractions on the right branch for a temperature.
    pub fn start(&self, temperature: f64) -> &[f64] {
        let below = self.states.partition_point(|(t, _)| *t > temperature).min(self.states.len() - 1);
        let nearest = least_by([below.saturating_sub(1), below], |&i| (self.states[i].0 - temperature).abs());
        &self.states[nearest.unwrap_or(below)].1.y
    }
}

/// How far beyond an end of its stretch a solid's minimum ceases to exist, if that is within `margin`.
///
/// Its susceptibility diverges on the way there, so it is held from half way.
fn lost_after(
    system: &System,
    path: &Path,
    phase: usize,
    end: &(f64, State),
    direction: f64,
    margin: f64,
) -> Option<f64> {
    let (mut state, model) = (end.1.clone(), &system.phases()[phase]);
    for kelvin in (1..=margin as i32).map(f64::from) {
        let isotherm = system.at(end.0 + direction * kelvin).ok()?;
        let next = isotherm.surfaces[phase].minimum(&state.y, &path.potentials(&isotherm)?);
        let keeps_order =
            |next: &State| model.as_disordered(&next.y).is_some() == model.as_disordered(&state.y).is_some();
        match next.filter(|next| distance(&next.y, &state.y) < LOST && keeps_order(next)) {
            Some(next) => state = next,
            None => return Some(kelvin),
        }
    }
    None
}

/// The point of the path at which a solid that never forms lies least above the melt.
fn closest_approach(system: &System, path: &Path, phase: usize) -> Result<(f64, State)> {
    let mut approaches = Vec::new();
    let count = path.points.len();
    for index in (0..count - 1).step_by(count.div_ceil(APPROACHES)).chain([count - 1]) {
        let (point, mixture) = (&path.points[index], &path.mixtures[index]);
        let lowest = system.at(point.temperature)?.surfaces[phase].minima(&mixture.mu).into_iter().next();
        approaches.extend(lowest.map(|state| (state.psi - mixture.psi(), point.temperature, state)));
    }
    match least_by(approaches, |approach| approach.0) {
        Some((_, temperature, state)) => Ok((temperature, state)),
        None => {
            let (start, what) = (&path.points[0], format!("state of {} beside the melt", system.phases()[phase].name));
            Err(system.at(start.temperature)?.no_convergence(&what, &start.composition))
        }
    }
}
