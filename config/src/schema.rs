//! What a config may hold. Declaring a section yields both its reader and its schema.

use std::borrow::Cow;

use crate::Value;
use crate::value::Data;

/// The form of a value.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Schema {
    /// A number, or an expression of the constants.
    Number(Bound),
    /// The same, with a whole value.
    Integer(Bound),
    /// `true` or `false`.
    Bool,
    /// Any text.
    Text,
    /// A path, relative to the config file.
    Path,
    /// A number or an expression.
    Formula,
    /// One of some names, in any letter case.
    Choice(Vec<Variant>),
    /// A list, and its length if that is fixed.
    List(Box<Schema>, Option<usize>),
    /// A table.
    Table(Table),
    /// A table whose key of this name says which other keys it has; or just the variant's name.
    Tagged(&'static str, Vec<Variant>),
    /// Whichever of these the value resembles.
    AnyOf(Vec<Schema>),
    /// The schema of the named type, looked up on demand so that it may contain itself.
    Deferred(&'static str, fn() -> Schema),
}

/// The lower bound of a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    /// Any finite number.
    Any,
    /// Zero or more.
    NonNegative,
    /// More than zero.
    Positive,
}

/// The keys of a table.
#[derive(Debug, Clone, Default)]
pub struct Table {
    /// What the table is for.
    pub description: String,
    /// The declared keys.
    pub keys: Vec<Key>,
    /// The form of entries that the user names, if there may be any.
    pub others: Option<Box<Schema>>,
    /// Keys that exclude each other.
    pub rivals: Vec<Rivals>,
}

/// One key of a table.
#[derive(Debug, Clone)]
pub struct Key {
    /// Its spelling.
    pub name: &'static str,
    /// What it means.
    pub description: String,
    /// The form of its value.
    pub schema: Schema,
    /// Its value when it is left out.
    pub default: Option<toml::Value>,
    /// Whether leaving it out is a mistake.
    pub required: bool,
}

/// Groups of keys of which a table may have only one. `--set` on one group drops the others.
#[derive(Debug, Clone)]
pub struct Rivals {
    /// The groups. An empty one stands for all the entries that the user names.
    pub groups: Vec<Vec<&'static str>>,
    /// Whether one of them is needed.
    pub required: bool,
    /// Whether they do exclude each other. If not, the rule only asks for one.
    pub exclusive: bool,
}

/// One named alternative.
#[derive(Debug, Clone)]
pub struct Variant {
    /// Its spelling.
    pub name: &'static str,
    /// What it means.
    pub description: String,
    /// The keys that go with it.
    pub table: Table,
}

impl Schema {
    /// One table with the keys of all `tables`. Inner tables of one name are merged too.
    pub fn merge(tables: impl IntoIterator<Item = Schema>) -> Self {
        let mut merged = Table::default();
        for table in tables.into_iter().map(Schema::into_table) {
            for key in table.keys {
                match merged.keys.iter_mut().find(|known| known.name == key.name) {
                    Some(known) => known.absorb(key),
                    None => merged.keys.push(key),
                }
            }
            if merged.description.is_empty() {
                merged.description = table.description;
            }
            merged.rivals.extend(table.rivals);
            merged.others = table.others.or(merged.others);
        }
        Self::Table(merged)
    }

    /// The keys of a section; none for any other form.
    pub fn into_table(self) -> Table {
        if let Self::Table(table) = self { table } else { Table::default() }
    }

    /// How closely `value` resembles this form; 0 if not at all.
    pub(crate) fn resemblance(&self, value: &Value) -> usize {
        match (self, &value.data) {
            (Self::AnyOf(forms), _) => forms.iter().map(|form| form.resemblance(value)).max().unwrap_or(0),
            (Self::Deferred(_, schema), _) => schema().resemblance(value),
            (Self::Number(_) | Self::Integer(_) | Self::Formula, Data::Integer(_) | Data::Float(_)) => 2,
            (Self::Number(_) | Self::Integer(_), Data::Text(_)) => 1,
            (Self::Choice(variants) | Self::Tagged(_, variants), Data::Text(name)) => {
                1 + 2 * usize::from(find_variant(variants, name).is_some())
            }
            (Self::Text | Self::Path | Self::Formula, Data::Text(_)) | (Self::Bool, Data::Bool(_)) => 2,
            (Self::List(item, _), Data::List(items)) => 1 + items.first().map_or(0, |first| item.resemblance(first)),
            (Self::Tagged(tag, _), Data::Table(_)) => 1 + 100 * usize::from(value.get(tag).is_some()),
            (Self::Table(table), Data::Table(_)) => {
                1 + table.keys.iter().filter(|key| value.get(key.name).is_some()).count()
            }
            _ => 0,
        }
    }

    /// This form in words, for a message.
    pub(crate) fn in_words(&self) -> String {
        match self {
            Self::Number(_) => "a number".into(),
            Self::Integer(_) => "a whole number".into(),
            Self::Bool => "true or false".into(),
            Self::Text => "text in quotes".into(),
            Self::Path => "a path in quotes".into(),
            Self::Formula => "a number or an expression in quotes".into(),
            Self::Choice(variants) | Self::Tagged(_, variants) => crate::listed(&names(variants), "or"),
            Self::List(_, None) => "a list in brackets".into(),
            Self::List(_, Some(length)) => format!("a list of {length}"),
            Self::Table(_) => "a table".into(),
            Self::AnyOf(forms) => forms.iter().map(Self::in_words).collect::<Vec<_>>().join(", or "),
            Self::Deferred(_, schema) => schema().in_words(),
        }
    }
}

impl Key {
    /// Adds a second declaration of the same key. The first one's description stands.
    fn absorb(&mut self, other: Key) {
        if let (Schema::Table(_), Schema::Table(_)) = (&self.schema, &other.schema) {
            self.schema = Schema::merge([self.schema.clone(), other.schema]);
        }
        self.required |= other.required;
        self.default = self.default.take().or(other.default).filter(|_| !self.required);
    }
}

impl Table {
    pub(crate) fn key(&self, name: &str) -> Option<&Key> {
        self.keys.iter().find(|key| key.name == name)
    }

    /// The entries of `value` that belong to a group of rivals.
    pub(crate) fn members<'a>(&self, group: &[&str], value: &'a Value) -> Vec<&'a (crate::At<String>, Value)> {
        let belongs = |name: &str| if group.is_empty() { self.key(name).is_none() } else { group.contains(&name) };
        value.entries().iter().filter(|(name, _)| belongs(name)).collect()
    }

    /// Whether `value` has a rival of `key`.
    pub(crate) fn is_excluded(&self, key: &Key, value: &Value) -> bool {
        let has_key = |group: &Vec<&str>| group.contains(&key.name);
        let contests = self.rivals.iter().filter(|rivals| rivals.exclusive && rivals.groups.iter().any(has_key));
        contests
            .flat_map(|rivals| &rivals.groups)
            .any(|group| !has_key(group) && !self.members(group, value).is_empty())
    }

    /// `value` without the keys whose rival was given by a later `--set`.
    pub(crate) fn without_replaced(&self, value: &Value) -> Value {
        let mut replaced = std::collections::HashSet::new();
        for rivals in self.rivals.iter().filter(|rivals| rivals.exclusive) {
            let groups: Vec<_> = rivals.groups.iter().map(|group| self.members(group, value)).collect();
            let origins: Vec<_> =
                groups.iter().map(|group| group.iter().map(|(_, value)| &value.place.source.origin).max()).collect();
            let latest = origins.iter().max();
            let losers = groups.iter().zip(&origins).filter(|&(_, origin)| Some(origin) < latest);
            replaced.extend(losers.flat_map(|(group, _)| group).map(|(name, _)| name.as_str()));
        }
        let kept = value.entries().iter().filter(|(name, _)| !replaced.contains(name.as_str()));
        Value { data: Data::Table(kept.cloned().collect()), place: value.place.clone() }
    }
}

pub(crate) fn names(variants: &[Variant]) -> Vec<&'static str> {
    variants.iter().map(|variant| variant.name).collect()
}

/// The variant that `name` spells, in any letter case and with `-` or a space for `_`.
pub(crate) fn find_variant<'a>(variants: &'a [Variant], name: &str) -> Option<&'a Variant> {
    let plain = |name: &str| name.trim().replace(['-', ' '], "_").to_ascii_lowercase();
    variants.iter().find(|variant| plain(variant.name) == plain(name))
}

/// Where a key takes a number or a path, a text is a path only if it starts like a folder, or has an extension and
/// is no expression, as `1.e5` is.
pub(crate) fn is_expression_not_path(forms: &[Schema], value: &Value) -> bool {
    let is_path = |text: &str| {
        let has_extension = text.rsplit_once('.').is_some_and(|(_, last)| last.starts_with(char::is_alphabetic));
        let has_folder = ["/", "./", "../", "~/"].iter().any(|start| text.starts_with(start));
        has_folder || has_extension && crate::Formula::parse(text, &value.place).is_err()
    };
    matches!(forms, [Schema::Number(_), Schema::Path]) && value.text().is_some_and(|text| !is_path(text))
}

/// The schema that applies to `value`, with alternatives decided: a tagged table becomes its variant's table.
pub(crate) fn applicable<'a>(schema: &'a Schema, value: &Value) -> Cow<'a, Schema> {
    match schema {
        Schema::Deferred(_, schema) => Cow::Owned(applicable(&schema(), value).into_owned()),
        Schema::AnyOf(forms) if is_expression_not_path(forms, value) => Cow::Borrowed(&forms[0]),
        // Reversed, since the first form wins a tie.
        Schema::AnyOf(forms) => match forms.iter().rev().max_by_key(|form| form.resemblance(value)) {
            Some(form) => applicable(form, value),
            None => Cow::Borrowed(schema),
        },
        Schema::Tagged(tag, variants) => {
            let name = value.get(tag).and_then(Value::text);
            let Some(variant) = name.and_then(|name| find_variant(variants, name)) else {
                return Cow::Borrowed(schema);
            };
            let choice = Schema::Choice(vec![Variant { table: Table::default(), ..variant.clone() }]);
            let mut table = variant.table.clone();
            let description = String::new();
            table.keys.insert(0, Key { name: tag, description, schema: choice, default: None, required: true });
            Cow::Owned(Schema::Table(table))
        }
        _ => Cow::Borrowed(schema),
    }
}
