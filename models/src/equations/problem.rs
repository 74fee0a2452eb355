//! The equations as the config states them, checked but not yet discretised.

use sim_config::language::{Scope, Term, Vocabulary};
use sim_config::{All, At, Config, Entries, Formula, Mistakes, Result};
use sim_core::Expr;

use super::conditions;
use super::integrator::MAX_STAGES;
use super::keys::{self, Keys, Method, Stepping};
use crate::lowering::{Conditions, Inputs};
use crate::{Diagnostics, Expressions, Setup};

pub(super) struct Problem {
    /// The names of the fields.
    pub names: Vec<String>,
    pub scope: Scope,
    pub rates: Vec<Term>,
    pub conditions: Conditions,
    /// Each field's first value, unless a file gives them.
    pub initial: Option<Vec<Expr>>,
    /// The stages of the stabilised method, if the config fixes them.
    pub stages: Option<u32>,
}

impl Problem {
    /// Reports the mistakes of all tables together.
    pub fn new(config: &Config, setup: &Setup, keys: &Keys, initial: Option<At<Entries<Formula>>>) -> Result<Self> {
        let names = keys.field_names()?;
        let overridden = keys.boundary.1.fields.0.iter().map(|(name, _)| name.value.clone());
        let bounded: Vec<String> = overridden.filter(|name| !names.contains(name)).collect();
        let formulas = keys.equations.0.iter().map(|(_, rate)| rate.clone()).collect();
        let dimensions = setup.grid.dimensions();
        let vocabulary = Vocabulary { dimensions, fields: names.clone(), rates: formulas, bounded: bounded.clone() };
        let mut scope = Scope::new(config, vocabulary)?;
        keys.check_names(&scope)?;

        // Boundaries and initial states know the fields' names only to refuse them.
        let mut given = Expressions { scope: scope.clone(), inputs: Inputs::new(setup, Vec::new()) };
        let (conditions, initial, rates, (), stages) = (
            conditions::read(keys, &names, &bounded, &mut given),
            initial.map(|initial| initial_values(&initial, &names, &mut given)).transpose(),
            Mistakes::collect((0..names.len()).map(|field| scope.rate(field))),
            Diagnostics::check(setup, &mut scope),
            fixed_stages(&keys.time, setup),
        )
            .all()?;
        Ok(Self { names, scope, rates, conditions, initial, stages })
    }
}

fn initial_values(initial: &At<Entries<Formula>>, fields: &[String], given: &mut Expressions) -> Result<Vec<Expr>> {
    Mistakes::collect(keys::initial_formulas(initial, fields)?.into_iter().map(|formula| given.initial(formula)))
}

fn fixed_stages(Stepping { method, stages }: &Stepping, setup: &Setup) -> Result<Option<u32>> {
    match stages {
        Some(stages) if method.value != Method::Stabilized => {
            Err(stages.error("`time.stages` belongs to method = \"stabilized\""))
        }
        Some(stages) if !(2..=MAX_STAGES).contains(&stages.get()) => {
            Err(stages.error(format!("`time.stages` must be from 2 to {MAX_STAGES}")))
        }
        None if method.value == Method::Stabilized && setup.dt.is_none() => Err(method
            .error("the stabilized method fits its stages to the step, so `time.cfl` alone does not set one")
            .help("give time.dt, or time.stages as well")),
        _ => Ok(stages.as_ref().map(|stages| stages.get())),
    }
}
