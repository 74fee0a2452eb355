//! The functions of the language.

use super::AXES;
use super::calculus::{Calculus, Obstacle};
use super::formula::Reference;
use super::graph::{Distribution, Node, Reduction, Term, Uses};
use super::lexer::Span;
use super::meaning::{Quantity, Walk};
use super::operations::{Binary, Unary};
use super::parser::{Call, Kind, Tree};
use crate::{All, Error, Mistakes, Result};

#[derive(Clone, Copy)]
enum Function {
    Unary(Unary),
    Binary(Binary),
    /// Of several values; or, with one argument, over the grid.
    Extreme(Binary, Reduction),
    Reduce(Reduction),
    Probe,
    Random(Distribution),
    If,
    Dot,
    Norm,
    Derivative(usize),
    Grad,
    Div,
    Laplace,
    Advect,
    Diff,
    Variation,
    Rate,
}

/// Each function with its parameters.
const FUNCTIONS: [(&str, &[&str], Function); 41] = [
    ("abs", &["a"], Function::Unary(Unary::Abs)),
    ("sign", &["a"], Function::Unary(Unary::Sign)),
    ("floor", &["a"], Function::Unary(Unary::Floor)),
    ("sqrt", &["a"], Function::Unary(Unary::Sqrt)),
    ("exp", &["a"], Function::Unary(Unary::Exp)),
    ("log", &["a"], Function::Unary(Unary::Log)),
    ("sin", &["a"], Function::Unary(Unary::Sin)),
    ("cos", &["a"], Function::Unary(Unary::Cos)),
    ("tan", &["a"], Function::Unary(Unary::Tan)),
    ("asin", &["a"], Function::Unary(Unary::Asin)),
    ("acos", &["a"], Function::Unary(Unary::Acos)),
    ("atan", &["a"], Function::Unary(Unary::Atan)),
    ("sinh", &["a"], Function::Unary(Unary::Sinh)),
    ("cosh", &["a"], Function::Unary(Unary::Cosh)),
    ("tanh", &["a"], Function::Unary(Unary::Tanh)),
    ("erf", &["a"], Function::Unary(Unary::Erf)),
    ("erfc", &["a"], Function::Unary(Unary::Erfc)),
    ("harmonic", &["k"], Function::Unary(Unary::Harmonic)),
    ("atan2", &["y", "x"], Function::Binary(Binary::Atan2)),
    ("mod", &["a", "b"], Function::Binary(Binary::Modulo)),
    ("min", &["a", "b"], Function::Extreme(Binary::Min, Reduction::Min)),
    ("max", &["a", "b"], Function::Extreme(Binary::Max, Reduction::Max)),
    ("integral", &["a"], Function::Reduce(Reduction::Integral)),
    ("mean", &["a"], Function::Reduce(Reduction::Mean)),
    ("probe", &["a", "x", "y", "z"], Function::Probe),
    ("uniform", &[], Function::Random(Distribution::Uniform)),
    ("normal", &[], Function::Random(Distribution::Normal)),
    ("white_noise", &[], Function::Random(Distribution::White)),
    ("if", &["condition", "a", "b"], Function::If),
    ("dot", &["v", "w"], Function::Dot),
    ("norm", &["v"], Function::Norm),
    ("d_dx", &["u"], Function::Derivative(0)),
    ("d_dy", &["u"], Function::Derivative(1)),
    ("d_dz", &["u"], Function::Derivative(2)),
    ("grad", &["u"], Function::Grad),
    ("div", &["v"], Function::Div),
    ("laplace", &["u"], Function::Laplace),
    ("advect", &["velocity", "u"], Function::Advect),
    ("diff", &["f", "u"], Function::Diff),
    ("variation", &["f", "u"], Function::Variation),
    ("rate", &["field"], Function::Rate),
];

/// What other languages call things.
const FOREIGN_NAMES: [(&str, &str); 12] = [
    ("ln", "log(a)"),
    ("log10", "log(a) / log(10)"),
    ("pow", "a^b"),
    ("ceil", "-floor(-a)"),
    ("round", "floor(a + 0.5)"),
    ("where", "if(condition, a, b)"),
    ("rand", "uniform() or normal()"),
    ("random", "uniform() or normal()"),
    ("lap", "laplace(u)"),
    ("laplacian", "laplace(u)"),
    ("sech", "1 / cosh(a)"),
    ("sum", "integral(a)"),
];

pub(super) fn is_function(name: &str) -> bool {
    FUNCTIONS.iter().any(|(known, ..)| *known == name)
}

impl<'a> Walk<'a> {
    pub(super) fn call(&mut self, call: &'a Call, span: &Span) -> Result<Quantity> {
        let arguments = &call.arguments[..];
        let term = match self.function(call, span)? {
            Function::Unary(operator) => {
                let a = self.scalar(&arguments[0])?;
                self.scope.graph.unary(operator, a)
            }
            Function::Extreme(_, reduction) | Function::Reduce(reduction) if arguments.len() == 1 => {
                self.reduce(reduction, &arguments[0])?
            }
            Function::Binary(operator) | Function::Extreme(operator, _) => {
                let operands = Mistakes::collect(arguments.iter().map(|argument| self.scalar(argument)))?;
                self.fold(operator, operands)
            }
            Function::Probe => self.probe(&arguments[0], &arguments[1..])?,
            Function::Random(distribution) => self.draw(distribution),
            Function::Dot => {
                let (a, b) = (self.vector(&arguments[0]), self.vector(&arguments[1])).all()?;
                self.dot(&a, &b)
            }
            Function::Norm => {
                let a = self.vector(&arguments[0])?;
                let square = self.dot(&a, &a);
                self.scope.graph.unary(Unary::Sqrt, square)
            }
            Function::Div => {
                let flux = self.vector(&arguments[0])?;
                self.sum_over_axes(&flux, Node::Divergence)
            }
            Function::Grad => {
                let u = self.scalar(&arguments[0])?;
                return Ok(Quantity::Vector(self.gradient(u)));
            }
            Function::Derivative(axis) => {
                return self.quantity(&arguments[0])?.try_map(|u| Ok(self.scope.graph.add(Node::Derivative(axis, u))));
            }
            Function::Laplace => return self.quantity(&arguments[0])?.try_map(|u| Ok(self.laplace(u))),
            Function::Advect => {
                let (velocity, u) = (self.vector(&arguments[0]), self.quantity(&arguments[1])).all()?;
                return u.try_map(|u| Ok(self.sum_over_axes(&velocity, |axis, v| Node::Advection(axis, v, u))));
            }
            Function::If => return self.select(arguments, span),
            Function::Diff => return self.diff(&arguments[0], &arguments[1], span),
            Function::Variation => self.variation(&arguments[0], &arguments[1], span)?,
            Function::Rate => return self.rate(&arguments[0]),
            Function::Reduce(_) => unreachable!("its one argument was checked"),
        };
        Ok(Quantity::Scalar(term))
    }

    /// The function that `call` names, if it suits the arguments and the grid.
    fn function(&self, call: &Call, span: &Span) -> Result<Function> {
        let Some(&(name, parameters, function)) = FUNCTIONS.iter().find(|(name, ..)| *name == call.name) else {
            return Err(self.unknown_function(call));
        };
        let (given, dimensions) = (call.arguments.len(), self.scope.vocabulary.dimensions);
        let parameters = match function {
            Function::Probe if dimensions == 0 => {
                return Err(self.error(span, "`probe` needs the grid, but a constant belongs here"));
            }
            Function::Probe => &parameters[..=dimensions],
            _ => parameters,
        };
        if given != parameters.len() && !(matches!(function, Function::Extreme(..)) && given > 0) {
            let plural = if parameters.len() == 1 { "" } else { "s" };
            let cause = format!("`{name}` takes {} argument{plural}, but has {given}", parameters.len());
            let error = self.error(span, cause).help(format!("write {name}({})", parameters.join(", ")));
            let is_decimal_comma =
                |pair: &[Tree]| matches!(pair[1].kind, Kind::Number(_)) && pair[0].span.end + 1 == pair[1].span.start;
            let suspect = given > parameters.len() && call.arguments.windows(2).any(is_decimal_comma);
            return Err(if suspect { error.help("if this holds a decimal comma, write 0.5, not 0,5") } else { error });
        }
        match function {
            Function::Derivative(_) | Function::Grad | Function::Div | Function::Laplace | Function::Advect
                if dimensions == 0 =>
            {
                Err(self.error(span, format!("`{name}` needs the grid, but a constant belongs here")))
            }
            Function::Derivative(axis) if axis >= dimensions => {
                Err(self.error(&call.name_span, format!("a {dimensions}D grid has no `{}` axis", AXES[axis])))
            }
            _ => Ok(function),
        }
    }

    fn unknown_function(&self, call: &Call) -> Error {
        let name = call.name.as_str();
        let error = self.error(&call.name_span, format!("unknown function `{name}`"));
        if self.scope.defines(name) || self.scope.field(name).is_some() || ["x", "y", "z", "t", "pi"].contains(&name) {
            return error.help(format!("`{name}` is a value and takes no arguments; a product needs its *"));
        }
        match FOREIGN_NAMES.iter().find(|(foreign, _)| *foreign == name) {
            Some((_, ours)) => error.help(format!("write {ours}")),
            None => error.suggest(name, FUNCTIONS.map(|(name, ..)| name)),
        }
    }

    fn fold(&mut self, operator: Binary, terms: Vec<Term>) -> Term {
        terms.into_iter().reduce(|a, b| self.scope.graph.binary(operator, a, b)).expect("there is an operand")
    }

    fn dot(&mut self, a: &[Term], b: &[Term]) -> Term {
        let products = a.iter().zip(b).map(|(&a, &b)| self.scope.graph.binary(Binary::Multiply, a, b)).collect();
        self.fold(Binary::Add, products)
    }

    fn sum_over_axes(&mut self, components: &[Term], node: impl Fn(usize, Term) -> Node) -> Term {
        let terms = components.iter().enumerate().map(|(axis, &term)| self.scope.graph.add(node(axis, term))).collect();
        self.fold(Binary::Add, terms)
    }

    fn gradient(&mut self, u: Term) -> Vec<Term> {
        (0..self.scope.vocabulary.dimensions).map(|axis| self.scope.graph.add(Node::Derivative(axis, u))).collect()
    }

    fn laplace(&mut self, u: Term) -> Term {
        let gradient = self.gradient(u);
        self.sum_over_axes(&gradient, Node::Divergence)
    }

    /// Each call has a stream of its own, named by its key and its turn there, so editing other keys leaves it alone.
    fn draw(&mut self, distribution: Distribution) -> Term {
        self.draws += 1;
        let name = self.formula.place().key().bytes().chain(self.draws.to_le_bytes());
        let fnv1a = name.fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        self.scope.graph.add(Node::Random(distribution, fnv1a))
    }

    fn reduce(&mut self, reduction: Reduction, argument: &'a Tree) -> Result<Term> {
        let integrand = self.scalar(argument)?;
        let uses = self.scope.graph.uses(integrand);
        if uses.any(Uses::REDUCTIONS) {
            return Err(self
                .error(&argument.span, "one reduction cannot stand inside another")
                .help("combine them outside, as in mean(c^2) - mean(c)^2"));
        }
        if uses.any(Uses::STEP) {
            return Err(
                self.error(&argument.span, "white noise exists only during a step, so a diagnostic cannot use it")
            );
        }
        Ok(self.scope.graph.add(Node::Reduce(reduction, integrand)))
    }

    fn probe(&mut self, value: &'a Tree, coordinates: &'a [Tree]) -> Result<Term> {
        let mut point = [None; 3];
        for (slot, tree) in point.iter_mut().zip(coordinates) {
            let coordinate = *slot.insert(self.scalar(tree)?);
            if self.scope.graph.uses(coordinate).any(Uses::CELL | Uses::REDUCTIONS | Uses::BOUNDED) {
                return Err(self.error(&tree.span, "a probe's point may depend only on constants, parameters and `t`"));
            }
        }
        self.reduce(Reduction::Probe(point), value)
    }

    fn select(&mut self, arguments: &'a [Tree], span: &Span) -> Result<Quantity> {
        let (condition, a, b) =
            (self.scalar(&arguments[0]), self.quantity(&arguments[1]), self.quantity(&arguments[2])).all()?;
        let mut select = |a, b| self.scope.graph.add(Node::Select(condition, a, b));
        match (a, b) {
            (Quantity::Scalar(a), Quantity::Scalar(b)) => Ok(Quantity::Scalar(select(a, b))),
            (Quantity::Vector(a), Quantity::Vector(b)) => {
                Ok(Quantity::Vector(a.into_iter().zip(b).map(|(a, b)| select(a, b)).collect()))
            }
            _ => Err(self.error(span, "one side of this `if` is a vector and the other a scalar")),
        }
    }

    fn calculus(&mut self) -> Calculus<'_> {
        Calculus { graph: &mut self.scope.graph, visits: &mut self.scope.visits }
    }

    fn diff(&mut self, function: &'a Tree, variable: &'a Tree, span: &Span) -> Result<Quantity> {
        let (f, u) = (self.quantity(function), self.quantity(variable)).all()?;
        if u.terms().iter().any(|&term| self.scope.graph.as_constant(term).is_some()) {
            return Err(self.error(&variable.span, "`diff` cannot differentiate by a constant"));
        }
        let slopes = match (&f, &u) {
            (_, Quantity::Scalar(u)) => f.try_map(|f| self.calculus().diff(f, *u)),
            (Quantity::Scalar(f), _) => u.try_map(|u| self.calculus().diff(*f, u)),
            _ => return Err(self.error(span, "`diff` cannot differentiate a vector by a vector")),
        };
        slopes.map_err(|obstacle| self.obstacle_error(obstacle, span))
    }

    fn variation(&mut self, density: &'a Tree, field: &'a Tree, span: &Span) -> Result<Term> {
        let (f, u) = (self.scalar(density), self.scalar(field)).all()?;
        if !matches!(self.scope.graph.node(u), Node::Field(_)) {
            return Err(self.not_a_field("variation", field));
        }
        let one = self.scope.graph.constant(1.0);
        self.calculus().variation(f, u, one).map_err(|obstacle| self.obstacle_error(obstacle, span))
    }

    fn obstacle_error(&self, obstacle: Obstacle, span: &Span) -> Error {
        match obstacle {
            Obstacle::FieldByCoordinate => self
                .error(span, "`diff` is symbolic, so it cannot differentiate a field by a coordinate or the time")
                .help("use the stencils d_dx, d_dy, d_dz, grad, div and laplace; for the time, rate(u)"),
            Obstacle::UnderStencil => self
                .error(span, "`diff` cannot reach its variable inside a stencil")
                .help("for the derivative of an energy that holds gradients, use variation(f, u)"),
            Obstacle::NotLocal => self.error(span, "`advect` and reductions cannot be differentiated"),
            Obstacle::TooMuchWork => Self::too_many_terms(),
        }
    }

    fn rate(&mut self, field: &Tree) -> Result<Quantity> {
        let item = if let Kind::Name(name) = &field.kind { self.scope.item(Reference::Rate(name)) } else { None };
        self.scope.outcome(item.ok_or_else(|| self.not_a_field("rate", field))?)
    }

    fn not_a_field(&self, function: &str, argument: &Tree) -> Error {
        let vocabulary = &self.scope.vocabulary;
        let fields = if function == "rate" { &vocabulary.fields[..vocabulary.rates.len()] } else { &vocabulary.fields };
        let error = self.error(&argument.span, format!("`{function}` needs the name of a field of [equations] here"));
        error.suggest(if let Kind::Name(name) = &argument.kind { name } else { "" }, fields)
    }
}
