//! Orders statements so that few values are live at once.

use rustc_hash::FxHashMap;
use sim_core::Expr;
use sim_core::expr::Op;

use super::{Block, Statement};

/// A cheap value that has lain unused for this many statements is computed again rather than held.
const LONGEST_IDLE: usize = 80;

/// Goes depth first, the hungriest operand first (Sethi and Ullman), and takes out of turn any item that ends a
/// value's life, since that cannot raise the count.
pub(super) fn order(block: &Block) -> Vec<usize> {
    let mut need = vec![1; block.items.len()];
    let hungriest_first = |need: &[usize], item: usize| {
        let mut inputs = block.items[item].inputs.clone();
        inputs.sort_by_key(|&input| std::cmp::Reverse(need[input]));
        inputs
    };
    for item in block.depth_first() {
        need[item] =
            hungriest_first(&need, item).iter().enumerate().map(|(held, &input)| need[input] + held).max().unwrap_or(1);
    }

    let mut readers = vec![Vec::new(); block.items.len()];
    for (item, inputs) in block.items.iter().map(|item| &item.inputs).enumerate() {
        inputs.iter().for_each(|&input| readers[input].push(item));
    }
    let mut reads_left: Vec<_> = readers.iter().map(Vec::len).collect();
    block.roots.iter().for_each(|&root| reads_left[root] += 1);

    let (mut order, mut done) = (Vec::new(), vec![false; block.items.len()]);
    for in_turn in block.post_order(|item| hungriest_first(&need, item)) {
        let mut candidates = vec![in_turn];
        while let Some(item) = candidates.pop() {
            let inputs = &block.items[item].inputs;
            let frees_a_value =
                || inputs.iter().all(|&input| done[input]) && inputs.iter().any(|&input| reads_left[input] == 1);
            if done[item] || !(item == in_turn || frees_a_value()) {
                continue;
            }
            done[item] = true;
            order.push(item);
            for &input in inputs {
                reads_left[input] -= 1;
                candidates.extend(if reads_left[input] == 1 { &readers[input][..] } else { &[] });
            }
            candidates.extend(&readers[item]);
        }
    }
    order
}

fn is_cheap(node: Expr) -> bool {
    let is_leaf = |node: &Expr| node.operands().is_empty();
    is_leaf(&node) || (matches!(node.op(), Op::Add | Op::Sub | Op::Mul) && node.operands().iter().all(is_leaf))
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
