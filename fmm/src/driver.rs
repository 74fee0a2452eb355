//! Runs the eight stages of an FMM over any kind of expansion, in parallel over boxes.

use rayon::prelude::*;

use crate::error::ensure;
use crate::slices::disjoint_parts;
use crate::{BoxId, Clock, Error, List, Lists, Stage, Stop, Tree};

/// The operations of one kind of FMM. An expansion is a slice of numbers that only this trait interprets.
///
/// Each method does one box's whole part of a stage and *adds* to its last argument. `weights` are those of all
/// sources in tree order; `potentials` are those of the box's own targets. Lists are never empty.
pub trait Expansion: Sync {
    /// How many numbers an expansion on this level has; at least one.
    fn size(&self, level: usize) -> usize;

    /// From the box's own sources to its multipole expansion.
    fn form_multipole(&self, id: BoxId, weights: &[f64], multipole: &mut [f64]);

    /// From the multipole expansions of all its children, one after another, to its own.
    fn coarsen_multipoles(&self, id: BoxId, children: &[f64], multipole: &mut [f64]);

    /// From the sources of the listed boxes to its targets.
    fn eval_direct(&self, id: BoxId, list: &[BoxId], weights: &[f64], potentials: &mut [f64]);

    /// From the multipole expansions of the listed boxes to its local expansion.
    fn multipole_to_local(&self, id: BoxId, list: &[BoxId], multipoles: &Expansions, local: &mut [f64]);

    /// From the multipole expansions of the listed boxes to its targets.
    fn eval_multipoles(&self, id: BoxId, list: &[BoxId], multipoles: &Expansions, potentials: &mut [f64]);

    /// From the sources of the listed boxes to its local expansion.
    fn form_local(&self, id: BoxId, list: &[BoxId], weights: &[f64], local: &mut [f64]);

    /// From its local expansion to those of its children that [receive](crate::Node::receives) one.
    /// `children` has room for all children, one after another.
    fn refine_locals(&self, id: BoxId, local: &[f64], children: &mut [f64]);

    /// From its local expansion to its targets.
    fn eval_local(&self, id: BoxId, local: &[f64], potentials: &mut [f64]);
}

/// One expansion for each box.
#[derive(Debug, Clone)]
pub struct Expansions {
    /// Where each box's expansion starts, and then where the last ends.
    starts: Vec<usize>,
    values: Vec<f64>,
}

impl Expansions {
    fn zeros(tree: &Tree, expansion: &impl Expansion) -> Self {
        let mut starts = vec![0];
        for node in tree.nodes() {
            starts.push(starts[starts.len() - 1] + expansion.size(node.level()));
        }
        // Written, not merely reserved, so that page faults are not timed as part of a stage.
        let values = rayon::iter::repeat_n(0.0, starts[starts.len() - 1]).collect();
        Self { starts, values }
    }

    /// The expansion of one box.
    pub fn get(&self, id: BoxId) -> &[f64] {
        &self.values[self.starts[id as usize]..self.starts[id as usize + 1]]
    }

    fn each_box(&mut self, stop: Stop, work: impl Fn(BoxId, &mut [f64]) + Sync) {
        let parts = disjoint_parts(&mut self.values, self.starts.windows(2).map(|ends| ends[0]..ends[1]));
        let parts = parts.into_par_iter().enumerate().with_max_len(BOXES_PER_TASK);
        parts.filter(|_| !stop.is_set()).for_each(|(id, part)| work(id as BoxId, part));
    }

    /// Calls `work` for each parent on a level, with its own expansion and those of its children.
    fn each_family(&mut self, tree: &Tree, level: usize, work: impl Fn(BoxId, &mut [f64], &mut [f64]) + Sync) {
        let parents: Vec<_> = tree.level(level).filter(|&id| !tree.nodes()[id].is_leaf()).collect();
        let children = parents.iter().map(|&id| tree.nodes()[id].children());
        let ranges = (parents.iter().map(|&id| self.starts[id]..self.starts[id + 1]))
            .chain(children.map(|ids| self.starts[ids.start as usize]..self.starts[ids.end as usize]));
        let mut own = disjoint_parts(&mut self.values, ranges);
        let below = own.split_off(parents.len());
        (parents, own, below).into_par_iter().for_each(|(id, own, below)| work(id as BoxId, own, below));
    }
}

/// Boxes differ in cost by orders of magnitude, so tasks stay small enough to be stolen.
const BOXES_PER_TASK: usize = 8;

/// The result of an FMM.
#[derive(Debug, Clone, PartialEq)]
pub struct Solution {
    /// The potential at each target, in the order of the input.
    pub potentials: Vec<f64>,
    /// The time that each stage took.
    pub seconds: [f64; 8],
}

/// Runs the FMM for one weight per source, in the order of the input.
pub fn run(lists: &Lists, expansion: &impl Expansion, weights: &[f64], clock: Clock) -> Result<Solution, Error> {
    let mut run = Run::new(lists, expansion, weights, 1, Stop::never())?;
    let seconds = Stage::ALL.map(|stage| clock.time(|| run.stage(stage)).1);
    Ok(Solution { potentials: run.results.in_input_order(|values| values[0]), seconds })
}

/// The same count of numbers for each target, in tree order.
pub(crate) struct Results<'a> {
    tree: &'a Tree,
    /// The boxes with targets, in the order of their targets.
    boxes: Vec<BoxId>,
    pub(crate) width: usize,
    pub(crate) values: Vec<f64>,
}

impl<'a> Results<'a> {
    pub(crate) fn zeros(tree: &'a Tree, width: usize) -> Self {
        let mut boxes = tree.depth_first();
        boxes.retain(|&id| tree.node(id).has_targets());
        Self { tree, boxes, width, values: rayon::iter::repeat_n(0.0, width * tree.target_order().len()).collect() }
    }

    pub(crate) fn each_box(&mut self, stop: Stop, work: impl Fn(BoxId, &mut [f64]) + Sync) {
        let targets = self.boxes.iter().map(|&id| self.tree.node(id).targets());
        let parts = disjoint_parts(&mut self.values, targets.map(|own| self.width * own.start..self.width * own.end));
        let parts = (&self.boxes, parts).into_par_iter().with_max_len(BOXES_PER_TASK);
        parts.filter(|_| !stop.is_set()).for_each(|(&id, part)| work(id, part));
    }

    /// What `pick` makes of each target's numbers, in the order of the input.
    pub(crate) fn in_input_order<T: Default + Clone>(&self, pick: impl Fn(&[f64]) -> T) -> Vec<T> {
        let mut picked = vec![T::default(); self.tree.target_order().len()];
        for (&row, values) in self.tree.target_order().iter().zip(self.values.chunks(self.width)) {
            picked[row as usize] = pick(values);
        }
        picked
    }
}

/// An FMM between its stages. Where [`Expansion`] speaks of a target's potential, it has `width` numbers here.
pub(crate) struct Run<'a, E> {
    tree: &'a Tree,
    pub(crate) lists: &'a Lists<'a>,
    pub(crate) expansion: &'a E,
    stop: Stop<'a>,
    /// In tree order.
    pub(crate) weights: Vec<f64>,
    pub(crate) multipoles: Expansions,
    pub(crate) locals: Expansions,
    pub(crate) results: Results<'a>,
}

impl<'a, E: Expansion> Run<'a, E> {
    pub(crate) fn new(
        lists: &'a Lists,
        expansion: &'a E,
        weights: &[f64],
        width: usize,
        stop: Stop<'a>,
    ) -> Result<Self, Error> {
        let tree = lists.tree();
        let sources = tree.source_order();
        ensure!(weights.len() == sources.len(), "there are {} weights for {} sources", weights.len(), sources.len());
        Ok(Self {
            tree,
            lists,
            expansion,
            stop,
            weights: sources.par_iter().map(|&row| weights[row as usize]).collect(),
            multipoles: Expansions::zeros(tree, expansion),
            locals: Expansions::zeros(tree, expansion),
            results: Results::zeros(tree, width),
        })
    }

    pub(crate) fn stage(&mut self, stage: Stage) {
        match stage {
            Stage::FormMultipoles => self.form_multipoles(),
            Stage::CoarsenMultipoles => self.coarsen_multipoles(),
            Stage::EvalDirect => self.eval_direct(),
            Stage::MultipoleToLocal => self.multipole_to_local(),
            Stage::EvalMultipoles => self.eval_multipoles(),
            Stage::FormLocals => self.form_locals(),
            Stage::RefineLocals => self.refine_locals(),
            Stage::EvalLocals => self.eval_locals(),
        }
    }

    fn form_multipoles(&mut self) {
        self.multipoles.each_box(self.stop, |id, multipole| {
            if self.tree.node(id).has_sources() {
                self.expansion.form_multipole(id, &self.weights, multipole);
            }
        });
    }

    fn coarsen_multipoles(&mut self) {
        for level in (2..self.tree.levels()).rev() {
            let coarsen = |id, own: &mut [f64], below: &mut [f64]| self.expansion.coarsen_multipoles(id, below, own);
            self.multipoles.each_family(self.tree, level, coarsen);
        }
    }

    fn eval_direct(&mut self) {
        self.results.each_box(self.stop, |id, potentials| match self.lists.direct(id) {
            [] => {}
            list => self.expansion.eval_direct(id, list, &self.weights, potentials),
        });
    }

    fn multipole_to_local(&mut self) {
        self.locals.each_box(self.stop, |id, local| match self.lists.get(id, List::List2) {
            [] => {}
            list => self.expansion.multipole_to_local(id, list, &self.multipoles, local),
        });
    }

    fn eval_multipoles(&mut self) {
        self.results.each_box(self.stop, |id, potentials| match self.lists.get(id, List::List3) {
            [] => {}
            list => self.expansion.eval_multipoles(id, list, &self.multipoles, potentials),
        });
    }

    fn form_locals(&mut self) {
        self.locals.each_box(self.stop, |id, local| match self.lists.get(id, List::List4) {
            [] => {}
            list => self.expansion.form_local(id, list, &self.weights, local),
        });
    }

    fn refine_locals(&mut self) {
        for level in 0..self.tree.levels() {
            self.locals.each_family(self.tree, level, |id, own, below| self.expansion.refine_locals(id, own, below));
        }
    }

    fn eval_locals(&mut self) {
        self.results
            .each_box(self.stop, |id, potentials| self.expansion.eval_local(id, self.locals.get(id), potentials));
    }
}
