//! Databases in the TDB format.

mod commands;
mod formula;
mod functions;
mod ranges;
mod reader;
mod records;
mod selection;

use std::collections::BTreeMap;

pub(crate) use formula::Sloped;
use functions::Functions;
pub(crate) use functions::Program;
pub(crate) use records::{ANY, Head, Kind, Parameter, Species};
use records::{Amendment, Structure, Sublattices};
pub(crate) use selection::{Description, Part, Selection};

use crate::error::{Error, ErrorKind, Fault, Result, excerpt};

/// A database as it was read. Broken commands are kept, and refuse the phases that use them.
#[derive(Clone, Debug, Default)]
pub struct Database {
    pub(crate) name: String,
    elements: BTreeMap<String, Element>,
    /// With the elements and the vacancy.
    species: BTreeMap<String, Checked<Species>>,
    pub(crate) functions: Functions,
    phases: BTreeMap<String, Entry>,
    /// The amendments of the phases that have a type code, with their lines.
    codes: BTreeMap<char, Vec<Checked<(usize, Amendment)>>>,
    /// Parameters of phases that are not declared.
    orphans: Vec<Parameter>,
    /// A broken command that could belong to any phase.
    fault: Option<Fault>,
    warnings: Vec<Fault>,
}

type Checked<T> = std::result::Result<T, Fault>;

/// All that the database says about one phase.
#[derive(Clone, Debug)]
struct Entry {
    line: usize,
    structure: Checked<Structure>,
    constituents: Option<Checked<(usize, Sublattices)>>,
    parameters: Vec<Parameter>,
    amendments: Vec<(usize, Amendment)>,
    fault: Option<Fault>,
    warnings: Vec<Fault>,
}

impl Entry {
    fn new(line: usize, structure: Checked<Structure>) -> Self {
        Self {
            line,
            structure,
            constituents: None,
            parameters: vec![],
            amendments: vec![],
            fault: None,
            warnings: vec![],
        }
    }

    fn formula(&self) -> String {
        let (Ok(structure), Some(Ok((_, lists)))) = (&self.structure, &self.constituents) else { return String::new() };
        let sublattices =
            lists.iter().zip(&structure.sites).map(|(names, sites)| format!("({}){sites}", names.join(",")));
        sublattices.collect::<Vec<_>>().join(" ")
    }
}

/// An element of a database.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Element {
    /// In upper case.
    pub name: String,
    /// In g/mol, as databases give it; 0 if there is none.
    pub mass: f64,
}

/// A phase of a database.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PhaseSummary {
    /// In upper case, without a suffix.
    pub name: String,
    /// Constituents and sites, as in `(AL,ZN)1 (VA)0.5`.
    pub sublattices: String,
    /// Why it cannot be modelled with all the elements of the database. It may still be with fewer.
    pub refusal: Option<Error>,
}

impl Database {
    /// Reads a TDB file, which errors will call `name`. This fails only if the text has no elements or no phases.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        let database = reader::read(&encoding_rs::UTF_8.decode(bytes).0, name);
        let missing = match (database.elements.is_empty(), database.phases.is_empty()) {
            (false, false) => return Ok(database),
            (true, _) => "ELEMENT",
            (_, true) => "PHASE",
        };
        Err(Error::new(ErrorKind::Broken, name, format!("this is no whole TDB database: it has no {missing} command")))
    }

    /// The elements in alphabetical order, without the vacancy and the electron.
    pub fn elements(&self) -> Vec<Element> {
        self.elements.values().cloned().collect()
    }

    /// The phases in alphabetical order.
    pub fn phases(&self) -> Vec<PhaseSummary> {
        let mut selection = Selection::new(self, self.elements.keys().map(String::as_str).collect());
        let summaries = self.phases.iter().enumerate().map(|(index, (name, entry))| PhaseSummary {
            name: name.clone(),
            sublattices: entry.formula(),
            refusal: selection.describe(name).err().map(|fault| self.refusal(index, name, fault)),
        });
        summaries.collect()
    }

    pub(crate) fn refusal(&self, index: usize, phase: &str, fault: Fault) -> Error {
        let fault = Fault::new(fault.line, format!("phase {} cannot be used: {}", excerpt(phase), fault.cause));
        fault.into_error(ErrorKind::RefusedPhase { index }, &self.name)
    }

    /// The element that a user means by `name`, the `index`-th that they list.
    pub(crate) fn element(&self, index: usize, name: &str) -> Result<&Element> {
        let Some(element) = self.elements.get(&name.to_ascii_uppercase()) else {
            let known: Vec<String> = self.elements.keys().cloned().collect();
            let cause = format!("there is no element `{name}`, only {}", listed(&known));
            return Err(Error::new(ErrorKind::UnknownElement { index, known }, &self.name, cause));
        };
        match &self.species[&element.name] {
            Ok(_) => Ok(element),
            Err(fault) => Err(fault.clone().into_error(ErrorKind::Broken, &self.name)),
        }
    }

    /// The database's name of the phase that a user means by `name`, the `index`-th that they list.
    pub(crate) fn phase_name(&self, index: usize, name: &str) -> Result<&str> {
        let found = self.phases.get_key_value(records::without_suffix(&name.to_ascii_uppercase()));
        found.map(|(name, _)| name.as_str()).ok_or_else(|| {
            let known: Vec<String> = self.phases.keys().cloned().collect();
            let cause = format!("there is no phase `{name}`, only {}", listed(&known));
            Error::new(ErrorKind::UnknownPhase { index, known }, &self.name, cause)
        })
    }
}

fn listed(names: &[String]) -> String {
    const SHOWN: usize = 30;
    match names.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..SHOWN].join(", ")),
    }
}
