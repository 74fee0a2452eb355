//! The eight stages. `kernels.c` repeats them for devices, operation for operation.

use rayon::prelude::*;

use super::{Costs, Prices, Stage};
use crate::{BoxId, Counts, List, Node};

/// Prices the lists of one tree. Each stage gives one cost for each box, which is zero where it does not apply.
#[derive(Debug, Clone, Copy)]
pub struct CostModel<'a> {
    counts: &'a Counts<'a>,
    prices: &'a Prices,
}

impl<'a> CostModel<'a> {
    /// Takes counts and prices of the same tree.
    pub fn new(counts: &'a Counts<'a>, prices: &'a Prices) -> Self {
        prices.assert_covers(counts.tree());
        Self { counts, prices }
    }

    /// All stages.
    pub fn costs(&self) -> Costs {
        let stages = [
            self.form_multipoles(),
            self.coarsen_multipoles(),
            self.eval_direct(),
            self.multipole_to_local(),
            self.eval_multipoles(),
            self.form_locals(),
            self.refine_locals(),
            self.eval_locals(),
        ];
        Costs { stages }
    }

    /// One operation for each source.
    pub fn form_multipoles(&self) -> Vec<f64> {
        self.on_own_level(Stage::FormMultipoles, |_, node| self.padded(node.sources().len()))
    }

    /// One translation for each child. Nothing reads the multipole expansions above level 2.
    pub fn coarsen_multipoles(&self) -> Vec<f64> {
        let children = |node: &Node| if node.level() >= 2 { node.children().len() } else { 0 };
        self.on_own_level(Stage::CoarsenMultipoles, |_, node| self.padded(children(node)))
    }

    /// One operation for each pair of a target and a source on list 1, 3 close or 4 close.
    pub fn eval_direct(&self) -> Vec<f64> {
        self.each_box(Stage::EvalDirect, |id, node| {
            let entries: usize = List::DIRECT.iter().map(|&list| self.counts.size(id, list)).sum();
            let pairs = self.counts.ndirect(id) as f64 * self.price(Stage::EvalDirect, node.level());
            let per_target = pairs + entries as f64 * self.prices.per_direct_entry;
            (entries > 0).then(|| self.padded(node.targets().len()) * per_target)
        })
    }

    /// One translation for each box on list 2.
    pub fn multipole_to_local(&self) -> Vec<f64> {
        self.on_own_level(Stage::MultipoleToLocal, |id, _| self.padded(self.counts.size(id, List::List2)))
    }

    /// One operation for each pair of a target and a box on list 3.
    pub fn eval_multipoles(&self) -> Vec<f64> {
        self.each_box(Stage::EvalMultipoles, |id, node| {
            let per_target = self.over_levels(Stage::EvalMultipoles, self.counts.list3_boxes(id));
            (self.counts.size(id, List::List3) > 0).then(|| self.padded(node.targets().len()) * per_target)
        })
    }

    /// One operation for each source on list 4. As in boxtree, it is priced at the order of the source's level.
    pub fn form_locals(&self) -> Vec<f64> {
        self.each_box(Stage::FormLocals, |id, node| {
            let sources: usize = self.counts.list4_sources(id).map(|(_, count)| count).sum();
            let idle_lanes = self.padded(sources) - sources as f64;
            let listed = self.over_levels(Stage::FormLocals, self.counts.list4_sources(id));
            (sources > 0).then(|| listed + idle_lanes * self.price(Stage::FormLocals, node.level()))
        })
    }

    /// One translation for each box with a local expansion, other than the root.
    pub fn refine_locals(&self) -> Vec<f64> {
        let tree = self.counts.tree();
        self.on_own_level(Stage::RefineLocals, |_, node| {
            if node.level() == 0 || !node.receives() {
                return 0.0;
            }
            // Siblings share their vectors.
            let siblings = tree.node(node.parent).children().filter(|&id| tree.node(id).receives()).count();
            self.padded(siblings) / siblings as f64
        })
    }

    /// One operation for each target.
    pub fn eval_locals(&self) -> Vec<f64> {
        self.on_own_level(Stage::EvalLocals, |_, node| self.padded(node.targets().len()))
    }

    fn padded(&self, operations: usize) -> f64 {
        operations.next_multiple_of(self.prices.lanes) as f64
    }

    fn price(&self, stage: Stage, level: usize) -> f64 {
        self.prices.per_operation[level][stage as usize]
    }

    fn over_levels(&self, stage: Stage, counts: impl Iterator<Item = (usize, usize)>) -> f64 {
        counts.fold(0.0, |sum, (level, count)| sum + count as f64 * self.price(stage, level))
    }

    fn on_own_level(&self, stage: Stage, operations: impl Fn(BoxId, &Node) -> f64 + Sync) -> Vec<f64> {
        self.each_box(stage, |id, node| {
            let operations = operations(id, node);
            (operations > 0.0).then(|| operations * self.price(stage, node.level()))
        })
    }

    /// `work` is `None` for a box that has nothing to do, and so pays no overhead.
    fn each_box(&self, stage: Stage, work: impl Fn(BoxId, &Node) -> Option<f64> + Sync) -> Vec<f64> {
        let with_overhead = |(id, node): (usize, &Node)| {
            work(id as BoxId, node).map_or(0.0, |cost| cost + self.prices.per_box[node.level()][stage as usize])
        };
        self.counts.tree().nodes().par_iter().enumerate().with_min_len(4096).map(with_overhead).collect()
    }
}
