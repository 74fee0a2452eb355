//! The tests that decide which list a box goes on. `cost/kernels.c` repeats them for devices.
//!
//! Gaps can be exactly at their limit on paper, so rounding decides: keep the order of operations.

use super::{Criterion, ListOptions};
use crate::{BoxId, Error, Node, Tree};

/// How many boxes apart two boxes of one level are.
pub(super) fn boxes_apart(a: &Node, b: &Node) -> usize {
    (0..3).map(|axis| a.coords[axis].abs_diff(b.coords[axis])).fold(0, u64::max) as usize
}

/// Whether the closed cubes meet. `small` is on the level of `large` or deeper.
pub(super) fn touches(large: &Node, small: &Node) -> bool {
    let shift = small.level() - large.level();
    (0..3).fold(true, |meets, axis| {
        let offset = small.coords[axis] - (large.coords[axis] << shift);
        meets & (-1..=1 << shift).contains(&offset)
    })
}

/// The region that the targets of a box may occupy.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reach {
    pub(crate) center: [f64; 3],
    pub(crate) radii: [f64; 3],
}

pub(crate) struct Separation<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) options: ListOptions,
    pub(crate) has_radii: bool,
    /// One plus the stick-out factor.
    pub(crate) enlargement: f64,
}

impl<'a> Separation<'a> {
    pub(crate) fn new(tree: &'a Tree, options: ListOptions) -> Result<Self, Error> {
        options.check(tree.options().extent_norm)?;
        let enlargement = 1.0 + tree.options().stick_out_factor;
        Ok(Self { tree, options, has_radii: tree.target_hulls().is_some(), enlargement })
    }

    pub(crate) fn reach(&self, id: BoxId) -> Reach {
        let node = self.tree.node(id);
        let enlarged = self.enlargement * self.tree.half_width(node.level());
        match (self.options.from_sep_smaller_crit, self.tree.target_hulls()) {
            (Criterion::PreciseLinf, Some(hulls)) => {
                let [lower, upper] = hulls[id as usize];
                Reach {
                    center: std::array::from_fn(|axis| 0.5 * (lower[axis] + upper[axis])),
                    radii: std::array::from_fn(|axis| 0.5 * (upper[axis] - lower[axis])),
                }
            }
            (Criterion::StaticL2, _) => {
                Reach { center: node.center, radii: [(self.tree.dimensions() as f64).sqrt() * enlarged; 3] }
            }
            _ => Reach { center: node.center, radii: [enlarged; 3] },
        }
    }

    /// Whether a smaller box that does not touch the targets' box goes on its list 3.
    pub(super) fn sends_multipole(&self, source: &Node, targets: &Reach) -> bool {
        if !self.has_radii {
            return true;
        }
        let half_width = self.tree.half_width(source.level());
        let limit = (2.0 - 8.0 * f64::EPSILON) * half_width;
        // In two dimensions the third offset is zero, which changes neither test.
        let offsets: [f64; 3] = std::array::from_fn(|axis| targets.center[axis] - source.center[axis]);
        let is_clear = if self.options.from_sep_smaller_crit == Criterion::StaticL2 {
            offsets.iter().map(|offset| offset * offset).sum::<f64>().sqrt() - targets.radii[0] - half_width >= limit
        } else {
            (0..3).fold(false, |clear, axis| clear | (offsets[axis].abs() - targets.radii[axis] - half_width >= limit))
        };
        is_clear && source.subtree_sources().len() >= self.options.from_sep_smaller_min_nsources
    }

    /// Whether the sources of a box that is no smaller than `node`, and does not touch it, can form its local expansion.
    pub(super) fn forms_local(&self, source: &Node, node: &Node) -> bool {
        if !self.has_radii {
            return true;
        }
        let limit = (3.0 * self.enlargement * self.tree.half_width(node.level())
            + self.tree.half_width(source.level()))
            * (1.0 - 8.0 * f64::EPSILON);
        (0..3).fold(false, |far, axis| far | ((node.center[axis] - source.center[axis]).abs() >= limit))
    }
}
