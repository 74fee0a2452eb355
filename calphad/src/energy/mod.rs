//! The Gibbs energy of a phase, and its minima at given chemical potentials.

mod lattice;
mod magnetism;
mod minimum;
mod polynomial;
mod samples;

use std::cell::OnceCell;
use std::ops::Range;

use lattice::{Coefficients, Lattice};
pub use magnetism::Magnetism;
pub use minimum::State;
use polynomial::Jet;
use samples::Sample;

use crate::R;
use crate::error::Fault;
use crate::matrix::{Matrix, add_scaled, distance, dot};
use crate::tdb::{Description, Parameter, Sloped, Species};

/// The most site fractions of one phase.
const MAX_FRACTIONS: usize = 100;

#[derive(Debug)]
pub struct Phase {
    pub name: String,
    /// The constituent of each site fraction.
    pub constituents: Vec<String>,
    /// The site fractions of each sublattice.
    pub sublattices: Vec<Range<usize>>,
    /// The atoms in a formula unit, per site fraction: in all, and of each solute.
    atoms: Vec<f64>,
    solute_atoms: Matrix,
    lattice: Lattice,
    disordered: Option<Disordered>,
    samples: Vec<Sample>,
}

#[derive(Debug)]
struct Disordered {
    lattice: Lattice,
    /// Its formula units in one of the ordered phase.
    weight: f64,
    /// Maps site fractions to those of the same composition without order.
    average: Matrix,
    /// Its site fractions are the averaged ones from this index on.
    first: usize,
    name: String,
    /// Its index, if it competes as a phase of its own.
    rival: Option<usize>,
}

impl Phase {
    /// `elements` begins with the solvent. Appends the parameters that the phase needs to `parameters`.
    pub fn new<'a>(
        Description { own, disordered }: &Description<'a>,
        elements: &[&str],
        parameters: &mut Vec<&'a Parameter>,
        warnings: &mut Vec<Fault>,
    ) -> Result<Self, Fault> {
        let species: Vec<&Species> = own.constituents.iter().flat_map(|list| list.values().copied()).collect();
        let count = species.len();
        if count > MAX_FRACTIONS {
            return Err(Fault::new(
                own.line,
                format!("it has {count} site fractions, and the limit is {MAX_FRACTIONS}"),
            ));
        }
        warnings.extend(std::iter::once(own).chain(disordered).filter_map(lattice::missing_end_members));
        let lattice = Lattice::new(own, parameters);
        let atoms = |i: usize, only: Option<&str>| {
            let counted = species[i].atoms.iter().filter(|(element, _)| only.is_none_or(|only| only == element));
            lattice.sites[i] * counted.fold(0.0, |sum, (_, count)| sum + count)
        };
        let mut end = 0;
        let span = |length: usize| {
            end += length;
            end - length..end
        };
        let disordered = disordered.as_ref().map(|part| {
            let (ordering, width) = (own.sites.len() - part.sites.len() + 1, own.constituents[0].len());
            let sites: f64 = own.sites[..ordering].iter().sum();
            let average = Matrix::from_fn(count, count, |i, j| match i.max(j) < ordering * width {
                true => f64::from(i % width == j % width) * lattice.sites[j] / sites,
                false => f64::from(i == j),
            });
            let lattice = Lattice::new(part, parameters);
            Disordered {
                lattice,
                weight: sites / part.sites[0],
                average,
                first: (ordering - 1) * width,
                name: part.name.to_owned(),
                rival: None,
            }
        });
        let mut phase = Self {
            name: own.name.to_owned(),
            constituents: own.constituents.iter().flat_map(|list| list.keys().map(|&name| name.to_owned())).collect(),
            sublattices: own.constituents.iter().map(|list| list.len()).map(span).collect(),
            atoms: (0..count).map(|i| atoms(i, None)).collect(),
            solute_atoms: Matrix::from_fn(elements.len() - 1, count, |k, i| atoms(i, Some(elements[k + 1]))),
            lattice,
            disordered,
            samples: Vec::new(),
        };
        phase.samples = samples::samples(&phase);
        Ok(phase)
    }

    /// Leaves the disordered states of each ordered phase to its disordered part, if that is among `phases`.
    pub fn link_disordered_parts(phases: &mut [Self]) {
        for index in 0..phases.len() {
            let Some(part) = &phases[index].disordered else { continue };
            let same = |other: &Self| {
                other.name == part.name && other.constituents == phases[index].constituents[part.first..]
            };
            let rival = phases.iter().position(same);
            phases[index].disordered.iter_mut().for_each(|part| part.rival = rival);
        }
    }

    /// If another phase of the system has this very state, its index and its site fractions.
    pub fn as_disordered(&self, y: &[f64]) -> Option<(usize, Vec<f64>)> {
        let part = self.disordered.as_ref()?;
        let (rival, mean) = (part.rival?, part.average.times(y));
        (distance(y, &mean) < 1e-5).then(|| (rival, mean[part.first..].to_vec()))
    }

    pub fn composition(&self, y: &[f64]) -> Vec<f64> {
        let (mut c, atoms) = (self.solute_atoms.times(y), dot(&self.atoms, y));
        c.iter_mut().for_each(|c| *c /= atoms);
        c
    }

    /// How full the fullest sublattice is. The energy per atom can fall without bound as a lattice empties.
    fn occupancy(&self, y: &[f64]) -> f64 {
        let filled = |span: &Range<usize>| span.clone().filter(|&i| self.atoms[i] > 0.0).map(|i| y[i]).sum::<f64>();
        self.sublattices.iter().map(filled).fold(0.0, f64::max)
    }

    /// The energy of ideal mixing in a mole of formula units, over RT.
    fn mixing(&self, y: &[f64]) -> f64 {
        let correction = self.disordered.as_ref().map_or(0.0, |part| {
            let mean = part.average.times(y);
            part.weight * part.lattice.mixing(&mean[part.first..]) - self.lattice.mixing(&mean)
        });
        self.lattice.mixing(y) + correction
    }

    /// The phase `offset` kelvin above the temperature at which the parameters were evaluated.
    pub fn surface(&self, parameters: &[Sloped], temperature: f64, offset: f64) -> Surface<'_> {
        Surface {
            phase: self,
            temperature: temperature + offset,
            own: self.lattice.coefficients(parameters, offset),
            disordered: self.disordered.as_ref().map(|part| part.lattice.coefficients(parameters, offset)),
            sample_energies: OnceCell::new(),
        }
    }
}

/// A phase at one temperature: its energy as a function of the site fractions.
pub struct Surface<'a> {
    pub phase: &'a Phase,
    pub temperature: f64,
    own: Coefficients,
    disordered: Option<Coefficients>,
    sample_energies: OnceCell<Vec<f64>>,
}

impl Surface<'_> {
    /// The energy of a mole of formula units, given the phase's `mixing`.
    fn formula_energy(&self, y: &[f64], mixing: f64, derivatives: bool) -> Jet {
        let Phase { lattice, disordered, .. } = self.phase;
        let mut energy = lattice.energy(&self.own, self.temperature, y, derivatives);
        energy.value += R * self.temperature * mixing;
        if let (Some(part), Some(coefficients)) = (disordered, &self.disordered) {
            let mean = part.average.times(y);
            let mut excess = lattice.energy(&self.own, self.temperature, &mean, derivatives);
            let base = part.lattice.energy(coefficients, self.temperature, &mean[part.first..], derivatives);
            energy.value += part.weight * base.value - excess.value;
            if derivatives {
                add_scaled(&mut excess.gradient[part.first..], -part.weight, &base.gradient);
                for (i, j) in (part.first..y.len()).flat_map(|i| (part.first..y.len()).map(move |j| (i, j))) {
                    excess.hessian[(i, j)] -= part.weight * base.hessian[(i - part.first, j - part.first)];
                }
                let back = part.average.transposed();
                add_scaled(&mut energy.gradient, -1.0, &back.times(&excess.gradient));
                energy.hessian.add_scaled(-1.0, &excess.hessian.transformed(&back));
            }
        }
        energy
    }

    /// G per mole of atoms.
    pub fn gibbs(&self, y: &[f64]) -> f64 {
        self.formula_energy(y, self.phase.mixing(y), false).value / dot(&self.phase.atoms, y)
    }

    /// G − μ·c.
    pub fn potential(&self, y: &[f64], mu: &[f64]) -> f64 {
        self.gibbs(y) - dot(mu, &self.phase.composition(y))
    }
}
