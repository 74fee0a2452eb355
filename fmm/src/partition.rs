use std::ops::Range;

use crate::error::ensure;
use crate::{Costs, Error, Node, Tree};

/// The boxes in depth-first order, cut into pieces of about equal cost.
#[derive(Debug, Clone, PartialEq)]
pub struct Partition {
    of_box: Vec<u32>,
    costs: Vec<f64>,
}

impl Partition {
    /// The most pieces.
    pub const MAX_PIECES: usize = 10_000_000;

    /// Gives each box to the piece in which the middle of its cost falls, so no piece is off by more than one box.
    pub fn new(tree: &Tree, box_costs: &[f64], pieces: usize) -> Result<Self, Error> {
        ensure!((1..=Self::MAX_PIECES).contains(&pieces), "partitions must be from 1 to {}", Self::MAX_PIECES);
        ensure!(box_costs.len() == tree.nodes().len(), "{} costs for {} boxes", box_costs.len(), tree.nodes().len());
        let share = Costs::aggregate(box_costs) / pieces as f64;
        let mut partition = Self { of_box: vec![0; box_costs.len()], costs: vec![0.0; pieces] };
        let mut before = 0.0;
        for id in tree.depth_first() {
            let cost = box_costs[id as usize];
            let piece = (((before + 0.5 * cost) / share) as usize).min(pieces - 1);
            partition.of_box[id as usize] = piece as u32;
            partition.costs[piece] += cost;
            before += cost;
        }
        Ok(partition)
    }

    /// The piece of each box, counted from 0.
    pub fn of_boxes(&self) -> &[u32] {
        &self.of_box
    }

    /// The piece of each source, in the order of the input.
    pub fn of_sources(&self, tree: &Tree) -> Vec<u32> {
        self.of_particles(tree, tree.source_order(), Node::sources)
    }

    /// The piece of each target, in the order of the input.
    pub fn of_targets(&self, tree: &Tree) -> Vec<u32> {
        self.of_particles(tree, tree.target_order(), Node::targets)
    }

    /// The cost of each piece.
    pub fn costs(&self) -> &[f64] {
        &self.costs
    }

    /// The cost of the dearest piece over the mean: 1 is perfect.
    pub fn imbalance(&self) -> f64 {
        let mean = Costs::aggregate(&self.costs) / self.costs.len() as f64;
        if mean > 0.0 { self.costs.iter().copied().fold(0.0, f64::max) / mean } else { 1.0 }
    }

    fn of_particles(&self, tree: &Tree, order: &[u32], kept: fn(&Node) -> Range<usize>) -> Vec<u32> {
        let mut pieces = vec![0; order.len()];
        for (node, &piece) in tree.nodes().iter().zip(&self.of_box) {
            order[kept(node)].iter().for_each(|&row| pieces[row as usize] = piece);
        }
        pieces
    }
}
