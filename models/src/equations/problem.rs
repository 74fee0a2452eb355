//! The equations as the config states them, checked but not yet discretised.

use sim_config::language::{Node, Scope, Term, Uses, Vocabulary};
use sim_config::{All, At, Config, Entries, Formula, Mistakes, Result};
use sim_core::{Expr, Grid, ProgramBuilder};

use super::conditions::{Reader, Role};
use super::keys::{self, Keys, MethodKey, Stepping};
use super::steady::Equation;
use crate::lowering::{Conditions, Inputs, Symmetry};
use crate::stepping::MAX_STAGES;
use crate::{Diagnostics, Expressions, Setup};

pub(super) struct Problem {
    /// The names of the fields: those with rates, and then the steady ones.
    pub names: Vec<String>,
    pub scope: Scope,
    pub rates: Vec<Term>,
    pub steady: Vec<Equation>,
    /// Which fields have the rate 0.
    pub is_material: Vec<bool>,
    pub conditions: Conditions,
    /// The condition of a shaped domain.
    pub inside: Option<Term>,
    /// Each field's first value, unless a file gives them.
    pub initial: Option<Vec<Expr>>,
    /// The stages of the stabilised method, if the config fixes them.
    pub stages: Option<u32>,
}

impl Problem {
    /// Reports the mistakes of all tables together. It adds only the field that marks a shaped domain to the program.
    pub fn new(
        config: &Config,
        setup: &Setup,
        keys: &Keys,
        initial: Option<At<Entries<Formula>>>,
        program: &mut ProgramBuilder,
    ) -> Result<Self> {
        let names = keys.field_names(config)?;
        let evolving = keys.rates().len();
        let overridden = keys.boundary.1.fields.0.iter().map(|(name, _)| name.value.clone());
        let bounded: Vec<String> = overridden.filter(|name| !names.contains(name)).collect();
        let formulas = keys.rates().iter().map(|(_, rate)| rate.clone()).collect();
        let dimensions = setup.grid.dimensions();
        let vocabulary = Vocabulary { dimensions, fields: names.clone(), rates: formulas, bounded: bounded.clone() };
        let mut scope = Scope::new(config, vocabulary)?;
        if keys.grid.symmetry.value != Symmetry::None {
            scope.make_radial();
        }
        keys.check_names(&scope)?;

        // Boundaries and initial states know the fields' names only to refuse them.
        let mut given = Expressions { scope: scope.clone(), inputs: Inputs::new(setup, Vec::new()) };
        let rates: Vec<_> = (0..evolving).map(|field| scope.rate(field)).collect();
        let steady = Mistakes::collect((evolving..).zip(keys.balances()).map(|(field, (_, formula))| {
            Ok(Equation { field, formula: formula.clone(), term: scope.balance(field, formula)? })
        }));
        let is_material = |field: usize| matches!(rates.get(field), Some(&Ok(rate)) if is_zero(&scope, rate));
        let is_material: Vec<_> = (0..names.len()).map(is_material).collect();
        let roles = is_material.iter().map(|&is_material| if is_material { Role::Material } else { Role::Field });
        let mark = keys.domain.as_ref().map(|_| program.field("inside", ["inside"]));
        let reader = Reader { keys, given: &mut given, scope: &mut scope, inside: mark };
        let (conditions, initial, (rates, steady), series, stages, inside) = (
            reader.read(&names.iter().zip(roles).collect::<Vec<_>>(), &bounded),
            initial.map(|initial| initial_values(&initial, &names, evolving, &mut given)).transpose(),
            (Mistakes::collect(rates), steady).all(),
            Diagnostics::check(setup, &mut scope),
            keys.time.as_ref().map_or(Ok(None), |time| fixed_stages(time, setup)),
            keys.domain.as_ref().map(|domain| scope.scalar(&domain.inside, Uses::SPACE | Uses::FIELDS)).transpose(),
        )
            .all()?;
        let problem = Self { names, scope, rates, steady, is_material, conditions, inside, initial, stages };
        (problem.check_domain(keys, &series), problem.check_symmetry(&keys.grid.symmetry, &setup.grid)).all()?;
        Ok(problem)
    }

    /// Whether a rate draws random numbers.
    pub fn is_random(&self) -> bool {
        let inflows = self.conditions.inflows.iter().flatten().map(|inflow| &inflow.value);
        let graph = self.scope.graph();
        let parts = self.rates.iter().chain(inflows).flat_map(|&term| graph.ordered(term, |_| true));
        parts.into_iter().any(|term| graph.uses(term).any(Uses::RANDOM))
    }

    fn check_domain(&self, keys: &Keys, series: &[Term]) -> Result<()> {
        let Some((inside, formula)) = self.inside.zip(keys.domain.as_ref().map(|domain| &domain.inside)) else {
            return Ok(());
        };
        let graph = self.scope.graph();
        let nodes = |root: Term| graph.ordered(root, |_| true).into_iter().map(|term| graph.node(term));
        let changing = nodes(inside).find_map(|node| match node {
            Node::Field(field) if !self.is_material[field] => Some(&self.names[field]),
            _ => None,
        });
        let walled = |field: usize| self.conditions.fields[field].sides.map(|ends| ends.is_some());
        if let Some(name) = changing {
            Err(formula.error(format!("the domain cannot depend on `{name}`, whose rate is not 0")))
        } else if graph.as_constant(inside) == Some(0.0) {
            Err(formula.error(super::domain::EMPTY))
        } else if self
            .rates
            .iter()
            .chain(series)
            .chain(self.steady.iter().map(|equation| &equation.term))
            .flat_map(|&root| nodes(root))
            .any(|node| matches!(node, Node::Advection(..)))
        {
            Err(formula
                .error("`advect` does not work in a shaped domain")
                .help("write the transport with `div` or `grad`"))
        } else if (0..self.names.len()).any(|field| walled(field) != walled(0)) {
            Err(formula.error("in a shaped domain, all fields must be periodic on the same axes"))
        } else {
            Ok(())
        }
    }

    fn check_symmetry(&self, symmetry: &At<Symmetry>, grid: &Grid) -> Result<()> {
        let (most_axes, axes) = match symmetry.value {
            Symmetry::None => return Ok(()),
            Symmetry::Cylindrical => (2, "the radius, and perhaps the length along the axis"),
            Symmetry::Spherical => (1, "only the radius"),
        };
        let cause = if grid.dimensions() > most_axes {
            format!("the axes of a {} grid are {axes}, but this one has {}", symmetry.name(), grid.dimensions())
        } else if grid.lower()[0] < 0.0 {
            format!("x is a radius, which cannot start at {}", grid.lower()[0])
        } else if self.conditions.fields.iter().any(|walls| walls.ends(0).is_none()) {
            "x is a radius, which cannot be periodic".into()
        } else {
            return Ok(());
        };
        Err(symmetry.error(cause))
    }
}

fn is_zero(scope: &Scope, rate: Term) -> bool {
    scope.graph().node(rate).operands().all(|value| scope.graph().as_constant(value) == Some(0.0))
}

/// The steady fields, which follow the `evolving` ones, start from 0 by default.
fn initial_values(
    initial: &At<Entries<Formula>>,
    fields: &[String],
    evolving: usize,
    given: &mut Expressions,
) -> Result<Vec<Expr>> {
    let formulas = keys::initial_formulas(initial, fields, evolving)?.into_iter();
    Mistakes::collect(formulas.map(|formula| formula.map_or(Ok(0.0.into()), |formula| given.initial(formula))))
}

fn fixed_stages(Stepping { method, stages }: &Stepping, setup: &Setup) -> Result<Option<u32>> {
    match stages {
        Some(stages) if method.value != MethodKey::Stabilized => {
            Err(stages.error("`time.stages` belongs to method = \"stabilized\""))
        }
        Some(stages) if !(2..=MAX_STAGES).contains(&stages.get()) => {
            Err(stages.error(format!("`time.stages` must be from 2 to {MAX_STAGES}")))
        }
        Some(stages) if setup.tolerance.is_some() => Err(stages
            .error("with `time.tolerance` each step takes the stages that it needs")
            .help("remove `time.stages`")),
        None if method.value == MethodKey::Stabilized && setup.dt.is_none() && setup.tolerance.is_none() => Err(method
            .error("the stabilized method fits its stages to the step, so `time.cfl` alone does not set one")
            .help("give time.dt or time.tolerance, or time.stages as well")),
        _ => Ok(stages.as_ref().map(|stages| stages.get())),
    }
}
