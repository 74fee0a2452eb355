//! The phases that are stable at a composition and a temperature.

mod hull;
mod newton;

use crate::energy::State;
use crate::error::Result;
use crate::matrix::{distance, dot, least_by};
use crate::system::{Isotherm, System};

/// How far a phase must lie below the common tangent to count as more stable, in J/mol.
pub(crate) const STABILITY_MARGIN: f64 = 1e-6;

/// The state of least Gibbs energy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Equilibrium {
    /// Each solute's chemical potential less the solvent's.
    pub mu: Vec<f64>,
    /// G − μ·c, which is the solvent's chemical potential.
    pub psi: f64,
    /// The phases present, by their index. Across a miscibility gap one is listed twice.
    pub phases: Vec<PhaseAmount>,
}

/// A phase within an equilibrium.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PhaseAmount {
    /// Its index in the system.
    pub phase: usize,
    /// Its share of the atoms.
    pub amount: f64,
    /// Its mole fractions.
    pub composition: Vec<f64>,
}

/// A phase at one of its minima, of which it may have several.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub phase: usize,
    pub amount: f64,
    pub state: State,
}

impl Member {
    /// Variants of an ordered phase differ in their site fractions, but count as one.
    fn coincides(&self, other: &Self) -> bool {
        self.phase == other.phase && distance(&self.state.c, &other.state.c) < 1e-6
    }
}

/// Phases at the same chemical potentials.
#[derive(Clone, Debug)]
pub(crate) struct Mixture {
    pub mu: Vec<f64>,
    pub members: Vec<Member>,
}

impl Mixture {
    pub fn psi(&self) -> f64 {
        self.members.iter().map(|member| member.state.psi).fold(f64::INFINITY, f64::min)
    }

    pub fn of_phase(&self, phase: usize) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.phase == phase)
    }
}

impl System {
    /// The equilibrium of the system's phases at the mean composition `c`.
    pub fn equilibrium(&self, c: &[f64], temperature: f64) -> Result<Equilibrium> {
        self.check_composition(c)?;
        let mixture = self.at(temperature)?.equilibrate(c, None)?;
        let present = mixture.members.iter().filter(|member| member.amount > newton::NO_AMOUNT);
        let mut phases: Vec<PhaseAmount> = present
            .map(|member| PhaseAmount {
                phase: member.phase,
                amount: member.amount,
                composition: member.state.c.clone(),
            })
            .collect();
        phases.sort_by(|a, b| a.phase.cmp(&b.phase).then(a.composition[0].total_cmp(&b.composition[0])));
        Ok(Equilibrium { psi: mixture.psi(), mu: mixture.mu, phases })
    }
}

impl Isotherm<'_> {
    /// The global equilibrium. One that is `near` saves most of the work.
    pub fn equilibrate(&self, c: &[f64], near: Option<&Mixture>) -> Result<Mixture> {
        match near.and_then(|near| self.settle(c, near.clone())) {
            Some(mixture) => Ok(mixture),
            None => hull::equilibrate(self, c),
        }
    }

    /// The minima of all phases, with no amount.
    pub fn minima(&self, mu: &[f64]) -> impl Iterator<Item = Member> {
        self.surfaces.iter().enumerate().flat_map(move |(phase, surface)| {
            surface
                .minima(mu)
                .into_iter()
                .filter(|state| surface.phase.as_disordered(&state.y).is_none())
                .map(move |state| Member { phase, amount: 0.0, state })
        })
    }

    /// The minimum downhill from `y`. An ordered phase may lose its order on the way, and become another.
    fn member(&self, phase: usize, y: &[f64], amount: f64, mu: &[f64]) -> Option<Member> {
        let state = self.surfaces[phase].minimum(y, mu)?;
        match self.surfaces[phase].phase.as_disordered(&state.y) {
            Some((phase, y)) => self.member(phase, &y, amount, mu),
            None => Some(Member { phase, amount, state }),
        }
    }

    /// Drops and adds phases until all have an amount and none is more stable. None if that does not come to rest.
    fn settle(&self, c: &[f64], mut mixture: Mixture) -> Option<Mixture> {
        for _ in 0..4 * c.len() + 8 {
            let balanced = self.balance(c, &mut mixture);
            let scarcest = least_by(0..mixture.members.len(), |&i| mixture.members[i].amount)?;
            if mixture.members[scarcest].amount < -newton::NO_AMOUNT {
                mixture.members.remove(scarcest);
                continue;
            }
            balanced?;
            let rival = least_by(self.minima(&mixture.mu), |member| member.state.psi)?;
            if rival.state.psi > mixture.psi() - STABILITY_MARGIN {
                return Some(mixture);
            }
            if mixture.members.len() > c.len() {
                // The phase rule allows no more, so the newcomer replaces the phase that it uses up first.
                let corners: Vec<_> = mixture.members.iter().map(|m| (&m.state.c[..], m.amount)).collect();
                mixture.members.remove(hull::first_used_up(&corners, &rival.state.c)?);
            }
            mixture.members.push(rival);
        }
        None
    }
}

/// The Gibbs energy of a state that was found at `mu`.
pub(crate) fn gibbs(state: &State, mu: &[f64]) -> f64 {
    state.psi + dot(mu, &state.c)
}
