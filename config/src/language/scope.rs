//! The names that an expression may use, and the order in which definitions are worked out.

use std::collections::HashSet;
use std::sync::Arc;

use super::calculus::Calculus;
use super::definitions::{Body, Definitions, redefinition};
use super::formula::Reference;
use super::graph::{Graph, Mark, Node, Term, Uses};
use super::meaning::{Quantity, Walk};
use super::{AXES, Formula};
use crate::{At, Config, Error, Mistakes, Result};

/// Most operations in all the expressions of one scope, derivatives included.
pub(super) const MAX_TERMS: usize = 200_000;

/// What a model adds to the language.
#[derive(Debug, Clone, Default)]
pub struct Vocabulary {
    /// The number of axes, or 0 where only constants make sense.
    pub dimensions: usize,
    /// The names that stand for [`Node::Field`].
    pub fields: Vec<String>,
    /// The right-hand side of each field, for `rate`. Empty for a model without equations.
    pub rates: Vec<Formula>,
    /// The definitions that have boundary conditions of their own.
    pub bounded: Vec<String>,
}

#[derive(Debug, Clone)]
enum Progress {
    Untouched,
    Open,
    Done(Result<Quantity>),
}

/// Turns formulas into terms of one graph. Each definition is worked out once, when it is first needed.
#[derive(Debug, Clone)]
pub struct Scope {
    pub(super) graph: Graph,
    pub(super) vocabulary: Vocabulary,
    pub(super) definitions: Arc<Definitions>,
    /// Terms visited while differentiating.
    pub(super) visits: usize,
    /// Whether a key may use a name that is both a definition and a quantity, and then means the quantity.
    pub(super) prefers_quantities: bool,
    /// Whether keys may use `[parameters]`.
    pub(super) takes_parameters: bool,
    /// One item for each definition, then one for each rate.
    items: Vec<Progress>,
}

impl Scope {
    /// A scope with the config's definitions and the model's names.
    pub fn new(config: &Config, vocabulary: Vocabulary) -> Result<Self> {
        let definitions = config.definitions();
        let clashes = AXES.iter().take(vocabulary.dimensions).filter_map(|axis| definitions.find(axis));
        Mistakes::refuse(clashes.map(|index| redefinition(&definitions.entries[index].name)))?;
        Ok(Self::over(definitions.clone(), vocabulary))
    }

    pub(crate) fn over(definitions: Arc<Definitions>, vocabulary: Vocabulary) -> Self {
        let items = vec![Progress::Untouched; definitions.entries.len() + vocabulary.rates.len()];
        let (graph, takes_parameters) = (Graph::default(), vocabulary.dimensions > 0);
        Self { graph, vocabulary, definitions, visits: 0, prefers_quantities: false, takes_parameters, items }
    }

    /// Keeps `[parameters]` out of the formulas that follow, whose values decide what is compiled.
    pub fn refuse_parameters(&mut self) {
        self.takes_parameters = false;
    }

    /// Makes x a radius, before any formula is given a meaning.
    #[doc(hidden)]
    pub fn make_radial(&mut self) {
        self.graph.is_radial = true;
    }

    /// Lets a quantity hide a definition of its name from the formulas of keys, though not from other definitions.
    #[doc(hidden)]
    pub fn prefer_quantities(&mut self) {
        self.prefers_quantities = true;
    }

    /// The terms made so far.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Whether `[define]` or `[parameters]` has this name.
    pub fn defines(&self, name: &str) -> bool {
        self.definitions.find(name).is_some()
    }

    /// Which of the two, in its brackets.
    pub fn table_of(&self, name: &str) -> Option<&'static str> {
        self.definitions.table_of(name)
    }

    /// The meaning of a formula that must be a scalar, and may depend only on `allowed`.
    pub fn scalar(&mut self, formula: &Formula, allowed: Uses) -> Result<Term> {
        for (reference, _) in formula.references() {
            if let Some(item) = self.item(reference) {
                self.work_out(item);
            }
        }
        Walk::new(self, formula, true).scalar_within(allowed)
    }

    /// The right-hand side of a field, marked as such.
    pub fn rate(&mut self, field: usize) -> Result<Term> {
        let item = self.definitions.entries.len() + field;
        self.work_out(item);
        let Quantity::Scalar(term) = self.outcome(item)? else { unreachable!("a rate is checked to be a scalar") };
        Ok(term)
    }

    /// An expression that is zero for the right values of a field. It is marked as that field's rate would be.
    #[doc(hidden)]
    pub fn balance(&mut self, field: usize, formula: &Formula) -> Result<Term> {
        let term = self.scalar(formula, Uses::CELL | Uses::TIME | Uses::STEP | Uses::REDUCTIONS)?;
        Ok(self.graph.add(Node::Marked(Mark::Rate(field), term)))
    }

    /// The mistakes in all definitions, used or not.
    pub fn check_definitions(&mut self) -> Result<()> {
        Mistakes::collect((0..self.definitions.entries.len()).map(|item| {
            self.work_out(item);
            self.outcome(item)
        }))
        .map(drop)
    }

    /// The fields and outermost stencils of fields in `term`, each with the slope of `term` by it.
    /// `None` if that exceeds the limits.
    pub fn slopes(&mut self, term: Term) -> Option<Vec<(Term, Term)>> {
        Calculus { graph: &mut self.graph, visits: &mut self.visits }.slopes(term).ok()
    }

    /// The keys of `[define]` and then of `[parameters]`, in their order.
    pub fn defined_names(&self) -> impl Iterator<Item = &At<String>> {
        self.definitions.entries.iter().map(|entry| &entry.name)
    }

    pub(crate) fn constant(&mut self, formula: &Formula) -> Result<f64> {
        let term = self.scalar(formula, Uses::NOTHING)?;
        self.graph.as_constant(term).ok_or_else(|| formula.error("this must be a constant"))
    }

    pub(super) fn field(&self, name: &str) -> Option<usize> {
        self.vocabulary.fields.iter().position(|field| field == name)
    }

    pub(super) fn item(&self, reference: Reference<'_>) -> Option<usize> {
        match reference {
            Reference::Name(name) => self.definitions.find(name),
            Reference::Rate(name) => {
                let field = self.field(name).filter(|&field| field < self.vocabulary.rates.len())?;
                Some(self.definitions.entries.len() + field)
            }
        }
    }

    pub(super) fn outcome(&self, item: usize) -> Result<Quantity> {
        let Progress::Done(outcome) = &self.items[item] else { unreachable!("an item is worked out before its users") };
        outcome.clone()
    }

    fn rate_field(&self, item: usize) -> Option<usize> {
        item.checked_sub(self.definitions.entries.len())
    }

    fn body(&self, item: usize) -> Result<Body> {
        match self.rate_field(item) {
            Some(field) => Ok(Body::Single(self.vocabulary.rates[field].clone())),
            None => self.definitions.entries[item].body.clone(),
        }
    }

    fn label(&self, item: usize) -> String {
        match self.rate_field(item) {
            Some(field) => format!("rate({})", self.vocabulary.fields[field]),
            None => self.definitions.entries[item].name.value.clone(),
        }
    }

    /// The items that `item` uses, each once, the first last.
    fn dependencies(&self, item: usize) -> Vec<usize> {
        let Ok(body) = self.body(item) else { return Vec::new() };
        let references = body.formulas().iter().flat_map(Formula::references);
        let mut seen = HashSet::new();
        let mut items: Vec<_> = references.filter_map(|(to, _)| self.item(to)).filter(|&to| seen.insert(to)).collect();
        items.reverse();
        items
    }

    /// Works out `root` after all that it needs, depth first but without recursion.
    fn work_out(&mut self, root: usize) {
        let mut path: Vec<(usize, Vec<usize>)> = Vec::new();
        let mut next = Some(root);
        loop {
            match next.map(|item| (item, &self.items[item])) {
                Some((item, Progress::Untouched)) => {
                    self.items[item] = Progress::Open;
                    path.push((item, self.dependencies(item)));
                }
                Some((_, Progress::Done(_))) => {}
                Some((item, Progress::Open)) => {
                    let start = path.iter().position(|(open, _)| *open == item).expect("open items are on the path");
                    let cycle: Vec<usize> = path.drain(start..).map(|(open, _)| open).collect();
                    let error = self.cycle_error(&cycle);
                    cycle.into_iter().for_each(|member| self.items[member] = Progress::Done(Err(error.clone())));
                }
                None => {
                    let (item, _) = path.pop().expect("only an item on the path runs out of dependencies");
                    self.items[item] = Progress::Done(self.evaluate(item));
                }
            }
            let Some((_, pending)) = path.last_mut() else { return };
            next = pending.pop();
        }
    }

    fn cycle_error(&self, cycle: &[usize]) -> Error {
        let (first, last) = (cycle[0], cycle[cycle.len() - 1]);
        let route: Vec<String> = cycle.iter().chain([&first]).map(|&item| self.label(item)).collect();
        let cause = format!("`{}` is defined in terms of itself", route[0]);
        let body = self.body(last).expect("only a well-formed item has dependencies");
        let closing = body.formulas().iter().find_map(|formula| {
            let (_, span) = formula.references().into_iter().find(|(to, _)| self.item(*to) == Some(first))?;
            Some(formula.error_in(span, &cause))
        });
        let route = crate::place::abbreviated(&route.join(" -> "));
        closing.expect("the last item refers to the first").note(format!("the cycle is {route}"))
    }

    fn evaluate(&mut self, item: usize) -> Result<Quantity> {
        let formula = match self.body(item)? {
            Body::Single(formula) => formula,
            Body::Parameter(index) => return Ok(Quantity::Scalar(self.graph.add(Node::Parameter(index)))),
            Body::Components(formulas) => {
                let components = formulas.iter().map(|formula| Walk::new(self, formula, false).whole_scalar());
                let components = Mistakes::collect(components)?;
                return Quantity::vector(components, self.vocabulary.dimensions).map_err(|cause| formulas.error(cause));
            }
        };
        let (mark, term) = match self.rate_field(item) {
            Some(field) => {
                let allowed = Uses::CELL | Uses::TIME | Uses::STEP | Uses::REDUCTIONS;
                (Mark::Rate(field), Walk::new(self, &formula, true).scalar_within(allowed)?)
            }
            None => match self.vocabulary.bounded.iter().position(|name| *name == self.label(item)) {
                Some(index) => (Mark::Bounded(index), Walk::new(self, &formula, false).whole_scalar()?),
                None => return Walk::new(self, &formula, false).whole(),
            },
        };
        Ok(Quantity::Scalar(self.graph.add(Node::Marked(mark, term))))
    }
}
