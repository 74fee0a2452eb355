//! The compound energy formalism: the Gibbs energy of a mole of formula units on one set of sublattices.

use std::collections::BTreeSet;

use super::Magnetism;
use super::polynomial::{Interaction, Jet, Polynomial};
use crate::R;
use crate::error::{Fault, excerpt};
use crate::tdb::{ANY, Head, Kind, Parameter, Part, Sloped};

/// How many end members are looked at for warnings and samples. Their number grows exponentially.
const MAX_END_MEMBERS: usize = 2048;

#[derive(Debug)]
pub struct Lattice {
    /// The sites of each site fraction's sublattice.
    pub sites: Vec<f64>,
    /// The energy, the Curie temperature and the moment.
    sums: [Polynomial; 3],
    magnetism: Option<Magnetism>,
}

/// Those of a lattice's three sums at one temperature.
pub type Coefficients = [Vec<f64>; 3];

impl Lattice {
    /// Appends the parameters that it needs to `parameters`.
    pub fn new<'a>(part: &Part<'a>, parameters: &mut Vec<&'a Parameter>) -> Self {
        let lists = part.constituents.iter().enumerate();
        let fractions: Vec<(usize, &str)> =
            lists.flat_map(|(s, list)| list.keys().map(move |&name| (s, name))).collect();
        let indices = |(s, names): (usize, &Vec<String>)| {
            names.iter().filter_map(|name| fractions.binary_search(&(s, name)).ok()).collect()
        };
        let sums = [Kind::Gibbs, Kind::Curie, Kind::Moment].map(|kind| {
            Polynomial::new(part.parameters.iter().filter(|(head, _)| head.kind == kind).map(|(&head, &parameter)| {
                parameters.push(parameter);
                Interaction {
                    parameter: parameters.len() - 1,
                    fractions: head.constituents.iter().enumerate().map(indices).collect(),
                    order: head.order,
                    alone: [1, 2].iter().all(|&order| !part.parameters.contains_key(&Head { order, ..head.clone() })),
                }
            }))
        });
        let magnetism = part.magnetism.filter(|_| !sums[1].is_empty() && !sums[2].is_empty());
        Self { sites: fractions.iter().map(|&(s, _)| part.sites[s]).collect(), sums, magnetism }
    }

    pub fn coefficients(&self, parameters: &[Sloped], offset: f64) -> Coefficients {
        self.sums.each_ref().map(|sum| sum.coefficients(parameters, offset))
    }

    /// Σ a y ln y, which times RT is the energy of ideal mixing.
    pub fn mixing(&self, y: &[f64]) -> f64 {
        self.sites
            .iter()
            .zip(y)
            .map(|(sites, &y)| if y > 0.0 && y != 1.0 { sites * y * libm::log(y) } else { 0.0 })
            .sum()
    }

    /// Everything but the value of ideal mixing, which samples work out only once. Its derivatives are included.
    pub fn energy(&self, coefficients: &Coefficients, temperature: f64, y: &[f64], derivatives: bool) -> Jet {
        let sum = |kind: usize| self.sums[kind].evaluate(&coefficients[kind], y, derivatives);
        let mut energy = sum(0);
        if let Some(magnetism) = &self.magnetism {
            magnetism.add_to(&mut energy, temperature, &sum(1), &sum(2));
        }
        for (i, slope) in energy.gradient.iter_mut().enumerate() {
            let weight = R * temperature * self.sites[i];
            *slope += weight * (libm::log(y[i]) + 1.0);
            energy.hessian[(i, i)] += weight / y[i];
        }
        energy
    }
}

/// Each way to pick one constituent on every sublattice, up to a limit.
pub fn end_members(counts: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    let total = counts.iter().fold(1, |total: usize, &count| total.saturating_mul(count));
    (0..total.min(MAX_END_MEMBERS)).map(move |mut code| {
        let digit = |&count: &usize| {
            let pick = code % count;
            code /= count;
            pick
        };
        counts.iter().map(digit).collect()
    })
}

/// The warning for end members without a Gibbs energy, which count as 0.
pub fn missing_end_members(part: &Part) -> Option<Fault> {
    let names: Vec<Vec<&str>> = part.constituents.iter().map(|list| list.keys().copied().collect()).collect();
    let given = part.parameters.keys().filter(|head| head.kind == Kind::Gibbs);
    let given = given.map(|head| head.constituents.iter().flatten().map(String::as_str).collect::<Vec<_>>());
    let (wild, exact): (BTreeSet<_>, BTreeSet<_>) =
        given.filter(|member| member.len() == names.len()).partition(|member| member.contains(&ANY));
    let counts: Vec<usize> = names.iter().map(Vec::len).collect();
    let missing: Vec<String> = end_members(&counts)
        .map(|picks| picks.iter().zip(&names).map(|(&pick, list)| list[pick]).collect::<Vec<_>>())
        .filter(|member| !exact.contains(member))
        .filter(|member| !wild.iter().any(|pattern| pattern.iter().zip(member).all(|(a, b)| *a == ANY || a == b)))
        .map(|member| member.join(":"))
        .collect();
    let others = if missing.len() > 1 { format!(" and {} more", missing.len() - 1) } else { String::new() };
    let (phase, first) = (excerpt(part.name), excerpt(missing.first()?));
    Some(Fault::new(part.line, format!("{phase} has no G for the end member {first}{others}: 0 is used")))
}
