//! Symbolic derivatives.

use std::collections::HashMap;
use std::f64::consts::FRAC_2_SQRT_PI;

use super::graph::{Graph, Node, Term, Uses};
use super::operations::Binary::{self, Add, Divide, Multiply, Power, Subtract};
use super::operations::Unary::{self, Negate};

/// Most terms that all the derivatives of one scope may visit.
const MAX_VISITS: usize = 1_000_000;

/// Why a derivative cannot be taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Obstacle {
    /// Only a stencil can tell how a field changes with a coordinate, and only its equation how with time.
    FieldByCoordinate,
    /// The variable stands in a compound expression under a stencil.
    UnderStencil,
    /// `advect` or a reduction holds the variable.
    NotLocal,
    TooMuchWork,
}

/// Differentiates terms of a graph, within a budget that outlives it.
pub(super) struct Calculus<'a> {
    pub graph: &'a mut Graph,
    pub visits: &'a mut usize,
}

impl Calculus<'_> {
    /// The partial derivative of `f` by `variable`, which may be any term. A field's stencils are held fixed.
    pub fn diff(&mut self, f: Term, variable: Term) -> Result<Term, Obstacle> {
        let by_coordinate = matches!(self.graph.node(variable), Node::Coordinate(_) | Node::Time);
        if by_coordinate && self.graph.uses(f).any(Uses::FIELDS) {
            return Err(Obstacle::FieldByCoordinate);
        }
        let terms = self.ordered(f, |_, term| term != variable)?;
        self.propagate(&terms, variable, |calculus, node, slopes| match node {
            Node::Derivative(axis, a) if by_coordinate => Ok(calculus.graph.add(Node::Derivative(axis, slopes[&a]))),
            Node::Divergence(0, _)
                if calculus.graph.is_radial && calculus.graph.node(variable) == Node::Coordinate(0) =>
            {
                Err(Obstacle::UnderStencil)
            }
            Node::Divergence(axis, a) if by_coordinate => Ok(calculus.graph.add(Node::Divergence(axis, slopes[&a]))),
            // With a constant slope the operand is linear in the variable, so the stencil is one of the variable's own.
            Node::Derivative(_, a) | Node::Divergence(_, a) => match calculus.graph.is_fixed(slopes[&a]) {
                true => Ok(calculus.graph.constant(0.0)),
                false => Err(Obstacle::UnderStencil),
            },
            _ => Err(Obstacle::NotLocal),
        })
    }

    /// The variational derivative by `field` of the integral of `weight * f`, with the weight held fixed.
    ///
    /// Each stencil is integrated by parts, which turns a derivative into minus a divergence and back.
    pub fn variation(&mut self, f: Term, field: Term, weight: Term) -> Result<Term, Obstacle> {
        let mut total = self.graph.constant(0.0);
        let terms = self.ordered(f, |_, _| true)?;
        if terms.iter().any(|&term| matches!(self.graph.node(term), Node::Reduce(..))) {
            return Err(Obstacle::NotLocal);
        }
        for (term, slope) in self.slopes(f)? {
            if !self.ordered(term, |_, _| true)?.contains(&field) {
                continue;
            }
            let slope = self.graph.binary(Multiply, weight, slope);
            let (operand, adjoint) = match self.graph.node(term) {
                Node::Derivative(axis, a) => (a, Node::Divergence(axis, slope)),
                Node::Divergence(axis, a) => (a, Node::Derivative(axis, slope)),
                Node::Advection(..) => return Err(Obstacle::NotLocal),
                _ => {
                    total = self.graph.binary(Add, total, slope);
                    continue;
                }
            };
            let adjoint = self.graph.add(adjoint);
            let part = self.variation(operand, field, adjoint)?;
            total = self.graph.binary(Subtract, total, part);
        }
        Ok(total)
    }

    /// The fields and outermost stencils of fields in `f`, each with the slope of `f` by it while the others stay fixed.
    /// So do its reductions.
    pub fn slopes(&mut self, f: Term) -> Result<Vec<(Term, Term)>, Obstacle> {
        let is_leaf = |node: Node| node.is_stencil() || matches!(node, Node::Reduce(..));
        let terms = self.ordered(f, |graph, term| !is_leaf(graph.node(term)))?;
        let mut slopes = Vec::new();
        for &term in &terms {
            match self.graph.node(term) {
                Node::Field(_) => {}
                node if node.is_stencil() && self.graph.uses(term).any(Uses::FIELDS) => {}
                _ => continue,
            }
            self.spend(terms.len())?;
            slopes.push((term, self.propagate(&terms, term, |calculus, _, _| Ok(calculus.graph.constant(0.0)))?));
        }
        Ok(slopes)
    }

    fn ordered(&mut self, root: Term, enter: impl Fn(&Graph, Term) -> bool) -> Result<Vec<Term>, Obstacle> {
        self.spend(0)?;
        let terms = self.graph.ordered(root, |term| enter(self.graph, term));
        self.spend(terms.len()).map(|()| terms)
    }

    fn spend(&mut self, visits: usize) -> Result<(), Obstacle> {
        *self.visits += visits;
        if *self.visits > MAX_VISITS || self.graph.size() > super::scope::MAX_TERMS {
            Err(Obstacle::TooMuchWork)
        } else {
            Ok(())
        }
    }

    /// The slope of the last of `terms`. Going forward keeps an unselected side of an `if`, NaN or not, out of it.
    fn propagate(
        &mut self,
        terms: &[Term],
        variable: Term,
        not_pointwise: impl Fn(&mut Self, Node, &HashMap<Term, Term>) -> Result<Term, Obstacle>,
    ) -> Result<Term, Obstacle> {
        let [zero, one] = [0.0, 1.0].map(|value| self.graph.constant(value));
        let mut slopes: HashMap<Term, Term> = HashMap::new();
        let mut slope = zero;
        for &term in terms {
            let node = self.graph.node(term);
            let is_flat =
                |operand| slopes.get(&operand).is_none_or(|&slope| self.graph.as_constant(slope) == Some(0.0));
            slope = match node {
                _ if term == variable => one,
                _ if node.operands().all(is_flat) => zero,
                Node::Unary(operator, a) => self.unary_slope(operator, a, term, slopes[&a]),
                Node::Binary(operator, a, b) => self.binary_slope(operator, [a, b], term, [slopes[&a], slopes[&b]]),
                Node::Select(condition, a, b) => self.graph.add(Node::Select(condition, slopes[&a], slopes[&b])),
                Node::Marked(_, a) => slopes[&a],
                _ => not_pointwise(self, node, &slopes)?,
            };
            slopes.insert(term, slope);
        }
        Ok(slope)
    }

    fn unary_slope(&mut self, operator: Unary, a: Term, value: Term, slope: Term) -> Term {
        let graph = &mut *self.graph;
        let [zero, one, two] = [0.0, 1.0, 2.0].map(|value| graph.constant(value));
        let one_with_square = |graph: &mut Graph, operator: Binary, of: Term| {
            let square = graph.binary(Multiply, of, of);
            graph.binary(operator, one, square)
        };
        let (scaling, factor) = match operator {
            Negate => return graph.unary(Negate, slope),
            Unary::Harmonic => return slope,
            Unary::Not | Unary::Sign | Unary::Floor => return zero,
            Unary::Abs => (Multiply, graph.unary(Unary::Sign, a)),
            Unary::Sqrt => (Divide, graph.binary(Multiply, two, value)),
            Unary::Exp => (Multiply, value),
            Unary::Log => (Divide, a),
            Unary::Sin => (Multiply, graph.unary(Unary::Cos, a)),
            Unary::Cos => (Multiply, graph.unary(Unary::Sin, a)),
            Unary::Tan => (Multiply, one_with_square(graph, Add, value)),
            Unary::Asin | Unary::Acos => {
                let radicand = one_with_square(graph, Subtract, a);
                (Divide, graph.unary(Unary::Sqrt, radicand))
            }
            Unary::Atan => (Divide, one_with_square(graph, Add, a)),
            Unary::Sinh => (Multiply, graph.unary(Unary::Cosh, a)),
            Unary::Cosh => (Multiply, graph.unary(Unary::Sinh, a)),
            Unary::Tanh => (Multiply, one_with_square(graph, Subtract, value)),
            Unary::Erf | Unary::Erfc => {
                let (height, square) = (graph.constant(FRAC_2_SQRT_PI), graph.binary(Multiply, a, a));
                let exponent = graph.unary(Negate, square);
                let gaussian = graph.unary(Unary::Exp, exponent);
                (Multiply, graph.binary(Multiply, height, gaussian))
            }
        };
        let scaled = graph.binary(scaling, slope, factor);
        match operator {
            Unary::Cos | Unary::Acos | Unary::Erfc => graph.unary(Negate, scaled),
            // A vector's norm has slope 0 at the origin.
            Unary::Sqrt if is_sum_of_squares(graph, a) => graph.add(Node::Select(a, scaled, zero)),
            _ => scaled,
        }
    }

    fn binary_slope(&mut self, operator: Binary, [a, b]: [Term; 2], value: Term, [da, db]: [Term; 2]) -> Term {
        let graph = &mut *self.graph;
        let [zero, one] = [0.0, 1.0].map(|value| graph.constant(value));
        let products = |graph: &mut Graph, first: [Term; 2], operator: Binary, second: [Term; 2]| {
            let [first, second] = [first, second].map(|[a, b]| graph.binary(Multiply, a, b));
            graph.binary(operator, first, second)
        };
        match operator {
            Add | Subtract => graph.binary(operator, da, db),
            Multiply => products(graph, [da, b], Add, [a, db]),
            Divide => {
                let numerator = products(graph, [one, da], Subtract, [value, db]);
                graph.binary(Divide, numerator, b)
            }
            Power => {
                let lowered = graph.binary(Subtract, b, one);
                let lowered = graph.binary(Power, a, lowered);
                let by_base = graph.binary(Multiply, b, lowered);
                let logarithm = graph.unary(Unary::Log, a);
                let by_exponent = if db == zero { zero } else { graph.binary(Multiply, value, logarithm) };
                products(graph, [by_base, da], Add, [by_exponent, db])
            }
            Binary::Min | Binary::Max => {
                let takes_a = graph.binary(if operator == Binary::Min { Binary::Less } else { Binary::Greater }, a, b);
                graph.add(Node::Select(takes_a, da, db))
            }
            Binary::Modulo => {
                let quotient = graph.binary(Divide, a, b);
                let quotient = graph.unary(Unary::Floor, quotient);
                products(graph, [one, da], Subtract, [quotient, db])
            }
            Binary::Atan2 => {
                let numerator = products(graph, [b, da], Subtract, [a, db]);
                let squares = products(graph, [a, a], Add, [b, b]);
                let slope = graph.binary(Divide, numerator, squares);
                graph.add(Node::Select(squares, slope, zero))
            }
            Binary::Less | Binary::LessOrEqual | Binary::Greater | Binary::GreaterOrEqual => zero,
            Binary::Equal | Binary::NotEqual | Binary::And | Binary::Or => zero,
        }
    }
}

/// Whether `term` is the square of a norm, as `dot(v, v)` or `a^2 + 3*b^2` is.
fn is_sum_of_squares(graph: &Graph, term: Term) -> bool {
    /// More terms than any norm has, which bounds the time spent here.
    const MAX_TERMS: usize = 64;
    let mut pending = vec![term];
    for _ in 0..MAX_TERMS {
        let Some(term) = pending.pop() else { return true };
        match graph.node(term) {
            Node::Binary(Add, a, b) => pending.extend([a, b]),
            Node::Binary(Multiply, a, b) if a == b => {}
            Node::Binary(Multiply, a, b) if graph.is_fixed(a) => pending.push(b),
            Node::Binary(Multiply | Divide, a, b) if graph.is_fixed(b) => pending.push(a),
            Node::Binary(Power, _, exponent) if graph.as_constant(exponent) == Some(2.0) => {}
            _ => return false,
        }
    }
    false
}
