//! Splitting boxes, one level at a time. The particles are sorted by their way down, so a split is a search.

use std::sync::Arc;

use rayon::prelude::*;

use super::keys::{Balls, Key, LEVELS_PER_KEY, Root, union};
use super::{Bounds, BoxId, Node, Span, Tree, TreeOptions};
use crate::error::ensure;
use crate::slices::disjoint_parts;
use crate::{Error, Particles};

/// Pairs hold sources, then separate targets.
pub(super) struct SortedParticles<'a> {
    options: TreeOptions,
    root: Root,
    balls: [Balls<'a>; 2],
    keys: [Vec<Key>; 2],
}

/// Where, within a box's sources and within its targets, the stuck particles and each child's particles end.
type Cuts = [[u32; 9]; 2];

impl<'a> SortedParticles<'a> {
    pub(super) fn new(particles: &'a Particles, options: TreeOptions) -> Result<Self, Error> {
        let factor = options.stick_out_factor;
        ensure!(options.max_particles_in_box > 0, "max_particles_in_box must be at least 1");
        ensure!(factor >= 0.0 && factor.is_finite(), "stick_out_factor must be finite and at least 0, not {factor}");
        let root = Root::around(particles, options);
        let balls = Balls::of(particles);
        let keys = balls.map(|balls| {
            let mut keys: Vec<_> = (0..balls.positions.len()).into_par_iter().map(Key::of_row).collect();
            root.sort(balls, 0, &mut keys);
            keys
        });
        Ok(Self { options, root, balls, keys })
    }

    pub(super) fn into_tree(mut self) -> Tree {
        let (mut nodes, level_starts) = self.split_levels();
        let [source_order, target_order] = self.keys.map(|keys| keys.iter().map(|key| key.row()).collect::<Arc<[_]>>());
        if target_order.is_empty() {
            nodes.iter_mut().for_each(|node| node.targets = node.sources);
        }
        let targets = self.balls[1];
        Tree {
            dimensions: self.root.dimensions,
            options: self.options,
            corner: self.root.corner,
            half_widths: (0..level_starts.len() - 1).map(|level| half_width(&self.root, level)).collect(),
            target_hulls: targets.radii.map(|_| target_hulls(&nodes, targets, &target_order)),
            target_order: (!target_order.is_empty()).then_some(target_order),
            nodes,
            level_starts,
            source_order,
        }
    }

    fn split_levels(&mut self) -> (Vec<Node>, Vec<usize>) {
        let [sources, targets] = [0, 1].map(|kind| whole_span(0, self.keys[kind].len() as u32));
        let center = self.root.center();
        let mut nodes = vec![Node {
            coords: [0; 3],
            center,
            parent: 0,
            first_child: 0,
            child_count: 0,
            level: 0,
            sources,
            targets,
        }];
        let mut level_starts = vec![0, 1];
        for level in 0..self.root.deepest_level() {
            let mut crowded: Vec<_> = (level_starts[level]..nodes.len()).collect();
            crowded.retain(|&id| self.are_too_many(spans(&nodes[id]).map(|span| span.total)));
            if level > 0 && level.is_multiple_of(LEVELS_PER_KEY) {
                self.sort_again(level, &crowded, &nodes);
            }
            let cuts: Vec<_> = crowded.par_iter().map(|&id| self.cuts(&nodes[id])).collect();
            for (id, cuts) in crowded.into_iter().zip(cuts) {
                if self.are_too_many(cuts.map(|ends| ends[8] - ends[0])) {
                    self.split(id, cuts, &mut nodes);
                }
            }
            if nodes.len() == level_starts[level + 1] {
                break;
            }
            level_starts.push(nodes.len());
        }
        (nodes, level_starts)
    }

    fn are_too_many(&self, [sources, targets]: [u32; 2]) -> bool {
        sources as usize + targets as usize > self.options.max_particles_in_box
    }

    fn sort_again(&mut self, level: usize, boxes: &[usize], nodes: &[Node]) {
        for (kind, keys) in self.keys.iter_mut().enumerate() {
            let parts = disjoint_parts(keys, boxes.iter().map(|&id| spans(&nodes[id])[kind].all()));
            parts.into_par_iter().for_each(|part| self.root.sort(self.balls[kind], level, part));
        }
    }

    fn cuts(&self, node: &Node) -> Cuts {
        [0, 1].map(|kind| {
            let keys = &self.keys[kind][spans(node)[kind].all()];
            std::array::from_fn(|digit| keys.partition_point(|key| key.digit(node.level()) <= digit) as u32)
        })
    }

    fn split(&self, id: usize, cuts: Cuts, nodes: &mut Vec<Node>) {
        let parent = nodes[id];
        let first_child = nodes.len();
        let step = half_width(&self.root, parent.level() + 1);
        for octant in 0..8 {
            let [sources, targets] = [0, 1].map(|kind| {
                whole_span(spans(&parent)[kind].start + cuts[kind][octant], cuts[kind][octant + 1] - cuts[kind][octant])
            });
            if sources.total == 0 && targets.total == 0 {
                continue;
            }
            let mut child = Node { parent: id as BoxId, level: parent.level + 1, sources, targets, ..parent };
            for axis in 0..self.root.dimensions {
                let upper = octant >> axis & 1 == 1;
                child.coords[axis] = 2 * parent.coords[axis] + i64::from(upper);
                child.center[axis] += if upper { step } else { -step };
            }
            nodes.push(child);
        }
        let child_count = (nodes.len() - first_child) as u8;
        let parent = &mut nodes[id];
        (parent.first_child, parent.child_count) = (first_child as BoxId, child_count);
        (parent.sources.kept, parent.targets.kept) = (cuts[0][0], cuts[1][0]);
    }
}

impl Tree {
    /// The tree of the same `particles` for a larger leaf size, without sorting them again.
    pub(crate) fn pruned(&self, particles: &Particles, max_particles_in_box: usize) -> Self {
        let mut nodes = vec![self.nodes[0]];
        for id in 0.. {
            let Some(&node) = nodes.get(id) else { break };
            let moved = |span: Span| (span.total - span.kept) as usize;
            let moved = moved(node.sources) + if self.target_order.is_some() { moved(node.targets) } else { 0 };
            nodes[id] = if moved > max_particles_in_box {
                let first_child = nodes.len() as BoxId;
                nodes.extend(node.children().map(|child| Node { parent: id as BoxId, ..*self.node(child) }));
                Node { first_child, ..node }
            } else {
                let [sources, targets] = spans(&node).map(|span| whole_span(span.start, span.total));
                Node { first_child: 0, child_count: 0, sources, targets, ..node }
            };
        }
        let levels = nodes[nodes.len() - 1].level() + 1;
        let hulls = |_| target_hulls(&nodes, Balls::of(particles)[1], self.target_order());
        Self {
            options: TreeOptions { max_particles_in_box, ..self.options },
            half_widths: self.half_widths[..levels].into(),
            level_starts: (0..=levels).map(|level| nodes.partition_point(|node| node.level() < level)).collect(),
            source_order: self.source_order.clone(),
            target_order: self.target_order.clone(),
            target_hulls: self.target_hulls.as_ref().map(hulls),
            nodes,
            ..*self
        }
    }
}

fn spans(node: &Node) -> [Span; 2] {
    [node.sources, node.targets]
}

fn whole_span(start: u32, total: u32) -> Span {
    Span { start, kept: total, total }
}

fn half_width(root: &Root, level: usize) -> f64 {
    root.extent / (2u64 << level) as f64
}

/// As in boxtree, a hull contains the centres of its box and of all boxes below, whether they have targets or not.
fn target_hulls(nodes: &[Node], targets: Balls, order: &[u32]) -> Vec<Bounds> {
    let own = |node: &Node| {
        order[node.targets()].iter().map(|&row| targets.bounds(row as usize)).fold([node.center; 2], union)
    };
    let mut hulls: Vec<_> = nodes.par_iter().map(own).collect();
    for (id, node) in nodes.iter().enumerate().rev() {
        hulls[node.parent as usize] = union(hulls[node.parent as usize], hulls[id]);
    }
    hulls
}
