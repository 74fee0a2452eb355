//! `--set KEY=VALUE`.

use crate::error::nearest;
use crate::place::Origin;
use crate::resolve::Usage;
use crate::value::Data;
use crate::{At, Error, Place, Result, Value};

/// Most parts in the dotted key of one option.
const MAX_KEY_PARTS: usize = 16;
/// The tables whose keys are names for expressions.
const NAMING_TABLES: [&str; 2] = ["define", "parameters"];

/// Applies the `index`-th option to the document.
pub(crate) fn apply(root: &mut Value, index: usize, option: &str) -> Result<()> {
    let text = Place::whole(Origin::Override(index), option.to_owned()).with_span(0..option.len());
    let malformed = || text.error("--set takes KEY=VALUE").help("for example --set time.steps=100");
    let (key, written) = option.split_once('=').ok_or_else(malformed)?;
    let path = key_parts(key, &text);
    if path.is_empty() || path.len() > MAX_KEY_PARTS || written.trim().is_empty() {
        return Err(malformed());
    }
    let start = option.len() - written.trim_start().len();
    let value = parse_value(text.with_key(key.trim()).with_span(start..option.trim_end().len()))?;
    *path.iter().try_fold(root, descend)? = value;
    Ok(())
}

/// Splits `a.b[0]."c.d"` into `a`, `b`, `0` and `c.d`.
fn key_parts(key: &str, text: &Place) -> Vec<At<String>> {
    let is_separator = |c: char| c.is_whitespace() || matches!(c, '.' | '[' | ']');
    let mut parts: Vec<At<String>> = Vec::new();
    let mut rest = key.trim_start_matches(is_separator);
    while !rest.is_empty() && parts.len() <= MAX_KEY_PARTS {
        let start = key.len() - rest.len();
        let quoted = ['"', '\''].into_iter().find_map(|quote| rest.strip_prefix(quote)?.split_once(quote));
        let (name, after) = quoted.unwrap_or_else(|| rest.split_at(rest.find(is_separator).unwrap_or(rest.len())));
        let parent = parts.last().map_or(text, |part| &part.place);
        parts.push(At { value: name.to_owned(), place: parent.child(name).with_span(start..key.len() - after.len()) });
        rest = after.trim_start_matches(is_separator);
    }
    parts
}

/// Shells strip quotes, so what is not TOML is text: `--set precision=f32` and `--set time.end=2*pi` work.
fn parse_value(place: Place) -> Result<Value> {
    match Value::parse(&place) {
        Err(_) if !place.written().starts_with(['[', '{', '"', '\'']) => {
            Ok(Value { data: Data::Text(place.written().to_owned()), place })
        }
        parsed => parsed,
    }
}

/// The entry of `parent` that `part` names. A table gains it if it is missing.
fn descend<'a>(parent: &'a mut Value, part: &At<String>) -> Result<&'a mut Value> {
    let parent_key = parent.place.key();
    match &mut parent.data {
        Data::Table(entries) => {
            let index = entries.iter().position(|(name, _)| name.value == part.value).unwrap_or_else(|| {
                entries.push((part.clone(), Value::empty_table(part.place.clone())));
                entries.len() - 1
            });
            Ok(&mut entries[index].1)
        }
        Data::List(items) => {
            let named = items.iter().position(|item| item.entry_name() == Some(&part.value));
            if let Some(index) = named.or(part.parse().ok()).filter(|&index| index < items.len()) {
                return Ok(&mut items[index]);
            }
            Err(part
                .error(format!("`{parent_key}` has no entry `{}`", part.value))
                .note(format!("it has {} entries, numbered from 0", items.len()))
                .suggest(part, items.iter().filter_map(Value::entry_name)))
        }
        _ => Err(part
            .error(format!("`{parent_key}` is a single value, so it has no `{}`", part.value))
            .help(format!("set `{parent_key}` as a whole"))),
    }
}

/// An override that can have no effect, so that its run would read as "this does not matter".
#[doc(hidden)]
pub struct IdleOverride {
    /// Its position among the overrides.
    pub index: usize,
    /// Whether it adds a definition that the file lacks.
    pub is_new: bool,
    /// Whether it was surely meant to have an effect: it is misspelt, or another override has undone it.
    pub is_slip: bool,
    pub error: Error,
}

pub(crate) fn idle(root: &Value, usage: &Usage) -> Vec<IdleOverride> {
    let index = |place: &Place| if let Origin::Override(index) = place.source.origin { Some(index) } else { None };
    let replaced = usage.replaced.iter().filter_map(|place| {
        let error = place.error(format!("`{}` has no effect: a later key excludes it", place.key()));
        Some(IdleOverride { index: index(place)?, is_new: false, is_slip: true, error })
    });
    // A key such as `output.fields` may name a definition outside any expression.
    let is_named = |name: &str| {
        root.entries().iter().any(|(key, value)| !NAMING_TABLES.contains(&key.as_str()) && value.holds_text(name))
    };
    let entries = |table| root.get(table).map_or(&[][..], Value::entries).iter().map(move |entry| (table, entry));
    let definitions = NAMING_TABLES.into_iter().flat_map(entries);
    let unused = definitions.clone().filter_map(|(table, (name, value))| {
        let position = index(&value.place).filter(|_| !usage.definitions.contains(name.as_str()) && !is_named(name))?;
        let is_new = index(&name.place).is_some();
        let written = definitions.clone().filter(|(_, (name, _))| index(&name.place).is_none());
        let written: Vec<_> = written.map(|(_, (name, _))| name.as_str()).collect();
        let is_slip = is_new && nearest(name, &written).is_some();
        let error = if is_new {
            name.error(format!("the config has no `{table}.{}`, and nothing uses it", name.value))
                .suggest(name, written)
        } else {
            value.place.error(format!("nothing uses `{table}.{}`", name.value))
        };
        Some(IdleOverride { index: position, is_new, is_slip, error })
    });
    replaced.chain(unused).collect()
}
