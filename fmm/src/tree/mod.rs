//! The adaptive quadtree or octree.
//!
//! Formulas are evaluated in boxtree's order of operations. Rounding decides real ties, so do not simplify them.

mod build;
mod keys;

use std::ops::Range;
use std::sync::Arc;

use rayon::slice::ParallelSliceMut;

use self::build::SortedParticles;
use crate::{Error, Particles};

/// The deepest level. A box there stays a leaf however full it is, which is what happens to coincident points.
pub const MAX_LEVEL: usize = 40;

/// The position of a box in [`Tree::nodes`].
pub type BoxId = u32;

/// The norm in which a target's ball must fit its box.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Norm {
    /// The ball's bounding cube must fit the enlarged box.
    #[default]
    Linf,
    /// The ball must fit the sphere around the enlarged box.
    L2,
}

/// When a box splits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TreeOptions {
    /// A box splits when more particles than this, sources and targets together, can move to its children.
    pub max_particles_in_box: usize,
    /// How far a target's ball may overhang its box, as a share of the box's half width.
    pub stick_out_factor: f64,
    /// The norm in which the overhang is measured.
    pub extent_norm: Norm,
}

impl TreeOptions {
    /// A leaf size, with no overhang.
    pub fn new(max_particles_in_box: usize) -> Self {
        Self { max_particles_in_box, stick_out_factor: 0.0, extent_norm: Norm::Linf }
    }
}

/// The particles of one kind in a subtree, in tree order. Those that its root keeps come first.
#[derive(Debug, Clone, Copy, Default)]
struct Span {
    start: u32,
    kept: u32,
    total: u32,
}

impl Span {
    fn kept(self) -> Range<usize> {
        self.start as usize..(self.start + self.kept) as usize
    }

    fn all(self) -> Range<usize> {
        self.start as usize..(self.start + self.total) as usize
    }
}

/// One box.
#[derive(Debug, Clone, Copy)]
pub struct Node {
    /// The position among the `2^level` boxes along each axis.
    pub coords: [i64; 3],
    /// The centre.
    pub center: [f64; 3],
    /// The box that contains it. The root is its own parent.
    pub parent: BoxId,
    first_child: BoxId,
    child_count: u8,
    level: u8,
    sources: Span,
    targets: Span,
}

impl Node {
    /// The number of boxes above it.
    pub fn level(&self) -> usize {
        self.level.into()
    }

    /// The children that hold any particle.
    pub fn children(&self) -> Range<BoxId> {
        self.first_child..self.first_child + BoxId::from(self.child_count)
    }

    /// Whether it has no children.
    pub fn is_leaf(&self) -> bool {
        self.child_count == 0
    }

    /// The sources it keeps itself, as positions in [`Tree::source_order`].
    pub fn sources(&self) -> Range<usize> {
        self.sources.kept()
    }

    /// The targets it keeps itself, as positions in [`Tree::target_order`].
    pub fn targets(&self) -> Range<usize> {
        self.targets.kept()
    }

    /// The sources of its whole subtree.
    pub fn subtree_sources(&self) -> Range<usize> {
        self.sources.all()
    }

    /// The targets of its whole subtree.
    pub fn subtree_targets(&self) -> Range<usize> {
        self.targets.all()
    }

    /// Whether it keeps any source.
    pub fn has_sources(&self) -> bool {
        self.sources.kept > 0
    }

    /// Whether it keeps any target.
    pub fn has_targets(&self) -> bool {
        self.targets.kept > 0
    }

    /// Whether it has a multipole expansion. As in boxtree every parent does, whatever lies below it.
    pub fn sends(&self) -> bool {
        self.has_sources() | !self.is_leaf()
    }

    /// Whether it has a local expansion. As in boxtree every parent does, whatever lies below it.
    pub fn receives(&self) -> bool {
        self.has_targets() || !self.is_leaf()
    }

    /// boxtree's flags: 1 keeps sources, 2 keeps targets, 4 and 8 has children.
    pub fn flags(&self) -> u8 {
        u8::from(self.has_sources()) + 2 * u8::from(self.has_targets()) + 12 * u8::from(!self.is_leaf())
    }
}

/// The lower and upper corner of an axis-aligned box.
pub(crate) type Bounds = [[f64; 3]; 2];

/// Boxes level after level, with siblings side by side, and the particles sorted to match.
#[derive(Debug, Clone)]
pub struct Tree {
    dimensions: usize,
    options: TreeOptions,
    corner: [f64; 3],
    half_widths: Vec<f64>,
    nodes: Vec<Node>,
    /// The first box of each level, and then the number of boxes.
    level_starts: Vec<usize>,
    source_order: Arc<[u32]>,
    target_order: Option<Arc<[u32]>>,
    /// With radii, what each box's targets can reach.
    target_hulls: Option<Vec<Bounds>>,
}

impl Tree {
    /// Sorts the particles into boxes, in parallel.
    pub fn new(particles: &Particles, options: TreeOptions) -> Result<Self, Error> {
        Ok(SortedParticles::new(particles, options)?.into_tree())
    }

    /// 2 or 3.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The options it was built with.
    pub fn options(&self) -> TreeOptions {
        self.options
    }

    /// The width of the root box.
    pub fn root_extent(&self) -> f64 {
        2.0 * self.half_widths[0]
    }

    /// Half the width of the boxes of a level.
    pub fn half_width(&self, level: usize) -> f64 {
        self.half_widths[level]
    }

    /// All boxes. The root is the first.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// One box.
    pub fn node(&self, id: BoxId) -> &Node {
        &self.nodes[id as usize]
    }

    /// The number of levels.
    pub fn levels(&self) -> usize {
        self.level_starts.len() - 1
    }

    /// The boxes of a level, as positions in [`Self::nodes`].
    pub fn level(&self, level: usize) -> Range<usize> {
        self.level_starts[level]..self.level_starts[level + 1]
    }

    /// For each source in tree order, its row in the input.
    pub fn source_order(&self) -> &[u32] {
        &self.source_order
    }

    /// For each target in tree order, its row in the input.
    pub fn target_order(&self) -> &[u32] {
        self.target_order.as_ref().unwrap_or(&self.source_order)
    }

    /// The boxes with each parent before its children, and each subtree in one piece.
    pub fn depth_first(&self) -> Vec<BoxId> {
        let mut order = Vec::with_capacity(self.nodes.len());
        let mut waiting = vec![0];
        while let Some(id) = waiting.pop() {
            order.push(id);
            waiting.extend(self.node(id).children().rev());
        }
        order
    }

    /// The boxes by level, and then by coordinates with the first axis most significant.
    pub fn sorted_by_key(&self) -> Vec<BoxId> {
        let mut order: Vec<_> = (0..self.nodes.len() as BoxId).collect();
        for level in 0..self.levels() {
            let packed = |id: &BoxId| self.node(*id).coords.iter().fold(0, |key, &i| key << MAX_LEVEL | i as u128);
            order[self.level(level)].par_sort_by_cached_key(packed);
        }
        order
    }

    /// The lower corner of the root box.
    pub(crate) fn corner(&self) -> [f64; 3] {
        self.corner
    }

    pub(crate) fn target_hulls(&self) -> Option<&[Bounds]> {
        self.target_hulls.as_deref()
    }
}
