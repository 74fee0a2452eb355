//! What restriction and prolongation mean, cell by cell.

use sim_core::expr::{Op, apply};
use sim_core::program::Transfer;
use sim_core::{Layout, Region};

use crate::memory::Shared;

/// Runs a transfer between a fine and a coarse field on the cells of the one that it writes.
pub(super) fn transfer(transfer: &Transfer, [fine, coarse]: [(Shared, Layout); 2], components: usize, cells: Region) {
    let add = |a: u64, b: u64| apply(Op::Add, fine.1.precision().into(), [a, b, 0]);
    for (component, cell) in (0..components).flat_map(|own| (0..cells.len()).map(move |n| (own, cells.cell(n)))) {
        let load = |(field, layout): &(Shared, Layout), cell: [i64; 3]| {
            let mut word = [0];
            field.load(layout.index(component, cell), &mut word);
            word[0]
        };
        let ((field, layout), value) = if transfer.is_restriction {
            let Region { lower, upper } = transfer.children(cell);
            let children = |axis: usize| lower[axis]..upper[axis];
            let row = |y, z| children(0).map(|x| load(&fine, [x, y, z])).reduce(add);
            let plane = |z| children(1).filter_map(|y| row(y, z)).reduce(add);
            (&coarse, children(2).filter_map(plane).reduce(add).expect("a cell has a child"))
        } else {
            (&fine, add(load(&fine, cell), load(&coarse, transfer.parent(cell))))
        };
        field.store(layout.index(component, cell), &[value]);
    }
}
