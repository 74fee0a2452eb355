//! The parabolic grand potentials that touch the database's beside the melt of the Scheil path.

use super::Freezing;
use super::melt::Beside;
use crate::energy::State;
use crate::error::Result;
use crate::matrix::{Matrix, difference, dot};
use crate::system::Isotherm;

/// The least susceptibility of a solid, relative to the melt's. A stoichiometric phase has none of its own.
const FLOOR: f64 = 0.02;
/// In J/(mol K). The entropy of melting can pass through 0 for a metastable solid.
const LEAST_ENTROPY: f64 = 1.0;

/// All coefficients at one temperature, per mole of atoms.
///
/// With them a phase has ψ = `energy` − `offset`·μ − ½ μ·χμ and c = `offset` + χμ.
/// This μ is 0 in the nominal melt.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// c*, the melt on the Scheil path, except that a solute that the solids use up stays at a trace.
    pub melt_composition: Vec<f64>,
    /// s, the μ at which the melt has that composition.
    pub shift: Vec<f64>,
    /// One for each phase of the system, the melt included.
    pub phases: Vec<PhaseRow>,
}

/// The coefficients of one phase.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PhaseRow {
    /// Its mole fractions beside c*.
    pub composition: Vec<f64>,
    /// Its mole fractions at μ = 0.
    pub offset: Vec<f64>,
    /// χ in mol/J, with its floor.
    pub susceptibility: Vec<Vec<f64>>,
    /// Its ψ at μ = 0, less the melt's.
    pub energy: f64,
    /// ∂(ψ − ψ of the melt)/∂T at a fixed melt composition.
    pub entropy: f64,
    /// It is far from forming, and keeps the state that it had when it was near.
    pub held: bool,
    /// Δ·χ⁻¹Δ of `front`, in J/mol: the energy behind the capillary length and the relaxation time.
    pub gap_energy: f64,
    /// What its kinetics follow from.
    pub front: Front,
}

/// A solid's front with the melt. That of a held solid is held too, so that its relaxation time stays the same.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Front {
    /// The solid's mole fractions less the melt's.
    pub jump: Vec<f64>,
    /// χ of the melt, in mol/J.
    pub melt_susceptibility: Vec<Vec<f64>>,
    /// As [`PhaseRow::entropy`].
    pub entropy: f64,
}

/// A solid beside the melt of one temperature.
#[derive(Clone, Debug)]
pub(super) struct Solid {
    /// With its χ floored.
    state: State,
    gap_energy: f64,
    front: Front,
}

impl Freezing {
    /// The coefficients at any temperature.
    pub fn row(&self, temperature: f64) -> Result<Row> {
        let isotherm = self.system.at(temperature)?;
        let c = self.path.tangent(&self.system, temperature)?;
        let beside = Beside::new(&isotherm, self.melt, &c)?;
        let melt = &beside.melt;
        let shift = melt.chi.solve(&difference(&c, self.nominal()));
        let phase_row = |phase: usize| {
            let Some(stretch) = &self.stretches[phase] else { return Ok(self.melt_row(&c, &melt.state.chi)) };
            let [low, high] = stretch.limits;
            let held = !(low..=high).contains(&temperature);
            let Solid { state, gap_energy, front } = match held {
                true => self.held[phase][usize::from(temperature > high)]
                    .get_or_init(|| self.solid_at(phase, temperature.clamp(low, high)))
                    .clone()?,
                false => self.solid(&isotherm, &beside, phase)?,
            };
            let excess = isotherm.surfaces[phase].potential(&state.y, &melt.mu) - melt.state.psi;
            let curvature = state.chi.quadratic(&shift) - melt.state.chi.quadratic(&shift);
            Ok(PhaseRow {
                offset: difference(&state.c, &state.chi.times(&shift)),
                susceptibility: state.chi.to_rows(),
                energy: excess + dot(&shift, &difference(&state.c, &c)) - 0.5 * curvature,
                entropy: if held { beside.entropy(phase, &state.y) } else { front.entropy },
                composition: state.c,
                held,
                gap_energy,
                front,
            })
        };
        let phases = (0..self.stretches.len()).map(phase_row).collect::<Result<_>>()?;
        Ok(Row { melt_composition: c, shift, phases })
    }

    fn melt_row(&self, c: &[f64], chi: &Matrix) -> PhaseRow {
        PhaseRow {
            composition: c.to_vec(),
            offset: self.nominal().to_vec(),
            susceptibility: chi.to_rows(),
            energy: 0.0,
            entropy: 0.0,
            held: false,
            gap_energy: 0.0,
            front: Front { jump: vec![0.0; c.len()], melt_susceptibility: chi.to_rows(), entropy: 0.0 },
        }
    }

    fn solid_at(&self, phase: usize, temperature: f64) -> Result<Solid> {
        let isotherm = self.system.at(temperature)?;
        let beside = Beside::new(&isotherm, self.melt, &self.path.tangent(&self.system, temperature)?)?;
        self.solid(&isotherm, &beside, phase)
    }

    fn solid(&self, isotherm: &Isotherm, beside: &Beside, phase: usize) -> Result<Solid> {
        let melt = &beside.melt;
        let mut state = self.solid_state(isotherm, phase, &melt.mu).ok_or_else(|| {
            isotherm.no_convergence(&format!("state of {} beside the melt", self.name(phase)), &melt.state.c)
        })?;
        state.chi = melt.chi.floored(&state.chi, FLOOR);
        let front = Front {
            jump: difference(&state.c, &melt.state.c),
            melt_susceptibility: melt.state.chi.to_rows(),
            entropy: beside.entropy(phase, &state.y),
        };
        Ok(Solid { state, gap_energy: dot(&front.jump, &melt.chi.solve(&front.jump)), front })
    }

    /// A solid's minimum on the branch on which it forms.
    pub(super) fn solid_state(&self, isotherm: &Isotherm, phase: usize, mu: &[f64]) -> Option<State> {
        isotherm.surfaces[phase].minimum(self.stretches[phase].as_ref()?.start(isotherm.temperature), mu)
    }
}

impl Row {
    /// The row a `share` of the way to another.
    pub(super) fn towards(&self, other: &Self, share: f64) -> Self {
        let number = |a: f64, b: f64| a + share * (b - a);
        let list = |a: &Vec<f64>, b: &Vec<f64>| a.iter().zip(b).map(|(&a, &b)| number(a, b)).collect::<Vec<_>>();
        let matrix = |a: &[Vec<f64>], b: &[Vec<f64>]| a.iter().zip(b).map(|(a, b)| list(a, b)).collect();
        let phase = |(a, b): (&PhaseRow, &PhaseRow)| PhaseRow {
            composition: list(&a.composition, &b.composition),
            offset: list(&a.offset, &b.offset),
            susceptibility: matrix(&a.susceptibility, &b.susceptibility),
            energy: number(a.energy, b.energy),
            entropy: number(a.entropy, b.entropy),
            held: a.held && b.held,
            gap_energy: number(a.gap_energy, b.gap_energy),
            front: Front {
                jump: list(&a.front.jump, &b.front.jump),
                melt_susceptibility: matrix(&a.front.melt_susceptibility, &b.front.melt_susceptibility),
                entropy: number(a.front.entropy, b.front.entropy),
            },
        };
        Self {
            melt_composition: list(&self.melt_composition, &other.melt_composition),
            shift: list(&self.shift, &other.shift),
            phases: self.phases.iter().zip(&other.phases).map(phase).collect(),
        }
    }
}

impl PhaseRow {
    /// How far an error in the driving force moves the solid's melting point.
    pub(super) fn in_kelvin(&self, energy: f64) -> f64 {
        energy.abs() / self.entropy.abs().max(LEAST_ENTROPY)
    }
}

/// ψ of `phase` less that of `melt` by the parabolas of a row, beside a melt of composition `c`.
pub(super) fn driving_force(row: &Row, melt: usize, phase: usize, c: &[f64]) -> Option<f64> {
    let (melt, chi) = (&row.phases[melt], |p: &PhaseRow| Matrix::from_rows(&p.susceptibility));
    let mu = chi(melt).cholesky()?.solve(&difference(c, &melt.offset));
    let psi = |p: &PhaseRow| p.energy - dot(&p.offset, &mu) - 0.5 * chi(p).quadratic(&mu);
    Some(psi(&row.phases[phase]) - psi(melt))
}
