//! Rows at uniform temperatures, close enough to interpolate linearly.

use super::Freezing;
use super::refinement::{COARSEST, Miss, REACH, Refinement, TICK, TOLERANCE};
use super::row::Row;
use crate::error::{ErrorKind, Result};

/// Coefficients at the temperatures `first` + i × `spacing`. Beyond its ends a table is to be clamped.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Table {
    /// The lowest temperature, in K.
    pub first: f64,
    /// A power of two, in K.
    pub spacing: f64,
    /// At least two, and at most 32,769.
    pub rows: Vec<Row>,
    /// [`Freezing::fit_error`] over the range that was asked for.
    pub fit_error: f64,
    /// [`Table::warnings_between`] for that range.
    pub warnings: Vec<String>,
    misses: Vec<Miss>,
    /// The temperatures outside which there are no rows, where that is nearer to the path than usual.
    cut_short: [Option<f64>; 2],
}

impl Table {
    /// Where the table misses its tolerance between two temperatures.
    pub fn warnings_between(&self, lowest: f64, highest: f64) -> Vec<String> {
        let range = lowest - self.spacing..highest + self.spacing;
        let misses = self.misses.iter().filter(|miss| range.contains(&miss.temperature));
        let worst =
            misses.max_by(|a, b| a.error.total_cmp(&b.error)).map(|Miss { temperature, phase, error, .. }| {
                format!(
                    "the coefficients of {phase} change too abruptly near {temperature:.2} K: their table errs by \
                 {error:.3} K there, not by under {TOLERANCE} K"
                )
            });
        let ends = self.cut_short.iter().flatten().filter(|&&end| lowest < end && end < highest);
        let ends =
            ends.map(|end| format!("the melt or a solid is unstable beyond {end:.1} K, so the tables end there"));
        worst.into_iter().chain(ends).collect()
    }
}

impl Freezing {
    /// A table that covers `lowest` to `highest`, but reaches at most 50 K beyond the path.
    ///
    /// Its nodes are the liquidus plus multiples of a spacing that does not depend on the range, so two tables agree
    /// in the rows that they share. But if the two temperatures are equal, the first row is at exactly that.
    pub fn table(&self, lowest: f64, highest: f64) -> Result<Table> {
        if lowest.is_nan() || highest.is_nan() || lowest > highest {
            return Err(self.system.error(ErrorKind::Temperature, format!("{lowest} to {highest} K is no range")));
        }
        let (liquidus, fit_error) = (self.liquidus.temperature, self.fit_error(lowest, highest)?);
        let (coldest, hottest) = (self.path.last().temperature - REACH, liquidus + REACH);
        if lowest == highest {
            let (first, spacing) = (lowest.clamp(coldest, hottest), COARSEST);
            let rows = vec![self.row(first)?, self.row(first + spacing)?];
            return Ok(Table {
                first,
                spacing,
                rows,
                fit_error,
                warnings: vec![],
                misses: vec![],
                cut_short: [None; 2],
            });
        }

        let refinement = self.refinement.get_or_init(|| Refinement::new(self)).as_ref().map_err(Clone::clone)?;
        let (step, spacing) = (refinement.spacing, refinement.spacing as f64 * TICK);
        let mut positions = refinement.knots.keys().copied();
        let (Some(bottom), Some(top)) = (positions.next(), positions.next_back()) else {
            return Err(self.system.at(liquidus)?.no_convergence("coefficients off the liquidus", self.nominal()));
        };
        let start = (((lowest - liquidus) / spacing).floor() as i64).clamp(bottom / step, top / step - 1);
        let end = (((highest - liquidus) / spacing).ceil() as i64).clamp(start + 1, top / step);
        let early = |position: i64, usual: f64| Some(self.temperature_at(position)).filter(|t| (t - usual).abs() > 1.0);
        let mut table = Table {
            first: self.temperature_at(start * step),
            spacing,
            rows: (start..=end).map(|k| refinement.row(k * step)).collect(),
            fit_error,
            warnings: Vec::new(),
            misses: refinement.misses.clone(),
            cut_short: [early(bottom, coldest), early(top, hottest)],
        };
        table.warnings = table.warnings_between(lowest, highest);
        Ok(table)
    }
}
