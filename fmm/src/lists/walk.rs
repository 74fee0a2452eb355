//! Finds the lists of one box after another, from the root down. Only the parents of one level are remembered.

use rayon::prelude::*;

use super::List;
use super::separation::{Reach, Separation, boxes_apart, touches};
use crate::{BoxId, Node};

/// What a box hands down to its children.
struct Surroundings {
    /// The box itself and the colleagues that touch it, if they have children. Only those can be its children's colleagues.
    adjacent: Vec<BoxId>,
    /// Its other colleagues that have children.
    distant: Vec<BoxId>,
    /// The number of children of both.
    children: usize,
    /// Boxes with sources, of its level or above, that have not yet gone into a local expansion.
    unresolved: Vec<BoxId>,
}

/// The lists of the box that is being visited. List 2, by far the longest, is spelled out only on demand.
pub(super) struct Found<'a> {
    separation: &'a Separation<'a>,
    id: BoxId,
    parent: Option<&'a Surroundings>,
    lists: [Vec<BoxId>; List::ALL.len()],
    unresolved: Vec<BoxId>,
}

/// Calls `visit` for each box, with `stride` items of `rows` for it to fill.
pub(super) fn visit_boxes<T: Send>(
    separation: &Separation,
    rows: &mut [T],
    stride: usize,
    visit: impl Fn(&Found, &mut [T]) + Sync,
) {
    let tree = separation.tree;
    let mut parents: Vec<Option<Box<Surroundings>>> = Vec::new();
    for level in 0..tree.levels() {
        let ids = tree.level(level);
        let first_parent = ids.start - parents.len();
        let rows = rows[ids.start * stride..ids.end * stride].par_chunks_mut(stride);
        let start = || Found { separation, id: 0, parent: None, lists: Default::default(), unresolved: Vec::new() };
        let visited = rows.zip(ids).map_init(start, |found, (row, id)| {
            let node = &tree.nodes()[id];
            found.id = id as BoxId;
            found.parent = parents.get(node.parent as usize - first_parent).and_then(Option::as_deref);
            found.search(node);
            visit(found, row);
            (!node.is_leaf()).then(|| Box::new(found.surroundings(node)))
        });
        parents = visited.collect();
    }
}

impl Found<'_> {
    /// Any list but list 2.
    pub(super) fn get(&self, list: List) -> &[BoxId] {
        &self.lists[list as usize]
    }

    pub(super) fn size(&self, list: List) -> usize {
        match (list, self.list2_parent()) {
            (List::List2, Some(parent)) => parent.children - self.get(List::Colleagues).len() - 1,
            _ => self.get(list).len(),
        }
    }

    pub(super) fn append(&self, list: List, entries: &mut Vec<BoxId>) {
        let (List::List2, Some(parent)) = (list, self.list2_parent()) else {
            return entries.extend(self.get(list));
        };
        let Separation { tree, options, .. } = self.separation;
        let node = tree.node(self.id);
        let children = |&uncle: &BoxId| tree.node(uncle).children();
        let is_separated = |&cousin: &BoxId| boxes_apart(node, tree.node(cousin)) > options.well_sep_is_n_away;
        entries.extend(parent.adjacent.iter().flat_map(children).filter(is_separated));
        parent.distant.iter().for_each(|uncle| entries.extend(children(uncle)));
    }

    fn list2_parent(&self) -> Option<&Surroundings> {
        self.parent.filter(|_| self.separation.tree.node(self.id).receives())
    }

    fn search(&mut self, node: &Node) {
        self.lists.iter_mut().for_each(Vec::clear);
        self.unresolved.clear();
        let colleagues = self.find_colleagues(node);
        if node.receives() {
            let inherited = self.parent.map_or(&[][..], |parent| &parent.unresolved);
            for &source in [self.id].iter().chain(inherited).chain(&colleagues) {
                self.place_larger(node, source);
            }
        }
        if node.has_targets() {
            let reach = self.separation.reach(self.id);
            for &colleague in [self.id].iter().chain(&colleagues) {
                let colleague = self.separation.tree.node(colleague);
                if !colleague.is_leaf() {
                    self.place_children(node, &reach, colleague);
                }
            }
        }
        self.lists[List::Colleagues as usize] = colleagues;
    }

    fn find_colleagues(&mut self, node: &Node) -> Vec<BoxId> {
        let Separation { tree, options, .. } = self.separation;
        let mut colleagues = std::mem::take(&mut self.lists[List::Colleagues as usize]);
        let uncles = self.parent.map_or(&[][..], |parent| &parent.adjacent);
        // Every cousin is written and only colleagues are kept, because a branch here would be guessed badly.
        colleagues.resize(8 * uncles.len(), 0);
        let mut count = 0;
        for &uncle in uncles {
            for cousin in tree.node(uncle).children() {
                colleagues[count] = cousin;
                count += usize::from((1..=options.well_sep_is_n_away).contains(&boxes_apart(node, tree.node(cousin))));
            }
        }
        colleagues.truncate(count);
        colleagues
    }

    /// Puts a box that is no smaller than `node` on list 1, 4 or 4 close.
    fn place_larger(&mut self, node: &Node, id: BoxId) {
        let source = self.separation.tree.node(id);
        if !source.has_sources() {
            return;
        }
        let touching = touches(source, node);
        if !touching && self.separation.forms_local(source, node) {
            return self.push(List::List4, id);
        }
        self.unresolved.push(id);
        if node.has_targets() {
            self.push(if touching { List::List1 } else { List::List4Close }, id);
        }
    }

    /// Puts the boxes below `parent`, which are smaller than `node`, on list 1, 3 or 3 close.
    fn place_children(&mut self, node: &Node, reach: &Reach, parent: &Node) {
        for id in parent.children() {
            let source = self.separation.tree.node(id);
            if !source.sends() {
                continue;
            }
            let touching = touches(node, source);
            if !touching && self.separation.sends_multipole(source, reach) {
                self.push(List::List3, id);
                continue;
            }
            if source.has_sources() {
                self.push(if touching { List::List1 } else { List::List3Close }, id);
            }
            if !source.is_leaf() {
                self.place_children(node, reach, source);
            }
        }
    }

    fn push(&mut self, list: List, id: BoxId) {
        self.lists[list as usize].push(id);
    }

    fn surroundings(&self, node: &Node) -> Surroundings {
        let tree = self.separation.tree;
        let near = self.get(List::Colleagues).iter().copied().chain([self.id]);
        let parents = near.filter(|&id| !tree.node(id).is_leaf());
        let (adjacent, distant): (Vec<_>, Vec<_>) = parents.partition(|&id| boxes_apart(node, tree.node(id)) <= 1);
        let children = adjacent.iter().chain(&distant).map(|&id| tree.node(id).children().len()).sum();
        Surroundings { adjacent, distant, children, unresolved: self.unresolved.clone() }
    }
}
