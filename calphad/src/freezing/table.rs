//! Rows at uniform temperatures, close enough to interpolate linearly.

use super::Freezing;
use super::row::{Row, driving_force};
use crate::error::{ErrorKind, Result};
use crate::matrix::{difference, dot};

/// How far a table may reach beyond the Scheil path, in K.
const REACH: f64 = 50.0;
const COARSEST: f64 = 0.5;
const FINEST: f64 = 1.0 / 1024.0;
const MAX_ROWS: f64 = 65_536.0;
/// What interpolation may err by, in K. Midpoints are held to half of it, since a kink can lie elsewhere.
const TOLERANCE: f64 = 0.01;
/// In J/(mol K). Errors are energies over the entropy of melting, which can pass through 0 for a metastable solid.
pub(super) const LEAST_ENTROPY: f64 = 1.0;

/// Coefficients at the temperatures `first` + i × `spacing`. Beyond its ends a table is to be clamped.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Table {
    /// The lowest temperature, in K.
    pub first: f64,
    /// A power of two, in K.
    pub spacing: f64,
    /// At least two.
    pub rows: Vec<Row>,
    /// How far the parabolas are from the database for melts near the path, in K.
    pub fit_error: f64,
    /// Where interpolation misses its tolerance.
    pub warnings: Vec<String>,
}

/// The spacing that the whole path needs.
#[derive(Clone, Debug)]
pub(super) struct Refinement {
    spacing: f64,
    misses: Vec<Miss>,
}

/// An error that the finest spacing leaves.
#[derive(Clone, Debug)]
struct Miss {
    temperature: f64,
    phase: usize,
    error: f64,
}

impl Freezing {
    /// A table that covers `lowest` to `highest`, but reaches at most 50 K beyond the path.
    ///
    /// Its nodes are the liquidus plus multiples of a spacing that does not depend on the range, so two tables agree
    /// in the rows that they share. Only a table that would pass 65,536 rows is coarsened, with a warning. If the two
    /// temperatures are equal, the first row is at exactly that.
    pub fn table(&self, lowest: f64, highest: f64) -> Result<Table> {
        if lowest.is_nan() || highest.is_nan() || lowest > highest {
            return Err(self.system.error(ErrorKind::Temperature, format!("{lowest} to {highest} K is no range")));
        }
        let (liquidus, [bottom, top]) = (self.liquidus.temperature, self.reach());
        let (low, high) =
            (lowest.clamp(liquidus + bottom, liquidus + top), highest.clamp(liquidus + bottom, liquidus + top));
        let fit_error = self.fit_error(low, high)?;
        if lowest == highest {
            let rows = vec![self.row(low)?, self.row(low + COARSEST)?];
            return Ok(Table { first: low, spacing: COARSEST, rows, fit_error, warnings: Vec::new() });
        }

        let refinement = self.refinement.get_or_init(|| self.refine());
        let (mut spacing, mut warnings) = (refinement.spacing, Vec::new());
        while (high - low) / spacing > MAX_ROWS - 3.0 {
            spacing *= 2.0;
        }
        if spacing > refinement.spacing {
            warnings.push(format!(
                "the tables need rows every {:.4} K to be good to {TOLERANCE} K, but have room for one every {spacing:.4} K: \
                 narrow the range of temperature",
                refinement.spacing
            ));
        }
        let misses =
            refinement.misses.iter().filter(|miss| (low - spacing..high + spacing).contains(&miss.temperature));
        if let Some(Miss { temperature, phase, error }) = misses.max_by(|a, b| a.error.total_cmp(&b.error)) {
            let name = self.name(*phase);
            warnings.push(format!(
                "the coefficients of {name} jump near {temperature:.2} K, where the tables err by {error:.3} K or more"
            ));
        }
        let start = ((low - liquidus) / spacing).floor().clamp(bottom / spacing, top / spacing - 1.0);
        let end = ((high - liquidus) / spacing).ceil().clamp(start + 1.0, top / spacing);
        let node = |k: i64| liquidus + k as f64 * spacing;
        let rows = (start as i64..=end as i64).map(|k| self.row(node(k))).collect::<Result<_>>()?;
        Ok(Table { first: node(start as i64), spacing, rows, fit_error, warnings })
    }

    /// The lowest and the highest node, as distances from the liquidus.
    fn reach(&self) -> [f64; 2] {
        let liquidus = self.liquidus.temperature;
        // Far off the path a melt may unmix, and then has no coefficients.
        let farthest = |from: f64, step: f64| {
            let nodes = (1..=(REACH / COARSEST) as i32).map(|k| from + f64::from(k) * step);
            nodes.take_while(|node| self.row(liquidus + node).is_ok()).last().unwrap_or(from)
        };
        let end = ((self.path.last().temperature - liquidus) / COARSEST).ceil() * COARSEST;
        *self.reach.get_or_init(|| [farthest(end, -COARSEST), farthest(0.0, COARSEST).max(COARSEST)])
    }

    /// Temperatures at which there is no row are left out here, and fail a table that needs them.
    fn refine(&self) -> Refinement {
        // A dilute alloy's whole freezing range can be near the tolerance, so it gets a hundredth of that instead.
        let range = dot(&self.liquidus.slope, &difference(&self.liquidus.composition, self.nominal())).abs();
        let aim = 0.5 * (0.01 * range).clamp(0.1 * TOLERANCE, TOLERANCE);
        let mut refinement = Refinement { spacing: COARSEST, misses: Vec::new() };
        let [bottom, top] = self.reach().map(|distance| (distance / COARSEST) as i64);
        let mut below: Option<Row> = None;
        for k in bottom..=top {
            let temperature = self.liquidus.temperature + k as f64 * COARSEST;
            let above = self.row(temperature).ok();
            if let (Some(below), Some(above)) = (&below, &above) {
                let (spacing, _) =
                    self.bisect([below, above], temperature - COARSEST, COARSEST, aim, &mut refinement.misses);
                refinement.spacing = refinement.spacing.min(spacing);
            }
            below = above;
        }
        refinement
    }

    /// The spacing that an interval needs, and whether it holds a jump. No spacing helps there, so a jump asks for none.
    fn bisect(&self, ends: [&Row; 2], low: f64, width: f64, aim: f64, misses: &mut Vec<Miss>) -> (f64, bool) {
        let (half, temperature) = (0.5 * width, low + 0.5 * width);
        let Ok(middle) = self.row(temperature) else { return (COARSEST, true) };
        let (phase, error) = self.interpolation_error(ends, &middle);
        if error <= aim {
            return (width, false);
        }
        if width <= FINEST {
            misses.extend((error > TOLERANCE).then_some(Miss { temperature, phase, error }));
            return (COARSEST, true);
        }
        let halves = [
            self.bisect([ends[0], &middle], low, half, aim, misses),
            self.bisect([&middle, ends[1]], temperature, half, aim, misses),
        ];
        let jumps = halves.iter().any(|&(_, jumps)| jumps);
        let needs = halves.iter().map(|&(spacing, _)| spacing).filter(|&spacing| !jumps || spacing < half);
        (needs.fold(COARSEST, f64::min), jumps)
    }

    /// The solid whose melting point the mean of two rows misses most, and by how many kelvin.
    fn interpolation_error(&self, ends: [&Row; 2], middle: &Row) -> (usize, f64) {
        let error = |phase: usize| {
            let force = |rows: &[(f64, &Row)]| driving_force(rows, self.melt, phase, &middle.melt_composition);
            let missed = force(&[(0.5, ends[0]), (0.5, ends[1])])? - force(&[(1.0, middle)])?;
            Some((phase, missed.abs() / middle.phases[phase].entropy.abs().max(LEAST_ENTROPY)))
        };
        let solids = (0..middle.phases.len()).filter(|&phase| phase != self.melt && !middle.phases[phase].held);
        solids.filter_map(error).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((self.melt, 0.0))
    }
}
