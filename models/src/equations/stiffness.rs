//! An estimate of the largest eigenvalue of the linearised equations, which limits the time step.
//!
//! With coefficients frozen in a cell, each rate responds to each field by at most the sum of its coefficients' sizes,
//! each times the largest gain of its stencil. The largest response in any cell makes one entry of a matrix, whose
//! spectral radius is the estimate. Unlike a row sum, that does not depend on the fields' units.

use std::collections::{BTreeMap, HashMap};

use sim_config::language::{Node, Term, Uses};
use sim_core::expr::Op;
use sim_core::{Expr, Grid, Param};

use crate::Expressions;
use crate::host::HostFunction;

/// The largest gain of the linear fifth-order upwind derivative, times the spacing.
const UPWIND_GAIN: f64 = 1.6;
/// The operations that sampling the initial state may take.
const SAMPLING_BUDGET: usize = 5_000_000;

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
}

impl Stiffness {
    /// `None` if the derivatives exceed the limits of the language.
    pub fn new(expressions: &Expressions, rates: &[Term]) -> Option<Self> {
        let mut linearizer = Linearizer { expressions: expressions.clone(), known: HashMap::new() };
        let (mut matrix, mut may_oscillate) = (BTreeMap::new(), false);
        for (row, &rate) in rates.iter().enumerate() {
            for ((column, is_odd), size) in linearizer.response(rate, None)? {
                *matrix.entry((row, column)).or_insert(Expr::from(0.0)) += size;
                may_oscillate |= is_odd || row != column;
            }
        }
        // A singular coefficient, as of sqrt(u) at 0, says nothing about the step.
        let entries = matrix.values().map(|size| size.is_finite().select(*size, 0.0)).collect();
        Some(Self { fields: rates.len(), positions: matrix.into_keys().collect(), entries, may_oscillate })
    }

    /// The estimate for equations that are linear with constant coefficients.
    pub fn constant(&self) -> Option<f64> {
        let entries: Option<Vec<f64>> = self.entries.iter().map(|entry| entry.as_constant()).collect();
        entries.map(|entries| self.radius(&entries))
    }

    /// The estimate from a sample of the cells of the initial state, which is given as an expression for each field.
    pub fn sampled(&self, grid: &Grid, dt: f64, initial: &[(Expr, Expr)]) -> f64 {
        let entries = HostFunction::new(&self.entries);
        let fields: Vec<(Op, HostFunction)> =
            initial.iter().map(|&(field, value)| (field.op(), HostFunction::new(&[value]))).collect();
        let at = |cell: [i64; 3], input: Op| match input {
            Op::Index { axis, offset } => (cell[axis] + i64::from(offset)) as f64,
            Op::Param(Param::DT) => dt,
            _ => 0.0,
        };
        let load_cost = fields.iter().map(|(_, value)| value.cost()).max().unwrap_or(0);
        let cost = entries.cost() + entries.loads() * load_cost;
        let mut largest = vec![0.0_f64; self.entries.len()];
        for cell in sample_cells(grid).take((SAMPLING_BUDGET / cost.max(1)).clamp(27, 4096)) {
            let values = entries.evaluate(|input| {
                let Op::Load { field, component, offset } = input else { return at(cell, input) };
                let centred = Op::Load { field, component, offset: [0; 3] };
                let neighbour = std::array::from_fn(|axis| cell[axis] + i64::from(offset[axis]));
                let (_, value) = fields.iter().find(|(load, _)| *load == centred).expect("rates read only the state");
                value.evaluate(|input| at(neighbour, input))[0]
            });
            largest.iter_mut().zip(values).for_each(|(largest, value)| *largest = largest.max(value));
        }
        self.radius(&largest)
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

/// The corners, the middles of edges and faces and the centre, where seeds tend to sit; then an even scatter.
fn sample_cells(grid: &Grid) -> impl Iterator<Item = [i64; 3]> {
    // Steps with no rational relation fill a cube evenly (Roberts' R3 sequence).
    const STEPS: [f64; 3] = [0.819_172_513_396_164_5, 0.671_043_606_703_789_3, 0.549_700_477_901_970_3];
    let landmarks = (0..27).map(|index| [index % 3, index / 3 % 3, index / 9].map(|half| 0.5 * f64::from(half)));
    let scatter = (1..).map(|index: i32| STEPS.map(|step| (step * f64::from(index)).fract()));
    let last = grid.cells().map(|cells| (cells - 1) as f64);
    landmarks.chain(scatter).map(move |point| std::array::from_fn(|axis| (point[axis] * last[axis]).round() as i64))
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
        for (part, slope) in self.expressions.scope.slopes(term)? {
            if self.is_negligible(part, slope) {
                continue;
            }
            let size = self.expressions.lower(slope).abs();
            for (key, gain) in self.gains(part, face)? {
                *response.entry(key).or_insert(0.0.into()) += size * gain;
            }
        }
        self.known.insert((term, face), response.clone());
        Some(response)
    }

    /// Noise has no steady effect. A coefficient with higher derivatives than the one it multiplies is of lower order,
    /// and would be unbounded wherever an anisotropy depends on the direction of a vanishing gradient.
    fn is_negligible(&self, part: Term, slope: Term) -> bool {
        let graph = self.expressions.scope.graph();
        let is_lower_order = graph.node(part).is_stencil() && graph.nesting(slope) > graph.nesting(part);
        is_lower_order || graph.uses(slope).any(Uses::STEP) || graph.as_constant(slope) == Some(0.0)
    }

    fn gains(&mut self, part: Term, face: Option<usize>) -> Option<Response> {
        let graph = self.expressions.scope.graph();
        // A mean over two cells, followed by their difference, has half the gain of the difference alone.
        let averaging = if face.is_some() { 0.5 } else { 1.0 };
        let (axis, gain, operand, operand_face) = match graph.node(part) {
            Node::Field(field) => return Some([((field, false), averaging.into())].into()),
            Node::Derivative(axis, of) if face == Some(axis) => (axis, Expr::from(2.0), of, None),
            Node::Derivative(axis, of) if graph.nesting(of) == 0 => (axis, averaging.into(), of, None),
            Node::Derivative(axis, of) | Node::Divergence(axis, of) => (axis, (2.0 * averaging).into(), of, Some(axis)),
            Node::Advection(axis, velocity, of) => {
                (axis, self.expressions.lower(velocity).abs() * UPWIND_GAIN, of, None)
            }
            node => unreachable!("{node:?} has no slope of its own"),
        };
        let gain = gain / self.expressions.grid().spacing()[axis];
        let inner = self.response(operand, operand_face)?;
        Some(inner.into_iter().map(|((field, is_odd), size)| ((field, !is_odd), size * gain)).collect())
    }
}
