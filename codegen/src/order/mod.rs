//! Turns a graph into statements.
//!
//! A value goes into the outermost block that certainly needs it. One that only some guards need is computed inside
//! each of them, so that cells which skip them all pay nothing for it. Constants get no statement.

mod liveness;

use rustc_hash::{FxHashMap, FxHashSet};
use sim_core::Expr;
use sim_core::expr::Op;

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    /// Computes a node from operands that earlier statements computed.
    Value(Expr),
    /// Computes some `When` nodes of one condition. The first side is that for which the condition holds.
    Guard { condition: Expr, results: Vec<Expr>, sides: [Vec<Statement>; 2] },
}

/// Tells which values an enclosing block has already computed.
pub(crate) type Known<'a> = &'a dyn Fn(Expr) -> bool;

/// The statements that compute `roots`: in depth-first order, or else in one that keeps few values live.
pub(crate) fn arrange(roots: &[Expr], known: Known<'_>, for_liveness: bool) -> Vec<Statement> {
    let known = &|node: Expr| node.constant_bits().is_some() || known(node);
    let block = Block::of(roots, known);
    let order = if for_liveness { liveness::order(&block) } else { block.depth_first() };
    let known_inside = |node| block.item_of.contains_key(&node) || known(node);
    let statements = order.into_iter().map(|item| {
        let nodes = &block.items[item].nodes;
        if guard_of(nodes[0]).is_none() {
            return Statement::Value(nodes[0]);
        }
        let sides = [0, 1].map(|side| arrange(&side_values(nodes, side), &known_inside, for_liveness));
        Statement::Guard { condition: nodes[0].operands()[0], results: nodes.clone(), sides }
    });
    if for_liveness { liveness::recompute_cheap_values(statements) } else { statements.collect() }
}

/// The values among `roots`, or read by them, for which `is_outer` holds but not for their readers.
pub(crate) fn frontier(roots: &[Expr], is_outer: Known<'_>) -> Vec<Expr> {
    visit(roots, |node| if is_outer(node) { &[] } else { node.operands() })
        .into_iter()
        .filter(|&node| is_outer(node))
        .collect()
}

/// What one side of a guard gives for its results.
pub(crate) fn side_values(results: &[Expr], side: usize) -> Vec<Expr> {
    results.iter().map(|result| result.operands()[1 + side]).collect()
}

fn guard_of(node: Expr) -> Option<(u64, Expr)> {
    if let Op::When(tag) = node.op() { Some((tag, node.operands()[0])) } else { None }
}

/// The nodes that can be reached from `roots` by `next`.
fn visit(roots: &[Expr], next: impl Fn(Expr) -> &'static [Expr]) -> Vec<Expr> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut stack: Vec<_> = roots.iter().rev().copied().collect();
    while let Some(node) = stack.pop() {
        if seen.insert(node) {
            found.push(node);
            stack.extend(next(node).iter().rev());
        }
    }
    found
}

/// The nodes that `roots` need whichever way the guards go.
pub(crate) fn certainly_needed(roots: &[Expr], known: Known<'_>) -> Vec<Expr> {
    let operands = |node: Expr| &node.operands()[..if guard_of(node).is_some() { 1 } else { node.operands().len() }];
    visit(roots, |node| if known(node) { &[] } else { operands(node) })
        .into_iter()
        .filter(|&node| !known(node))
        .collect()
}

/// One node, or the results of one guard.
struct Item {
    nodes: Vec<Expr>,
    /// The items that must come before it, each once.
    inputs: Vec<usize>,
}

/// The things that one block computes, in no particular order.
struct Block {
    items: Vec<Item>,
    item_of: FxHashMap<Expr, usize>,
    roots: Vec<usize>,
}

impl Block {
    fn of(roots: &[Expr], known: Known<'_>) -> Self {
        let mut block = Self { items: Vec::new(), item_of: FxHashMap::default(), roots: Vec::new() };
        let mut guards = FxHashMap::default();
        let mut added = certainly_needed(roots, known);
        while !added.is_empty() {
            for node in added {
                let next = block.items.len();
                let item = guard_of(node).map_or(next, |guard| *guards.entry(guard).or_insert(next));
                if item == next {
                    block.items.push(Item { nodes: Vec::new(), inputs: Vec::new() });
                }
                block.items[item].nodes.push(node);
                block.item_of.insert(node, item);
            }
            added = block.needed_by_both_sides(known);
        }
        for item in 0..block.items.len() {
            let operands: Vec<_> = block.items[item].nodes.iter().flat_map(|node| node.operands()).copied().collect();
            block.items[item].inputs =
                block.items_among(&frontier(&operands, &|node| block.item_of.contains_key(&node) || known(node)));
        }
        block.roots = block.items_among(roots);
        block
    }

    fn needed_by_both_sides(&self, known: Known<'_>) -> Vec<Expr> {
        let known = |node| self.item_of.contains_key(&node) || known(node);
        let common = self.items.iter().filter(|item| guard_of(item.nodes[0]).is_some()).flat_map(|guard| {
            let [then, otherwise] = [0, 1].map(|side| certainly_needed(&side_values(&guard.nodes, side), &known));
            let otherwise: FxHashSet<_> = otherwise.into_iter().collect();
            then.into_iter().filter(move |node| otherwise.contains(node))
        });
        certainly_needed(&common.collect::<Vec<_>>(), &known)
    }

    fn items_among(&self, nodes: &[Expr]) -> Vec<usize> {
        let mut seen = FxHashSet::default();
        nodes.iter().filter_map(|node| self.item_of.get(node).copied()).filter(|&item| seen.insert(item)).collect()
    }

    fn depth_first(&self) -> Vec<usize> {
        self.post_order(|item| self.items[item].inputs.clone())
    }

    /// Every item after its inputs, which are visited in the order that `inputs` gives.
    fn post_order(&self, inputs: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), vec![false; self.items.len()]);
        let mut stack: Vec<_> = self.roots.iter().rev().map(|&item| (item, false)).collect();
        while let Some((item, inputs_done)) = stack.pop() {
            if inputs_done {
                order.push(item);
            } else if !std::mem::replace(&mut seen[item], true) {
                stack.push((item, true));
                stack.extend(inputs(item).into_iter().rev().map(|input| (input, false)));
            }
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use sim_core::when;

    use super::*;

    fn values(statements: &[Statement]) -> Vec<Expr> {
        statements
            .iter()
            .filter_map(|statement| if let Statement::Value(node) = statement { Some(*node) } else { None })
            .collect()
    }

    #[test]
    fn a_value_lies_in_the_outermost_block_that_certainly_needs_it() {
        let (x, y) = (Expr::index(0), Expr::index(1));
        let (expensive, both) = (x.sqrt(), x + 1.0);
        let results = when(x.lt(3.0), &[expensive * both, expensive], &[both, y]);
        let statements = arrange(&results, &|_| false, false);
        assert_eq!(values(&statements), [x, x.lt(3.0), both]);
        let Some(Statement::Guard { results: grouped, sides, .. }) = statements.last() else {
            panic!("{statements:?}")
        };
        assert_eq!(
            (grouped, values(&sides[0]), values(&sides[1])),
            (&results, vec![expensive, expensive * both], vec![y])
        );
    }

    #[test]
    fn ordering_finishes_with_a_value_before_it_starts_on_the_next() {
        let terms: Vec<_> = (1..=8).map(|n| (Expr::index(0) + f64::from(n)).sqrt()).collect();
        let roots = [terms.iter().copied().sum(), terms.iter().copied().product()];
        let position = |for_liveness, node| {
            values(&arrange(&roots, &|_| false, for_liveness)).iter().position(|&value| value == node)
        };
        assert!(position(false, terms[0] * terms[1]) > position(false, terms[7]));
        assert!(position(true, terms[0] * terms[1]) < position(true, terms[7]));
    }
}
