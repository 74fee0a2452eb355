//! The lists as numbers only.

use super::separation::{Octants, octant};
use super::walk::{self, Found};
use super::{List, ListOptions, Separation};
use crate::{BoxId, Error, MAX_LEVEL, Tree};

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
        walk::visit_siblings(&Separation::new(tree, options)?, &mut rows, stride, |found, nodes, rows| {
            let columns = count_columns(tree, found);
            for (node, row) in nodes.iter().zip(rows.chunks_mut(stride)) {
                row.iter_mut().zip(&columns).for_each(|(count, column)| *count = column[octant(node)]);
                row[List::List2 as usize] +=
                    found.distant(node, List::List2).iter().map(|ids| ids.end - ids.start).sum::<u32>();
            }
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

/// The rows of all siblings side by side, by octant.
fn count_columns(tree: &Tree, found: &Found) -> [[u32; 8]; BY_LEVEL + MAX_LEVEL + 1] {
    let mut columns = [[0; 8]; _];
    for list in List::ALL {
        let (mut size, mut sources) = ([0; 8], [0; 8]);
        for &(id, octants) in found.entries(list) {
            add(&mut size, octants, 1);
            let source = tree.node(id);
            // List 4 comes from the box's level or above, and list 3 from below, so they can share the columns.
            match list {
                List::Colleagues | List::List2 => {}
                List::List3 => add(&mut columns[BY_LEVEL + source.level()], octants, 1),
                List::List4 => add(&mut columns[BY_LEVEL + source.level()], octants, source.sources().len()),
                List::List1 | List::List3Close | List::List4Close => add(&mut sources, octants, source.sources().len()),
            }
        }
        columns[list as usize] = size;
        columns[NDIRECT].iter_mut().zip(sources).for_each(|(sum, sources)| *sum += sources);
    }
    columns
}

#[inline]
fn add(counts: &mut [u32; 8], octants: Octants, amount: usize) {
    /// For each set of octants, all ones where it has one. With these the loop below is two vector additions.
    static MASKS: [[u32; 8]; 256] = {
        let (mut masks, mut index) = ([[0; 8]; 256], 0);
        while index < 256 * 8 {
            masks[index / 8][index % 8] = if (index / 8) >> (index % 8) & 1 == 1 { u32::MAX } else { 0 };
            index += 1;
        }
        masks
    };
    let mask = &MASKS[usize::from(octants)];
    *counts = std::array::from_fn(|octant| counts[octant].wrapping_add(mask[octant] & amount as u32));
}
