//! Some elements and phases of a database.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::energy::{Phase, Surface};
use crate::error::{Error, ErrorKind, Fault, Result};
use crate::tdb::{Database, Program, Selection, Sloped};

const MAX_SOLUTES: usize = 15;
/// The least mole fraction of any element. At 0 its chemical potential is infinite.
const LEAST_FRACTION: f64 = 1e-12;
const MAX_WARNINGS: usize = 50;

/// A solvent, its solutes, and the phases that compete. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct System(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    file: String,
    /// As they were typed, the solvent first.
    elements: Vec<String>,
    masses: Vec<f64>,
    phases: Vec<Phase>,
    program: Program,
    warnings: Vec<String>,
}

impl System {
    /// Case is ignored. Compositions follow the order of `solutes`, and indices of phases that of `phases`.
    pub fn new(database: &Database, solvent: &str, solutes: &[&str], phases: &[&str]) -> Result<Self> {
        let file = &database.name;
        let typed: Vec<&str> = std::iter::once(solvent).chain(solutes.iter().copied()).collect();
        let elements =
            typed.iter().enumerate().map(|(i, name)| database.element(i, name)).collect::<Result<Vec<_>>>()?;
        let phases =
            phases.iter().enumerate().map(|(i, name)| database.phase_name(i, name)).collect::<Result<Vec<_>>>()?;
        let names: Vec<&str> = elements.iter().map(|element| element.name.as_str()).collect();
        check_lists(&names, &phases).map_err(|cause| Error::new(ErrorKind::Selection, file, cause))?;

        let mut selection = Selection::new(database, names.iter().copied().collect());
        let mut parameters = Vec::new();
        let build = |(index, &name)| {
            let description = selection.describe(name);
            let phase =
                description.and_then(|found| Phase::new(&found, &names, &mut parameters, &mut selection.warnings));
            phase.map_err(|fault| database.refusal(index, name, fault))
        };
        let mut phases = phases.iter().enumerate().map(build).collect::<Result<Vec<_>>>()?;
        Phase::link_disordered_parts(&mut phases);
        let formulas: Vec<_> = parameters.iter().filter_map(|p| Some((p.line, p.ranges.as_ref().ok()?))).collect();
        let program = database.functions.program(&formulas, &mut selection.warnings);
        Ok(Self(Arc::new(Shared {
            file: file.clone(),
            elements: typed.into_iter().map(str::to_owned).collect(),
            masses: elements.iter().map(|element| element.mass).collect(),
            phases,
            program,
            warnings: worded(file, selection.warnings),
        })))
    }

    /// What was skipped, replaced or missing in these phases, each with its file and line.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// In g/mol, the solvent first.
    pub fn masses(&self) -> &[f64] {
        &self.0.masses
    }

    /// The solutes' mole fractions, from their weight percent.
    pub fn mole_fractions(&self, weight_percent: &[f64]) -> Result<Vec<f64>> {
        self.check_shares(weight_percent, 100.0, " % by weight")?;
        if let Some(index) = self.masses().iter().position(|&mass| mass <= 0.0) {
            let cause = format!("{} has no mass in the database: give mole fractions", self.0.elements[index]);
            return Err(self.error(ErrorKind::Composition, cause));
        }
        let solvent = (100.0 - weight_percent.iter().sum::<f64>()) / self.masses()[0];
        let moles: Vec<f64> =
            weight_percent.iter().zip(&self.masses()[1..]).map(|(weight, mass)| weight / mass).collect();
        let total = solvent + moles.iter().sum::<f64>();
        Ok(moles.iter().map(|moles| moles / total).collect())
    }

    /// The constituents of each sublattice of a phase, in alphabetical order.
    pub fn constituents(&self, phase: usize) -> Vec<&[String]> {
        let phase = &self.0.phases[phase];
        phase.sublattices.iter().map(|span| &phase.constituents[span.clone()]).collect()
    }

    /// A phase's G, at site fractions that follow [`Self::constituents`] sublattice by sublattice.
    pub fn gibbs_energy(&self, phase: usize, site_fractions: &[f64], temperature: f64) -> Result<f64> {
        assert_eq!(site_fractions.len(), self.0.phases[phase].constituents.len(), "one for each constituent");
        Ok(self.at(temperature)?.surfaces[phase].gibbs(site_fractions))
    }

    pub(crate) fn solutes(&self) -> usize {
        self.0.elements.len() - 1
    }

    pub(crate) fn phases(&self) -> &[Phase] {
        &self.0.phases
    }

    pub(crate) fn error(&self, kind: ErrorKind, cause: impl Into<String>) -> Error {
        Error::new(kind, &self.0.file, cause)
    }

    /// A composition for a message, as in `Mg 0.01, Si 0.02`.
    pub(crate) fn describe(&self, c: &[f64]) -> String {
        let share = |c: f64| if c < 1e-3 { format!("{c:.2e}") } else { format!("{c:.4}") };
        self.0.elements[1..]
            .iter()
            .zip(c)
            .map(|(name, &c)| format!("{name} {}", share(c)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    pub(crate) fn check_composition(&self, c: &[f64]) -> Result<()> {
        self.check_shares(c, 1.0, "")
    }

    fn check_shares(&self, shares: &[f64], whole: f64, unit: &str) -> Result<()> {
        let (names, least, sum) = (&self.0.elements, LEAST_FRACTION * whole, shares.iter().sum::<f64>());
        let cause = if self.solutes() == 0 {
            "an alloy needs a solute".into()
        } else if shares.len() != self.solutes() {
            format!("a composition needs {} numbers, not {}", self.solutes(), shares.len())
        } else if let Some(k) = shares.iter().position(|&share| share.is_nan() || share < least) {
            format!(
                "{} is {:?}{unit}, but must be at least {least:e}: leave out what is absent",
                names[k + 1],
                shares[k]
            )
        } else if sum > whole - least {
            format!("the solutes add up to {}{unit}, which leaves no {}", sum as f32, names[0])
        } else {
            return Ok(());
        };
        Err(self.error(ErrorKind::Composition, cause))
    }

    pub(crate) fn at(&self, temperature: f64) -> Result<Isotherm<'_>> {
        if !(temperature > 0.0 && temperature.is_finite()) {
            let cause = format!("the temperature is {temperature} K, but must be positive and finite");
            return Err(self.error(ErrorKind::Temperature, cause));
        }
        let parameters = self.0.program.evaluate(temperature);
        let parameters = parameters.map_err(|fault| fault.into_error(ErrorKind::Temperature, &self.0.file))?;
        let surfaces = self.phases().iter().map(|phase| phase.surface(&parameters, temperature, 0.0)).collect();
        Ok(Isotherm { system: self, temperature, surfaces, parameters })
    }
}

/// A system at one temperature.
pub(crate) struct Isotherm<'a> {
    pub system: &'a System,
    pub temperature: f64,
    pub surfaces: Vec<Surface<'a>>,
    parameters: Vec<Sloped>,
}

impl Isotherm<'_> {
    /// A phase slightly warmer, with its parameters on their tangents. Databases jump a little where their ranges
    /// meet, which would spoil a plain difference in T.
    pub fn nudged(&self, phase: usize, offset: f64) -> Surface<'_> {
        self.system.phases()[phase].surface(&self.parameters, self.temperature, offset)
    }

    pub fn no_convergence(&self, what: &str, c: &[f64]) -> Error {
        let cause = format!("found no {what} at {:.3} K and {}", self.temperature, self.system.describe(c));
        self.system.error(ErrorKind::NoConvergence, cause)
    }
}

fn check_lists(elements: &[&str], phases: &[&str]) -> std::result::Result<(), String> {
    if elements.len() > MAX_SOLUTES + 1 {
        return Err(format!("an alloy can have at most {MAX_SOLUTES} solutes, not {}", elements.len() - 1));
    }
    if phases.is_empty() {
        return Err("no phase is chosen".into());
    }
    for (what, names) in [("element", elements), ("phase", phases)] {
        let mut seen = BTreeSet::new();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            return Err(format!("the {what} {name} is chosen twice"));
        }
    }
    Ok(())
}

fn worded(file: &str, warnings: Vec<Fault>) -> Vec<String> {
    let distinct: BTreeSet<(usize, String)> = warnings.into_iter().map(|fault| (fault.line, fault.cause)).collect();
    let mut lines: Vec<String> = distinct.iter().map(|(line, cause)| format!("{file}:{line}: {cause}")).collect();
    if lines.len() > MAX_WARNINGS {
        lines.truncate(MAX_WARNINGS);
        lines.push(format!("{file}: {} more warnings", distinct.len() - MAX_WARNINGS));
    }
    lines
}
