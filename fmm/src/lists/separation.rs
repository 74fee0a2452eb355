//! The tests that decide which list a box goes on. `cost/kernels.c` repeats them for devices.
//!
//! Each test answers for all the children of one parent at once, since along an axis they have only two positions.
//! Gaps can be exactly at their limit on paper, so rounding decides: keep the order of operations.

use std::ops::Range;

use super::{Criterion, ListOptions};
use crate::{BoxId, Error, Node, Tree};

/// A bit for each octant of a parent.
pub(super) type Octants = u8;

pub(super) fn octant(node: &Node) -> usize {
    (0..3).fold(0, |octant, axis| octant | (node.coords[axis] as usize & 1) << axis)
}

/// The octants for which a test of the lower (0) or upper (1) half holds along every axis.
#[inline(always)]
fn on_every_axis(test: impl Fn(usize, usize) -> bool) -> Octants {
    let along = |axis, lower: Octants| u8::from(test(axis, 0)) * lower + u8::from(test(axis, 1)) * !lower;
    along(0, 0b0101_0101) & along(1, 0b0011_0011) & along(2, 0b0000_1111)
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
}

/// The children of one parent, or the root alone. Tests say nothing meaningful about octants that are empty.
pub(super) struct Siblings<'a> {
    separation: &'a Separation<'a>,
    level: usize,
    /// The coordinates of the lowest octant.
    lowest: [i64; 3],
    /// By axis and half.
    centers: [[f64; 2]; 3],
    /// By axis and octant.
    reach_centers: [[f64; 8]; 3],
    reach_radii: [[f64; 8]; 3],
    pub(super) present: Octants,
    pub(super) receiving: Octants,
    pub(super) with_targets: Octants,
}

impl<'a> Siblings<'a> {
    pub(super) fn new(separation: &'a Separation<'a>, ids: Range<BoxId>) -> Self {
        let first = separation.tree.node(ids.start);
        let (level, lowest) = (first.level(), first.coords.map(|coordinate| coordinate & !1));
        let (centers, reach_centers, reach_radii, present, receiving, with_targets) = Default::default();
        let mut siblings =
            Self { separation, level, lowest, centers, reach_centers, reach_radii, present, receiving, with_targets };
        for id in ids {
            let (node, reach) = (separation.tree.node(id), separation.reach(id));
            let octant = octant(node);
            siblings.present |= 1 << octant;
            siblings.receiving |= u8::from(node.receives()) << octant;
            siblings.with_targets |= u8::from(node.has_targets()) << octant;
            for axis in 0..3 {
                siblings.centers[axis][octant >> axis & 1] = node.center[axis];
                siblings.reach_centers[axis][octant] = reach.center[axis];
                siblings.reach_radii[axis][octant] = reach.radii[axis];
            }
        }
        siblings
    }

    fn coordinate(&self, axis: usize, half: usize) -> i64 {
        self.lowest[axis] + half as i64
    }

    /// Those from which a box of their level is not well separated.
    #[inline]
    pub(super) fn near(&self, other: &Node) -> Octants {
        let away = self.separation.options.well_sep_is_n_away as u64;
        on_every_axis(|axis, half| other.coords[axis].abs_diff(self.coordinate(axis, half)) <= away)
    }

    /// Those that touch a box of their level or above.
    #[inline]
    pub(super) fn touching_larger(&self, other: &Node) -> Octants {
        let shift = self.level - other.level();
        on_every_axis(|axis, half| intervals_touch(other.coords[axis], self.coordinate(axis, half), shift))
    }

    /// Those that touch a box below their level.
    #[inline]
    pub(super) fn touching_smaller(&self, other: &Node) -> Octants {
        let shift = other.level() - self.level;
        on_every_axis(|axis, half| intervals_touch(self.coordinate(axis, half), other.coords[axis], shift))
    }

    /// Those whose local expansion may take the sources of a box of their level or above, unless they touch it.
    #[inline]
    pub(super) fn forming_local(&self, source: &Node) -> Octants {
        let Separation { tree, has_radii, enlargement, .. } = *self.separation;
        if !has_radii {
            return Octants::MAX;
        }
        let limit = (3.0 * enlargement * tree.half_width(self.level) + tree.half_width(source.level()))
            * (1.0 - 8.0 * f64::EPSILON);
        !on_every_axis(|axis, half| (self.centers[axis][half] - source.center[axis]).abs() < limit)
    }

    /// Those whose targets may take the multipole expansion of a smaller box, unless they touch it.
    #[inline]
    pub(super) fn taking_multipole(&self, source: &Node) -> Octants {
        let Separation { tree, options, has_radii, .. } = *self.separation;
        if !has_radii {
            return Octants::MAX;
        }
        if source.subtree_sources().len() < options.from_sep_smaller_min_nsources {
            return 0;
        }
        // In two dimensions the third offset is zero, which changes neither test.
        let offset = |axis: usize, octant: usize| self.reach_centers[axis][octant] - source.center[axis];
        let mut gaps = [0.0; 8];
        if options.from_sep_smaller_crit == Criterion::StaticL2 {
            for (octant, gap) in gaps.iter_mut().enumerate() {
                let square = |axis| offset(axis, octant) * offset(axis, octant);
                *gap = (square(0) + square(1) + square(2)).sqrt() - self.reach_radii[0][octant];
            }
        } else {
            let larger = |a: f64, b: f64| if a > b { a } else { b };
            for (octant, gap) in gaps.iter_mut().enumerate() {
                let along = |axis: usize| offset(axis, octant).abs() - self.reach_radii[axis][octant];
                *gap = larger(larger(along(0), along(1)), along(2));
            }
        }
        let half_width = tree.half_width(source.level());
        let limit = (2.0 - 8.0 * f64::EPSILON) * half_width;
        (0..8).fold(0, |clear, octant| clear | u8::from(gaps[octant] - half_width >= limit) << octant)
    }
}

/// Whether two closed intervals meet, the small one being `shift` levels deeper.
fn intervals_touch(large: i64, small: i64, shift: usize) -> bool {
    // An offset below -1 wraps round to a huge number.
    (small - (large << shift) + 1) as u64 <= (1 << shift) + 1
}
