//! Finds the few grains that may be in a cell after a step: its own, and then the greatest of its neighbours'.

use sim_core::{Expr, Field, Offset, along, when};

use super::Scheme;
use crate::phasefield::grains::{Cell, Slots};

/// A search among the cell and its face neighbours, which has chosen some grains so far.
#[derive(Clone)]
pub(super) struct Search {
    pub own: Cell,
    pub neighbours: Vec<Cell>,
    /// For each slot and neighbour, its φ, or 0 if its grain is chosen.
    left: Vec<Vec<Expr>>,
    chosen: usize,
    /// Without a melt, the first slot is never empty.
    always_filled: usize,
}

/// The face neighbours, in the order in which they win a tie.
pub(super) fn face_offsets(dimensions: usize) -> Vec<Offset> {
    (0..dimensions).flat_map(|axis| [-1, 1].map(|cells| along(axis, cells))).collect()
}

impl Search {
    pub fn new(slots: &Slots, phi: Field, dimensions: usize) -> Self {
        let neighbours: Vec<_> = face_offsets(dimensions).into_iter().map(|offset| slots.read(phi, offset)).collect();
        let left = (0..slots.count).map(|slot| neighbours.iter().map(|cell| cell.fractions[slot]).collect()).collect();
        Self { own: slots.read(phi, [0; 3]), neighbours, left, chosen: 0, always_filled: usize::from(!slots.has_melt) }
    }

    /// Slots are sorted, and each chosen grain clears one of a neighbour's at most. So its best is among these.
    fn contenders(&self) -> &[Vec<Expr>] {
        &self.left[..self.left.len().min(self.chosen + 1)]
    }

    /// Whether there is a further grain. Once there is one for each slot, that means that the cell is crowded.
    pub fn has_next(&self) -> Expr {
        self.owns_next() | greatest(&self.contenders().concat()).gt(0.0)
    }

    fn owns_next(&self) -> Expr {
        let is_filled = self.own.ids.get(self.chosen).map_or(false.into(), |id| id.gt(0.0));
        is_filled | (self.chosen < self.always_filled)
    }

    /// Chooses it, and returns its id.
    pub fn choose(&mut self) -> Expr {
        let ids = |slot: usize| self.neighbours.iter().map(move |cell| cell.ids[slot]);
        let (contenders, own) = (self.contenders().concat(), self.own.ids[self.chosen]);
        let entries: Vec<_> = contenders.iter().zip((0..self.left.len()).flat_map(ids)).collect();
        let (best, (&(_, last), earlier)) =
            (greatest(&contenders), entries.split_last().expect("there are neighbours"));
        let foreign = earlier.iter().rev().fold(last, |later, &(phi, id)| phi.equals(best).select(id, later));
        let chosen = when(!self.owns_next(), &[foreign], &[own])[0];

        let cleared = |(slot, left): (usize, &Vec<Expr>)| {
            ids(slot).zip(left).map(|(id, &phi)| id.equals(chosen).select(0.0, phi)).collect()
        };
        self.left = self.left.iter().enumerate().map(cleared).collect();
        self.chosen += 1;
        chosen
    }
}

/// A grain's φ in each of some cells. Slots from `usual` on are read only where a cell uses them.
pub(super) fn gather(id: Expr, cells: &[Cell], usual: usize) -> Vec<Expr> {
    gather_from(0, vec![0.0.into(); cells.len()], id, cells, usual)
}

fn gather_from(first: usize, mut found: Vec<Expr>, id: Expr, cells: &[Cell], end: usize) -> Vec<Expr> {
    let slots = cells[0].ids.len();
    for (found, cell) in found.iter_mut().zip(cells) {
        for slot in first..end.min(slots) {
            *found = cell.ids[slot].equals(id).select(cell.fractions[slot], *found);
        }
    }
    if end >= slots {
        return found;
    }
    let is_used = greatest(&cells.iter().map(|cell| cell.fractions[end]).collect::<Vec<_>>()).gt(0.0);
    when(is_used, &gather_from(end, found.clone(), id, cells, end + 2), &found)
}

/// As a tree, whose branches need not wait for each other.
pub(super) fn greatest(values: &[Expr]) -> Expr {
    match values.split_at(values.len() / 2) {
        ([], only) => only[0],
        (first, second) => greatest(first).max(greatest(second)),
    }
}

impl Scheme<'_> {
    /// Whether the cell has more grains around it than slots.
    pub fn is_crowded(&self, slots: &Slots, phi: Field) -> Expr {
        fn beyond(mut search: Search, slots: usize) -> Expr {
            let has_next = search.has_next();
            if search.chosen == slots {
                return has_next.select(1.0, 0.0).cast(search.own.ids[0].ty());
            }
            search.choose();
            when(has_next, &[beyond(search, slots)], &[0.0.into()])[0]
        }
        beyond(Search::new(slots, phi, self.grid.dimensions()), slots.count).gt(0.0)
    }
}
