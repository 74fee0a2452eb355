//! Computes cheap values again rather than hold them.

use rustc_hash::FxHashMap;
use sim_core::Expr;
use sim_core::expr::Op;

use super::Statement;

/// A cheap value that has lain unused for this many statements is computed again.
const LONGEST_IDLE: usize = 80;

fn is_cheap(node: Expr) -> bool {
    let is_leaf = |node: &Expr| node.operands().is_empty();
    is_leaf(&node) || (matches!(node.op(), Op::Add | Op::Sub | Op::Mul) && node.operands().iter().all(is_leaf))
}

/// Whether a node is a load from a field, or one operation on such loads.
pub(super) fn is_reloadable(node: Expr) -> bool {
    let is_load = |node: &Expr| matches!(node.op(), Op::Load { .. });
    is_load(&node) || (is_cheap(node) && !node.operands().is_empty() && node.operands().iter().all(is_load))
}

/// Repeats loads, and single operations on loads, before a use that comes long after the last.
pub(super) fn recompute_cheap_values(statements: impl Iterator<Item = Statement>) -> Vec<Statement> {
    fn refresh(node: Expr, result: &mut Vec<Statement>, last_use: &mut FxHashMap<Expr, usize>) {
        let Some(&last) = last_use.get(&node) else { return };
        if result.len() - last > LONGEST_IDLE && is_cheap(node) {
            node.operands().iter().for_each(|&operand| refresh(operand, result, last_use));
            result.push(Statement::Value(node));
        }
        last_use.insert(node, result.len());
    }

    let (mut result, mut last_use) = (Vec::new(), FxHashMap::default());
    for statement in statements {
        if let Statement::Value(node) = statement {
            node.operands().iter().for_each(|&operand| refresh(operand, &mut result, &mut last_use));
            last_use.insert(node, result.len());
        }
        result.push(statement);
    }
    result
}
