//! Whether WENO's `epsilon` is absolute, or each wave is measured in the gas's own units.
//!
//! The absolute one is the published scheme and the cheaper, but suits only a gas whose numbers are near 1.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use sim_core::{Expr, ProgramBuilder, Reduce, Reduction, Result, Simulation};

/// The greatest density and pressure at the start for which `epsilon` stays absolute.
const NEAR_ONE: [RangeInclusive<f64>; 2] = [0.25..=16.0, 0.0625..=1024.0];
const SAVED: &str = "weno_is_scaled";

pub(super) struct Units {
    is_scaled: Option<bool>,
    /// Finds the greatest density and pressure, if only the whole first state can decide.
    peaks: Option<Reduction>,
}

fn are_near_one(peaks: &[f64]) -> bool {
    NEAR_ONE.iter().zip(peaks).all(|(range, peak)| range.contains(peak))
}

impl Units {
    /// `sampled` has the greatest of the two `quantities`, density and pressure, in some of the first state's cells.
    ///
    /// A sample near 1 decides, which spares most runs a second kernel: a higher peak only makes `epsilon` count less.
    pub fn new(program: &mut ProgramBuilder, is_given: bool, sampled: Option<[f64; 2]>, quantities: [Expr; 2]) -> Self {
        let is_scaled = match sampled {
            _ if is_given => Some(false),
            Some(peaks) if are_near_one(&peaks) => Some(false),
            Some(peaks) if NEAR_ONE.iter().zip(peaks).any(|(range, peak)| peak > *range.end()) => Some(true),
            _ => None,
        };
        Self { is_scaled, peaks: is_scaled.is_none().then(|| program.reduction("peaks", &quantities.map(Reduce::Max))) }
    }

    /// The values that [`Units::is_scaled`] may come to have.
    pub fn candidates(&self) -> Vec<bool> {
        self.is_scaled.map_or(vec![false, true], |is_scaled| vec![is_scaled])
    }

    /// Decides by the present state, unless that has been done.
    pub fn decide(&mut self, simulation: &mut Simulation) -> Result<()> {
        if let (None, Some(peaks)) = (self.is_scaled, self.peaks) {
            self.is_scaled = Some(!are_near_one(&simulation.reduce(peaks)?));
        }
        Ok(())
    }

    pub fn is_scaled(&self) -> bool {
        self.is_scaled.expect("it is decided before the first step")
    }

    pub fn saved(&self) -> BTreeMap<String, f64> {
        self.peaks.and(self.is_scaled).map(|is_scaled| (SAVED.into(), is_scaled.into())).into_iter().collect()
    }

    pub fn restore(&mut self, numbers: &BTreeMap<String, f64>) {
        if self.peaks.is_some() {
            self.is_scaled = numbers.get(SAVED).map(|&saved| saved != 0.0);
        }
    }
}
