//! Files each command under what it defines. A broken one is kept as a fault of just that.

use super::commands::{Cleaned, Command, Ending, Keyword, first_word, holds_parameter};
use super::ranges::Ranges;
use super::records::{self, Amendment, Head, Parameter, Species, Structure, VACANCY, without_suffix};
use super::{Database, Element, Entry};
use crate::error::{Fault, excerpt};

pub fn read(text: &str, name: &str) -> Database {
    let cleaned = Cleaned::new(text);
    let commands = cleaned.commands();
    let mut database = Database { name: name.to_owned(), ..Database::default() };
    database.species.insert(VACANCY.into(), Ok(Species::default()));
    // Elements and phases go first, so that the order of the other commands does not matter.
    for command in &commands {
        match command.keyword {
            Keyword::Element => database.add_element(command),
            Keyword::Phase => database.add_phase(command),
            _ => {}
        }
    }
    commands.iter().for_each(|command| database.add(command));
    database.functions.resolve();

    let dropped = cleaned
        .dropped
        .iter()
        .map(|&line| Fault::new(line, "what follows after `!` looks like data, but is skipped as a comment"));
    database.warnings.extend(dropped);
    if let Some(last) = commands.last().filter(|last| last.ending == Ending::EndOfFile) {
        database.warnings.push(Fault::new(last.line, "the last command has no `!`: the file may have been cut short"));
    }
    database
}

impl Command<'_> {
    /// What was read from the command, unless it lacks its end.
    fn ended<T>(&self, read: Result<T, String>) -> Result<T, String> {
        match self.ending {
            Ending::Mark => read,
            Ending::NextCommand => Err("the command does not end with `!`".into()),
            Ending::EndOfFile => Err("the file ends before the command's `!`".into()),
        }
    }

    fn fault(&self, cause: &str) -> Fault {
        Fault::new(self.line, format!("{}: {cause}", excerpt(&format!("{} {}", self.word, first_word(self.body).0))))
    }

    /// The same as a fault, or None if the command is only a sentence in free text.
    fn checked<T>(&self, read: Result<T, String>) -> Option<Result<T, Fault>> {
        let read = self.ended(read).map_err(|cause| self.fault(&cause));
        (read.is_ok() || !self.in_prose).then_some(read)
    }
}

impl Database {
    fn add_element(&mut self, command: &Command) {
        let (name, rest) = first_word(command.body);
        let Some(mass) = command.checked(records::mass(rest)).filter(|_| !["", "/-", VACANCY].contains(&name)) else {
            return;
        };
        self.elements.insert(name.into(), Element { name: name.into(), mass: *mass.as_ref().unwrap_or(&0.0) });
        self.species.insert(name.into(), mass.map(|_| Species { atoms: vec![(name.into(), 1.0)], charged: false }));
    }

    fn add_phase(&mut self, command: &Command) {
        let name = without_suffix(first_word(command.body).0);
        let Some(structure) = command.checked(Structure::parse(command.body)).filter(|_| !name.is_empty()) else {
            return;
        };
        let mut entry = Entry::new(command.line, structure);
        if let Some(earlier) = self.phases.get(name) {
            entry.warnings.push(command.fault(&format!("it replaces that of line {}", earlier.line)));
        }
        self.phases.insert(name.into(), entry);
    }

    fn add(&mut self, command: &Command) {
        let (name, rest) = first_word(command.body);
        match command.keyword {
            Keyword::Species if !self.elements.contains_key(name) && name != VACANCY => {
                if let Some(species) = command.checked(Species::parse(first_word(rest).0, &self.elements)) {
                    self.species.insert(name.into(), species);
                }
            }
            Keyword::Function => {
                let (name, rest) = command.body.split_at(name.find(',').unwrap_or(name.len()));
                let ranges = command.ended(Ranges::parse(rest, &mut self.functions.names));
                if ranges.is_ok() || !command.in_prose {
                    self.functions.define(name.trim_end_matches('#'), command.line, ranges);
                }
            }
            Keyword::Constituent => self.add_constituents(command, without_suffix(name)),
            Keyword::Parameter => self.add_parameter(command),
            Keyword::TypeDefinition => self.add_type_definition(command, name, rest),
            Keyword::AddConstituent => self.spoil_named(command, "the command is not supported"),
            // A misspelt keyword must not cost a phase one of its terms.
            Keyword::Unknown
                if holds_parameter(command.word) || holds_parameter(command.body) || first_word(rest).0 == "GES" =>
            {
                self.spoil_named(command, "the keyword is not known");
            }
            Keyword::Unknown if !command.word.starts_with(char::is_alphabetic) && command.body.contains(';') => {
                self.warnings.push(command.fault("this is skipped, but looks like the rest of the command before it"));
            }

            _ => {}
        }
    }

    fn add_constituents(&mut self, command: &Command, phase: &str) {
        if let Some(entry) = self.phases.get_mut(phase)
            && let Some(lists) = command.checked(records::constituents(command.body))
        {
            if entry.constituents.is_some() {
                entry.warnings.push(command.fault("it replaces an earlier list"));
            }
            entry.constituents = Some(lists.map(|lists| (command.line, lists)));
        }
    }

    fn add_parameter(&mut self, command: &Command) {
        match Head::parse(command.body) {
            Ok(Some((head, rest))) => {
                let ranges = command.ended(Ranges::parse(rest, &mut self.functions.names));
                if ranges.is_ok() || !command.in_prose {
                    let list =
                        self.phases.get_mut(&head.phase).map_or(&mut self.orphans, |entry| &mut entry.parameters);
                    list.push(Parameter { line: command.line, head, ranges });
                }
            }
            Ok(None) => {}
            Err(cause) => self.spoil_named(command, &command.ended::<()>(Ok(())).err().unwrap_or(cause)),
        }
    }

    fn add_type_definition(&mut self, command: &Command, code: &str, rest: &str) {
        let mut letters = code.chars();
        let (Some(code), None) = (letters.next(), letters.next()) else {
            return self.spoil_named(command, "expected a code of one character");
        };
        let Some(read) = command.checked(Amendment::parse(rest)) else { return };
        let by_code = self.codes.entry(code).or_default();
        match read {
            Ok((_, Amendment::Harmless)) => {}
            Ok(("@", amendment) | (_, amendment @ Amendment::Magnetic { .. })) => {
                by_code.push(Ok((command.line, amendment)));
            }
            Ok((phase, amendment)) => match self.phases.get_mut(phase) {
                Some(entry) => entry.amendments.push((command.line, amendment)),
                None => by_code.push(Err(command.fault(&format!("there is no phase {}", excerpt(phase))))),
            },
            // A phase's `%` is only a place holder, which nearly all share.
            Err(_) if first_word(rest).0 == "SEQ" => {}
            Err(fault) => by_code.push(Err(fault)),
        }
    }

    /// Blames a command that cannot be read on the phases that it names, or else on all.
    fn spoil_named(&mut self, command: &Command, cause: &str) {
        if command.in_prose {
            return;
        }
        let (fault, mut blamed) = (command.fault(cause), false);
        let is_break = |c: char| c.is_ascii_whitespace() || "(),:;".contains(c);
        for word in command.word.split(is_break).chain(command.body.split(is_break)) {
            if let Some(entry) = self.phases.get_mut(word) {
                entry.fault.get_or_insert_with(|| fault.clone());
                blamed = true;
            }
        }
        if !blamed {
            self.fault.get_or_insert(fault);
        }
    }
}
