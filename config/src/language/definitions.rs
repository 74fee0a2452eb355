//! The tables `[define]` and `[parameters]`, whose names are of one kind.

use std::collections::{HashMap, HashSet};

use super::formula::Reference;
use super::{Formula, is_identifier};
use crate::value::Data;
use crate::{At, Either, Entries, Mistakes, Result, Schema, Value};

/// Most entries in `[define]`.
const MAX_DEFINITIONS: usize = 10_000;
/// Most entries in `[parameters]`, all of which travel with every launch.
const MAX_PARAMETERS: usize = 256;

#[derive(Debug)]
pub(super) struct Definition {
    pub name: At<String>,
    pub body: Result<Body>,
}

#[derive(Debug, Clone)]
pub(super) enum Body {
    Single(Formula),
    /// A TOML list, which is a vector.
    Components(At<Vec<Formula>>),
    /// The entry of `[parameters]` with this index.
    Parameter(usize),
}

impl Body {
    fn read(value: &Value) -> Result<Self> {
        let Data::List(items) = &value.data else { return Formula::from_value(value).map(Self::Single) };
        let components = Mistakes::collect(items.iter().map(Formula::from_value))?;
        Ok(Self::Components(At { value: components, place: value.place.clone() }))
    }

    pub fn formulas(&self) -> &[Formula] {
        match self {
            Self::Single(formula) => std::slice::from_ref(formula),
            Self::Components(formulas) => formulas,
            Self::Parameter(_) => &[],
        }
    }
}

/// The parsed definitions. A malformed one keeps its mistake for whoever uses it.
#[derive(Debug)]
pub(crate) struct Definitions {
    pub(super) entries: Vec<Definition>,
    index: HashMap<String, usize>,
    table: Result<()>,
}

impl Definitions {
    pub fn read(root: &Value) -> Self {
        let mut mistakes = Vec::new();
        let [defined, parameters] = [("define", MAX_DEFINITIONS), ("parameters", MAX_PARAMETERS)].map(|(key, most)| {
            let Some(table) = root.get(key) else { return &[][..] };
            if !matches!(table.data, Data::Table(_)) {
                mistakes.push(table.mismatch("a table"));
            } else if table.entries().len() > most {
                mistakes.push(table.place.error(format!("[{key}] has more than the limit of {most} entries")));
            }
            &table.entries()[..table.entries().len().min(most)]
        });
        let is_defined = |name: &At<String>| defined.iter().any(|(other, _)| other.value == name.value);
        mistakes.extend(parameters.iter().filter(|(name, _)| is_defined(name)).map(|(name, _)| {
            name.error(format!("`{}` is both in [define] and in [parameters]", name.value)).help("remove one of them")
        }));
        let definition = |name: &At<String>, body| Definition { name: name.clone(), body: check_name(name).and(body) };
        let parameters = parameters.iter().enumerate().map(|(at, (name, _))| definition(name, Ok(Body::Parameter(at))));
        let entries: Vec<_> =
            defined.iter().map(|(name, value)| definition(name, Body::read(value))).chain(parameters).collect();
        let index = entries.iter().enumerate().map(|(index, entry)| (entry.name.value.clone(), index)).collect();
        Self { entries, index, table: Mistakes::refuse(mistakes) }
    }

    pub fn schema() -> Schema {
        let description = ["Names for constants, expressions and vectors, in any order."];
        let key = crate::declare::key::<Option<Entries<Either<Formula, Vec<Formula>>>>>("define", &description, "");
        Schema::Table(crate::schema::Table { keys: vec![key], ..Default::default() })
    }

    /// The mistakes that show without knowing the model's names.
    pub fn check(&self) -> Result<()> {
        self.table.clone()?;
        Mistakes::collect(self.entries.iter().map(|entry| entry.body.clone())).map(drop)
    }

    /// The names of the definitions that `formulas` use, directly or not.
    pub fn needed_by(&self, formulas: &[Formula]) -> HashSet<&str> {
        let mut needed = HashSet::new();
        let mut pending: Vec<&Formula> = formulas.iter().collect();
        while let Some(formula) = pending.pop() {
            for (reference, _) in formula.references() {
                if let Reference::Name(name) = reference
                    && let Some(entry) = self.find(name).map(|index| &self.entries[index])
                    && needed.insert(entry.name.as_str())
                {
                    pending.extend(entry.body.iter().flat_map(Body::formulas));
                }
            }
        }
        needed
    }

    /// The name of the parameter with this index.
    pub(super) fn parameter(&self, index: usize) -> &str {
        let is_it = |entry: &&Definition| matches!(entry.body, Ok(Body::Parameter(own)) if own == index);
        &self.entries.iter().find(is_it).expect("a parameter has its entry").name
    }

    /// The table that has a name, if one has.
    pub fn table_of(&self, name: &str) -> Option<&'static str> {
        let is_parameter = matches!(self.entries[self.find(name)?].body, Ok(Body::Parameter(_)));
        Some(if is_parameter { "[parameters]" } else { "[define]" })
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.index.get(name).copied()
    }
}

/// `y` and `z` are free on a grid that lacks those axes, so a scope checks them.
fn check_name(name: &At<String>) -> Result<()> {
    if ["x", "t", "pi"].contains(&name.as_str()) {
        return Err(redefinition(name));
    }
    if !is_identifier(name) {
        return Err(name
            .error(format!("an expression could not refer to `{}`", name.place.key()))
            .help("use letters, digits and _, start with a letter, and avoid `and`, `or` and `not`"));
    }
    Ok(())
}

pub(super) fn redefinition(name: &At<String>) -> crate::Error {
    name.error(format!("`{}` is a built-in name and cannot be redefined", name.value)).help("choose another name")
}
