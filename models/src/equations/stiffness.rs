//! An estimate of the largest eigenvalue of the linearised equations, which limits the time step.
//!
//! With coefficients frozen in a cell, each rate responds to each field by at most the sum of its coefficients' sizes,
//! each times the largest gain of its stencil. The largest response in any cell makes one entry of a matrix, whose
//! spectral radius is the estimate. Unlike a row sum, that does not depend on the fields' units.

use std::collections::{BTreeMap, HashMap};

use sim_config::language::{Graph, Node, Term, Uses};
use sim_core::Expr;

use super::sample::Sample;
use crate::{Expressions, Parameters};

/// The largest gain of the linear fifth-order upwind derivative, times the spacing.
const UPWIND_GAIN: f64 = 1.6;
/// The sum of the sizes of the weights with which a `flux` side finds a field's value on the face.
const EXTRAPOLATION_GAIN: f64 = 2.0;

/// A sum of coefficients with their gains, for each field and for odd and even orders of derivative.
type Response = BTreeMap<(usize, bool), Expr>;

pub(super) struct Stiffness {
    fields: usize,
    /// The row and column of each entry that is not zero.
    positions: Vec<(usize, usize)>,
    /// Those entries in the current cell.
    pub entries: Vec<Expr>,
    /// Whether the eigenvalues may be complex.
    pub may_oscillate: bool,
    parameters: Parameters,
}

impl Stiffness {
    /// `None` if the derivatives exceed the limits of the language.
    pub fn new(expressions: &Expressions, rates: &[Term]) -> Option<Self> {
        let mut linearizer = Linearizer { expressions: expressions.clone(), known: HashMap::new() };
        let (mut matrix, mut may_oscillate) = (BTreeMap::new(), false);
        for (row, &rate) in rates.iter().enumerate() {
            // The steady fields, which follow those with rates, count as data.
            let response = linearizer.response(rate, None)?.into_iter();
            for ((column, is_odd), size) in response.filter(|&((column, _), _)| column < rates.len()) {
                *matrix.entry((row, column)).or_insert(Expr::from(0.0)) += size;
                may_oscillate |= is_odd || row != column;
            }
        }
        // A singular coefficient, as of sqrt(u) at 0, says nothing about the step.
        let finite = |size: Expr| size.is_finite().select(size, 0.0);
        let lowering = expressions.lowering();
        matrix.values_mut().for_each(|size| *size = lowering.greatest_toward_walls(finite(*size)));
        for (row, inflows) in
            expressions.inputs.conditions.iter().flat_map(|own| own.inflows[..rates.len()].iter().enumerate())
        {
            for &inflow in inflows {
                for (part, slope) in slopes(&mut linearizer.expressions, inflow.value)? {
                    let Node::Field(column) = linearizer.expressions.scope.graph().node(part) else { continue };
                    if column >= rates.len() {
                        continue;
                    }
                    let size = linearizer.expressions.lowering().inflow(inflow, slope, row).abs() * EXTRAPOLATION_GAIN;
                    *matrix.entry((row, column)).or_insert(Expr::from(0.0)) += finite(size);
                    may_oscillate |= row != column;
                }
            }
        }
        let (is_inside, parameters) = (expressions.inputs.is_inside(), expressions.parameters().clone());
        let confined =
            |&size: &Expr| if parameters.value_of(size).is_some() { size } else { is_inside.select(size, 0.0) };
        let entries = matrix.values().map(confined).collect();
        Some(Self { fields: rates.len(), positions: matrix.into_keys().collect(), entries, may_oscillate, parameters })
    }

    /// The estimate for equations that are linear with constant coefficients.
    pub fn constant(&self) -> Option<f64> {
        let entries: Option<Vec<f64>> = self.entries.iter().map(|&entry| self.parameters.value_of(entry)).collect();
        entries.map(|entries| self.radius(&entries))
    }

    /// The estimate from a sample of the first state, unless that needs a file.
    pub fn sampled(&self, sample: &Sample) -> Option<f64> {
        let cells = sample.values(&self.entries)?;
        let largest = |entry: usize| cells.iter().map(|cell| cell[entry]).fold(0.0, f64::max);
        Some(self.radius(&(0..self.entries.len()).map(largest).collect::<Vec<_>>()))
    }

    /// The spectral radius of the matrix with these entries, as the limit of the k-th root of the size of its k-th
    /// power. It takes only correctly rounded operations, so that every machine chooses the same step.
    pub fn radius(&self, entries: &[f64]) -> f64 {
        const SQUARINGS: usize = 16;
        let n = self.fields;
        let mut matrix = vec![0.0; n * n];
        self.positions.iter().zip(entries).for_each(|(&(row, column), &entry)| matrix[row * n + column] = entry);
        let mut sizes = Vec::new();
        for _ in 0..SQUARINGS {
            let size = matrix.chunks(n).map(|row| row.iter().sum()).fold(0.0, f64::max);
            if size == 0.0 {
                return 0.0;
            }
            sizes.push(size);
            matrix.iter_mut().for_each(|entry| *entry /= size);
            matrix =
                (0..n * n).map(|at| (0..n).map(|k| matrix[at / n * n + k] * matrix[k * n + at % n]).sum()).collect();
        }
        sizes.into_iter().rev().fold(1.0, |root: f64, size| size * root.sqrt())
    }
}

/// How a field or a stencil is computed from its operand, in a cell or on a face.
pub(super) enum Link {
    Field(usize),
    /// The difference across that face.
    Jump {
        axis: usize,
        of: Term,
    },
    /// The difference between the two neighbours.
    Central {
        axis: usize,
        of: Term,
    },
    /// The difference of the operand between the cell's faces.
    Compact {
        axis: usize,
        of: Term,
    },
    Upwind {
        axis: usize,
        velocity: Term,
        of: Term,
    },
}

impl Link {
    pub fn of(graph: &Graph, part: Term, face: Option<usize>) -> Self {
        match graph.node(part) {
            Node::Field(field) => Self::Field(field),
            Node::Derivative(axis, of) if face == Some(axis) => Self::Jump { axis, of },
            Node::Derivative(axis, of) if graph.nesting(of) == 0 => Self::Central { axis, of },
            Node::Derivative(axis, of) | Node::Divergence(axis, of) => Self::Compact { axis, of },
            Node::Advection(axis, velocity, of) => Self::Upwind { axis, velocity, of },
            node => unreachable!("{node:?} has no slope of its own"),
        }
    }
}

/// The fields and outermost stencils that bear on the stability of `term`, each with its coefficient.
///
/// Noise has no steady effect. A coefficient with higher derivatives than the one it multiplies is of lower order, and
/// would be unbounded wherever an anisotropy depends on the direction of a vanishing gradient.
pub(super) fn slopes(expressions: &mut Expressions, term: Term) -> Option<Vec<(Term, Term)>> {
    let mut slopes = expressions.scope.slopes(term)?;
    let graph = expressions.scope.graph();
    slopes.retain(|&(part, slope)| {
        let is_lower_order = graph.node(part).is_stencil() && graph.nesting(slope) > graph.nesting(part);
        !(is_lower_order || graph.uses(slope).any(Uses::STEP) || graph.as_constant(slope) == Some(0.0))
    });
    Some(slopes)
}

struct Linearizer {
    /// A copy, so that the slopes do not count against the limits of the config's own expressions.
    expressions: Expressions,
    known: HashMap<(Term, Option<usize>), Response>,
}

impl Linearizer {
    /// The response of `term` in a cell, or on the faces of an axis, where the difference that follows has gain 2.
    fn response(&mut self, term: Term, face: Option<usize>) -> Option<Response> {
        if let Some(known) = self.known.get(&(term, face)) {
            return Some(known.clone());
        }
        let mut response = Response::new();
        for (part, slope) in slopes(&mut self.expressions, term)? {
            let size = self.expressions.lower(slope).abs();
            for (key, gain) in self.gains(part, face)? {
                *response.entry(key).or_insert(0.0.into()) += size * gain;
            }
        }
        self.known.insert((term, face), response.clone());
        Some(response)
    }

    fn gains(&mut self, part: Term, face: Option<usize>) -> Option<Response> {
        // A mean over two cells, followed by their difference, has half the gain of the difference alone.
        let averaging = if face.is_some() { 0.5 } else { 1.0 };
        let (axis, gain, operand, operand_face) = match Link::of(self.expressions.scope.graph(), part, face) {
            Link::Field(field) => return Some([((field, false), averaging.into())].into()),
            Link::Jump { axis, of } => (axis, Expr::from(2.0), of, None),
            Link::Central { axis, of } => (axis, averaging.into(), of, None),
            Link::Compact { axis, of } => {
                let widening = self.expressions.inputs.symmetry.gain(axis, self.expressions.grid());
                (axis, (2.0 * averaging * widening).into(), of, Some(axis))
            }
            Link::Upwind { axis, velocity, of } => {
                (axis, self.expressions.lower(velocity).abs() * UPWIND_GAIN, of, None)
            }
        };
        let gain = gain / self.expressions.grid().spacing()[axis];
        let inner = self.response(operand, operand_face)?;
        Some(inner.into_iter().map(|((field, is_odd), size)| ((field, !is_odd), size * gain)).collect())
    }
}
