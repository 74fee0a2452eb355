//! Finds the lists from the root down, for all the children of a parent together, since they share most entries.
//! Only the parents of one level are remembered.

use std::ops::Range;

use rayon::prelude::*;

use super::List;
use super::separation::{Octants, Separation, Siblings, octant};
use crate::slices::disjoint_parts;
use crate::{BoxId, Node};

/// What a parent hands down to its children.
struct Family {
    children: Range<BoxId>,
    /// The children of the parent and of the colleagues that touch it. Only these can be its children's colleagues.
    cousins: Vec<Range<BoxId>>,
    /// The children of its other colleagues, which are all on list 2.
    distant: Vec<Range<BoxId>>,
    /// Boxes with sources, of its level or above, that have not yet gone into a local expansion.
    unresolved: Vec<BoxId>,
}

/// Boxes, each with the siblings on whose list it is.
#[derive(Default)]
struct Entries(Vec<(BoxId, Octants)>);

impl Entries {
    /// Drops an entry of nobody's without a branch, which would be guessed wrong half of the time.
    #[inline]
    fn push(&mut self, id: BoxId, octants: Octants) {
        self.0.push((id, octants));
        self.0.truncate(self.0.len() - usize::from(octants == 0));
    }

    fn of(&self, node: &Node) -> impl Iterator<Item = BoxId> {
        let bit = 1 << octant(node);
        self.0.iter().filter(move |(_, octants)| octants & bit != 0).map(|&(id, _)| id)
    }
}

/// The lists of the siblings that are being visited.
#[derive(Default)]
pub(super) struct Found<'a> {
    /// Of list 2, only the part that is not `distant`.
    lists: [Entries; List::ALL.len()],
    distant: &'a [Range<BoxId>],
    unresolved: Entries,
}

/// Calls `visit` for each set of siblings, with `stride` items of `rows` for each of them to fill.
pub(super) fn visit_siblings<T: Send>(
    separation: &Separation,
    rows: &mut [T],
    stride: usize,
    visit: impl Fn(&Found, &[Node], &mut [T]) + Sync,
) {
    let root = 0..1;
    let mut families =
        vec![Family { children: root.clone(), cousins: vec![root], distant: vec![], unresolved: vec![] }];
    while !families.is_empty() {
        let ids = |family: &Family| family.children.start as usize..family.children.end as usize;
        let rows = disjoint_parts(rows, families.iter().map(ids).map(|ids| ids.start * stride..ids.end * stride));
        let visited = families.par_iter().zip(rows).map_init(Found::default, |found, (family, rows)| {
            let nodes = &separation.tree.nodes()[ids(family)];
            found.search(separation, family);
            visit(found, nodes, rows);
            let parents = nodes.iter().filter(|node| !node.is_leaf());
            parents.map(|parent| found.family_of(separation, parent)).collect::<Vec<_>>()
        });
        families = visited.flatten_iter().collect();
    }
}

impl<'a> Found<'a> {
    /// The entries of a list for all siblings, apart from those of [`Self::distant`].
    pub(super) fn entries(&self, list: List) -> &[(BoxId, Octants)] {
        &self.lists[list as usize].0
    }

    /// The part of a sibling's list that is not spelled out.
    pub(super) fn distant(&self, node: &Node, list: List) -> &[Range<BoxId>] {
        if list == List::List2 && node.receives() { self.distant } else { &[] }
    }

    pub(super) fn append(&self, node: &Node, list: List, entries: &mut Vec<BoxId>) {
        entries.extend(self.lists[list as usize].of(node));
        self.distant(node, list).iter().for_each(|ids| entries.extend(ids.clone()));
    }

    fn search(&mut self, separation: &Separation, family: &'a Family) {
        self.lists.iter_mut().chain([&mut self.unresolved]).for_each(|entries| entries.0.clear());
        self.distant = &family.distant;
        let (tree, siblings) = (separation.tree, Siblings::new(separation, family.children.clone()));
        for &id in &family.unresolved {
            self.place_larger(&siblings, id, tree.node(id), siblings.receiving);
        }
        for id in family.cousins.iter().flat_map(Range::clone) {
            let cousin = tree.node(id);
            let near = siblings.near(cousin);
            let itself = u8::from(family.children.contains(&id)) << octant(cousin);
            self.push(List::Colleagues, id, near & siblings.present & !itself);
            self.push(List::List2, id, !near & siblings.receiving);
            if cousin.has_sources() {
                self.place_larger(&siblings, id, cousin, near & siblings.receiving);
            }
            self.place_children(separation, &siblings, cousin, near & siblings.with_targets);
        }
    }

    /// Puts a box with sources, of the siblings' level or above, on lists 1, 4 and 4 close of those `concerned`.
    #[inline]
    fn place_larger(&mut self, siblings: &Siblings, id: BoxId, source: &Node, concerned: Octants) {
        let touching = siblings.touching_larger(source);
        let far = !touching & siblings.forming_local(source);
        self.push(List::List4, id, concerned & far);
        self.unresolved.push(id, concerned & !far);
        self.push(List::List1, id, concerned & siblings.with_targets & touching);
        self.push(List::List4Close, id, concerned & siblings.with_targets & !far & !touching);
    }

    /// Puts the boxes below `parent` on lists 1, 3 and 3 close of those `concerned`.
    fn place_children(&mut self, separation: &Separation, siblings: &Siblings, parent: &Node, concerned: Octants) {
        if concerned == 0 {
            return;
        }
        for id in parent.children() {
            let source = separation.tree.node(id);
            if !source.sends() {
                continue;
            }
            let touching = siblings.touching_smaller(source);
            let far = !touching & siblings.taking_multipole(source);
            self.push(List::List3, id, concerned & far);
            if source.has_sources() {
                self.push(List::List1, id, concerned & touching);
                self.push(List::List3Close, id, concerned & !far & !touching);
            }
            if !source.is_leaf() {
                self.place_children(separation, siblings, source, concerned & !far);
            }
        }
    }

    #[inline]
    fn push(&mut self, list: List, id: BoxId, octants: Octants) {
        self.lists[list as usize].push(id, octants);
    }

    fn family_of(&self, separation: &Separation, parent: &Node) -> Family {
        let children = parent.children();
        let (mut cousins, mut distant) = (Vec::with_capacity(27), Vec::new());
        cousins.push(children.clone());
        let uncles = self.lists[List::Colleagues as usize].of(parent).map(|id| separation.tree.node(id));
        for uncle in uncles.filter(|uncle| !uncle.is_leaf()) {
            let touches = (0..3).all(|axis| uncle.coords[axis].abs_diff(parent.coords[axis]) <= 1);
            if touches { &mut cousins } else { &mut distant }.push(uncle.children());
        }
        Family { children, cousins, distant, unresolved: self.unresolved.of(parent).collect() }
    }
}
