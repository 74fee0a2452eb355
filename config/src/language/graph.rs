//! Scalar expressions with their names resolved, interned so that repeats are shared.

use std::collections::{HashMap, HashSet};
use std::ops::BitOr;

use super::operations::{Binary, Unary};

/// An expression in a [`Graph`]. Its operands are smaller than it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(usize);

/// What a [`Term`] is. A condition is a number: 1 or 0 as a result, and anything but 0 is true.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    /// The bits of an `f64`.
    Constant(u64),
    /// The position along an axis.
    Coordinate(usize),
    /// The time.
    Time,
    /// The entry of `[parameters]` with this index.
    Parameter(usize),
    /// The vocabulary's field of this index.
    Field(usize),
    /// A draw from the stream of this number.
    Random(Distribution, u32),
    /// A function of one value.
    Unary(Unary, Term),
    /// A function of two values.
    Binary(Binary, Term, Term),
    /// `if(condition, a, b)`.
    Select(Term, Term, Term),
    /// The finite difference along an axis.
    Derivative(usize, Term),
    /// The same for a flux, which a closed boundary stops.
    Divergence(usize, Term),
    /// A velocity times the upwind derivative of the last term along an axis.
    Advection(usize, Term, Term),
    /// The term itself, with a role that matters at boundaries.
    Marked(Mark, Term),
    /// One number for the whole grid.
    Reduce(Reduction, Term),
}

/// What a random draw follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Distribution {
    /// Uniform between 0 and 1.
    Uniform,
    /// Normal, with mean 0 and variance 1.
    Normal,
    /// Normal, with variance 1 / (time step × cell volume).
    White,
}

/// The role of a [`Node::Marked`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mark {
    /// The right-hand side of the field of this index.
    Rate(usize),
    /// The vocabulary's bounded definition of this index.
    Bounded(usize),
}

/// How the cells' values become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum, weighted by the cells' volumes.
    Integral,
    /// The integral over the domain's volume.
    Mean,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The value at a point, which has a coordinate for each axis.
    Probe([Option<Term>; 3]),
}

/// A set of the kinds of things that a term depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Uses(u16);

impl Uses {
    /// Only constants.
    pub const NOTHING: Self = Self(0);
    /// The coordinates.
    pub const SPACE: Self = Self(1);
    /// The time.
    pub const TIME: Self = Self(2);
    /// The model's fields.
    pub const FIELDS: Self = Self(4);
    /// Random draws.
    pub const RANDOM: Self = Self(8);
    /// Neighbouring cells.
    pub const STENCILS: Self = Self(16);
    /// Reductions over the grid. What stands inside one does not count.
    pub const REDUCTIONS: Self = Self(32);
    /// The length of the time step, through white noise.
    pub const STEP: Self = Self(64);
    /// A definition with boundary conditions of its own, outside any stencil.
    pub const BOUNDED: Self = Self(128);
    /// A value that counts only at the centres of cells, through `harmonic`.
    pub const CENTRES: Self = Self(256);
    /// The entries of `[parameters]`, which whatever takes an expression may use.
    pub const PARAMETERS: Self = Self(512);
    /// All that may differ from cell to cell.
    pub const CELL: Self = Self(1 | 4 | 8 | 16);

    /// Whether the two sets share a member.
    pub fn any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Uses {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Node {
    /// The terms that it is made of.
    pub fn operands(self) -> impl Iterator<Item = Term> {
        let point = if let Self::Reduce(Reduction::Probe(point), _) = self { point } else { [None; 3] };
        let operands = match self {
            Self::Constant(_) | Self::Parameter(_) | Self::Coordinate(_) | Self::Time => [None; 3],
            Self::Field(_) | Self::Random(..) => [None; 3],
            Self::Unary(_, a) | Self::Derivative(_, a) | Self::Divergence(_, a) => [Some(a), None, None],
            Self::Marked(_, a) | Self::Reduce(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) | Self::Advection(_, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) => [Some(a), Some(b), Some(c)],
        };
        operands.into_iter().chain(point).flatten()
    }

    /// Whether it reads its operand in neighbouring cells.
    pub fn is_stencil(self) -> bool {
        matches!(self, Self::Derivative(..) | Self::Divergence(..) | Self::Advection(..))
    }

    /// Whether it is a plain function of its operands, at one place.
    pub fn is_pointwise(self) -> bool {
        matches!(self, Self::Unary(..) | Self::Binary(..) | Self::Select(..))
    }
}

#[derive(Debug, Clone)]
struct Entry {
    node: Node,
    uses: Uses,
    nesting: usize,
}

/// Holds terms. Adding one folds constants and drops neutral operands.
#[derive(Debug, Clone, Default)]
pub struct Graph {
    entries: Vec<Entry>,
    index: HashMap<Node, Term>,
    /// Whether x is a radius, along which even a constant flux has a divergence.
    pub(super) is_radial: bool,
}

impl Graph {
    /// What `term` is.
    pub fn node(&self, term: Term) -> Node {
        self.entries[term.0].node
    }

    /// What `term` depends on.
    pub fn uses(&self, term: Term) -> Uses {
        self.entries[term.0].uses
    }

    /// The value of `term`, if it is a constant.
    pub fn as_constant(&self, term: Term) -> Option<f64> {
        if let Node::Constant(bits) = self.node(term) { Some(f64::from_bits(bits)) } else { None }
    }

    /// Whether `term` is one number throughout a run: a constant, or a function of parameters.
    pub fn is_fixed(&self, term: Term) -> bool {
        self.as_constant(term).is_some() || self.uses(term) == Uses::PARAMETERS && self.nesting(term) == 0
    }

    /// `root` and all that it is made of, operands first. The operands of a term that fails `enter` are left out.
    pub fn ordered(&self, root: Term, mut enter: impl FnMut(Term) -> bool) -> Vec<Term> {
        let mut seen = HashSet::new();
        let mut ordered = Vec::new();
        let mut pending = vec![(root, false)];
        while let Some((term, operands_done)) = pending.pop() {
            if operands_done {
                ordered.push(term);
            } else if seen.insert(term) {
                pending.push((term, true));
                if enter(term) {
                    let first = pending.len();
                    pending.extend(self.node(term).operands().map(|operand| (operand, false)));
                    pending[first..].reverse();
                }
            }
        }
        ordered
    }

    pub(super) fn size(&self) -> usize {
        self.entries.len()
    }

    /// How many stencils and marks stand inside each other in `term`, outside its reductions.
    pub fn nesting(&self, term: Term) -> usize {
        self.entries[term.0].nesting
    }

    pub(super) fn constant(&mut self, value: f64) -> Term {
        self.intern(Node::Constant(value.to_bits()))
    }

    pub(super) fn unary(&mut self, operator: Unary, a: Term) -> Term {
        match (operator, self.node(a)) {
            (_, Node::Constant(bits)) => self.constant(operator.fold(f64::from_bits(bits))),
            (Unary::Negate, Node::Unary(Unary::Negate, inner)) => inner,
            (Unary::Harmonic, _) if !self.uses(a).any(Uses::CELL) => a,
            (Unary::Negate, _) if let Some((factor, rest)) = self.factored(a) => {
                let factor = self.constant(-factor);
                self.intern(Node::Binary(Binary::Multiply, factor, rest))
            }
            (Unary::Negate, _) if self.factored_by_parameters(a).is_some() => self.scaled(-1.0, a),
            _ => self.intern(Node::Unary(operator, a)),
        }
    }

    pub(super) fn binary(&mut self, operator: Binary, a: Term, b: Term) -> Term {
        use Binary::{Add, Divide, Multiply, Power, Subtract};
        match (operator, self.as_constant(a), self.as_constant(b)) {
            (_, Some(a), Some(b)) => self.constant(operator.fold(a, b)),
            (Add | Subtract, _, Some(0.0)) | (Multiply | Divide | Power, _, Some(1.0)) => a,
            (Add, Some(0.0), _) | (Multiply, Some(1.0), _) => b,
            (Multiply | Divide, Some(0.0), _) | (Multiply, _, Some(0.0)) => self.constant(0.0),
            (Subtract, Some(0.0), _) | (Multiply, Some(-1.0), _) => self.unary(Unary::Negate, b),
            (Multiply, _, Some(-1.0)) => self.unary(Unary::Negate, a),
            (Add, ..) if a == b => self.scaled(2.0, a),
            (Multiply, Some(factor), _) => self.scaled(factor, b),
            (Multiply, _, Some(factor)) => self.scaled(factor, a),
            // Parameters stand in front and together, as constants do, so the same forms are recognised.
            (Multiply, ..) if self.is_fixed(a) && !self.is_fixed(b) => self.scaled_by(a, b),
            (Multiply, ..) if self.is_fixed(b) && !self.is_fixed(a) => self.scaled_by(b, a),
            (Binary::Modulo, _, Some(0.0)) => self.constant(f64::NAN),
            (Power, _, Some(0.0)) => self.constant(1.0),
            (Power, _, Some(0.5)) => self.unary(Unary::Sqrt, a),
            _ => self.intern(Node::Binary(operator, a, b)),
        }
    }

    /// `factor * term`, with the constant in front and joined to one that `term` starts with.
    fn scaled(&mut self, factor: f64, term: Term) -> Term {
        if let Some((own, rest)) = self.factored_by_parameters(term) {
            let factor = self.scaled(factor, own);
            return self.intern(Node::Binary(Binary::Multiply, factor, rest));
        }
        let (factor, term) = match self.factored(term) {
            Some((own, rest)) if (factor * own).is_normal() => (factor * own, rest),
            _ => (factor, term),
        };
        let constant = self.constant(factor);
        if factor.abs() == 1.0 {
            return self.binary(Binary::Multiply, constant, term);
        }
        self.intern(Node::Binary(Binary::Multiply, constant, term))
    }

    /// The same for a factor that is a function of parameters.
    fn scaled_by(&mut self, factor: Term, term: Term) -> Term {
        let (factor, rest) = match (self.factored(term), self.factored_by_parameters(term)) {
            (Some((own, rest)), _) => (self.scaled(own, factor), rest),
            (_, Some((own, rest))) => (self.binary(Binary::Multiply, factor, own), rest),
            _ => (factor, term),
        };
        self.intern(Node::Binary(Binary::Multiply, factor, rest))
    }

    /// The function of parameters that `term` is a multiple of something else by, and that something.
    fn factored_by_parameters(&self, term: Term) -> Option<(Term, Term)> {
        let Node::Binary(Binary::Multiply, factor, rest) = self.node(term) else { return None };
        (self.is_fixed(factor) && self.as_constant(factor).is_none() && !self.is_fixed(rest)).then_some((factor, rest))
    }

    /// The constant that `term` is a multiple of something by, and that something.
    fn factored(&self, term: Term) -> Option<(f64, Term)> {
        match self.node(term) {
            Node::Unary(Unary::Negate, rest) => Some((-1.0, rest)),
            Node::Binary(Binary::Multiply, factor, rest) => Some((self.as_constant(factor)?, rest)),
            _ => None,
        }
    }

    pub(super) fn add(&mut self, node: Node) -> Term {
        match node {
            Node::Unary(operator, a) => self.unary(operator, a),
            Node::Binary(operator, a, b) => self.binary(operator, a, b),
            Node::Select(_, a, b) if a == b => a,
            Node::Select(condition, a, b) if let Some(truth) = self.as_constant(condition) => {
                if truth != 0.0 {
                    a
                } else {
                    b
                }
            }
            Node::Advection(_, velocity, _) if self.as_constant(velocity) == Some(0.0) => velocity,
            Node::Divergence(0, a) if self.is_radial && !self.uses(a).any(Uses::CELL) => {
                if self.as_constant(a) == Some(0.0) { a } else { self.intern(node) }
            }
            Node::Derivative(_, a) | Node::Divergence(_, a) | Node::Advection(_, _, a)
                if !self.uses(a).any(Uses::CELL) =>
            {
                self.constant(0.0)
            }
            // A constant is applied once to the difference, not to each face, and a Laplacian shows as one.
            Node::Divergence(axis, flux) if let Some((factor, rest)) = self.factored(flux) => {
                let divergence = self.intern(Node::Divergence(axis, rest));
                self.scaled(factor, divergence)
            }
            Node::Divergence(axis, flux) if let Some((factor, rest)) = self.factored_by_parameters(flux) => {
                let divergence = self.intern(Node::Divergence(axis, rest));
                self.scaled_by(factor, divergence)
            }
            _ => self.intern(node),
        }
    }

    fn intern(&mut self, node: Node) -> Term {
        if let Some(&term) = self.index.get(&node) {
            return term;
        }
        let inherited = node.operands().fold(Uses::NOTHING, |uses, operand| uses | self.uses(operand));
        let uses = match node {
            Node::Coordinate(_) => Uses::SPACE,
            Node::Time => Uses::TIME,
            Node::Parameter(_) => Uses::PARAMETERS,
            Node::Field(_) => Uses::FIELDS,
            Node::Random(Distribution::White, _) => Uses::RANDOM | Uses::STEP,
            Node::Random(..) => Uses::RANDOM,
            Node::Reduce(..) => Uses::REDUCTIONS,
            Node::Marked(Mark::Bounded(_), _) => inherited | Uses::BOUNDED,
            Node::Unary(Unary::Harmonic, _) => inherited | Uses::CENTRES,
            _ if node.is_stencil() => Uses(inherited.0 & !Uses::BOUNDED.0) | Uses::STENCILS,
            _ => inherited,
        };
        let operands = node.operands().filter(|_| !matches!(node, Node::Reduce(..)));
        let below = operands.map(|operand| self.nesting(operand)).max().unwrap_or(0);
        let nesting = below + usize::from(node.is_stencil() || matches!(node, Node::Marked(..)));
        let term = Term(self.entries.len());
        self.entries.push(Entry { node, uses, nesting });
        self.index.insert(node, term);
        term
    }
}
