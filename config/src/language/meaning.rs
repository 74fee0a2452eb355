//! The walk over one syntax tree that gives it a meaning.

use std::f64::consts::PI;

use super::formula::Reference;
use super::graph::{Node, Term, Uses};
use super::lexer::Span;
use super::operations::{Binary, Unary};
use super::parser::{Kind, Tree};
use super::scope::{MAX_TERMS, Scope};
use super::{AXES, Formula};
use crate::{All, Error, Mistakes, Result};

/// Most stencils that may stand inside each other. `laplace` is two, and `rate` counts as one.
const MAX_NESTING: usize = 24;

/// What may be out of place in a key, most telling first.
const DEPENDENCIES: [(Uses, &str); 7] = [
    (Uses::REDUCTIONS, "a reduction over the grid"),
    (Uses::STENCILS, "a stencil"),
    (Uses::FIELDS, "the fields"),
    (Uses::STEP, "white noise"),
    (Uses::RANDOM, "random numbers"),
    (Uses::SPACE, "the position"),
    (Uses::TIME, "the time"),
];

/// A scalar, or a vector with a component for each axis.
#[derive(Debug, Clone)]
pub(super) enum Quantity {
    Scalar(Term),
    Vector(Vec<Term>),
}

impl Quantity {
    pub fn vector(components: Vec<Term>, dimensions: usize) -> Result<Self, String> {
        if components.len() == dimensions || dimensions == 0 && (1..=3).contains(&components.len()) {
            return Ok(Self::Vector(components));
        }
        Err(format!("a vector has one component for each axis of the grid, but this has {}", components.len()))
    }

    pub fn terms(&self) -> &[Term] {
        match self {
            Self::Scalar(term) => std::slice::from_ref(term),
            Self::Vector(terms) => terms,
        }
    }

    pub fn try_map<E>(&self, mut change: impl FnMut(Term) -> Result<Term, E>) -> Result<Self, E> {
        Ok(match self {
            Self::Scalar(term) => Self::Scalar(change(*term)?),
            Self::Vector(terms) => Self::Vector(terms.iter().copied().map(change).collect::<Result<_, E>>()?),
        })
    }
}

pub(super) struct Walk<'a> {
    pub scope: &'a mut Scope,
    pub formula: &'a Formula,
    /// Whether the formula is a key's own, not a definition's.
    is_key: bool,
    /// The random draws met so far.
    pub draws: u32,
    /// The names and calls met so far, innermost first, with what they depend on.
    sources: Vec<(&'a Span, Uses)>,
}

impl<'a> Walk<'a> {
    pub fn new(scope: &'a mut Scope, formula: &'a Formula, is_key: bool) -> Self {
        Self { scope, formula, is_key, draws: 0, sources: Vec::new() }
    }

    pub fn whole(mut self) -> Result<Quantity> {
        let formula = self.formula;
        self.quantity(&formula.tree)
    }

    pub fn whole_scalar(mut self) -> Result<Term> {
        let formula = self.formula;
        self.scalar(&formula.tree)
    }

    /// The whole formula as a scalar that depends only on `allowed`.
    pub fn scalar_within(mut self, allowed: Uses) -> Result<Term> {
        let formula = self.formula;
        let (term, key) = (self.scalar(&formula.tree)?, formula.place().key());
        if let Some(value) = self.scope.graph.as_constant(term).filter(|value| !value.is_finite()) {
            return Err(formula.error(format!("`{key}` must be finite, but works out as {value}")));
        }
        let uses = self.scope.graph.uses(term);
        let Some((kind, words)) = DEPENDENCIES.into_iter().find(|&(kind, _)| uses.any(kind) && !allowed.any(kind))
        else {
            let is_refused = uses.any(Uses::PARAMETERS) && !self.scope.takes_parameters;
            return if is_refused { Err(self.misplaced_parameter(term)) } else { Ok(term) };
        };
        if allowed.any(Uses::REDUCTIONS) && !allowed.any(Uses::SPACE) {
            return Err(formula
                .error(format!("`{key}` must be one number for the whole grid, but differs from cell to cell"))
                .help("put what varies inside integral(…), mean(…), min(…), max(…) or probe(…)"));
        }
        let error = self.error(self.source_of(kind), format!("`{key}` cannot depend on {words}"));
        Err(if allowed == Uses::NOTHING { error.note("it takes numbers and the constants of [define]") } else { error })
    }

    /// The first name or call that brings in a dependency.
    fn source_of(&self, kind: Uses) -> &Span {
        self.sources.iter().find(|(_, uses)| uses.any(kind)).map_or(&self.formula.tree.span, |(span, _)| span)
    }

    fn misplaced_parameter(&self, term: Term) -> Error {
        let Scope { graph, definitions, .. } = &*self.scope;
        let name = graph.ordered(term, |_| true).into_iter().find_map(|part| match graph.node(part) {
            Node::Parameter(index) => Some(definitions.parameter(index)),
            _ => None,
        });
        let (key, name) = (self.formula.place().key(), name.expect("the term uses a parameter"));
        let cause = format!("`{key}` must be known beforehand, so it cannot use the parameter `{name}`");
        self.error(self.source_of(Uses::PARAMETERS), cause).help(format!("move `{name}` from [parameters] to [define]"))
    }

    pub fn error(&self, span: &Span, cause: impl Into<String>) -> Error {
        self.formula.error_in(span, cause)
    }

    pub fn scalar(&mut self, tree: &'a Tree) -> Result<Term> {
        let quantity = self.quantity(tree)?;
        self.expect_scalar(&quantity, &tree.span)
    }

    pub fn vector(&mut self, tree: &'a Tree) -> Result<Vec<Term>> {
        match self.quantity(tree)? {
            Quantity::Vector(components) => Ok(components),
            Quantity::Scalar(term) if self.scope.vocabulary.dimensions == 1 => Ok(vec![term]),
            Quantity::Scalar(_) => Err(self
                .error(&tree.span, "this is a scalar, but a vector belongs here")
                .help("grad(u) and [a, b] are vectors")),
        }
    }

    fn expect_scalar(&self, quantity: &Quantity, span: &Span) -> Result<Term> {
        match quantity {
            Quantity::Scalar(term) => Ok(*term),
            Quantity::Vector(_) => Err(self
                .error(span, "this is a vector, but a scalar belongs here")
                .help("div(v), dot(v, w), norm(v) and the component v.x are scalars")),
        }
    }

    pub fn quantity(&mut self, tree: &'a Tree) -> Result<Quantity> {
        let quantity = match &tree.kind {
            Kind::Number(number) => Quantity::Scalar(self.scope.graph.constant(*number)),
            Kind::Name(name) => self.name(name, &tree.span)?,
            Kind::Call(call) => self.call(call, &tree.span)?,
            Kind::Prefix(Unary::Negate, operand) => {
                self.quantity(operand)?.try_map(|term| Ok::<_, Error>(self.scope.graph.unary(Unary::Negate, term)))?
            }
            Kind::Prefix(operator, operand) => {
                let operand = self.scalar(operand)?;
                Quantity::Scalar(self.scope.graph.unary(*operator, operand))
            }
            Kind::Chain(first, rest) => self.chain(first, rest)?,
            Kind::Vector(items) => {
                let components = Mistakes::collect(items.iter().map(|item| self.scalar(item)))?;
                let dimensions = self.scope.vocabulary.dimensions;
                Quantity::vector(components, dimensions).map_err(|cause| self.error(&tree.span, cause))?
            }
            Kind::Component(vector, axis) => {
                let component = self.vector(vector)?.get(*axis).copied();
                let cause = || format!("this vector has no {} component", AXES[*axis]);
                Quantity::Scalar(component.ok_or_else(|| self.error(&tree.span, cause()))?)
            }
        };
        self.check_limits(&quantity, &tree.span)?;
        if matches!(tree.kind, Kind::Name(_) | Kind::Call(_)) {
            let uses = quantity.terms().iter().fold(Uses::NOTHING, |uses, &term| uses | self.scope.graph.uses(term));
            self.sources.push((&tree.span, uses));
        }
        Ok(quantity)
    }

    fn check_limits(&self, quantity: &Quantity, span: &Span) -> Result<()> {
        if self.scope.graph.size() > MAX_TERMS {
            return Err(Self::too_many_terms());
        }
        if quantity.terms().iter().any(|&term| self.scope.graph.nesting(term) > MAX_NESTING) {
            return Err(self.error(span, format!("derivatives nest deeper here than the limit of {MAX_NESTING}")));
        }
        Ok(())
    }

    /// Has no place, since every later expression would be blamed as well.
    pub fn too_many_terms() -> Error {
        Error::new(format!("the expressions, with their derivatives, exceed the limit of {MAX_TERMS} operations"))
    }

    fn name(&mut self, name: &str, span: &Span) -> Result<Quantity> {
        let dimensions = self.scope.vocabulary.dimensions;
        let axis = AXES.iter().position(|axis| *axis == name);
        let node = match (name, self.scope.item(Reference::Name(name)), self.scope.field(name)) {
            (_, _, Some(field)) if self.is_key && self.scope.prefers_quantities => Node::Field(field),
            (_, Some(_), Some(_)) if self.is_key => {
                let table = self.scope.table_of(name).expect("it has an item");
                let cause = format!("`{name}` is both in {table} and one of the model's quantities");
                return Err(self.error(span, cause).help("rename the definition"));
            }
            (_, Some(item), _) => return self.scope.outcome(item),
            (_, None, Some(field)) => Node::Field(field),
            ("t", ..) => Node::Time,
            ("pi" | "π", ..) => Node::Constant(PI.to_bits()),
            _ if let Some(axis) = axis.filter(|&axis| axis < dimensions || dimensions == 0) => Node::Coordinate(axis),
            _ if axis.is_some() => return Err(self.error(span, format!("a {dimensions}D grid has no `{name}` axis"))),
            _ => return Err(self.unknown_name(name, span)),
        };
        Ok(Quantity::Scalar(self.scope.graph.add(node)))
    }

    fn unknown_name(&self, name: &str, span: &Span) -> Error {
        let error = self.error(span, format!("unknown name `{name}`"));
        if super::functions::is_function(name) {
            return error.help(format!("`{name}` is a function: write {name}(…)"));
        }
        if name == "e" {
            return error.help("write exp(1), or exp(a) for e^a");
        }
        // Searching a huge table for each of its own mistakes would take quadratic time.
        const SEARCHED: usize = 300;
        let (scope, dimensions) = (&*self.scope, self.scope.vocabulary.dimensions);
        let defined = scope.definitions.entries.iter().map(|entry| &entry.name.value);
        let own = scope.vocabulary.fields.iter().chain(defined).take(SEARCHED).map(String::as_str);
        let known: Vec<&str> =
            own.chain(AXES.into_iter().take(dimensions)).chain((dimensions > 0).then_some("t")).chain(["pi"]).collect();
        match crate::error::nearest(name, &known) {
            Some(near) => error.help(format!("did you mean `{near}`?")),
            None => error.help(format!("add it to [define]; known here are {}", crate::listed(&known, "and"))),
        }
    }

    fn chain(&mut self, first: &'a Tree, rest: &'a [(Binary, Tree)]) -> Result<Quantity> {
        let (mut value, operands) =
            (self.quantity(first), Mistakes::collect(rest.iter().map(|(_, tree)| self.quantity(tree)))).all()?;
        let mut span = first.span.clone();
        let mut compared: Option<Quantity> = None;
        for ((operator, tree), operand) in rest.iter().zip(operands) {
            value = match &compared {
                // `a < b < c` means `a < b and b < c`.
                Some(middle) => {
                    let link = self.combine(*operator, (middle, &span), (&operand, &tree.span))?;
                    self.combine(Binary::And, (&value, &span), (&link, &tree.span))?
                }
                None => self.combine(*operator, (&value, &span), (&operand, &tree.span))?,
            };
            compared = operator.is_comparison().then_some(operand);
            span.end = tree.span.end;
        }
        Ok(value)
    }

    fn combine(&mut self, operator: Binary, left: (&Quantity, &Span), right: (&Quantity, &Span)) -> Result<Quantity> {
        use Quantity::{Scalar, Vector};
        let graph = &mut self.scope.graph;
        match (operator, left.0, right.0) {
            (Binary::Add | Binary::Subtract, Vector(a), Vector(b)) => {
                Ok(Vector(a.iter().zip(b).map(|(&a, &b)| graph.binary(operator, a, b)).collect()))
            }
            (Binary::Multiply, Scalar(a), Vector(_)) => right.0.try_map(|b| Ok(graph.binary(operator, *a, b))),
            (Binary::Multiply | Binary::Divide, Vector(_), Scalar(b)) => {
                left.0.try_map(|a| Ok(graph.binary(operator, a, *b)))
            }
            (Binary::Multiply, Vector(_), Vector(_)) => {
                Err(self.error(&(left.1.start..right.1.end), "* cannot multiply two vectors").help("write dot(a, b)"))
            }
            _ => {
                let (a, b) = (self.expect_scalar(left.0, left.1)?, self.expect_scalar(right.0, right.1)?);
                Ok(Scalar(self.scope.graph.binary(operator, a, b)))
            }
        }
    }
}
