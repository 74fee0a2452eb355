//! Newton's method for the common tangent and the amounts of a given set of phases.

use super::{Member, Mixture};
use crate::R;
use crate::matrix::{Matrix, add_scaled, largest_magnitude};
use crate::system::Isotherm;

/// An amount that is 0 but for rounding.
pub const NO_AMOUNT: f64 = 1e-11;
const CONVERGED: f64 = 1e-13;
const MAX_ITERATIONS: usize = 60;

impl Isotherm<'_> {
    /// Gives the members equal ψ and the mean composition `c`. Amounts may come out negative.
    pub fn balance(&self, c: &[f64], mixture: &mut Mixture) -> Option<()> {
        let rt = R * self.temperature;
        let mut previous = f64::INFINITY;
        for _ in 0..MAX_ITERATIONS {
            self.relax(mixture)?;
            let solution = newton_step(c, mixture, rt)?;
            let (step, amounts) = solution.split_at(c.len());
            mixture.members.iter_mut().zip(amounts).for_each(|(member, &amount)| member.amount = amount);
            let misfit = misfit(c, mixture, rt);
            // Large energies have more rounding, and then the misfit stops falling early.
            if misfit < CONVERGED || (misfit < 1e-10 && misfit > 0.5 * previous) {
                return Some(());
            }
            previous = misfit;
            add_scaled(&mut mixture.mu, rt * (0.5 / largest_magnitude(step)).min(1.0), step);
        }
        None
    }

    /// Moves each member to its minimum, and merges those that meet.
    fn relax(&self, mixture: &mut Mixture) -> Option<()> {
        let mut relaxed: Vec<Member> = Vec::with_capacity(mixture.members.len());
        for member in &mixture.members {
            let member = self.member(member.phase, &member.state.y, member.amount, &mixture.mu)?;
            match relaxed.iter_mut().find(|other| other.coincides(&member)) {
                Some(other) => other.amount += member.amount,
                None => relaxed.push(member),
            }
        }
        mixture.members = relaxed;
        Some(())
    }
}

/// The largest error in the balance of a solute, relative to its amount, or in ψ/RT.
fn misfit(c: &[f64], mixture: &Mixture, rt: f64) -> f64 {
    let mut excess = c.to_vec();
    mixture.members.iter().for_each(|member| add_scaled(&mut excess, -member.amount, &member.state.c));
    let least = mixture.psi();
    let energies = mixture.members.iter().map(|member| (member.state.psi - least) / rt);
    excess.iter().zip(c).map(|(excess, c)| (excess / c).abs()).chain(energies).fold(0.0, f64::max)
}

/// δμ/RT, the new amounts, and the common ψ/RT less the present least.
fn newton_step(c: &[f64], mixture: &Mixture, rt: f64) -> Option<Vec<f64>> {
    let (solutes, least) = (c.len(), mixture.psi());
    let last = solutes + mixture.members.len();
    let mut matrix = Matrix::zeros(last + 1, last + 1);
    let mut right = [c, &vec![0.0; mixture.members.len()], &[1.0]].concat();
    for (a, Member { amount, state, .. }) in (solutes..).zip(&mixture.members) {
        for k in 0..solutes {
            (0..solutes).for_each(|l| matrix[(k, l)] += amount.max(1e-6) * rt * state.chi[(k, l)]);
            (matrix[(k, a)], matrix[(a, k)]) = (state.c[k], state.c[k]);
        }
        (matrix[(a, last)], matrix[(last, a)]) = (1.0, 1.0);
        // Where compositions are nearly equal, chasing the rounding of ψ would move μ back and forth for ever.
        right[a] = Some((state.psi - least) / rt).filter(|&excess| excess > 0.5 * CONVERGED).unwrap_or(0.0);
    }
    // Stoichiometric phases alone leave μ open.
    (0..solutes).for_each(|k| matrix[(k, k)] += 1e-12 * c[k]);
    matrix.solve(&right)
}
