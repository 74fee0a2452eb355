//! The table `[define]`.

use std::collections::{HashMap, HashSet};

use super::formula::Reference;
use super::{Formula, is_identifier};
use crate::value::Data;
use crate::{At, Either, Entries, Mistakes, Result, Schema, Value};

/// Most entries in `[define]`.
const MAX_DEFINITIONS: usize = 10_000;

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
    pub fn read(table: Option<&Value>) -> Self {
        let entries = table.map_or(&[][..], Value::entries);
        let status = match table {
            Some(value) if !matches!(value.data, Data::Table(_)) => Err(value.mismatch("a table")),
            Some(value) if entries.len() > MAX_DEFINITIONS => {
                Err(value.place.error(format!("[define] has more than the limit of {MAX_DEFINITIONS} entries")))
            }
            _ => Ok(()),
        };
        let read = |(name, value): &(At<String>, Value)| Definition {
            name: name.clone(),
            body: check_name(name).and_then(|()| Body::read(value)),
        };
        let entries: Vec<_> = entries.iter().take(MAX_DEFINITIONS).map(read).collect();
        let index = entries.iter().enumerate().map(|(index, entry)| (entry.name.value.clone(), index)).collect();
        Self { entries, index, table: status }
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
