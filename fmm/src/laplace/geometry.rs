//! Where particles and boxes lie relative to each other.

use rayon::prelude::*;

use super::simd::Lanes;
use crate::{BoxId, Node, Particles, Tree};

/// The particles in tree order, and the exact centres of the boxes.
pub(super) struct Geometry<'a> {
    pub(super) tree: &'a Tree,
    pub(super) sources: Vec<[f64; 3]>,
    targets: Option<Vec<[f64; 3]>>,
    /// What [`Node::center`] lacks. Translations assume an exact lattice, and in a tight cluster the rounding of a
    /// centre is no longer small beside its box.
    center_errors: Vec<[f64; 3]>,
}

impl<'a> Geometry<'a> {
    pub(super) fn new(tree: &'a Tree, particles: &Particles) -> Self {
        let sorted = |points: &[[f64; 3]], order: &[u32]| order.par_iter().map(|&row| points[row as usize]).collect();
        Self {
            tree,
            sources: sorted(particles.sources(), tree.source_order()),
            targets: particles.has_separate_targets().then(|| sorted(particles.targets(), tree.target_order())),
            center_errors: tree.nodes().par_iter().map(|node| center_error(tree, node)).collect(),
        }
    }

    pub(super) fn targets(&self, id: BoxId) -> &[[f64; 3]] {
        &self.all_targets()[self.tree.node(id).targets()]
    }

    pub(super) fn all_targets(&self) -> &[[f64; 3]] {
        self.targets.as_ref().unwrap_or(&self.sources)
    }

    /// Positions from the centre of a box, in its half widths.
    #[inline(always)]
    pub(super) fn relative<V: Lanes>(&self, id: BoxId, mut position: [V; 3]) -> [V; 3] {
        let node = self.tree.node(id);
        let scale = V::splat(1.0 / self.tree.half_width(node.level()));
        for ((x, center), error) in position.iter_mut().zip(node.center).zip(self.center_errors[id as usize]) {
            *x = ((*x - V::splat(center)) - V::splat(error)) * scale;
        }
        position
    }

    /// From the centre of one box to that of another at most one level away, in half widths of the smaller.
    pub(super) fn offset(&self, from: &Node, to: &Node) -> [f64; 3] {
        let level = from.level().max(to.level());
        let center = |node: &Node, axis: usize| (2 * node.coords[axis] + 1) << (level - node.level());
        let along =
            |axis| if axis < self.tree.dimensions() { (center(to, axis) - center(from, axis)) as f64 } else { 0.0 };
        [along(0), along(1), along(2)]
    }
}

fn center_error(tree: &Tree, node: &Node) -> [f64; 3] {
    let mut errors = [0.0; 3];
    for (axis, error) in errors.iter_mut().enumerate().take(tree.dimensions()) {
        // Knuth's two-sum gives corner - centre as `rounded + lost`, exactly.
        let (corner, back) = (tree.corner()[axis], -node.center[axis]);
        let rounded = corner + back;
        let part = rounded - corner;
        let lost = (corner - (rounded - part)) + (back - part);
        *error = ((2 * node.coords[axis] + 1) as f64).mul_add(tree.half_width(node.level()), rounded) + lost;
    }
    errors
}

/// One point in each lane. Spare lanes repeat the last point.
#[inline(always)]
pub(super) fn load_points<V: Lanes>(points: &[[f64; 3]]) -> [V; 3] {
    let point = |lane: usize| points[lane.min(points.len() - 1)];
    [V::from_fn(|lane| point(lane)[0]), V::from_fn(|lane| point(lane)[1]), V::from_fn(|lane| point(lane)[2])]
}

/// From the points in the lanes to another: the offsets, and the squared distance in so many `dimensions`.
#[inline(always)]
pub(super) fn offsets_to<V: Lanes>(point: [f64; 3], others: [V; 3], dimensions: usize) -> ([V; 3], V) {
    let offsets = [V::splat(point[0]) - others[0], V::splat(point[1]) - others[1], V::splat(point[2]) - others[2]];
    let mut square = offsets[0] * offsets[0];
    for &offset in &offsets[1..dimensions] {
        square = offset.mul_add(offset, square);
    }
    (offsets, square)
}
