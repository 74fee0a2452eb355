//! Finding keys that nobody reads, and what was meant by them.

use crate::error::{Relation, nearest};
use crate::schema::{Table, applicable};
use crate::value::Data;
use crate::{At, Error, Mistakes, Result, Schema, Value};

/// Refuses the keys of `root` that `schema` does not declare.
pub(crate) fn check(root: &Value, schema: &Schema) -> Result<()> {
    let mut homes = Vec::new();
    collect_homes(schema, "", &mut homes);
    let mut mistakes = Mistakes::default();
    visit(root, schema, &homes, &mut mistakes);
    mistakes.finish()
}

/// A declared key, and the dotted path of its table.
struct Home {
    table: String,
    key: &'static str,
}

fn joined(table: &str, key: &str) -> String {
    if table.is_empty() { key.to_owned() } else { format!("{table}.{key}") }
}

fn collect_homes(schema: &Schema, path: &str, homes: &mut Vec<Home>) {
    let mut add = |table: &Table| {
        for key in &table.keys {
            homes.push(Home { table: path.to_owned(), key: key.name });
            collect_homes(&key.schema, &joined(path, key.name), homes);
        }
    };
    match schema {
        Schema::Table(table) => add(table),
        Schema::Tagged(_, variants) => variants.iter().for_each(|variant| add(&variant.table)),
        Schema::List(item, _) => collect_homes(item, path, homes),
        Schema::AnyOf(forms) => forms.iter().for_each(|form| collect_homes(form, path, homes)),
        _ => {}
    }
}

fn visit(value: &Value, schema: &Schema, homes: &[Home], mistakes: &mut Mistakes) {
    match (&*applicable(schema, value), &value.data) {
        (Schema::List(item, _), Data::List(items)) => items.iter().for_each(|each| visit(each, item, homes, mistakes)),
        (Schema::Table(table), Data::Table(entries)) => {
            for (name, entry) in entries {
                match table.key(name).map(|key| &key.schema).or(table.others.as_deref()) {
                    _ if mistakes.is_full() => return,
                    Some(schema) => visit(entry, schema, homes, mistakes),
                    None => mistakes.push(unknown(name, value, table, homes)),
                }
            }
        }
        _ => {}
    }
}

fn unknown(name: &At<String>, parent: &Value, table: &Table, homes: &[Home]) -> Error {
    let here = parent.place.key();
    let siblings: Vec<&str> = table.keys.iter().map(|key| key.name).collect();
    let mut elsewhere: Vec<&Home> = homes.iter().filter(|home| home.key == name.value && home.table != here).collect();
    elsewhere.sort_by_key(|home| home.table.matches('.').count());
    let near = nearest(name, &siblings);
    let is_slip_here = near.is_some_and(|near| parent.get(near).is_none() && strsim::osa_distance(name, near) == 1);

    if let Some(home) = elsewhere.first().filter(|_| !is_slip_here) {
        let remedy = match home.table.as_str() {
            "" => "move it to the top of the file, above the first [table]".to_owned(),
            table => format!("move it to [{table}]"),
        };
        let error = name.error(format!("`{}` is in the wrong table", name.place.key())).help(remedy);
        let error = if let Some(near) = near { error.help(format!("or did you mean `{near}`?")) } else { error };
        return error.related(Relation::Means(joined(&home.table, home.key)));
    }
    let error = name.error(format!("unknown key `{}`", name.place.key())).suggest(name, &siblings);
    match near {
        Some(near) => error.related(Relation::Means(joined(here, near))),
        None => error,
    }
}
