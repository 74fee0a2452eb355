//! Passive tracers. Their field holds the density times each one's mass fraction.

use sim_config::language::is_identifier;
use sim_config::{At, Entries, Formula, Mistakes, Name, Result};
use sim_core::{Expr, Field, ProgramBuilder};

use super::datasets::built_in_names;

const MOST_TRACERS: usize = 32;
/// Names of the expression language and of the output, and the other keys of the tables in which a tracer is given.
const RESERVED: [&str; 15] = [
    "x",
    "y",
    "z",
    "t",
    "pi",
    "time",
    "step",
    "mesh",
    "diagnostics",
    "restart",
    "window_offset",
    "VTKHDF",
    "kind",
    "file",
    "frame",
];

pub(super) struct Tracers {
    pub names: Vec<String>,
    /// There is none without tracers.
    pub field: Option<Field>,
}

fn state_name(tracer: &str) -> String {
    format!("density_{tracer}")
}

impl Tracers {
    pub fn new(names: &[At<Name>], program: &mut ProgramBuilder) -> Result<Self> {
        if let Some(name) = names.get(MOST_TRACERS) {
            return Err(name.error(format!("there are more tracers than the limit of {MOST_TRACERS}")));
        }
        let mut taken = built_in_names();
        Mistakes::collect(names.iter().map(|name| {
            let own = [name.to_string(), state_name(name)];
            let cause = match own.iter().find(|dataset| taken.contains(dataset)) {
                Some(dataset) => format!("there is already a dataset `{dataset}`"),
                None if RESERVED.contains(&&*name.0) => "that name has another meaning".into(),
                None if !is_identifier(name) => "an expression could not refer to it".into(),
                None => {
                    taken.extend(own);
                    return Ok(());
                }
            };
            Err(name.error(format!("a tracer cannot be named `{}`: {cause}", name.0)).help("choose another name"))
        }))?;
        let mut tracers = Self { names: names.iter().map(|name| name.to_string()).collect(), field: None };
        tracers.field = (!names.is_empty()).then(|| program.field("tracers", tracers.state_names()));
        Ok(tracers)
    }

    pub fn state_names(&self) -> Vec<String> {
        self.names.iter().map(|name| state_name(name)).collect()
    }

    /// Each tracer's mass per volume in the current cell.
    pub fn densities(&self) -> Vec<Expr> {
        self.field.map_or(Vec::new(), Field::all)
    }

    /// The mass fractions that a table gives, and zero for the others.
    pub fn given(&self, keys: &Entries<Formula>, mut lower: impl FnMut(&Formula) -> Result<Expr>) -> Result<Vec<Expr>> {
        Mistakes::collect(self.names.iter().map(|name| keys.get(name).map_or(Ok(0.0.into()), &mut lower)))
    }
}
