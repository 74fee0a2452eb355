//! Interaction lists: which boxes act on a box, and in which way.

mod counts;
mod separation;
mod walk;

pub use counts::Counts;
pub(crate) use separation::Separation;

use crate::error::ensure;
use crate::{BoxId, Error, Norm, Tree};

/// How a smaller box is judged far enough from a box with target radii to act through its multipole expansion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Criterion {
    /// By the hull of the targets that the box really has.
    #[default]
    PreciseLinf,
    /// By the box, enlarged by the stick-out factor.
    StaticLinf,
    /// By the sphere around the enlarged box.
    StaticL2,
}

/// When two boxes are well separated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ListOptions {
    /// Boxes of one level are well separated when they are more than this many boxes apart: 1 or 2.
    pub well_sep_is_n_away: usize,
    /// With radii, the test for list 3.
    pub from_sep_smaller_crit: Criterion,
    /// With radii, a subtree with fewer sources than this is summed directly and not put on list 3.
    pub from_sep_smaller_min_nsources: usize,
}

impl Default for ListOptions {
    fn default() -> Self {
        Self { well_sep_is_n_away: 1, from_sep_smaller_crit: Criterion::PreciseLinf, from_sep_smaller_min_nsources: 0 }
    }
}

impl ListOptions {
    /// Checks that the options give a valid FMM on a tree built with this norm.
    pub fn check(&self, norm: Norm) -> Result<(), Error> {
        let away = self.well_sep_is_n_away;
        ensure!(matches!(away, 1 | 2), "well_sep_is_n_away must be 1 or 2, not {away}");
        ensure!(
            (norm, self.from_sep_smaller_crit) != (Norm::L2, Criterion::StaticLinf),
            "static_linf does not bound targets that are placed in the l2 norm; take static_l2 or precise_linf"
        );
        Ok(())
    }
}

/// The lists of a box. The three that are summed directly stand together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum List {
    /// Other boxes of its level that are not well separated from it.
    Colleagues,
    /// Boxes with sources that touch it.
    List1,
    /// Smaller boxes that would be on list 3, but lie too close to its targets.
    List3Close,
    /// Larger boxes that would be on list 4, but lie too close to its targets.
    List4Close,
    /// Well-separated children of its parent's colleagues: multipole to local.
    List2,
    /// Smaller boxes whose multipole expansions are evaluated at its targets.
    List3,
    /// Larger or equal boxes whose sources go straight into its local expansion.
    List4,
}

impl List {
    /// Every list.
    pub const ALL: [Self; 7] =
        [Self::Colleagues, Self::List1, Self::List3Close, Self::List4Close, Self::List2, Self::List3, Self::List4];

    /// The lists that are summed directly.
    pub const DIRECT: [Self; 3] = [Self::List1, Self::List3Close, Self::List4Close];

    /// The name in output files.
    pub fn name(self) -> &'static str {
        ["colleagues", "list1", "list3_close", "list4_close", "list2", "list3", "list4"][self as usize]
    }
}

/// The stored lists of every box of a tree. [`Counts`] takes far less memory where only costs are wanted.
#[derive(Debug, Clone)]
pub struct Lists<'a> {
    tree: &'a Tree,
    boxes: Vec<BoxLists>,
}

#[derive(Debug, Clone, Default)]
struct BoxLists {
    starts: [u32; List::ALL.len() + 1],
    entries: Box<[BoxId]>,
}

impl<'a> Lists<'a> {
    /// Finds the lists, in parallel.
    pub fn new(tree: &'a Tree, options: ListOptions) -> Result<Self, Error> {
        let mut boxes = vec![BoxLists::default(); tree.nodes().len()];
        walk::visit_siblings(&Separation::new(tree, options)?, &mut boxes, 1, |found, nodes, boxes| {
            let mut entries = Vec::new();
            for (node, lists) in nodes.iter().zip(boxes) {
                entries.clear();
                for list in List::ALL {
                    found.append(node, list, &mut entries);
                    lists.starts[list as usize + 1] = entries.len() as u32;
                }
                lists.entries = entries[..].into();
            }
        });
        Ok(Self { tree, boxes })
    }

    /// The tree they belong to.
    pub fn tree(&self) -> &'a Tree {
        self.tree
    }

    /// One list of a box, in no particular order.
    pub fn get(&self, id: BoxId, list: List) -> &[BoxId] {
        self.span(id, list, list)
    }

    /// All boxes whose sources are summed directly at the targets of a box.
    pub fn direct(&self, id: BoxId) -> &[BoxId] {
        self.span(id, List::List1, List::List4Close)
    }

    fn span(&self, id: BoxId, first: List, last: List) -> &[BoxId] {
        let BoxLists { starts, entries } = &self.boxes[id as usize];
        &entries[starts[first as usize] as usize..starts[last as usize + 1] as usize]
    }
}
