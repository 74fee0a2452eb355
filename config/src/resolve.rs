//! The config in one canonical spelling, and how two configs differ.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;

use crate::language::Definitions;
use crate::schema::{Table, applicable, find_variant};
use crate::value::Data;
use crate::{Config, Formula, Input, Place, Read, Schema, Value};

/// A key whose value is not the same in two configs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    /// Its dotted path.
    pub key: String,
    /// Its earlier value as TOML, if it had one.
    pub before: Option<String>,
    /// Its present value as TOML, if it has one.
    pub after: Option<String>,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [before, after] = [&self.before, &self.after].map(|value| value.as_deref().unwrap_or("not set"));
        write!(f, "{}: was {before}, is now {after}", self.key)
    }
}

/// The whole resolved document, and the inputs in it.
pub(crate) fn document(root: &Value, schema: &Schema, config: &Config) -> (toml::Table, Vec<Input>) {
    let schema = Schema::merge([Definitions::schema(), schema.clone()]).into_table();
    let mut resolver = Resolver::new(config);
    (resolver.table("", root, &schema), resolver.inputs)
}

/// The resolved document with only those definitions that its expressions still need.
pub(crate) fn essentials(root: &Value, schema: &Schema, config: &Config) -> toml::Table {
    let mut resolver = Resolver::new(config);
    let mut table = resolver.table("", root, &schema.clone().into_table());
    let needed = config.definitions().needed_by(&resolver.formulas);
    let mut definitions = resolver.table("", root, &Definitions::schema().into_table()).remove("define");
    if let Some(toml::Value::Table(definitions)) = &mut definitions {
        definitions.retain(|name, _| needed.contains(name));
    }
    table.insert("define".into(), definitions.unwrap_or_else(|| toml::Table::new().into()));
    table
}

/// What a config makes use of.
pub(crate) struct Usage<'a> {
    /// The definitions that some key uses, directly or not.
    pub definitions: HashSet<&'a str>,
    /// The values that a later override of a rival key has replaced.
    pub replaced: Vec<Place>,
}

pub(crate) fn usage<'a>(root: &Value, schema: &Schema, config: &'a Config) -> Usage<'a> {
    let mut resolver = Resolver::new(config);
    resolver.table("", root, &schema.clone().into_table());
    let definitions = config.definitions().needed_by(&[resolver.formulas, resolver.evaluated].concat());
    Usage { definitions, replaced: resolver.replaced }
}

struct Resolver<'a> {
    config: &'a Config,
    /// The expressions that stayed expressions.
    formulas: Vec<Formula>,
    /// The expressions that became numbers.
    evaluated: Vec<Formula>,
    inputs: Vec<Input>,
    replaced: Vec<Place>,
}

impl<'a> Resolver<'a> {
    fn new(config: &'a Config) -> Self {
        Self { config, formulas: Vec::new(), evaluated: Vec::new(), inputs: Vec::new(), replaced: Vec::new() }
    }

    fn table(&mut self, prefix: &str, value: &Value, table: &Table) -> toml::Table {
        let (given, value) = (value.entries(), table.without_replaced(value));
        if given.len() != value.entries().len() {
            let replaced = given.iter().filter(|(name, _)| value.get(name).is_none());
            self.replaced.extend(replaced.map(|(_, entry)| entry.place.clone()));
        }
        let mut resolved = toml::Table::new();
        for (name, entry) in value.entries() {
            let schema = table.key(name).map(|key| &key.schema).or(table.others.as_deref());
            let key = format!("{prefix}{}", name.value);
            let entry = schema.map_or_else(|| verbatim(entry), |form| self.value(&key, entry, form));
            resolved.insert(name.value.clone(), entry);
        }
        for key in table.keys.iter().filter(|key| value.get(key.name).is_none() && !table.is_excluded(key, &value)) {
            if let Some(default) = &key.default {
                let default = Value::from_default(default, value.place.child(key.name));
                let entry = self.value(&format!("{prefix}{}", key.name), &default, &key.schema);
                resolved.insert(key.name.to_owned(), entry);
            }
        }
        resolved
    }

    fn value(&mut self, key: &str, value: &Value, schema: &Schema) -> toml::Value {
        let (config, schema) = (self.config, applicable(schema, value));
        let path = matches!(*schema, Schema::Path).then(|| PathBuf::read(value, config).ok()).flatten();
        let content = config.content_of(value.place.key());
        if path.is_some() || content.is_some() {
            self.inputs.push(Input { key: key.into(), path: path.clone(), content, written: value.place.key().into() });
        }
        if let (Schema::Number(_) | Schema::Integer(_), Data::Text(_)) = (&*schema, &value.data) {
            self.evaluated.extend(Formula::read(value, config).ok());
        }
        let resolved = match (&*schema, &value.data) {
            (Schema::Number(_), _) => f64::read(value, config).ok().map(Into::into),
            (Schema::Integer(_), _) => crate::read::whole_number(value, config).ok().map(integer),
            (Schema::Formula, Data::Text(_)) => {
                self.formulas.extend(Formula::read(value, config).ok());
                None
            }
            // An output field may be a definition.
            (Schema::Text, Data::Text(_)) if key.starts_with("output.fields[") => {
                self.formulas.extend(Formula::read(value, config).ok());
                None
            }
            (Schema::Path, _) => path.map(|path| path.display().to_string().into()),
            (Schema::Choice(variants) | Schema::Tagged(_, variants), Data::Text(name)) => {
                find_variant(variants, name).map(|variant| variant.name.into())
            }
            (Schema::List(item, _), Data::List(items)) => {
                let entry =
                    |(index, each): (usize, &Value)| self.value(&entry_key(key, index, each.entry_name()), each, item);
                Some(toml::Value::Array(items.iter().enumerate().map(entry).collect()))
            }
            (Schema::Table(table), Data::Table(_)) => Some(self.table(&format!("{key}."), value, table).into()),
            _ => None,
        };
        resolved.unwrap_or_else(|| verbatim(value))
    }
}

fn entry_key(list: &str, index: usize, name: Option<&str>) -> String {
    name.map_or_else(|| format!("{list}[{index}]"), |name| format!("{list}.{name}"))
}

fn integer(number: i128) -> toml::Value {
    i64::try_from(number).map_or_else(|_| number.to_string().into(), Into::into)
}

fn verbatim(value: &Value) -> toml::Value {
    match &value.data {
        Data::Integer(number) => integer(*number),
        Data::Float(number) => (*number).into(),
        Data::Bool(truth) => (*truth).into(),
        Data::Text(text) => text.as_str().into(),
        Data::List(items) => toml::Value::Array(items.iter().map(verbatim).collect()),
        Data::Table(entries) => {
            toml::Value::Table(entries.iter().map(|(name, entry)| (name.value.clone(), verbatim(entry))).collect())
        }
    }
}

pub(crate) fn differences(before: &toml::Table, after: &toml::Table) -> Vec<Difference> {
    let mut found = Vec::new();
    compare_tables("", before, after, &mut found);
    found
}

fn compare_tables(prefix: &str, before: &toml::Table, after: &toml::Table, found: &mut Vec<Difference>) {
    for name in before.keys().chain(after.keys().filter(|name| !before.contains_key(*name))) {
        compare(&format!("{prefix}{name}"), before.get(name), after.get(name), found);
    }
}

fn compare(key: &str, before: Option<&toml::Value>, after: Option<&toml::Value>, found: &mut Vec<Difference>) {
    use toml::Value::{Array, Table};
    match (before, after) {
        (Some(Table(before)), Some(Table(after))) => compare_tables(&format!("{key}."), before, after, found),
        (Some(Array(before)), Some(Array(after)))
            if before.len() == after.len() && before.iter().any(toml::Value::is_table) =>
        {
            for (index, (before, after)) in before.iter().zip(after).enumerate() {
                let name = before.get("name").and_then(toml::Value::as_str);
                compare(&entry_key(key, index, name), Some(before), Some(after), found);
            }
        }
        (Some(before), Some(after)) if same(before, after) => {}
        _ => found.push(Difference {
            key: key.to_owned(),
            before: before.map(ToString::to_string),
            after: after.map(ToString::to_string),
        }),
    }
}

/// Equality that overlooks how a number is typed and how an expression is spaced.
fn same(a: &toml::Value, b: &toml::Value) -> bool {
    use toml::Value::{Array, Float, Integer, String};
    match (a, b) {
        (Integer(whole), Float(number)) | (Float(number), Integer(whole)) => *whole as f64 == *number,
        (String(a), String(b)) => a == b || crate::language::same_tokens(a, b),
        (Array(a), Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        _ => a == b,
    }
}
