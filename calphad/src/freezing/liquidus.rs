//! The temperature at which a cooling melt first meets a stable solid.

use std::collections::BTreeSet;

use super::melt::Beside;
use crate::equilibrium::{Member, Mixture, STABILITY_MARGIN};
use crate::error::{ErrorKind, Result};
use crate::matrix::least_by;
use crate::system::System;

/// The temperatures that are searched, in K, and the ratio of one to the last.
pub const COLDEST: f64 = 100.0;
const HOTTEST: f64 = 6000.0;
const RATIO: f64 = 1.05;
/// The melt must stay stable up to this multiple of the liquidus. Far above it, extrapolated solids often come back.
const CLEARANCE: f64 = 1.5;

/// The first solid, beside the nominal melt.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Liquidus {
    /// In K.
    pub temperature: f64,
    /// The index of the solid.
    pub phase: usize,
    /// The solid's mole fractions.
    pub composition: Vec<f64>,
    /// How the temperature changes with each mole fraction of the melt, in K.
    pub slope: Vec<f64>,
    /// In J/mol.
    pub latent_heat: f64,
    /// The latent heat over the temperature.
    pub entropy: f64,
    /// ∂c/∂μ of the melt, in mol/J.
    pub melt_susceptibility: Vec<Vec<f64>>,
    /// The same of the solid, without a floor.
    pub solid_susceptibility: Vec<Vec<f64>>,
}

/// What becomes of a uniform melt.
enum Fate {
    Stays,
    Unmixes,
    /// The melt and then the most stable solid.
    Freezes(Mixture),
}

impl System {
    /// The liquidus of the phase `melt` with the composition `nominal`, against all other phases of the system.
    pub fn liquidus(&self, melt: usize, nominal: &[f64]) -> Result<Liquidus> {
        Ok(self.first_solid(melt, nominal)?.0)
    }

    /// Also gives the melt and the solid there.
    pub(super) fn first_solid(&self, melt: usize, nominal: &[f64]) -> Result<(Liquidus, Mixture)> {
        self.check_composition(nominal)?;
        if melt >= self.phases().len() || self.phases().len() < 2 {
            return Err(self.error(ErrorKind::Selection, "freezing needs a melt and at least one other phase"));
        }
        let (mut cold, mut fate, mut hot) = self.bracket(melt, nominal)?;
        while hot - cold > 1e-9 {
            let middle = 0.5 * (cold + hot);
            match self.fate(melt, nominal, middle)? {
                Fate::Stays => hot = middle,
                other => (cold, fate) = (middle, other),
            }
        }
        let Fate::Freezes(mixture) = fate else {
            return Err(self.no_liquidus(
                melt,
                nominal,
                &format!("splits into two melts at {cold:.1} K, before it freezes"),
            ));
        };
        let isotherm = self.at(cold)?;
        let (beside, solid) = (Beside::new(&isotherm, melt, nominal)?, &mixture.members[1]);
        let entropy = beside.entropy(solid.phase, &solid.state.y);
        let liquidus = Liquidus {
            temperature: cold,
            phase: solid.phase,
            composition: solid.state.c.clone(),
            slope: beside.slope(&solid.state, entropy),
            latent_heat: cold * entropy,
            entropy,
            melt_susceptibility: beside.melt.state.chi.to_rows(),
            solid_susceptibility: solid.state.chi.to_rows(),
        };
        Ok((liquidus, mixture))
    }

    /// A temperature just below the liquidus with the melt's fate there, and one just above.
    fn bracket(&self, melt: usize, nominal: &[f64]) -> Result<(f64, Fate, f64)> {
        let scan = std::iter::successors(Some(COLDEST), |t| Some(t * RATIO)).take_while(|&t| t < HOTTEST * RATIO);
        let (mut below, mut widest, mut ever_stable, mut solids) = (None, None, false, BTreeSet::new());
        let mut widest_ratio = 1.0;
        for temperature in scan {
            match self.fate(melt, nominal, temperature)? {
                Fate::Stays => {
                    ever_stable = true;
                    let Some(cold) = below.filter(|cold| temperature / cold > widest_ratio) else { continue };
                    (widest, widest_ratio) = (Some(cold), temperature / cold);
                    if widest_ratio > CLEARANCE {
                        break;
                    }
                }
                Fate::Unmixes => below = Some(temperature),
                Fate::Freezes(mixture) => {
                    below = Some(temperature);
                    solids.insert(self.phases()[mixture.members[1].phase].name.as_str());
                }
            }
        }
        let cold = widest.ok_or_else(|| {
            let (range, solids) = (format!("between {COLDEST} and {HOTTEST} K"), Vec::from_iter(solids).join(" or "));
            let what = match (ever_stable, solids.is_empty()) {
                (true, true) => format!("forms none of the other phases {range}"),
                (true, false) => format!("turns into {solids} on heating, not on cooling: is it the melt?"),
                (false, false) => format!("is less stable than {solids} at every temperature {range}"),
                (false, true) => format!("does not exist as one phase {range}"),
            };
            self.no_liquidus(melt, nominal, &what)
        })?;
        Ok((cold, self.fate(melt, nominal, cold)?, cold * RATIO))
    }

    fn fate(&self, phase: usize, nominal: &[f64], temperature: f64) -> Result<Fate> {
        let isotherm = self.at(temperature)?;
        let Some(melt) = isotherm.melt(phase, nominal) else { return Ok(Fate::Unmixes) };
        let margin = |other: &Member| if other.phase == phase { STABILITY_MARGIN } else { 0.0 };
        let rivals = isotherm.minima(&melt.mu).filter(|other| other.state.psi < melt.state.psi - margin(other));
        Ok(match least_by(rivals, |rival| rival.state.psi) {
            None => Fate::Stays,
            Some(rival) if rival.phase == phase => Fate::Unmixes,
            Some(solid) => Fate::Freezes(Mixture {
                mu: melt.mu,
                members: vec![Member { phase, amount: 1.0, state: melt.state }, solid],
            }),
        })
    }

    fn no_liquidus(&self, melt: usize, nominal: &[f64], what: &str) -> crate::Error {
        let (name, c) = (&self.phases()[melt].name, self.describe(nominal));
        self.error(ErrorKind::NoLiquidus, format!("there is no liquidus: {name} with {c} {what}"))
    }
}
