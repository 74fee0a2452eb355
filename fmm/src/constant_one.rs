use std::sync::atomic::{AtomicU64, Ordering};

use crate::driver::{Expansion, Expansions};
use crate::{BoxId, Stage, Tree};

/// The FMM whose kernel is 1 everywhere, and which counts its operations.
///
/// Every target receives the sum of all weights if the lists cover each pair once. The counts are the costs of
/// [`Translation::OpCount`](crate::Translation::OpCount) with unit constants.
#[derive(Debug)]
pub struct ConstantOne<'a> {
    tree: &'a Tree,
    operations: [AtomicU64; 8],
}

impl<'a> ConstantOne<'a> {
    /// Starts with no operations counted.
    pub fn new(tree: &'a Tree) -> Self {
        Self { tree, operations: Default::default() }
    }

    /// The operations of each stage so far.
    pub fn operations(&self) -> [u64; 8] {
        self.operations.each_ref().map(|count| count.load(Ordering::Relaxed))
    }

    /// Adds every term to every sum, at one operation for each pair.
    fn add<'b>(&self, stage: Stage, terms: impl IntoIterator<Item = &'b f64>, sums: &mut [f64]) {
        let (total, count) = terms.into_iter().fold((0.0, 0), |(total, count), term| (total + term, count + 1));
        sums.iter_mut().for_each(|sum| *sum += total);
        self.operations[stage as usize].fetch_add(count * sums.len() as u64, Ordering::Relaxed);
    }

    fn sources<'b>(&self, list: &[BoxId], weights: &'b [f64]) -> impl Iterator<Item = &'b f64> {
        list.iter().flat_map(move |&id| &weights[self.tree.node(id).sources()])
    }
}

impl Expansion for ConstantOne<'_> {
    fn size(&self, _level: usize) -> usize {
        1
    }

    fn form_multipole(&self, id: BoxId, weights: &[f64], multipole: &mut [f64]) {
        self.add(Stage::FormMultipoles, self.sources(&[id], weights), multipole);
    }

    fn coarsen_multipoles(&self, _id: BoxId, children: &[f64], multipole: &mut [f64]) {
        self.add(Stage::CoarsenMultipoles, children, multipole);
    }

    fn eval_direct(&self, _id: BoxId, list: &[BoxId], weights: &[f64], potentials: &mut [f64]) {
        self.add(Stage::EvalDirect, self.sources(list, weights), potentials);
    }

    fn multipole_to_local(&self, _id: BoxId, list: &[BoxId], multipoles: &Expansions, local: &mut [f64]) {
        self.add(Stage::MultipoleToLocal, list.iter().flat_map(|&source| multipoles.get(source)), local);
    }

    fn eval_multipoles(&self, _id: BoxId, list: &[BoxId], multipoles: &Expansions, potentials: &mut [f64]) {
        self.add(Stage::EvalMultipoles, list.iter().flat_map(|&source| multipoles.get(source)), potentials);
    }

    fn form_local(&self, _id: BoxId, list: &[BoxId], weights: &[f64], local: &mut [f64]) {
        self.add(Stage::FormLocals, self.sources(list, weights), local);
    }

    fn refine_locals(&self, id: BoxId, local: &[f64], children: &mut [f64]) {
        for (child, sum) in self.tree.node(id).children().zip(children.chunks_mut(1)) {
            if self.tree.node(child).receives() {
                self.add(Stage::RefineLocals, local, sum);
            }
        }
    }

    fn eval_local(&self, _id: BoxId, local: &[f64], potentials: &mut [f64]) {
        self.add(Stage::EvalLocals, local, potentials);
    }
}
