//! Fixed samples of a phase's site fractions, and the search for all its minima that starts from them.

use super::lattice::end_members;
use super::{Phase, State, Surface};
use crate::matrix::{distance, dot, least_by};

const PER_VARIABLE: usize = 100;
/// What a sampled end member holds of the other constituents.
const TRACE: f64 = 1e-7;
/// Descents per search, each from the best sample that lies this far from where the others began and ended.
const STARTS: usize = 4;
const APART: f64 = 0.3;

#[derive(Debug)]
pub struct Sample {
    y: Vec<f64>,
    c: Vec<f64>,
    mixing: f64,
}

pub fn samples(phase: &Phase) -> Vec<Sample> {
    let count = phase.constituents.len();
    let variables = count - phase.sublattices.len();
    let counts: Vec<usize> = phase.sublattices.iter().map(|span| span.len()).collect();
    let corner = |picks: Vec<usize>| {
        let mut y = vec![TRACE; count];
        phase.sublattices.iter().zip(picks).for_each(|(span, pick)| y[span.start + pick] = 1.0);
        y
    };
    let mut points: Vec<Vec<f64>> = end_members(&counts).map(corner).collect();

    // A linear congruential generator with Knuth's constants.
    let mut seed = 1_u64;
    let mut uniform = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((seed >> 40) as f64 + 0.5) / f64::from(1 << 24)
    };
    for k in 0..PER_VARIABLE * variables {
        let mut y = vec![1.0; count];
        if let Some(span) = phase.sublattices.iter().find(|span| variables == 1 && span.len() == 2) {
            y[span.start] = (k as f64 + 0.5) / PER_VARIABLE as f64;
            y[span.start + 1] = 1.0 - y[span.start];
        } else {
            // Exponential weights fill a simplex evenly. Their powers crowd to its edges, where compounds lie.
            y.fill_with(|| libm::pow(-libm::log(uniform()), [1.0, 2.0, 4.0][k % 3]) + TRACE);
        }
        points.push(y);
    }
    let normalised = points.into_iter().map(|y| phase.normalised(y));
    let sample = |y: Vec<f64>| Sample { c: phase.composition(&y), mixing: phase.mixing(&y), y };
    normalised.filter(|y| phase.occupancy(y) >= 0.5).map(sample).collect()
}

impl Phase {
    fn normalised(&self, mut y: Vec<f64>) -> Vec<f64> {
        for span in &self.sublattices {
            let sum: f64 = y[span.clone()].iter().sum();
            y[span.clone()].iter_mut().for_each(|y| *y /= sum);
        }
        y
    }

    /// Site fractions with about the composition `c`, and exactly so for a plain solution of the elements.
    pub fn guess(&self, c: &[f64]) -> Vec<f64> {
        let solvent = 1.0 - c.iter().sum::<f64>();
        let weight = |i: usize| {
            let atoms = self.atoms[i];
            let solutes = (0..c.len()).map(|k| (self.solute_atoms[(k, i)], c[k]));
            let own = atoms - solutes.clone().map(|(count, _)| count).sum::<f64>();
            let held = solutes.chain([(own, solvent)]).filter(|(count, _)| *count > 1e-9 * atoms);
            held.map(|(_, fraction)| fraction).product::<f64>()
        };
        self.normalised((0..self.atoms.len()).map(weight).collect())
    }
}

impl Surface<'_> {
    /// Each sample's site fractions, composition and G.
    pub fn samples(&self) -> impl Iterator<Item = (&[f64], &[f64], f64)> {
        let Phase { samples, atoms, .. } = self.phase;
        let gibbs =
            |sample: &Sample| self.formula_energy(&sample.y, sample.mixing, false).value / dot(atoms, &sample.y);
        let energies = self.sample_energies.get_or_init(|| samples.iter().map(gibbs).collect());
        samples.iter().zip(energies).map(|(sample, &gibbs)| (&sample.y[..], &sample.c[..], gibbs))
    }

    /// The local minima of G − μ·c that could be found, the lowest first.
    pub fn minima(&self, mu: &[f64]) -> Vec<State> {
        let mut candidates: Vec<(&[f64], f64)> = self.samples().map(|(y, c, gibbs)| (y, gibbs - dot(mu, c))).collect();
        let mut found: Vec<State> = Vec::new();
        let descend = |start: &[f64], found: &mut Vec<State>| {
            let state = self.descend(start, mu, found);
            found.extend(state);
        };
        for attempt in 0..STARTS {
            let Some(&(start, _)) = least_by(&candidates, |candidate| candidate.1) else { break };
            descend(start, &mut found);
            // Few samples lie near the disordered states of a phase that can order.
            if let Some(part) = self.phase.disordered.as_ref().filter(|_| attempt == 0) {
                descend(&part.average.times(start), &mut found);
            }
            candidates.retain(|(y, _)| distance(y, start) > APART && found.iter().all(|s| distance(y, &s.y) > APART));
        }
        found.sort_by(|a, b| a.psi.total_cmp(&b.psi));
        found
    }
}
