//! Finding keys that nobody reads, and what was meant by them.

use crate::error::{Relation, nearest};
use crate::schema::{Table, applicable, find_variant};
use crate::value::Data;
use crate::{At, Error, Mistakes, Result, Schema, Value};

/// Refuses the keys of `root` that `schema` does not declare.
pub(crate) fn check(root: &Value, schema: &Schema) -> Result<()> {
    let mut search = Search { root, homes: Vec::new(), mistakes: Mistakes::default() };
    search.collect_homes(schema, "");
    search.visit(root, schema);
    search.mistakes.finish()
}

/// A declared key, and the dotted path of its table.
struct Home<'a> {
    table: String,
    key: &'static str,
    schema: &'a Schema,
}

impl Home<'_> {
    fn misplaced(&self, name: &At<String>) -> Error {
        let remedy = match self.table.as_str() {
            "" => "move it to the top of the file, above the first [table]".to_owned(),
            table => format!("move it to [{table}]"),
        };
        let error = name.error(format!("`{}` is in the wrong table", name.place.key())).help(remedy);
        error.related(Relation::Means(joined(&self.table, self.key)))
    }

    /// Whether `value` is just what this key takes: no expression, and no name that could mean something else.
    fn plainly_takes(&self, value: &Value) -> bool {
        match (self.schema, &value.data) {
            (Schema::Number(_) | Schema::Integer(_), Data::Integer(_)) | (Schema::Number(_), Data::Float(_)) => true,
            (Schema::Choice(variants), Data::Text(name)) => find_variant(variants, name).is_some(),
            _ => false,
        }
    }
}

fn joined(table: &str, key: &str) -> String {
    if table.is_empty() { key.to_owned() } else { format!("{table}.{key}") }
}

struct Search<'a> {
    root: &'a Value,
    homes: Vec<Home<'a>>,
    mistakes: Mistakes,
}

impl<'a> Search<'a> {
    fn collect_homes(&mut self, schema: &'a Schema, path: &str) {
        let mut add = |table: &'a Table| {
            for key in &table.keys {
                self.homes.push(Home { table: path.to_owned(), key: key.name, schema: &key.schema });
                self.collect_homes(&key.schema, &joined(path, key.name));
            }
        };
        match schema {
            Schema::Table(table) => add(table),
            Schema::Tagged(_, variants) => variants.iter().for_each(|variant| add(&variant.table)),
            Schema::List(item, _) => self.collect_homes(item, path),
            Schema::AnyOf(forms) => forms.iter().for_each(|form| self.collect_homes(form, path)),
            _ => {}
        }
    }

    fn visit(&mut self, value: &Value, schema: &Schema) {
        match (&*applicable(schema, value), &value.data) {
            (Schema::List(item, _), Data::List(items)) => items.iter().for_each(|each| self.visit(each, item)),
            (Schema::Table(table), Data::Table(entries)) => {
                for (name, entry) in entries {
                    match (table.key(name), &table.others) {
                        _ if self.mistakes.is_full() => return,
                        (Some(key), _) => self.visit(entry, &key.schema),
                        (None, Some(_)) if let Some(error) = self.stray(name, entry, value) => {
                            self.mistakes.push(error)
                        }
                        (None, Some(schema)) => self.visit(entry, schema),
                        (None, None) => self.mistakes.push(self.unknown(name, value, table)),
                    }
                }
            }
            _ => {}
        }
    }

    /// A line such as `seed = 1` at the end of a file lands in the last table, and would pass if that takes any name.
    fn stray(&self, name: &At<String>, entry: &Value, parent: &Value) -> Option<Error> {
        let is_definition = parent.place.key() == "define";
        let is_near = |home: &Home| if is_definition { home.table.is_empty() } else { !home.table.contains('.') };
        let home =
            self.homes.iter().find(|home| home.key == name.value && is_near(home) && home.plainly_takes(entry))?;
        let is_meant = is_definition && mentions(self.root, name);
        (!is_meant).then(|| home.misplaced(name).help("or, if it does belong here, give it another name"))
    }

    fn unknown(&self, name: &At<String>, parent: &Value, table: &Table) -> Error {
        let here = parent.place.key();
        let siblings: Vec<&str> = table.keys.iter().map(|key| key.name).collect();
        let elsewhere = self.homes.iter().filter(|home| home.key == name.value && home.table != here);
        let near = nearest(name, &siblings);
        let is_slip_here = near.is_some_and(|near| parent.get(near).is_none() && strsim::osa_distance(name, near) == 1);

        if let Some(home) = elsewhere.min_by_key(|home| home.table.len()).filter(|_| !is_slip_here) {
            return near
                .into_iter()
                .fold(home.misplaced(name), |error, near| error.help(format!("or did you mean `{near}`?")));
        }
        let error = name.error(format!("unknown key `{}`", name.place.key())).suggest(name, &siblings);
        near.into_iter().fold(error, |error, near| error.related(Relation::Means(joined(here, near))))
    }
}

fn mentions(value: &Value, name: &str) -> bool {
    match &value.data {
        Data::Text(text) => text.split(|c| !crate::language::continues_name(c)).any(|word| word == name),
        Data::List(items) => items.iter().any(|item| mentions(item, name)),
        Data::Table(entries) => entries.iter().any(|(_, entry)| mentions(entry, name)),
        _ => false,
    }
}
