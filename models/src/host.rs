//! Evaluates a few `Expr`s at single points, without a backend.

use std::collections::HashMap;

use sim_core::Expr;
use sim_core::expr::{Op, Type, apply, post_order};
use sim_core::program::Inliner;

/// Expressions laid out for repeated evaluation. Folding them instead would intern every intermediate value for good.
pub(crate) struct HostFunction {
    /// Each node, with the positions of its operands.
    nodes: Vec<(Expr, [usize; 3])>,
    results: Vec<usize>,
}

impl HostFunction {
    pub fn new(values: &[Expr]) -> Self {
        let roots: Vec<Expr> = Inliner::everything(values).into_iter().map(|value| value.cast(Type::F64)).collect();
        let order = post_order(&roots);
        let positions: HashMap<Expr, usize> = order.iter().enumerate().map(|(index, &node)| (node, index)).collect();
        let operands = |node: Expr| std::array::from_fn(|slot| node.operands().get(slot).map_or(0, |at| positions[at]));
        Self {
            nodes: order.iter().map(|&node| (node, operands(node))).collect(),
            results: roots.iter().map(|root| positions[root]).collect(),
        }
    }

    /// The number of operations in one evaluation.
    pub fn cost(&self) -> usize {
        self.nodes.len()
    }

    /// The number of values that one evaluation reads from fields.
    pub fn loads(&self) -> usize {
        self.nodes.iter().filter(|(node, _)| matches!(node.op(), Op::Load { .. })).count()
    }

    /// The values, with `input` giving each parameter, index and load.
    pub fn evaluate(&self, mut input: impl FnMut(Op) -> f64) -> Vec<f64> {
        let mut bits = vec![0; self.nodes.len()];
        for (index, (node, operands)) in self.nodes.iter().enumerate() {
            bits[index] = match (node.op(), node.operands().first()) {
                (op, Some(first)) => apply(op, first.ty(), operands.map(|at| bits[at])),
                (Op::Constant(constant), None) => constant,
                (op, None) if node.ty() == Type::F32 => (input(op) as f32).to_bits().into(),
                (op, None) => input(op).to_bits(),
            };
        }
        self.results.iter().map(|&at| f64::from_bits(bits[at])).collect()
    }
}
