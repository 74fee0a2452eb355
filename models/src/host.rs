//! Evaluates a few `Expr`s at single points, without a backend.

use std::collections::HashMap;

use sim_core::expr::{Op, Type, apply, post_order};
use sim_core::program::Inliner;
use sim_core::{Expr, Param, Simulation};

/// Expressions laid out for repeated evaluation. Folding them instead would intern every intermediate value for good.
#[derive(Clone)]
pub(crate) struct HostFunction {
    nodes: Vec<Node>,
    results: Vec<usize>,
}

/// A copy of what a node does, which can outlive the scope that recorded it.
#[derive(Clone)]
struct Node {
    op: Op,
    /// The type of the first operand, or its own if it has none.
    ty: Type,
    /// Their positions.
    operands: Option<[usize; 3]>,
}

impl HostFunction {
    pub fn new(values: &[Expr]) -> Self {
        let roots: Vec<Expr> = Inliner::everything(values).into_iter().map(|value| value.cast(Type::F64)).collect();
        let order = post_order(&roots);
        let positions: HashMap<Expr, usize> = order.iter().enumerate().map(|(index, &node)| (node, index)).collect();
        let copy = |node: Expr| {
            let operands = node.operands();
            let places = std::array::from_fn(|slot| operands.get(slot).map_or(0, |at| positions[at]));
            Node {
                op: node.op(),
                ty: operands.first().unwrap_or(&node).ty(),
                operands: operands.first().map(|_| places),
            }
        };
        Self {
            nodes: order.into_iter().map(copy).collect(),
            results: roots.iter().map(|root| positions[root]).collect(),
        }
    }

    /// The same with constants for the parameters that have a `value`.
    pub fn given(mut self, value: impl Fn(Param) -> Option<f64>) -> Self {
        for node in &mut self.nodes {
            if let Op::Param(param) = node.op {
                node.op = value(param).map_or(node.op, |value| Op::Constant(value.to_bits()));
            }
        }
        self
    }

    /// The values of functions that read nothing but parameters.
    pub fn with_params_of(&self, simulation: &Simulation) -> Vec<f64> {
        self.evaluate(|input| {
            let Op::Param(param) = input else { unreachable!("outside its reductions a total reads no cell") };
            simulation.get(param)
        })
    }

    /// The number of operations in one evaluation.
    pub fn cost(&self) -> usize {
        self.nodes.len()
    }

    /// The number of values that one evaluation reads from fields.
    pub fn loads(&self) -> usize {
        self.nodes.iter().filter(|node| matches!(node.op, Op::Load { .. })).count()
    }

    /// The values, with `input` giving each parameter, index and load.
    pub fn evaluate(&self, mut input: impl FnMut(Op) -> f64) -> Vec<f64> {
        let mut bits = vec![0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            bits[index] = match (node.op, node.operands) {
                (op, Some(operands)) => apply(op, node.ty, operands.map(|at| bits[at])),
                (Op::Constant(constant), None) => constant,
                (op, None) if node.ty == Type::F32 => (input(op) as f32).to_bits().into(),
                (op, None) => input(op).to_bits(),
            };
        }
        self.results.iter().map(|&at| f64::from_bits(bits[at])).collect()
    }
}
