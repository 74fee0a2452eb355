//! A TOML document as a tree in which every key and value knows its place.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::place::abbreviated;
use crate::schema::Table;
use crate::{At, Error, Mistakes, Place, Result, Schema};

/// A value as it stands in the config, before it is [read](crate::Read) as some type.
#[derive(Debug, Clone)]
pub struct Value {
    pub(crate) data: Data,
    pub(crate) place: Place,
}

#[derive(Debug, Clone)]
pub(crate) enum Data {
    Integer(i128),
    Float(f64),
    Bool(bool),
    Text(String),
    List(Vec<Value>),
    Table(Vec<(At<String>, Value)>),
}

impl Value {
    /// Where it stands.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The value of `key`, if this is a table that has it.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries().iter().find(|(name, _)| name.value == key).map(|(_, value)| value)
    }

    /// The mistake of being something other than `expected`, such as "a number".
    pub fn mismatch(&self, expected: &str) -> Error {
        let found = match &self.data {
            Data::Integer(number) => format!("the number {number}"),
            Data::Float(number) => format!("the number {number:?}"),
            Data::Bool(truth) => truth.to_string(),
            Data::Text(text) => format!("the text {:?}", abbreviated(text)),
            Data::List(_) => "a list".to_owned(),
            Data::Table(_) => "a table".to_owned(),
        };
        self.place.error(format!("`{}` must be {expected}, but is {found}", self.place.key()))
    }

    /// This table with a zero for each table that stands where `keys` has a formula, and those tables with their names.
    #[doc(hidden)]
    pub fn without_tables_for_formulas(&self, keys: &Table) -> (Self, Vec<(At<String>, Self)>) {
        let (mut entries, mut tables) = (self.entries().to_vec(), Vec::new());
        for (name, value) in &mut entries {
            let form = keys.key(name).map(|key| &key.schema).or(keys.others.as_deref());
            if matches!((form, &value.data), (Some(Schema::Formula), Data::Table(_))) {
                let zero = Self { data: Data::Integer(0), place: value.place.clone() };
                tables.push((name.clone(), std::mem::replace(value, zero)));
            }
        }
        (Self { data: Data::Table(entries), place: self.place.clone() }, tables)
    }

    pub(crate) fn empty_table(place: Place) -> Self {
        Self { data: Data::Table(Vec::new()), place }
    }

    pub(crate) fn entries(&self) -> &[(At<String>, Value)] {
        if let Data::Table(entries) = &self.data { entries } else { &[] }
    }

    pub(crate) fn entries_mut(&mut self) -> &mut [(At<String>, Value)] {
        if let Data::Table(entries) = &mut self.data { entries } else { &mut [] }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Data::Text(text) = &self.data { Some(text) } else { None }
    }

    /// Whether this is the text, or has it at any depth.
    pub(crate) fn holds_text(&self, text: &str) -> bool {
        match &self.data {
            Data::List(items) => items.iter().any(|item| item.holds_text(text)),
            Data::Table(entries) => entries.iter().any(|(_, entry)| entry.holds_text(text)),
            _ => self.text() == Some(text),
        }
    }

    /// The name by which `--set` and messages call this entry of a list.
    pub(crate) fn entry_name(&self) -> Option<&str> {
        self.get("name")?.text()
    }

    /// Parses the whole text of `file`.
    pub(crate) fn parse_document(file: &Place) -> Result<Self> {
        let (table, mut errors) = DeTable::parse_recoverable(&file.source.text);
        // Recovery is a guess, so what follows the first slip on a line is mostly its echo.
        let newlines: Vec<usize> = file.source.text.match_indices('\n').map(|(offset, _)| offset).collect();
        let start = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
        errors.sort_by_key(start);
        errors.dedup_by_key(|error| newlines.partition_point(|&newline| newline < start(error)));
        Mistakes::refuse(errors.iter().map(|error| syntax_error(error, file, 0)))?;
        Ok(Self { data: convert_table(table.into_inner(), file, 0)?, place: file.clone() })
    }

    /// Parses the single value that `place` spans.
    pub(crate) fn parse(place: &Place) -> Result<Self> {
        let offset = place.span.as_ref().map_or(0, |span| span.start);
        let parsed = DeValue::parse(place.written()).map_err(|error| syntax_error(&error, place, offset))?;
        convert(parsed, place, offset)
    }

    /// A key's declared default, with everything in it standing at `place`.
    pub(crate) fn from_default(default: &toml::Value, place: Place) -> Self {
        let data = match default {
            toml::Value::Integer(number) => Data::Integer((*number).into()),
            toml::Value::Float(number) => Data::Float(*number),
            toml::Value::Boolean(truth) => Data::Bool(*truth),
            toml::Value::String(text) => Data::Text(text.clone()),
            toml::Value::Datetime(date) => Data::Text(date.to_string()),
            toml::Value::Array(items) => {
                Data::List(items.iter().map(|item| Self::from_default(item, place.clone())).collect())
            }
            toml::Value::Table(_) => Data::Table(Vec::new()),
        };
        Self { data, place }
    }
}

fn convert(value: Spanned<DeValue<'_>>, key: &Place, offset: usize) -> Result<Value> {
    let place = key.with_span(value.span().start + offset..value.span().end + offset);
    let too_large = || place.error(format!("the number in `{}` is too large", place.key()));
    let data = match value.into_inner() {
        DeValue::String(text) => Data::Text(text.into_owned()),
        DeValue::Boolean(truth) => Data::Bool(truth),
        DeValue::Datetime(_) => Data::Text(place.written().to_owned()),
        DeValue::Float(number) => Data::Float(number.as_str().parse().map_err(|_| too_large())?),
        DeValue::Integer(number) => {
            Data::Integer(i128::from_str_radix(number.as_str(), number.radix()).map_err(|_| too_large())?)
        }
        DeValue::Table(table) => convert_table(table, &place, offset)?,
        DeValue::Array(items) => Data::List(Mistakes::collect(items.into_iter().enumerate().map(|(index, item)| {
            let name = item.get_ref().get("name").and_then(|name| name.get_ref().as_str());
            let key = name.map_or_else(|| place.item(index), |name| place.child(name));
            convert(item, &key, offset)
        }))?),
    };
    Ok(Value { data, place })
}

fn convert_table(table: DeTable<'_>, place: &Place, offset: usize) -> Result<Data> {
    let entries = table.into_iter().map(|(name, value)| {
        let place = place.child(name.get_ref()).with_span(name.span().start + offset..name.span().end + offset);
        let value = convert(value, &place, offset)?;
        Ok((At { value: name.into_inner().into_owned(), place }, value))
    });
    Mistakes::collect(entries).map(Data::Table)
}

fn syntax_error(error: &toml::de::Error, text: &Place, offset: usize) -> Error {
    let Some(span) = error.span() else { return text.error(format!("not valid TOML: {}", error.message())) };
    let place = text.with_span(span.start + offset..span.end + offset);
    let source = &text.source.text;
    let start = source.floor_char_boundary(span.start + offset);
    let line = source[source[..start].rfind('\n').map_or(0, |newline| newline + 1)..].lines().next();
    let mistake = place.error(format!("not valid TOML: {}", error.message()));
    match syntax_remedy(line.unwrap_or_default()) {
        Some(remedy) => mistake.help(remedy),
        None => mistake,
    }
}

/// Recognises the usual ways in which a line fails to be TOML.
fn syntax_remedy(line: &str) -> Option<&'static str> {
    let line = line.split('#').next().unwrap_or_default();
    let value = line.split_once('=').map_or("", |(_, value)| value.trim());
    let is_digit = |byte: u8| byte.is_ascii_digit();
    let has = |pattern: &dyn Fn(u8, u8, u8) -> bool| {
        format!(" {value} ").as_bytes().windows(3).any(|bytes| pattern(bytes[0], bytes[1], bytes[2]))
    };
    let is_quoted = value.contains(['"', '\'']);
    if line.contains(['“', '”', '‘', '’', '„']) {
        Some("these are typographic quotes: use plain ones, \"like these\"")
    } else if line.contains(['\u{a0}', '\u{202f}', '\u{200b}', '\u{feff}']) {
        Some("this line holds a no-break or invisible space: type it again with plain spaces")
    } else if line.contains(['−', '–']) {
        Some("this line holds a typographic dash: write a minus sign as -")
    } else if !value.starts_with(['[', '"'])
        && !value.contains('(')
        && has(&|a, b, c| is_digit(a) && b == b',' && is_digit(c))
    {
        Some("this looks like a decimal comma: write 0.5, not 0,5 (and a list in brackets, [0, 5])")
    } else if value.starts_with('"') && value.contains('\\') {
        Some("a backslash starts an escape: write a path with / or in 'single quotes'")
    } else if !is_quoted && has(&|a, b, c| b == b'.' && is_digit(a) != is_digit(c)) {
        Some("a number needs a digit on both sides of its point: 0.5 and 5.0")
    } else if ["true", "false"].iter().any(|truth| value != *truth && value.eq_ignore_ascii_case(truth)) {
        Some("write true and false in lower case")
    } else if !is_quoted && !value.starts_with(['[', '{']) && value.contains(['*', '/', '^', '(']) {
        Some("put an expression or a path in quotes: \"2*pi\"")
    } else {
        None
    }
}
