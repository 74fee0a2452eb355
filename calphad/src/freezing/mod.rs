//! How one alloy freezes: its liquidus, its Scheil path, and the coefficients of a phase-field model along that.

mod fit;
mod liquidus;
mod melt;
mod refinement;
mod row;
mod scheil;
mod stretch;
mod table;

use std::sync::OnceLock;

pub use liquidus::Liquidus;
use refinement::Refinement;
use row::Solid;
pub use row::{Front, PhaseRow, Row};
pub use scheil::ScheilPoint;
use scheil::{End, Path};
use stretch::Stretch;
pub use table::Table;

use crate::error::{ErrorKind, Result};
use crate::system::System;

/// The share of the liquidus temperature down to which the path is followed in any case.
const USUAL_END: f64 = 0.6;

/// An alloy on its way from the melt to solids.
///
/// The path is always followed to its end, or to 0.6 of the liquidus. So no row or table depends on the lowest
/// temperature that is asked for, unless that is lower still.
#[derive(Clone, Debug)]
pub struct Freezing {
    system: System,
    melt: usize,
    liquidus: Liquidus,
    path: Path,
    /// The path down to the lowest temperature.
    reported: Vec<ScheilPoint>,

    /// By phase; None for the melt.
    stretches: Vec<Option<Stretch>>,
    /// By phase, as it is held below and above its stretch.
    held: Vec<[OnceLock<Result<Solid>>; 2]>,

    refinement: OnceLock<Result<Refinement>>,
}

impl Freezing {
    /// Cools the phase `melt` of composition `nominal`. [`Self::path`] ends at `lowest_temperature`.
    pub fn new(system: &System, melt: usize, nominal: &[f64], lowest_temperature: f64) -> Result<Self> {
        if lowest_temperature.is_nan() {
            return Err(system.error(ErrorKind::Temperature, "the lowest temperature is not a number"));
        }
        let (liquidus, mixture) = system.first_solid(melt, nominal)?;
        let start =
            ScheilPoint { temperature: liquidus.temperature, melt_fraction: 1.0, composition: nominal.to_vec() };
        let path = Path::new(system, melt, start, mixture, lowest_temperature.min(USUAL_END * liquidus.temperature));
        let stretch = |phase| (phase != melt).then(|| Stretch::new(system, &path, phase)).transpose();
        let stretches = (0..system.phases().len()).map(stretch).collect::<Result<Vec<_>>>()?;
        let mut freezing = Self {
            system: system.clone(),
            melt,
            liquidus,

            path,
            reported: Vec::new(),
            held: vec![Default::default(); stretches.len()],
            stretches,

            refinement: OnceLock::new(),
        };
        freezing.reported = freezing.path_down_to(lowest_temperature)?;
        Ok(freezing)
    }

    /// Where freezing begins.
    pub fn liquidus(&self) -> &Liquidus {
        &self.liquidus
    }

    /// The Scheil path, from the liquidus down in steps of at most 1 K. If a eutectic ends it, the last point has the
    /// melt that freezes there.
    pub fn path(&self) -> &[ScheilPoint] {
        &self.reported
    }

    fn nominal(&self) -> &[f64] {
        &self.path.points[0].composition
    }

    fn name(&self, phase: usize) -> &str {
        &self.system.phases()[phase].name
    }

    fn path_down_to(&self, temperature: f64) -> Result<Vec<ScheilPoint>> {
        let mut points = self.path.points[..=self.path.index_at(temperature)].to_vec();
        if let [.., previous, last] = &mut points[..]
            && last.temperature < temperature
        {
            let share = (previous.temperature - temperature) / (previous.temperature - last.temperature);
            *last = ScheilPoint {
                temperature,
                melt_fraction: previous.melt_fraction * libm::pow(last.melt_fraction / previous.melt_fraction, share),
                composition: self.path.composition(&self.system, temperature)?,
            };
        }
        Ok(points)
    }

    /// What happens on the way down to `lowest` that the tables cannot represent.
    pub fn warnings(&self, lowest: f64) -> Vec<String> {
        let mut warnings = Vec::new();
        for (phase, stretch) in self.stretches.iter().enumerate() {
            if let Some(temperature) = stretch.as_ref().and_then(|stretch| stretch.splits_at).filter(|&t| t >= lowest) {
                warnings.push(format!(
                    "{} forms with a second composition at {temperature:.2} K, but a phase has only one in the tables: \
                     results below that temperature are not reliable",
                    self.name(phase)
                ));
            }
        }
        let cause = match &self.path.end {
            End::SecondMelt => format!("a second melt separates from {}, which is not modelled", self.name(self.melt)),
            End::Failed(error) => error.to_string(),
            End::Invariant(_) | End::Spent => return warnings,
        };
        let end = self.path.last().temperature;
        if end >= lowest {
            warnings
                .push(format!("the Scheil path ends early, and results below {end:.2} K are not reliable: {cause}"));
        }
        warnings
    }
}
