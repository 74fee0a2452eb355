//! Rows along the whole path, closer together where they are needed to interpolate linearly.

use std::collections::BTreeMap;

use super::Freezing;
use super::row::{Row, driving_force};
use crate::matrix::{difference, dot};

/// How far rows reach beyond the Scheil path, in K.
pub const REACH: f64 = 50.0;
pub const COARSEST: f64 = 0.5;
/// What interpolation may err by, in K.
pub const TOLERANCE: f64 = 0.01;
/// Positions count these from the liquidus, in K.
pub const TICK: f64 = 1.0 / 1024.0;
const COARSE_TICKS: i64 = (COARSEST / TICK) as i64;
const MAX_ROWS: i64 = 32_768;

#[derive(Clone, Debug)]
pub struct Refinement {
    /// By position. The liquidus is one.
    pub knots: BTreeMap<i64, Row>,
    /// The uniform spacing that resolves them, in ticks.
    pub spacing: i64,
    /// The intervals of that spacing that miss the tolerance.
    pub misses: Vec<Miss>,
    finest: i64,
    aim: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Miss {
    pub temperature: f64,
    pub phase: String,
    /// In K.
    pub error: f64,
    width: i64,
}

impl Refinement {
    /// The knots end early where there is no row: far off the path a melt may unmix.
    pub fn new(freezing: &Freezing) -> crate::Result<Self> {
        let liquidus = &freezing.liquidus;
        let above = (REACH / COARSEST) as i64;
        let below = ((liquidus.temperature - freezing.path.last().temperature + REACH) / COARSEST) as i64;
        // Midpoints get half the tolerance, since a kink can lie elsewhere. A dilute alloy's whole freezing range can
        // be near the tolerance, so it gets less.
        let range = dot(&liquidus.slope, &difference(&liquidus.composition, freezing.nominal())).abs();
        let mut refinement = Self {
            knots: BTreeMap::from([(0, freezing.row(liquidus.temperature)?)]),
            spacing: COARSE_TICKS,
            misses: Vec::new(),
            finest: (((above + below) * COARSE_TICKS / MAX_ROWS + 1) as u64).next_power_of_two() as i64,
            aim: 0.5 * (0.01 * range).clamp(0.1 * TOLERANCE, TOLERANCE),
        };
        let reliable = freezing.stretches.iter().flatten().filter_map(|stretch| stretch.splits_at).fold(0.0, f64::max);
        for (count, step) in [(above, COARSE_TICKS), (below, -COARSE_TICKS)] {
            for position in (1..=count).map(|k| k * step) {
                let Ok(row) = freezing.row(freezing.temperature_at(position)) else { break };
                refinement.knots.insert(position, row);
                let low = position.min(position - step);
                if freezing.temperature_at(low) > reliable {
                    refinement.spacing = refinement.spacing.min(refinement.bisect(freezing, low, COARSE_TICKS, 0.0).0);
                }
            }
        }
        refinement.misses.retain(|miss| miss.width == refinement.spacing);
        Ok(refinement)
    }

    /// The spacing that an interval needs, and whether it holds a jump. That is an error which halving leaves as it
    /// is, so it asks for no spacing.
    fn bisect(&mut self, freezing: &Freezing, low: i64, width: i64, coarser_error: f64) -> (i64, bool) {
        let half = width / 2;
        let temperature = freezing.temperature_at(low + half);
        let Ok(middle) = freezing.row(temperature) else { return (COARSE_TICKS, true) };
        let (phase, error) =
            interpolation_error(freezing.melt, [&self.knots[&low], &self.knots[&(low + width)]], &middle);
        if error <= self.aim {
            return (width, false);
        }
        if error > TOLERANCE {
            self.misses.push(Miss { temperature, phase: freezing.name(phase).to_owned(), error, width });
        }
        if width <= self.finest {
            return if error < 0.25 * coarser_error { (width, false) } else { (COARSE_TICKS, true) };
        }
        self.knots.insert(low + half, middle);
        let halves = [low, low + half].map(|low| self.bisect(freezing, low, half, error.max(coarser_error)));
        let jumps = halves.iter().any(|&(_, jumps)| jumps);
        let needs = halves.iter().map(|&(spacing, _)| spacing).filter(|&spacing| !jumps || spacing < half);
        (needs.min().unwrap_or(COARSE_TICKS), jumps)
    }

    /// The row at a position between the first knot and the last.
    pub fn row(&self, position: i64) -> Row {
        let around = self.knots.range(..=position).next_back().zip(self.knots.range(position..).next());
        match around.expect("tables stay within the knots") {
            ((low, row), (high, _)) if low == high => row.clone(),
            ((low, below), (high, above)) => below.towards(above, (position - low) as f64 / (high - low) as f64),
        }
    }
}

impl Freezing {
    pub(super) fn temperature_at(&self, position: i64) -> f64 {
        self.liquidus.temperature + position as f64 * TICK
    }
}

/// The solid whose melting point the mean of two rows misses most, and by how many kelvin.
fn interpolation_error(melt: usize, ends: [&Row; 2], middle: &Row) -> (usize, f64) {
    let mean = ends[0].towards(ends[1], 0.5);
    let error = |phase: usize| {
        let force = |row: &Row| driving_force(row, melt, phase, &middle.melt_composition);
        Some((phase, middle.phases[phase].in_kelvin(force(&mean)? - force(middle)?)))
    };
    let solids = (0..middle.phases.len()).filter(|&phase| phase != melt && !middle.phases[phase].held);
    solids.filter_map(error).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((melt, 0.0))
}
