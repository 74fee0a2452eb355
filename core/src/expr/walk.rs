//! Visiting and rewriting graphs, without recursion, since users' expressions can be deep.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Expr, Op, simplify};
use crate::Offset;
use crate::grid::add_offsets;

/// Every node that `roots` depend on, each after its operands. It does not look into stages.
pub fn post_order(roots: &[Expr]) -> Vec<Expr> {
    unvisited(roots, |_| false)
}

fn unvisited(roots: &[Expr], visited: impl Fn(Expr) -> bool) -> Vec<Expr> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let mut stack: Vec<_> = roots.iter().rev().map(|&root| (root, false)).collect();
    while let Some((node, operands_done)) = stack.pop() {
        if operands_done {
            order.push(node);
        } else if !visited(node) && seen.insert(node) {
            stack.push((node, true));
            stack.extend(node.operands().iter().rev().map(|&operand| (operand, false)));
        }
    }
    order
}

/// Rebuilds graphs from the leaves up, and remembers what each node became.
#[doc(hidden)]
#[derive(Default)]
pub struct Rewriter(FxHashMap<Expr, Expr>);

impl Rewriter {
    /// `rule` gets each node and its rewritten operands, and returns the node's replacement.
    pub fn rewrite(&mut self, roots: &[Expr], mut rule: impl FnMut(Expr, &[Expr]) -> Expr) -> Vec<Expr> {
        for node in unvisited(roots, |node| self.0.contains_key(&node)) {
            let operands: Vec<_> = node.operands().iter().map(|operand| self.0[operand]).collect();
            self.0.insert(node, rule(node, &operands));
        }
        roots.iter().map(|root| self.0[root]).collect()
    }
}

impl Expr {
    /// This operation on other operands, not simplified.
    #[doc(hidden)]
    pub fn with_operands(self, operands: &[Expr]) -> Self {
        if *operands == *self.operands() { self } else { Self::exact(self.op(), self.ty(), operands) }
    }

    /// The value that this expression has in the cell `offset` away. It is computed again there.
    pub fn shifted(self, offset: Offset) -> Self {
        Self::all_shifted(&[self], offset)[0]
    }

    /// [`Expr::shifted`] for several values at once.
    pub fn all_shifted(values: &[Expr], by: Offset) -> Vec<Self> {
        if by == [0; 3] {
            return values.to_vec();
        }
        Rewriter::default().rewrite(values, |node, operands| {
            let op = match node.op() {
                Op::Index { axis, offset } => Op::Index { axis, offset: offset + by[axis] },
                Op::Load { field, component, offset } => Op::Load { field, component, offset: add_offsets(offset, by) },
                Op::Read { stage, component, offset } => Op::Read { stage, component, offset: add_offsets(offset, by) },
                _ => return node.with_operands(operands),
            };
            Self::exact(op, node.ty(), &[])
        })
    }

    /// This expression with every node for which `replacement` gives a value replaced by it, and simplified again.
    pub fn substitute(self, mut replacement: impl FnMut(Expr) -> Option<Expr>) -> Self {
        Rewriter::default().rewrite(&[self], |node, operands| match replacement(node) {
            Some(value) => value.cast(node.ty()),
            None if *operands == *node.operands() => node,
            // A guard might come to feed itself, which the code for guards does not allow.
            None if matches!(node.op(), Op::When(_)) => simplify::record(Op::Select, node.ty(), operands),
            None => simplify::record(node.op(), node.ty(), operands),
        })[0]
    }

    /// This expression with `index` in place of the cell's own index along `axis`. Reads of fields do not move.
    pub fn with_index(self, axis: usize, index: impl Into<Expr>) -> Self {
        let index = index.into();
        self.substitute(|node| match node.op() {
            Op::Index { axis: own, offset } if own == axis => Some(index + f64::from(offset)),
            _ => None,
        })
    }
}
