//! Turns a graph into statements.
//!
//! A value goes into the outermost block that certainly needs it. One that only some guards need is computed inside
//! each of them, so that cells which skip them all pay nothing for it. Constants and negations, which instructions take as
//! they are, get no statement.

mod liveness;
mod recompute;

use rustc_hash::{FxHashMap, FxHashSet};
use sim_core::Expr;
use sim_core::expr::Op;

use recompute::is_reloadable;

/// A guard's expensive side with more nodes than this is long enough for reloading to pay.
const LONG_SIDE: usize = 60;

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    /// Computes a node from operands that earlier statements computed.
    Value(Expr),
    /// Keeps the compiler from reusing earlier loads, which the statements that follow repeat on purpose.
    Forget,
    /// Computes some `When` nodes of one condition. The first side is that for which the condition holds.
    Guard { condition: Expr, results: Vec<Expr>, sides: [Vec<Statement>; 2] },
}

/// Tells which values an enclosing block has already computed.
pub(crate) type Known<'a> = &'a dyn Fn(Expr) -> bool;

/// What the order of statements aims at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aim {
    /// Nothing: they go depth first.
    Plain,
    /// Few live values.
    Liveness,
    /// The same, but a guard waits until nothing else can be computed. A GPU thread does not look past a branch, so
    /// this is what lets it wait for all its loads at once.
    LivenessAndLatency,
}

impl Aim {
    /// This aim if the schedule asks for ordering.
    pub fn if_ordered(self, ordering: bool) -> Self {
        if ordering { self } else { Self::Plain }
    }
}

/// The statements that compute `roots`.
pub(crate) fn arrange(roots: &[Expr], known: Known<'_>, aim: Aim) -> Vec<Statement> {
    let known = &|node: Expr| node.constant_bits().is_some() || known(node);
    let block = Block::of(roots, known, aim);
    let mut order = if aim == Aim::Plain { block.depth_first() } else { liveness::order(&block) };
    if aim == Aim::LivenessAndLatency {
        block.delay_guards(&mut order);
    }
    let statements = order.into_iter().map(|item| {
        let Item { nodes, reloads, .. } = &block.items[item];
        if guard_of(nodes[0]).is_none() {
            return Statement::Value(nodes[0]);
        }
        let side = |side: usize| {
            let reloads = *reloads && side == 0;
            let is_held =
                |node| !(reloads && is_reloadable(node)) && (block.item_of.contains_key(&node) || known(node));
            let inside = arrange(&side_values(nodes, side), &is_held, Aim::Liveness.if_ordered(aim != Aim::Plain));
            reloads.then_some(Statement::Forget).into_iter().chain(inside).collect()
        };
        Statement::Guard { condition: nodes[0].operands()[0], results: nodes.clone(), sides: [side(0), side(1)] }
    });
    if aim == Aim::Plain { statements.collect() } else { recompute::recompute_cheap_values(statements) }
}

/// The values among `roots`, or read by them, for which `is_outer` holds but not for their readers.
pub(crate) fn frontier(roots: &[Expr], is_outer: Known<'_>) -> Vec<Expr> {
    visit(roots, |node| if is_outer(node) { Vec::new() } else { node.operands().to_vec() })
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
fn visit(roots: &[Expr], mut next: impl FnMut(Expr) -> Vec<Expr>) -> Vec<Expr> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut stack: Vec<_> = roots.iter().rev().copied().collect();
    while let Some(node) = stack.pop() {
        if seen.insert(node) {
            found.push(node);
            stack.extend(next(node).into_iter().rev());
        }
    }
    found
}

/// The nodes that `roots` need whichever way the guards go.
pub(crate) fn certainly_needed(roots: &[Expr], known: Known<'_>) -> Vec<Expr> {
    Needs { known, of_both_sides: FxHashMap::default() }.of(roots)
}

struct Needs<'a> {
    known: Known<'a>,
    /// For each result of a guard. Without this memory a chain of guards would take exponential time.
    of_both_sides: FxHashMap<Expr, Vec<Expr>>,
}

impl Needs<'_> {
    fn of(&mut self, roots: &[Expr]) -> Vec<Expr> {
        let mut nodes = visit(roots, |node| match guard_of(node) {
            _ if (self.known)(node) => Vec::new(),
            Some((_, condition)) => {
                if !self.of_both_sides.contains_key(&node) {
                    let common = self.common(&[node]);
                    self.of_both_sides.insert(node, common);
                }
                [&[condition], &self.of_both_sides[&node][..]].concat()
            }
            None => node.operands().to_vec(),
        });
        nodes.retain(|&node| node.op() != Op::Neg && !(self.known)(node));
        nodes
    }

    /// What both sides of a guard need for some of its results.
    fn common(&mut self, results: &[Expr]) -> Vec<Expr> {
        let [mut then, otherwise] = [0, 1].map(|side| self.of(&side_values(results, side)));
        let otherwise: FxHashSet<_> = otherwise.into_iter().collect();
        then.retain(|node| otherwise.contains(node));
        then
    }
}

/// One node, or the results of one guard.
struct Item {
    nodes: Vec<Expr>,
    /// The items that must come before it, each once.
    inputs: Vec<usize>,
    /// Whether a guard's expensive side loads its cheap values again, so that they need not be held until then.
    reloads: bool,
}

/// The things that one block computes, in no particular order.
struct Block {
    items: Vec<Item>,
    item_of: FxHashMap<Expr, usize>,
    roots: Vec<usize>,
}

impl Block {
    fn of(roots: &[Expr], known: Known<'_>, aim: Aim) -> Self {
        let mut block = Self { items: Vec::new(), item_of: FxHashMap::default(), roots: Vec::new() };
        let mut guards = FxHashMap::default();
        let mut added = certainly_needed(roots, known);
        while !added.is_empty() {
            for node in added {
                let next = block.items.len();
                let item = guard_of(node).map_or(next, |guard| *guards.entry(guard).or_insert(next));
                if item == next {
                    block.items.push(Item { nodes: Vec::new(), inputs: Vec::new(), reloads: false });
                }
                block.items[item].nodes.push(node);
                block.item_of.insert(node, item);
            }
            added = block.needed_by_both_sides(known);
        }
        // Values wait long only where there are other guards to wait behind.
        let may_reload = aim == Aim::LivenessAndLatency && guards.len() > 1;
        for item in 0..block.items.len() {
            let (values, reloads) = block.values_held_for(&block.items[item].nodes, known, may_reload);
            (block.items[item].inputs, block.items[item].reloads) = (block.items_read_by(&values, known), reloads);
        }
        block.roots = block.items_read_by(roots, known);
        block
    }

    /// One side may need for one result what the other needs for another.
    fn needed_by_both_sides(&self, known: Known<'_>) -> Vec<Expr> {
        let known = &|node| self.item_of.contains_key(&node) || known(node);
        let mut needs = Needs { known, of_both_sides: FxHashMap::default() };
        let guards = self.items.iter().filter(|item| guard_of(item.nodes[0]).is_some());
        let common: Vec<_> = guards.flat_map(|guard| needs.common(&guard.nodes)).collect();
        needs.of(&common)
    }

    /// What an item reads from outside itself, and whether it is a guard that reloads.
    fn values_held_for(&self, nodes: &[Expr], known: Known<'_>, may_reload: bool) -> (Vec<Expr>, bool) {
        let Some((_, condition)) = guard_of(nodes[0]) else { return (nodes[0].operands().to_vec(), false) };
        let (expensive, is_outside) = (side_values(nodes, 0), |node| self.item_of.contains_key(&node) || known(node));
        let reloads = may_reload
            && visit(&expensive, |node| if is_outside(node) { Vec::new() } else { node.operands().to_vec() }).len()
                > LONG_SIDE;
        let held = frontier(&expensive, &|node| is_outside(node) && !(reloads && is_reloadable(node)));
        ([vec![condition], held, side_values(nodes, 1)].concat(), reloads)
    }

    fn items_read_by(&self, values: &[Expr], known: Known<'_>) -> Vec<usize> {
        let nodes = frontier(values, &|node| self.item_of.contains_key(&node) || known(node));
        let mut seen = FxHashSet::default();
        nodes.iter().filter_map(|node| self.item_of.get(node).copied()).filter(|&item| seen.insert(item)).collect()
    }

    /// Sorts by the number of guards that an item has to wait for, and otherwise keeps the order.
    fn delay_guards(&self, order: &mut [usize]) {
        let (is_guard, mut waits) =
            (|item: usize| guard_of(self.items[item].nodes[0]).is_some(), vec![0; self.items.len()]);
        for &item in order.iter() {
            waits[item] = self.items[item]
                .inputs
                .iter()
                .map(|&input| waits[input] + usize::from(is_guard(input)))
                .max()
                .unwrap_or(0);
        }
        order.sort_by_key(|&item| (waits[item], is_guard(item)));
    }

    fn depth_first(&self) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), vec![false; self.items.len()]);
        let mut stack: Vec<_> = self.roots.iter().rev().map(|&item| (item, false)).collect();
        while let Some((item, inputs_done)) = stack.pop() {
            if inputs_done {
                order.push(item);
            } else if !std::mem::replace(&mut seen[item], true) {
                stack.push((item, true));
                stack.extend(self.items[item].inputs.iter().rev().map(|&input| (input, false)));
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
        let statements = arrange(&results, &|_| false, Aim::Plain);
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
    fn what_every_branch_of_nested_guards_needs_is_computed_once() {
        let (x, shared) = (Expr::index(0), Expr::index(1).sqrt());
        let nested =
            (1..40).map(f64::from).fold(vec![shared + 0.5], |inner, n| when(x.equals(n), &[shared * n], &inner));
        assert!(values(&arrange(&nested, &|_| false, Aim::Plain)).contains(&shared));
    }

    #[test]
    fn ordering_finishes_with_a_value_before_it_starts_on_the_next() {
        let terms: Vec<_> = (1..=8).map(|n| (Expr::index(0) + f64::from(n)).sqrt()).collect();
        let roots = [terms.iter().copied().sum(), terms.iter().copied().product()];
        let position = |aim, node| values(&arrange(&roots, &|_| false, aim)).iter().position(|&value| value == node);
        assert!(position(Aim::Plain, terms[0] * terms[1]) > position(Aim::Plain, terms[7]));
        assert!(position(Aim::Liveness, terms[0] * terms[1]) < position(Aim::Liveness, terms[7]));
    }
}
