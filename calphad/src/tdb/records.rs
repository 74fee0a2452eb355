//! What the commands about species, phases and parameters say, each read by itself.

use std::collections::BTreeMap;

use super::Element;
use super::commands::{abbreviates, first_word, number};
use super::ranges::Ranges;
use crate::error::excerpt;

pub const VACANCY: &str = "VA";
pub const ANY: &str = "*";
const MAX_SUBLATTICES: usize = 20;
const MAX_ORDER: usize = 20;

pub fn without_suffix(name: &str) -> &str {
    name.split(':').next().unwrap_or(name)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ',' || c.is_ascii_whitespace()).filter(|word| !word.is_empty())
}

/// The mass in g/mol, from what follows an element's name.
pub fn mass(text: &str) -> Result<f64, String> {
    let word = text.split_ascii_whitespace().nth(1).ok_or("expected its reference phase and its mass")?;
    number(word).ok_or_else(|| format!("its mass {} is no number", excerpt(word)))
}

#[derive(Clone, Debug, Default)]
pub struct Species {
    pub atoms: Vec<(String, f64)>,
    pub charged: bool,
}

impl Species {
    pub fn parse(text: &str, elements: &BTreeMap<String, Element>) -> Result<Self, String> {
        let (mut rest, charge) = text.split_once('/').unwrap_or((text, "0"));
        let mut species = Self { atoms: Vec::new(), charged: number(charge) != Some(0.0) };
        while !rest.is_empty() || text.is_empty() {
            let symbols = [2, 1].into_iter().filter_map(|length| rest.get(..length));
            let symbol = symbols.into_iter().find(|&symbol| symbol == VACANCY || elements.contains_key(symbol));
            let symbol = symbol.ok_or_else(|| format!("expected an element before {}", excerpt(rest)))?;
            let after = &rest[symbol.len()..];
            let (digits, after) =
                after.split_at(after.bytes().take_while(|&b| b.is_ascii_digit() || b == b'.').count());
            let count = if digits.is_empty() { Some(1.0) } else { number(digits).filter(|&count| count > 0.0) };
            let count = count.ok_or_else(|| format!("{} is no number of atoms", excerpt(digits)))?;
            if symbol != VACANCY {
                species.atoms.push((symbol.to_owned(), count));
            }
            rest = after;
        }
        Ok(species)
    }
}

/// A `PHASE` command.
#[derive(Clone, Debug)]
pub struct Structure {
    pub suffix: String,
    pub codes: String,
    pub sites: Vec<f64>,
}

impl Structure {
    pub fn parse(body: &str) -> Result<Self, String> {
        let mut words = body.split_ascii_whitespace();
        let suffix = words.next().and_then(|name| name.split_once(':')).map_or("", |(_, suffix)| suffix);
        let codes = words.next().unwrap_or_default();
        let count = words.next().and_then(|word| word.parse().ok()).filter(|n| (1..=MAX_SUBLATTICES).contains(n));
        let count = count.ok_or(format!("expected type codes and then 1 to {MAX_SUBLATTICES} sublattices"))?;
        let sites: Vec<f64> = words.map_while(number).collect();
        if sites.len() != count || sites.iter().any(|&sites| sites <= 0.0) {
            return Err(format!("expected a positive number of sites for each of {count} sublattices"));
        }
        Ok(Self { suffix: suffix.to_owned(), codes: codes.to_owned(), sites })
    }
}

/// Names by sublattice, each list sorted.
pub type Sublattices = Vec<Vec<String>>;

fn sublattices(text: &str) -> Sublattices {
    let sorted = |list| {
        let names = words(list).map(|name| name.trim_end_matches('%').to_owned());
        let mut names: Vec<String> = names.filter(|name| !name.is_empty()).collect();
        names.sort();
        names
    };
    text.split(':').map(sorted).collect()
}

/// The lists of a `CONSTITUENT` command.
pub fn constituents(body: &str) -> Result<Sublattices, String> {
    let (name, rest) = first_word(body);
    let lists = match name.split_once(':') {
        Some((_, suffix)) if suffix.len() != 1 || !rest.starts_with(':') => &body[without_suffix(name).len()..],
        _ => rest,
    };
    // Some programs put remarks after a `>`.
    let lists = lists.split('>').next().unwrap_or(lists).trim_ascii_end();
    let lists = lists.strip_prefix(':').ok_or("expected lists such as `:AL,ZN:VA:`")?;
    let mut lists = sublattices(lists.strip_suffix(':').unwrap_or(lists));
    lists.iter_mut().for_each(Vec::dedup);
    Ok(lists)
}

/// What a parameter contributes to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Gibbs,
    Curie,
    Moment,
    /// Part of an energy model that is not supported.
    Refused(String),
    /// Mobilities, volumes and the like, which leave the energy at one atmosphere alone.
    Irrelevant,
    Unknown(String),
}

impl Kind {
    fn parse(name: &str) -> Self {
        match name {
            "G" | "L" => Self::Gibbs,
            "TC" => Self::Curie,
            "BM" | "BMAG" | "BMAGN" => Self::Moment,
            _ if name == "NT" || name == "GD" || name.contains("THETA") => Self::Refused(excerpt(name)),
            "MQ" | "MF" | "DQ" | "DF" | "V0" | "VA" | "VB" | "VC" | "VK" | "VISC" | "ELRS" | "THCD" | "SIGM" | "XI" => {
                Self::Irrelevant
            }
            _ => Self::Unknown(excerpt(name)),
        }
    }
}

/// The `G(LIQUID,AL,ZN;1)` of a parameter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Head {
    pub kind: Kind,
    pub phase: String,
    pub constituents: Sublattices,
    pub order: usize,
}

impl Head {
    /// Also gives the text that follows it, or None if the parameter is of no concern.
    pub fn parse(body: &str) -> Result<Option<(Self, &str)>, String> {
        let expected = || format!("expected something like `G(LIQUID,AL,ZN;0)`, not {}", excerpt(body));
        let (kind, rest) = body.split_once('(').ok_or_else(expected)?;
        let kind = Kind::parse(kind.trim_ascii());
        if kind == Kind::Irrelevant {
            return Ok(None);
        }
        let (inside, rest) = rest.split_once(')').ok_or_else(expected)?;
        let (inside, order) = inside.split_once(';').unwrap_or((inside, ""));
        let (phase, lists) = inside.split_once(',').ok_or_else(expected)?;
        let (phase, constituents) = (without_suffix(phase.trim_ascii()), sublattices(lists));
        if words(phase).count() != 1 || lists.contains('(') || constituents.iter().any(Vec::is_empty) {
            return Err(expected());
        }
        let order = if order.trim_ascii().is_empty() { Some(0) } else { order.trim_ascii().parse().ok() };
        let order = order.filter(|&order| order <= MAX_ORDER);
        let order = order.ok_or_else(|| format!("the order after `;` must be 0 to {MAX_ORDER}: {}", excerpt(body)))?;
        Ok(Some((Self { kind, phase: phase.to_owned(), constituents, order }, rest)))
    }
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub line: usize,
    pub head: Head,
    pub ranges: Result<Ranges, String>,
}

/// What a `TYPE_DEFINITION` does to a phase.
#[derive(Clone, Debug)]
pub enum Amendment {
    Magnetic {
        antiferromagnetic_factor: f64,
        structure_factor: f64,
    },
    DisorderedPart(String),
    Refused(String),
    /// Skipped, although it may change the energy.
    Doubtful(String),
    Harmless,
}

impl Amendment {
    /// Reads what follows the code. Also gives the phase that is named, which is `@` for all that have the code.
    pub fn parse(text: &str) -> Result<(&str, Self), String> {
        let words: Vec<&str> = words(text).collect();
        let changes_energy =
            |word: &&str| word.len() > 2 && ["MAGNETIC", "DIS_PART"].iter().any(|w| abbreviates(word, w));
        match words[..] {
            ["GES", verb, phase, what, ref rest @ ..] if abbreviates(verb, "AMEND_PHASE_DESCRIPTION") => {
                Ok((without_suffix(phase), Self::from_words(what, rest)?))
            }
            ["GES", verb, ..] if abbreviates(verb, "AMEND_PHASE_DESCRIPTION") => Err("it amends nothing".into()),
            [] | ["GES"] => Err("it is empty".into()),
            _ if words.iter().any(changes_energy) => Ok(("@", Self::Doubtful(excerpt(text)))),
            _ => Ok(("@", Self::Harmless)),
        }
    }

    fn from_words(what: &str, rest: &[&str]) -> Result<Self, String> {
        let is = |full| abbreviates(what, full);
        Ok(if is("MAGNETIC_ORDERING") {
            match rest.iter().map(|word| number(word)).collect::<Vec<_>>()[..] {
                [Some(0.0), ..] => Self::Refused("the magnetic model with an antiferromagnetic factor of 0".into()),
                [Some(f), Some(p)] if f < 0.0 && p > 0.0 && p <= 1.0 => {
                    Self::Magnetic { antiferromagnetic_factor: f, structure_factor: p }
                }
                _ => return Err("MAGNETIC takes a negative factor and a fraction, such as `-3 0.28`".into()),
            }
        } else if is("DISORDERED_PART") {
            Self::DisorderedPart(without_suffix(rest.first().ok_or("DISORDERED_PART names no phase")?).to_owned())
        } else if let Some(refused) = ["NEVER_DISORDER", "STATUS_BITS"].into_iter().find(|full| is(full)) {
            Self::Refused(refused.into())
        } else if is("COMPOSITION_SETS") || is("MAJOR_CONSTITUENT") || is("DEFAULT_STABLE") || is("FRACTION_LIMITS") {
            Self::Harmless
        } else {
            Self::Doubtful(excerpt(what))
        })
    }
}
