//! The lists as numbers only.

use super::{List, ListOptions, Separation, walk};
use crate::{BoxId, Error, Tree};

/// A box's row holds the size of each list, the sources that are summed directly, and then one count per level.
const NDIRECT: usize = List::ALL.len();
const BY_LEVEL: usize = NDIRECT + 1;

/// All that any cost model needs to know of a tree's lists, found without storing them.
#[derive(Debug, Clone)]
pub struct Counts<'a> {
    tree: &'a Tree,
    rows: Vec<u32>,
}

impl<'a> Counts<'a> {
    /// Counts the lists, in parallel.
    pub fn new(tree: &'a Tree, options: ListOptions) -> Result<Self, Error> {
        let stride = Self::stride(tree);
        let mut rows = vec![0; tree.nodes().len() * stride];
        walk::visit_boxes(&Separation::new(tree, options)?, &mut rows, stride, |found, row| {
            let nodes = |list| found.get(list).iter().map(|&id| tree.node(id));
            for list in List::ALL {
                row[list as usize] = found.size(list) as u32;
            }
            row[NDIRECT] = List::DIRECT.into_iter().flat_map(nodes).map(|source| source.sources().len() as u32).sum();
            // List 4 comes from the box's level or above, and list 3 from below, so they can share the columns.
            nodes(List::List4).for_each(|source| row[BY_LEVEL + source.level()] += source.sources().len() as u32);
            nodes(List::List3).for_each(|source| row[BY_LEVEL + source.level()] += 1);
        });
        Ok(Self { tree, rows })
    }

    pub(crate) fn from_rows(tree: &'a Tree, rows: Vec<u32>) -> Self {
        Self { tree, rows }
    }

    pub(crate) fn stride(tree: &Tree) -> usize {
        BY_LEVEL + tree.levels()
    }

    /// The tree they belong to.
    pub fn tree(&self) -> &'a Tree {
        self.tree
    }

    /// The number of boxes on one list of a box.
    pub fn size(&self, id: BoxId, list: List) -> usize {
        self.row(id)[list as usize] as usize
    }

    /// The number of sources that are summed directly at each target of a box.
    pub fn ndirect(&self, id: BoxId) -> usize {
        self.row(id)[NDIRECT] as usize
    }

    /// Each level below the box, with the number of its boxes on list 3.
    pub fn list3_boxes(&self, id: BoxId) -> impl Iterator<Item = (usize, usize)> {
        self.by_level(id).skip(self.tree.node(id).level() + 1)
    }

    /// Each level down to the box, with the number of sources in its boxes on list 4.
    pub fn list4_sources(&self, id: BoxId) -> impl Iterator<Item = (usize, usize)> {
        self.by_level(id).take(self.tree.node(id).level() + 1)
    }

    fn by_level(&self, id: BoxId) -> impl Iterator<Item = (usize, usize)> {
        self.row(id)[BY_LEVEL..].iter().map(|&count| count as usize).enumerate()
    }

    fn row(&self, id: BoxId) -> &[u32] {
        let stride = Self::stride(self.tree);
        &self.rows[id as usize * stride..][..stride]
    }
}
