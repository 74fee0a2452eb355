//! What is left of a phase when only some elements are chosen, and whether that can be modelled.

use std::collections::{BTreeMap, BTreeSet};

use super::records::{ANY, Amendment, Head, Kind, Parameter, Species, Structure};
use super::{Checked, Database, Entry};
use crate::energy::Magnetism;
use crate::error::{Fault, excerpt};

/// One set of sublattices and its parameters, which are all sound.
pub struct Part<'a> {
    pub name: &'a str,
    pub line: usize,
    pub sites: &'a [f64],
    /// By sublattice, in alphabetical order.
    pub constituents: Vec<BTreeMap<&'a str, &'a Species>>,
    pub parameters: BTreeMap<&'a Head, &'a Parameter>,
    pub magnetism: Option<Magnetism>,
    entry: &'a Entry,
    disordered_part: Option<(usize, &'a str)>,
}

pub struct Description<'a> {
    pub own: Part<'a>,
    pub disordered: Option<Part<'a>>,
}

pub struct Selection<'a> {
    database: &'a Database,
    elements: BTreeSet<&'a str>,
    /// About the file, and the phases described so far.
    pub warnings: Vec<Fault>,
}

impl<'a> Selection<'a> {
    pub fn new(database: &'a Database, elements: BTreeSet<&'a str>) -> Self {
        let mut selection = Self { database, elements, warnings: database.warnings.clone() };
        let mut seen = BTreeSet::new();
        for Parameter { line, head, .. } in &database.orphans {
            if head.kind <= Kind::Moment && selection.concerns(head) && seen.insert(&head.phase) {
                selection.warn(
                    *line,
                    format!("the parameters of {} are skipped: there is no such phase", excerpt(&head.phase)),
                );
            }
        }
        selection
    }

    fn warn(&mut self, line: usize, cause: String) {
        self.warnings.push(Fault::new(line, cause));
    }

    fn is_chosen(&self, species: &Species) -> bool {
        species.atoms.iter().all(|(element, _)| self.elements.contains(element.as_str()))
    }

    /// Whether a parameter names nothing that is known to be of other elements.
    fn concerns(&self, head: &Head) -> bool {
        let mut named = head.constituents.iter().flatten().filter_map(|name| self.database.species.get(name));
        named.all(|species| species.as_ref().is_ok_and(|species| self.is_chosen(species)))
    }

    pub fn describe(&mut self, phase: &'a str) -> Checked<Description<'a>> {
        let mut own = self.part(phase)?;
        let disordered = match own.disordered_part {
            Some((line, name)) => Some(self.disordered_part(&mut own, line, name)?),
            None => None,
        };
        if let Some(empty) = own.constituents.iter().position(BTreeMap::is_empty) {
            return Err(Fault::new(own.line, format!("its sublattice {} is empty with these elements", empty + 1)));
        }
        if own.constituents.iter().flat_map(BTreeMap::values).all(|species| species.atoms.is_empty()) {
            return Err(Fault::new(own.line, "it is empty with these elements: it holds only vacancies"));
        }
        let mut description = Description { own, disordered };
        for part in std::iter::once(&mut description.own).chain(&mut description.disordered) {
            self.choose_parameters(part)?;
        }
        Ok(description)
    }

    /// Also gives both parts the same constituents.
    fn disordered_part(&mut self, own: &mut Part<'a>, line: usize, name: &'a str) -> Checked<Part<'a>> {
        let refuse = |cause| Err(Fault::new(line, format!("its disordered part {} {cause}", excerpt(name))));
        if !self.database.phases.contains_key(name) {
            return refuse("is not declared");
        }
        let mut disordered = self.part(name)?;
        if disordered.disordered_part.is_some() {
            return refuse("has a disordered part itself");
        }
        let Some(extra) = own.sites.len().checked_sub(disordered.sites.len()) else {
            return refuse("has more sublattices than it");
        };
        let (ordering, others) = own.sites.split_at(extra + 1);
        let ratio = ordering.iter().sum::<f64>() / disordered.sites[0];
        if others.iter().zip(&disordered.sites[1..]).any(|(a, b)| (a / b / ratio - 1.0).abs() > 1e-3) {
            return refuse("has its sites in other proportions");
        }
        let mut shared = disordered.constituents[0].clone();
        own.constituents[..=extra].iter().for_each(|list| shared.extend(list));
        own.constituents[..=extra].fill(shared);
        disordered.constituents = own.constituents[extra..].to_vec();
        Ok(disordered)
    }

    /// A phase without its parameters.
    fn part(&mut self, name: &'a str) -> Checked<Part<'a>> {
        let entry = &self.database.phases[name];
        let structure = entry.structure.as_ref().map_err(Fault::clone)?;
        if !["", "L"].contains(&structure.suffix.as_str()) {
            let suffix = excerpt(&format!(":{}", structure.suffix));
            return Err(Fault::new(entry.line, format!("the model of suffix {suffix} is not supported")));
        }
        if let Some(fault) = entry.fault.as_ref().or(self.database.fault.as_ref()) {
            return Err(fault.clone());
        }
        self.warnings.extend_from_slice(&entry.warnings);
        let mut part = Part {
            name,
            line: entry.line,
            sites: &structure.sites,
            constituents: self.constituents(entry, structure.sites.len())?,
            parameters: BTreeMap::new(),
            magnetism: None,
            entry,
            disordered_part: None,
        };
        self.amend(&mut part, structure)?;
        Ok(part)
    }

    fn constituents(&mut self, entry: &'a Entry, count: usize) -> Checked<Vec<BTreeMap<&'a str, &'a Species>>> {
        let given =
            entry.constituents.as_ref().ok_or_else(|| Fault::new(entry.line, "it has no CONSTITUENT command"))?;
        let &(line, ref lists) = given.as_ref().map_err(Fault::clone)?;
        if lists.len() != count {
            return Err(Fault::new(
                line,
                format!("it has {count} sublattices, but {} lists of constituents", lists.len()),
            ));
        }
        let mut kept = vec![BTreeMap::new(); count];
        for (sublattice, name) in lists.iter().enumerate().flat_map(|(s, list)| list.iter().map(move |name| (s, name)))
        {
            match self.database.species.get(name) {
                None => self.warn(line, format!("constituent {} is skipped: there is no such species", excerpt(name))),
                Some(Err(_)) if self.database.elements.contains_key(name) && !self.elements.contains(&**name) => {}
                Some(Err(fault)) => return Err(fault.clone()),
                Some(Ok(species)) if !self.is_chosen(species) => {}
                Some(Ok(species)) if species.charged => {
                    return Err(Fault::new(line, format!("ions such as {} are not supported", excerpt(name))));
                }
                Some(Ok(species)) => _ = kept[sublattice].insert(name.as_str(), species),
            }
        }
        Ok(kept)
    }

    fn amend(&mut self, part: &mut Part<'a>, structure: &Structure) -> Checked<()> {
        let mut amendments: Vec<&(usize, Amendment)> = part.entry.amendments.iter().collect();
        for code in structure.codes.chars().collect::<BTreeSet<_>>() {
            match self.database.codes.get(&code) {
                Some(found) => {
                    for amendment in found {
                        amendments.push(amendment.as_ref().map_err(Fault::clone)?);
                    }
                }
                // Unused codes are common. One that was meant for magnetism shows in the parameters.
                None if code == '%' || structure.sites.len() < 2 => {}
                None => self.warn(part.line, format!("type code `{code}` of {} is not defined", excerpt(part.name))),
            }
        }
        for &(line, ref amendment) in amendments {
            match *amendment {
                Amendment::Magnetic { antiferromagnetic_factor, structure_factor } => {
                    part.magnetism = Some(Magnetism { antiferromagnetic_factor, structure_factor });
                }
                // The disordered phase may carry the code too.
                Amendment::DisorderedPart(ref name) if name == part.name => {}
                Amendment::DisorderedPart(ref name) => part.disordered_part = Some((line, name)),
                Amendment::Refused(ref what) => return Err(Fault::new(line, format!("{what} is not supported"))),
                Amendment::Doubtful(ref what) => {
                    self.warn(line, format!("the amendment {what} of {} is skipped", excerpt(part.name)));
                }
                Amendment::Harmless => {}
            }
        }
        Ok(())
    }

    fn choose_parameters(&mut self, part: &mut Part<'a>) -> Checked<()> {
        for parameter in &part.entry.parameters {
            let Parameter { line, ref head, ref ranges } = *parameter;
            if !self.concerns(head) {
                continue;
            }
            if let Some(reason) = self.reason_to_skip(part, head).map_err(|cause| Fault::new(line, cause))? {
                self.warn(line, format!("a parameter of {} is skipped: {reason}", excerpt(part.name)));
                continue;
            }
            let ranges = ranges.as_ref().map_err(|cause| Fault::new(line, cause))?;
            if let Some(fault) = self.database.functions.fault(ranges, line) {
                return Err(Fault::clone(&fault));
            }
            check_interaction(head).map_err(|cause| Fault::new(line, cause))?;
            if let Some(earlier) = part.parameters.insert(head, parameter) {
                self.warn(
                    line,
                    format!("a parameter of {} replaces that of line {}", excerpt(part.name), earlier.line),
                );
            }
        }
        Ok(())
    }

    fn reason_to_skip(&self, part: &Part, head: &Head) -> Result<Option<String>, String> {
        let mut names = head.constituents.iter().flatten();
        if let Some(name) = names.find(|&name| name != ANY && !self.database.species.contains_key(name)) {
            return Ok(Some(format!("there is no species {}", excerpt(name))));
        }
        if let Kind::Unknown(kind) = &head.kind {
            return Ok(Some(format!("its kind {kind} is not known")));
        }
        let (named, count) = (head.constituents.len(), part.sites.len());
        if named != count {
            return Ok(Some(format!("it names {named} sublattices, but the phase has {count}")));
        }
        for (index, (names, present)) in head.constituents.iter().zip(&part.constituents).enumerate() {
            if let Some(name) = names.iter().find(|&name| name != ANY && !present.contains_key(name.as_str())) {
                return Ok(Some(format!("{} is no constituent of sublattice {}", excerpt(name), index + 1)));
            }
        }
        match &head.kind {
            Kind::Refused(kind) => Err(format!("parameters of kind {kind} are not supported")),
            Kind::Curie | Kind::Moment if part.magnetism.is_none() => {
                Ok(Some("it is magnetic, but no TYPE_DEFINITION makes the phase so".into()))
            }
            _ => Ok(None),
        }
    }
}

fn check_interaction(head: &Head) -> Result<(), String> {
    let mixing: Vec<&Vec<String>> = head.constituents.iter().filter(|names| names.len() > 1).collect();
    if mixing.iter().any(|names| names.windows(2).any(|pair| pair[0] == pair[1] || pair[0] == ANY)) {
        return Err("the parameter names a constituent twice on one sublattice".into());
    }
    let highest = match mixing.iter().map(|names| names.len()).collect::<Vec<_>>()[..] {
        [2] => usize::MAX,
        [3] | [2, 2] => 2,
        _ => 0,
    };
    match head.order > highest {
        true => Err(format!("a parameter of these constituents has no order {}: the highest is {highest}", head.order)),
        false => Ok(()),
    }
}
